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
      dqSums(RowArray::likeQ(b, op, op.getDqSums())) {}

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

/// The grids between two ops of a block.
static SmallVector<GridOp> findGrids(Operation *after, Operation *before) {
  SmallVector<GridOp> grids;
  for (Operation *op = after; op != before; op = op->getNextNode())
    if (auto grid = dyn_cast<GridOp>(op); grid && op != after)
      grids.push_back(grid);
  return grids;
}

/// The chunks of sink tokens and anchors wait for memory, which the `band`
/// leaves idle. If its blocks draw their points, they can start late, so the
/// chunks go first and take some of the GPU for a while. Else the chunks fill
/// the band's last round.
static void overlapSharedKeys(const Backward &pass, const Schedule &schedule,
                              GridOp band) {
  OpBuilder::InsertionGuard guard(pass.b);
  if (band.getCounter())
    pass.b.setInsertionPoint(band);
  Operation *next = &*pass.b.getInsertionPoint(), *last = next->getPrevNode();
  buildSharedKeyChunks(pass, schedule);
  SmallVector<GridOp> chunks = findGrids(last, next);
  if (band.getCounter())
    chunks.front() = band;
  for (GridOp grid : chunks)
    grid.setIndependent(true);
}

LogicalResult swa::tileBackward(AttentionBackwardOp op) {
  FailureOr<BackwardSchedule> schedule = BackwardSchedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, schedule->queries)) ||
      failed(checkPacking(op, schedule->keys)))
    return failure();
  if (int64_t columns = schedule->queries.valueTile;
      columns != padHeadSize(op.getVDim()))
    return op.emitOpError()
           << "has a 'value_tile' of " << columns << " in 'schedule'; expected "
           << padHeadSize(op.getVDim()) << ", all columns";

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Backward pass(b, op);
  auto [queries, keys, sweeps] = *schedule;
  if (sweeps == Sweeps::Ordered) {
    buildStatistics(pass, queries);
    buildTurnReset(pass, keys);
  } else if (sweeps != Sweeps::Sliding) {
    buildCounterReset(b, op.getCounter());
    if (makesStatisticsApart(op))
      buildStatistics(pass, queries);
    buildQueryGradients(pass, queries);
  }

  Operation *beforeBand = op->getPrevNode();
  switch (sweeps) {
  case Sweeps::Two:
    buildKeyGradients(pass, keys);
    break;
  case Sweeps::Paired:
    buildPairedGradients(pass, keys);
    break;
  case Sweeps::Sliding:
    buildSlidingGradients(pass, keys);
    break;
  case Sweeps::Ordered:
    buildOrderedGradients(pass, keys);
    break;
  }
  if (op.getKeySums())
    overlapSharedKeys(pass, keys, findGrids(beforeBand, op).front());
  if (sweeps != Sweeps::Sliding && op.getBandSums())
    buildBandSums(pass, keys);
  buildSharedKeySums(pass, keys);
  if (sweeps == Sweeps::Ordered)
    buildQuerySums(pass, queries);
  if (op.getSinkLogits())
    buildLogitGradients(pass, queries);
  op.erase();
  return success();
}
