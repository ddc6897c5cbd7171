//===- DeltaCheck.cpp - Which heads a single sweep is too coarse for ------===//
//
// `delta` comes from `out`, which has been rounded. Only a sweep over a row's
// keys learns its error (see `Peaks.h`), and a single sweep has none. So one
// grid makes that sweep for some rows of each query head, spread over the call.
// It leaves in `samples` how far the error of a row's `ds` exceeds what that
// `ds` can bear, both squared. A second grid adds up each head's row of
// `samples`, in its first column. Where that is positive, two sweeps redo the
// KV head.
//
//===----------------------------------------------------------------------===//

#include "ScalarProgram.h"
#include "Statistics.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::swa;

static constexpr int64_t kSamples = AttentionBackwardOp::kSamples;

/// The error that `ds` can bear, relative to its norm: two units in the last
/// place. Random scores stay under a tenth of that.
static double getTolerance(AttentionBackwardOp op) {
  int digits =
      cast<FloatType>(getElementTypeOrSelf(op.getQ())).getFPMantissaWidth();
  return std::ldexp(2, 1 - digits);
}

/// For each row of `tile`, the squared error of `ds` less what is tolerated.
static Expr measureErrors(const Backward &pass, const QueryTile &tile) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  RowStatistics rows(pass, tile.getBox(), tile.schedule.queryTile);
  Expr dOut = tile.load(pass.dOut, tile.valueColumns);
  Expr queries = tile.load(pass.q, tile.keyColumns);
  Expr minusDelta =
      rows.getMinusDelta(dOut, tile.load(pass.out, tile.valueColumns));

  // The sums of `ds`, of its squares, and of those of the weights.
  enum : uint8_t { Total, Squares, WeightSquares, Count };
  KeySweep sweep(tile, pass);
  auto step = [&](ArrayRef<Value> sums, const KeyTile &keys) {
    Expr scores = multiplyTransposed(
        b, queries, sweep.loadKeys(keys, /*clearUnseen=*/false));
    Expr products = multiplyTransposed(b, dOut, sweep.loadValues(keys));
    ScoreGradient gradient(pass, tile.kvHead, keys.isAnchor);
    Expr p =
        gradient
            .getWeights(scores, rows.getShift(),
                        [&](Expr exponents) {
                          return min(applyMask(b, exponents, keys.visible), 0);
                        })
            .p;
    Expr ds = p * gradient.getDifferences(products, minusDelta);
    KeySweep::State next;
    for (auto [sum, terms] :
         llvm::zip_equal(sums, std::array{ds, ds * ds, p * p}))
      next.push_back(Expr(b, sum) +
                     reduce(b, Combiner::Add, terms, kThreadColumns));
    return next;
  };
  KeySweep::State sums(Count, tile.splat(kThreadColumns, 0));
  sums = sweep.overAnchors(sweep.overKeys(sums, step), step);

  auto get = [&](unsigned sum) { return reduce(b, Combiner::Add, sums[sum]); };
  Expr error = rows.getExcess(minusDelta, get(Total));
  return error * error * get(WeightSquares) -
         get(Squares) * std::pow(getTolerance(op), 2);
}

/// The number that lies `part / kSamples` of the way to `count`.
static Expr getFraction(Expr count, Expr part) {
  return count / kSamples * part + count % kSamples * part / kSamples;
}

void swa::buildSamples(const Backward &pass, const Schedule &queries) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  Schedule schedule = getSampleSchedule(op, queries);
  int64_t positions = schedule.countPositions();
  Expr batch = getBatch(b, op);
  Expr tiles =
      countTiles(getSize(b, op.getQ(), op.getLengthDim(op.getQ())), positions);
  auto grid = GridOp::create(
      b,
      ValueRange{min(batch, min(tiles, 1)) * (kSamples / positions),
                 pass.getI32(op.getQHeads() / schedule.heads)},
      /*team=*/1, schedule.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());

  // Places are evenly apart. An odd factor deals them out to the sequences.
  constexpr int64_t kShuffle = 45;
  Expr number(b, grid.getPoint()[0]), column = number * positions;
  Expr place = column + positions / 2;
  Expr sequence = getFraction(
      batch,
      number * kShuffle % (kSamples / positions) * positions + positions / 2);
  QueryTile tile(b, op, schedule,
                 {.sequence = readSequence(b, op, sequence),
                  .first = getFraction(tiles, place) * positions,
                  .lane = {b, grid.getPoint()[1]},
                  .member = pass.getI32(0)});
  RowBox box = tile.getBox();
  box.position = column;
  pass.samples.store(b, box, measureErrors(pass, tile));
}

void swa::buildSampleSums(const Backward &pass) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  Expr one = pass.getI32(1);
  buildLaneGrid(b, one, one, op.getQHeads(), [&](Expr, Expr, Expr head) {
    SmallVector<Expr> terms;
    for (int64_t column = 0; column < kSamples; column += kLaneColumns)
      readRun(b, op.getSamples(), {head, column}, kLaneColumns, terms);
    storeElement(b, llvm::sum_of(llvm::drop_begin(terms), terms.front()),
                 op.getSamples(), {head, 0});
  });
}

void Backward::skipUnlessDue(Expr kvHead) const {
  if (!isRedo)
    return;
  Expr isDue = Expr::constant(b, b.getI1Type(), 0);
  for (int64_t head : llvm::seq(op.getGroup()))
    isDue = isDue | (0 < loadElement(b, op.getSamples(),
                                     {kvHead * op.getGroup() + head, 0}));
  b.setInsertionPointToStart(scf::IfOp::create(b, isDue).thenBlock());
}
