//===- QueryGradients.cpp - The tile program for dq -----------------------===//

#include "Gradients.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;

namespace {
/// Builds the programs of one query tile.
class QueryProgram {
public:
  QueryProgram(const Backward &pass, const QueryTile &tile)
      : b(pass.b), op(pass.op), pass(pass), tile(tile),
        dim(padHeadSize(op.getDim())), vDim(padHeadSize(op.getVDim())),
        ofKeys(pass, tile.kvHead, /*isAnchor=*/false),
        ofAnchors(pass, tile.kvHead, /*isAnchor=*/true) {}

  /// Makes and stores the statistics, and nothing else.
  void buildStatistics();
  /// Sums `dq`; with `makesStatistics` also does the above.
  void buildSweep(bool makesStatistics);
  /// Sums `dq`, given the band's share in `dq_sums`.
  void buildRest();

private:
  void loadRows(bool withQueries);
  Expr loadStatistics() {
    return tile.load(pass.rowStats, AttentionBackwardOp::kRowStats);
  }
  Expr getMinusDelta(Expr out);
  void storeStatistics();
  /// Adds the share of `keys` to `sum`. `meanwhile` is built once the first two
  /// products have started.
  Expr addShare(
      KeySweep &sweep, const KeyTile &keys, Value sum,
      function_ref<void()> meanwhile = [] {});
  /// Adds the anchors' share to that of all other keys, and stores `dq`.
  void finish(KeySweep &sweep, Expr sum);

  ImplicitLocOpBuilder &b;
  AttentionBackwardOp op;
  const Backward &pass;
  const QueryTile &tile;
  int64_t dim, vDim;
  ScoreGradient ofKeys, ofAnchors;
  Expr lse = 0, dOut = 0, queries = 0, shift = 0, minusDelta = 0;
};
} // namespace

void QueryProgram::loadRows(bool withQueries) {
  lse = tile.load(pass.lse, 1);
  dOut = tile.load(pass.dOut, vDim);
  if (withQueries)
    queries = tile.load(pass.q, dim);
}

Expr QueryProgram::getMinusDelta(Expr out) {
  Type f32 = b.getF32Type();
  Expr sum(b, ReduceOp::create(b, tile.getType(1, f32), Combiner::Add,
                               dOut.to(f32) * out.to(f32)));
  return pass.dLse ? tile.load(pass.dLse, 1) - sum : sum * -1;
}

void QueryProgram::storeStatistics() {
  Expr row = tile.splat(AttentionBackwardOp::kRowStats, 0);
  row = insertStatistic(
      b, row, Statistic::Shift,
      ScoreGradient::getStoredShift(op, ScoreGradient::getShift(lse)));
  row = insertStatistic(b, row, Statistic::MinusDelta, minusDelta);
  if (op.getSinkLogits()) {
    Expr logit = tile.loadSinkLogits();
    Expr weight =
        Expr::apply<math::Exp2Op>((logit - lse) * std::numbers::log2e);
    row = insertStatistic(
        b, row, Statistic::Logit,
        select(equal(logit, -std::numeric_limits<double>::infinity()), 0,
               weight * minusDelta));
  }
  tile.store(row.to(b.getBF16Type()), pass.rowStats);
}

void QueryProgram::buildStatistics() {
  loadRows(/*withQueries=*/false);
  minusDelta = getMinusDelta(tile.load(pass.out, vDim));
  storeStatistics();
}

Expr QueryProgram::addShare(KeySweep &sweep, const KeyTile &keys, Value sum,
                            function_ref<void()> meanwhile) {
  Expr k = sweep.loadKeys(keys, /*clearUnseen=*/true);
  Expr scores = multiplyTransposed(b, queries, k);
  Expr products = multiplyTransposed(b, dOut, sweep.loadValues(keys));
  meanwhile();
  const ScoreGradient &gradient = keys.isAnchor ? ofAnchors : ofKeys;
  ScoreGradient::Weights weights = gradient.getWeights(
      scores, shift, [&](Expr x) { return applyMask(b, x, keys.visible); });
  Expr ds = weights.getSlopes() * gradient.getDifferences(products, minusDelta);
  return multiplyAdd(b, ds.to(pass.q.getElementType()), k, sum);
}

void QueryProgram::finish(KeySweep &sweep, Expr sum) {
  auto step = [&](ArrayRef<Value> sum, const KeyTile &keys) -> KeySweep::State {
    return {addShare(sweep, keys, sum.front())};
  };
  sum = {b, sweep.overAnchors({sum * ofKeys.kScale}, step).front()};
  tile.store((sum * op.getScaleOrDefault()).to(pass.q.getElementType()),
             pass.dq);
}

void QueryProgram::buildSweep(bool makesStatistics) {
  loadRows(/*withQueries=*/true);
  Expr source = makesStatistics ? tile.load(pass.out, vDim) : loadStatistics();
  KeySweep sweep(tile, pass);
  auto step = [&](ArrayRef<Value> sum, const KeyTile &keys) -> KeySweep::State {
    return {addShare(sweep, keys, sum.front(), [&] {
      if (!keys.isEdge)
        return;
      minusDelta = makesStatistics
                       ? getMinusDelta(source)
                       : extractStatistic(b, source, Statistic::MinusDelta);
      shift = ScoreGradient::getShift(lse);
    })};
  };
  finish(sweep, {b, sweep.overKeys({tile.splat(dim, 0)}, step).front()});
  if (makesStatistics)
    storeStatistics();
}

void QueryProgram::buildRest() {
  // Nothing has written the sums of a tile that sees no key of the band.
  Interval<Expr> band = tile.geometry.getBand(tile.getRowPositions());
  Expr sum = select(band.begin < band.end, tile.load(pass.dqSums, dim), 0);
  KeySweep sweep(tile, pass);
  if (op.getKeySums()) {
    loadRows(/*withQueries=*/true);
    minusDelta = extractStatistic(b, loadStatistics(), Statistic::MinusDelta);
    shift = ScoreGradient::getShift(lse);
  }
  if (op.getSinkTokens() > 0) {
    const Sequence &sequence = tile.sequence;
    Interval<Expr> seen =
        tile.geometry.getSinkTokens(sequence.qStart + sequence.qLen - 1);
    Expr rowEnds = tile.geometry.getSinkTokens(tile.getRowPositions()).end;
    int64_t keyTile = tile.schedule.keyTile;
    auto step = [&](Expr index, ArrayRef<Value> sum) -> KeySweep::State {
      Expr begin = seen.begin + index * keyTile;
      return {addShare(sweep,
                       {.runs = {{begin, keyTile, seen}},
                        .visible = {{pass.getI32(0), rowEnds - begin}}},
                       sum.front())};
    };
    sum = {b, buildSteps(b, countTiles(seen.end - seen.begin, keyTile),
                         sum.get(), step)
                  .front()};
  }
  finish(sweep, sum);
}

void swa::buildStatistics(const Backward &pass, const Schedule &schedule) {
  buildQueryGrid(pass.b, pass.op, getStatisticsSchedule(pass.op, schedule),
                 [&](const QueryTile &tile) {
                   QueryProgram(pass, tile).buildStatistics();
                 });
}

void swa::buildQueryGradients(const Backward &pass, const Schedule &schedule) {
  auto sweep = [&](const QueryTile &tile) {
    QueryProgram(pass, tile).buildSweep(!makesStatisticsApart(pass.op));
  };
  buildQueryGrid(pass.b, pass.op, schedule, sweep,
                 {.counter = pass.op.getCounter()});
}

void swa::buildQuerySums(const Backward &pass, const Schedule &schedule) {
  buildQueryGrid(
      pass.b, pass.op, getQuerySumSchedule(pass.op, schedule),
      [&](const QueryTile &tile) { QueryProgram(pass, tile).buildRest(); });
}
