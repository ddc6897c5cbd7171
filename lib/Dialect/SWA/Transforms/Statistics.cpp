//===- Statistics.cpp - What the backward pass knows of each row ----------===//

#include "Statistics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;
using std::numbers::log2e;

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

Expr swa::extractStatistic(ImplicitLocOpBuilder &b, Expr rows,
                           Statistic statistic) {
  return reduce(b, Combiner::Add,
                select(isColumnOf(b, countRows(rows), statistic),
                       rows.to(b.getF32Type()), 0));
}

/// The leading digits of f32. Cutting is quicker than rounding, and leaves no
/// more behind than two further terms hold.
static Expr cutToBF16(ImplicitLocOpBuilder &b, Expr tile) {
  auto bitcast = [&](Value from, Type element) {
    Type type = cast<ShapedType>(from.getType()).clone(element);
    return Expr(b, arith::BitcastOp::create(b, type, from));
  };
  return bitcast(bitcast(tile, b.getI32Type()) & -0x10000, b.getF32Type());
}

RowStatistics::RowStatistics(const Backward &pass, const RowBox &box,
                             int64_t rows)
    : lse(pass.lse.load(pass.b, box, rows, 1)), pass(pass), box(box),
      rows(rows) {
  if (pass.dLse)
    dLse = pass.dLse.load(pass.b, box, rows, 1);
}

Expr RowStatistics::getShift() const {
  // An infinite term would turn the other statistics of its row into NaN. The
  // rows that have none but masked scores are the ones with an infinite `lse`.
  constexpr double kMost = 1e30;
  return max(min(lse * -log2e, kMost), -kMost);
}

Expr RowStatistics::getMinusDelta(Expr dOut, Expr out) const {
  Type f32 = pass.b.getF32Type();
  Expr sum = reduce(pass.b, Combiner::Add, dOut.to(f32) * out.to(f32));
  return dLse ? *dLse - sum : sum * -1;
}

Expr RowStatistics::getLogitShare(Expr minusDelta) const {
  Expr logit = loadSinkLogits(pass.b, pass.op, box, rows);
  Expr weight = Expr::apply<math::Exp2Op>((logit - lse) * log2e);
  return select(equal(logit, kMinusInfinity), 0, weight * minusDelta);
}

Expr RowStatistics::getExcess(Expr minusDelta, Expr sum) const {
  // With the right `delta`, the gradients of all scores add up to that of
  // `lse`.
  if (pass.op.getSinkLogits())
    sum = sum + getLogitShare(minusDelta);
  return dLse ? sum - *dLse : sum;
}

Expr RowStatistics::pack(Expr shift, Expr minusDelta) const {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  Expr packed = pass.getZeros(rows, AttentionBackwardOp::kRowStats);
  auto insert = [&](Statistic statistic, Expr value) {
    Expr terms = getTerm(b, rows, statistic);
    for (int64_t term = 0; term < kTerms; ++term) {
      Expr rounded = cutToBF16(b, value);
      packed = select(equal(terms, term * kTermStep), rounded, packed);
      value = value - rounded;
    }
  };
  double rate = op.getScaleOrDefault() * log2e;
  insert(Statistic::Shift, foldsShift(op) ? shift * (1 / rate) : shift);
  insert(Statistic::MinusDelta, minusDelta);
  if (op.getSinkLogits())
    insert(Statistic::Logit, getLogitShare(minusDelta));
  return packed.to(b.getBF16Type());
}

void swa::buildStatistics(const Backward &pass, const Schedule &schedule) {
  AttentionBackwardOp op = pass.op;
  auto build = [&](const QueryTile &tile) {
    RowStatistics rows(pass, tile.getBox(), tile.schedule.queryTile);
    Expr dOut = tile.load(pass.dOut, tile.valueColumns);
    Expr out = tile.load(pass.out, tile.valueColumns);
    tile.store(rows.make(dOut, out), pass.rowStats);
  };
  buildQueryGrid(pass.b, op, getStatisticsSchedule(op, schedule), build);
}
