//===- Gradients.cpp - What the backward tile programs share --------------===//

#include "Gradients.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;
using std::numbers::log2e;

Backward::Backward(ImplicitLocOpBuilder &b, AttentionBackwardOp op)
    : Views(b, op), b(b), op(op), dOut(RowArray::likeQ(b, op, op.getDOut())),
      dLse(RowArray::likeLse(b, op.getDLse())),
      dq(RowArray::likeQ(b, op, op.getDq())),
      dk(RowArray::likeQ(b, op, op.getDk())),
      dv(RowArray::likeQ(b, op, op.getDv())),
      dkAnchor(RowArray::likeQ(b, op, op.getDkAnchor())),
      dvAnchor(RowArray::likeQ(b, op, op.getDvAnchor())),
      rowStats(RowArray::likeQ(b, op, op.getRowStats())),
      keySums(op.getKeySums()), bandSums(op.getBandSums()),
      logitSums(RowArray::likeLse(b, op.getLogitSums())),
      dqSums(RowArray::likeQ(b, op, op.getDqSums())),
      samples(RowArray::likeLse(b, op.getSamples())) {}

static Expr fma(Expr x, Expr y, Expr z) {
  return Expr::apply<math::FmaOp>(x, y, z);
}

static Expr readScale(ImplicitLocOpBuilder &b, Value scale, Expr kvHead) {
  return scale ? readEntry(b, scale, kvHead)
               : Expr::constant(b, b.getF32Type(), 1);
}

ScoreGradient::ScoreGradient(const Backward &pass, Expr kvHead, bool isAnchor)
    : kScale(
          readScale(pass.b, isAnchor ? Value() : pass.op.getKScale(), kvHead)),
      vScale(
          readScale(pass.b, isAnchor ? Value() : pass.op.getVScale(), kvHead)),
      op(pass.op) {}

ScoreGradient::Weights
ScoreGradient::getWeights(Expr products, std::optional<Expr> shift,
                          function_ref<Expr(Expr)> mask) const {
  double scale = op.getScaleOrDefault();
  Expr rate = kScale * (scale * log2e);
  std::optional<Expr> slope;
  if (FloatAttr attr = op.getSoftcapAttr()) {
    double softcap = attr.getValueAsDouble();
    products =
        Expr::apply<math::TanhOp>(products * (kScale * (scale / softcap)));
    rate = softcap * log2e;
    slope = fma(products * -1, products, 1);
  }
  Expr exponent = shift ? fma(products, rate, *shift) : products * rate;
  return {Expr::apply<math::Exp2Op>(mask(exponent)), slope};
}

Expr ScoreGradient::getDifferences(Expr products,
                                   std::optional<Expr> minusDelta) const {
  if (!minusDelta)
    return products;
  return op.getVScale() ? fma(products, vScale, *minusDelta)
                        : products + *minusDelta;
}

/// The grids that `build` creates.
static SmallVector<GridOp> collectGrids(ImplicitLocOpBuilder &b,
                                        function_ref<void()> build) {
  Operation *last = b.getInsertionPoint()->getPrevNode();
  build();
  SmallVector<GridOp> grids;
  for (Operation &op :
       llvm::make_range(std::next(last->getIterator()), b.getInsertionPoint()))
    if (auto grid = dyn_cast<GridOp>(op))
      grids.push_back(grid);
  return grids;
}

/// Has the small grids of `build` run beside the `band`, whose memory is idle.
/// If its blocks draw their points, they can start late, so the small grids go
/// first and take some of the GPU for a while. Else they fill its last round.
static void buildBeside(ImplicitLocOpBuilder &b, GridOp band,
                        function_ref<void()> build) {
  OpBuilder::InsertionGuard guard(b);
  if (band.getCounter())
    b.setInsertionPoint(band);
  SmallVector<GridOp> grids = collectGrids(b, build);
  if (band.getCounter() && !grids.empty())
    grids.front() = band;
  for (GridOp grid : grids)
    grid.setIndependent(true);
}

static void buildBand(const Backward &pass, const Schedule &keys,
                      Sweeps sweeps) {
  switch (sweeps) {
  case Sweeps::Two:
    return buildKeyGradients(pass, keys);
  case Sweeps::Paired:
    return buildPairedGradients(pass, keys);
  case Sweeps::Sliding:
    return buildSlidingGradients(pass, keys);
  case Sweeps::Ordered:
    return buildOrderedGradients(pass, keys);
  }
}

/// Leaves `dq`, the band's `dk` and `dv`, `key_sums` and `row_stats`.
static void buildSweeps(const Backward &pass,
                        const BackwardSchedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  const auto &[queries, keys, sweeps] = schedule;
  if (sweeps == Sweeps::Ordered) {
    buildStatistics(pass, queries);
    buildTurnReset(pass, keys);
  } else if (sweeps != Sweeps::Sliding) {
    buildCounterReset(b, op.getCounter());
    if (makesStatisticsApart(op))
      buildStatistics(pass, queries);
    buildQueryGradients(pass, queries);
  }

  GridOp band = collectGrids(b, [&] { buildBand(pass, keys, sweeps); }).front();
  buildBeside(b, band, [&] {
    buildSharedKeyChunks(pass, keys);
    if (schedule.takesSamples(op))
      buildSamples(pass, queries);
  });
  if (sweeps != Sweeps::Sliding && op.getBandSums())
    buildBandSums(pass, keys);
  if (sweeps == Sweeps::Ordered)
    buildQuerySums(pass, queries);
}

LogicalResult swa::tileBackward(AttentionBackwardOp op) {
  FailureOr<BackwardSchedule> schedule = BackwardSchedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, schedule->queries)) ||
      failed(checkPacking(op, schedule->keys)))
    return failure();
  if (int64_t columns = schedule->queries.valueTile;
      columns != padHeadSize(op.getVDim()) && !trimColumns(op, columns))
    return op.emitOpError()
           << "has a 'value_tile' of " << columns << " in 'schedule'; expected "
           << padHeadSize(op.getVDim()) << ", all columns";

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Backward pass(b, op);
  buildSweeps(pass, *schedule);
  if (schedule->takesSamples(op)) {
    buildSampleSums(pass);
    // These would cost kernels that run even if no head is due.
    op.getCounterMutable().clear();
    op.getBandSumsMutable().clear();
    pass.isRedo = true;
    buildSweeps(pass, {schedule->queries, getRedoSchedule(op, schedule->keys)});
  }
  buildSharedKeySums(pass, schedule->keys);
  if (op.getSinkLogits())
    buildLogitGradients(pass, schedule->queries);
  op.erase();
  return success();
}
