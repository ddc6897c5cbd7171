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

//===----------------------------------------------------------------------===//
// Row statistics
//===----------------------------------------------------------------------===//

/// Three bf16 terms have the 24 digits of an f32.
static constexpr int64_t kTerms = 3;
/// A thread knows when compiling which of its columns are even, so it can leave
/// out most of the choices between terms.
static constexpr int64_t kTermStep = 2;

/// Each column's number, counted from the first of `statistic`.
static Expr getTerm(ImplicitLocOpBuilder &b, int64_t rows,
                    Statistic statistic) {
  Type type = RankedTensorType::get({rows, AttentionBackwardOp::kRowStats},
                                    b.getI32Type());
  return Expr(b, ColumnIndexOp::create(b, type)) -
         llvm::to_underlying(statistic);
}

Expr swa::isColumnOf(ImplicitLocOpBuilder &b, int64_t rows,
                     Statistic statistic) {
  Expr term = getTerm(b, rows, statistic);
  return (0 <= term) & (term < kTerms * kTermStep) &
         equal(term & (kTermStep - 1), 0);
}

Expr swa::insertStatistic(ImplicitLocOpBuilder &b, Expr row,
                          Statistic statistic, Expr value) {
  Expr terms =
      getTerm(b, cast<ShapedType>(row.getType()).getDimSize(0), statistic);
  for (int64_t term = 0; term < kTerms; ++term) {
    Expr rounded = value.to(b.getBF16Type()).to(b.getF32Type());
    row = select(equal(terms, term * kTermStep), rounded, row);
    value = value - rounded;
  }
  return row;
}

Expr swa::extractStatistic(ImplicitLocOpBuilder &b, Expr row,
                           Statistic statistic) {
  int64_t rows = cast<ShapedType>(row.getType()).getDimSize(0);
  return {b,
          ReduceOp::create(b, RankedTensorType::get({rows, 1}, b.getF32Type()),
                           Combiner::Add,
                           select(isColumnOf(b, rows, statistic),
                                  row.to(b.getF32Type()), 0))};
}

//===----------------------------------------------------------------------===//
// The gradient of the scores
//===----------------------------------------------------------------------===//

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

Expr ScoreGradient::getShift(Expr lse) {
  // An infinite term would turn the other statistics of its row into NaN. The
  // rows that have none but masked scores are the ones with an infinite `lse`.
  constexpr double kMost = 1e30;
  return max(min(lse * -log2e, kMost), -kMost);
}

Expr ScoreGradient::getStoredShift(AttentionBackwardOp op, Expr shift) {
  return foldsShift(op) ? shift * (1 / (op.getScaleOrDefault() * log2e))
                        : shift;
}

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
  // No weight exceeds one, but the rounding of a huge `lse` could overflow it.
  return {Expr::apply<math::Exp2Op>(mask(min(exponent, 0))), slope};
}

Expr ScoreGradient::getDifferences(Expr products,
                                   std::optional<Expr> minusDelta) const {
  if (!minusDelta)
    return products;
  return op.getVScale() ? fma(products, vScale, *minusDelta)
                        : products + *minusDelta;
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
  bool sweepsTwice = sweeps == Sweeps::Two || sweeps == Sweeps::Paired;
  if (sweepsTwice)
    buildCounterReset(b, op.getCounter());
  if (!sweepsTwice || makesStatisticsApart(op))
    buildStatistics(pass, queries);
  switch (sweeps) {
  case Sweeps::Two:
    buildQueryGradients(pass, queries);
    buildKeyGradients(pass, keys);
    break;
  case Sweeps::Paired:
    buildQueryGradients(pass, queries);
    buildPairedGradients(pass, keys);
    break;
  case Sweeps::Sliding:
    buildSlidingGradients(pass, keys);
    break;
  case Sweeps::Ordered:
    buildOrderedGradients(pass, keys);
    break;
  }
  if (sweeps != Sweeps::Sliding && op.getBandSums())
    buildBandSums(pass, keys);
  buildSharedKeyGradients(pass, keys);
  if (sweeps == Sweeps::Ordered)
    buildQuerySums(pass, queries);
  if (op.getSinkLogits())
    buildLogitGradients(pass, queries);
  op.erase();
  return success();
}
