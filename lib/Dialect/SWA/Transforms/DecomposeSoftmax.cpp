//===- DecomposeSoftmax.cpp - Softmax ops to tile arithmetic --------------===//
//
// A weight is `exp2(fma(score, rate, -shift))`, where `rate` is `scale / ln 2`
// and `shift` is `max * rate`, rounded. The fma does not round its product, so
// all weights of a row share the factor `exp2(max * rate - shift)`. It cancels
// in the output and is taken out of `lse`.
//
// That factor is within `sqrt(2)` of one only while `shift` is below 2^24; near
// 1e9 it would overflow. A row beyond that takes the next power of two as its
// rate, which makes `shift` exact. There, neighbouring f32 scores already
// differ in weight by a factor of two or more, so the change is no larger than
// the rounding of the scores themselves. Rounding the rate *up* keeps `shift`
// monotone in `max`, so that `rescale` never exceeds one.
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

namespace mlir::swa {
#define GEN_PASS_DEF_DECOMPOSESOFTMAXPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;
using std::numbers::ln2;
using std::numbers::log2e;

static constexpr double kMinusInfinity =
    -std::numeric_limits<double>::infinity();

static Expr exp2(Expr x) { return Expr::apply<math::Exp2Op>(x); }
static Expr log2(Expr x) { return Expr::apply<math::Log2Op>(x); }
static Expr fma(Expr x, Expr y, Expr z) {
  return Expr::apply<math::FmaOp>(x, y, z);
}
static Expr negate(Expr x) { return Expr::apply<arith::NegFOp>(x); }

/// Subtracting minus infinity from itself would give NaN. A row that has seen
/// nothing subtracts zero instead, and all its weights are `exp2(-inf)`.
static Expr zeroIfEmpty(Expr x) {
  return select(equal(x, kMinusInfinity), 0, x);
}

static Expr getRate(ImplicitLocOpBuilder &b, Expr max, double scale) {
  double rate = scale * log2e;
  return select(Expr::apply<math::AbsFOp>(max) < 0x1p24 / rate,
                Expr::constant(b, max.getType(), rate),
                std::exp2(std::ceil(std::log2(rate))));
}

static SmallVector<Value> decompose(ImplicitLocOpBuilder &b, SoftmaxStepOp op) {
  double scale = op.getScale().convertToDouble();
  Expr scores(b, op.getScores()), oldMax(b, op.getMax()),
      oldSum(b, op.getSum());
  bool isFirst = matchPattern(oldMax.get(), m_NegInfFloat()) &&
                 matchPattern(oldSum.get(), m_AnyZeroFloat());

  Expr newMax(b, ReduceOp::create(b, oldMax.getType(), Combiner::Max, scores));
  if (!isFirst)
    newMax = max(oldMax, newMax);
  Expr rate = getRate(b, newMax, scale);
  Expr shift = zeroIfEmpty(newMax * rate);
  Expr rescale = exp2(oldMax * getRate(b, oldMax, scale) - shift);
  Expr weights = exp2(fma(scores, rate, negate(shift)));
  Expr newSum(b, ReduceOp::create(b, oldSum.getType(), Combiner::Add, weights));
  if (!isFirst)
    newSum = fma(oldSum, rescale, newSum);
  return {weights, rescale, newMax, newSum};
}

static SmallVector<Value> decompose(ImplicitLocOpBuilder &b,
                                    SoftmaxFinishOp op) {
  double scale = op.getScale().convertToDouble();
  Expr top(b, op.getMax());
  Expr sum(b, ReduceOp::create(b, top.getType(), Combiner::Add, op.getSum()));

  // The log2 of the factor that the row's weights share.
  Expr rate = getRate(b, top, scale), finiteTop = zeroIfEmpty(top);
  Expr excess = fma(finiteTop, rate, negate(finiteTop * rate));
  Expr peak = top * scale;
  Expr logSum = (log2(sum) - excess) * ln2;
  Expr factor = select(equal(sum, 0), 0, 1 / sum);
  if (!op.getSinkLogits())
    return {factor, peak + logSum};

  // Split the denominator between the keys and the sink logit. The two large
  // terms are subtracted first, since that is exact when they are close.
  Expr logit(b, op.getSinkLogits());
  Expr base = zeroIfEmpty(max(peak, logit));
  Expr keys = exp2((peak - base + logSum) * log2e);
  Expr total = keys + exp2((logit - base) * log2e);
  return {select(equal(total, 0), 0, factor * (keys / total)),
          base + log2(total) * ln2};
}

namespace {
struct DecomposeSoftmax
    : swa::impl::DecomposeSoftmaxPassBase<DecomposeSoftmax> {
  void runOnOperation() override {
    auto replace = [](auto op) {
      ImplicitLocOpBuilder b(op.getLoc(), op);
      op->replaceAllUsesWith(decompose(b, op));
      op->erase();
    };
    getOperation()->walk([&](SoftmaxStepOp op) { replace(op); });
    getOperation()->walk([&](SoftmaxFinishOp op) { replace(op); });
  }
};
} // namespace
