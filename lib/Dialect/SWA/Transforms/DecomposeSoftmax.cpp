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

#include "TileProgram.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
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

/// `ifDue` where `due` holds, and else `otherwise`; without `due`, `ifDue`.
static SmallVector<Value> buildIfDue(ImplicitLocOpBuilder &b, Value due,
                                     function_ref<SmallVector<Value>()> ifDue,
                                     ValueRange otherwise) {
  return due ? amend(b, due, otherwise, ifDue) : ifDue();
}

/// The products of a tile with the `rescale` of `step`, in its own block.
static SmallVector<arith::MulFOp> findRescalings(SoftmaxStepOp step) {
  SmallVector<arith::MulFOp> products;
  for (auto product : step->getBlock()->getOps<arith::MulFOp>())
    if (auto wide = product.getRhs().getDefiningOp<BroadcastOp>();
        wide && wide.getSource() == step.getRescale())
      products.push_back(product);
  return products;
}

static SmallVector<Value> decompose(ImplicitLocOpBuilder &b, SoftmaxStepOp op,
                                    bool lazy, bool compareBits) {
  // The log2 of the weight that raises the maximum. At twice the rate, the
  // weights below it still fit in f16.
  constexpr double kSlack = 6;
  double scale = op.getScale().convertToDouble();
  Expr scores(b, op.getScores()), oldMax(b, op.getMax()),
      oldSum(b, op.getSum());
  bool isFirst = matchPattern(oldMax.get(), m_NegInfFloat()) &&
                 matchPattern(oldSum.get(), m_AnyZeroFloat());
  auto outgrows = [&](Expr top) {
    return kSlack / (scale * log2e) < top - oldMax;
  };

  Expr oldRate = getRate(b, oldMax, scale), oldShift = oldMax * oldRate;
  auto findMax = [&](Combiner combiner) {
    return reduce(b, combiner, scores, countColumns(oldSum));
  };
  Expr partialMax = 0;
  if (lazy && compareBits && !isFirst) {
    // Usually no negative score can raise a maximum, so their order is moot.
    auto yieldMax = [&](Combiner combiner) {
      return [&, combiner](OpBuilder &, Location) {
        scf::YieldOp::create(b, findMax(combiner).get());
      };
    };
    Value isLow = AnyOp::create(b, outgrows(0));
    partialMax = {b, scf::IfOp::create(b, isLow, yieldMax(Combiner::Max),
                                       yieldMax(Combiner::PositiveMax))
                         .getResult(0)};

  } else {
    partialMax = findMax(Combiner::Max);
  }
  Value due =
      lazy && !isFirst ? AnyOp::create(b, outgrows(partialMax)) : Value();

  // A tile from an earlier step is rescaled in the same branch. One that this
  // step makes may be a product still in flight, and gets a branch of its own.
  SmallVector<arith::MulFOp> early, late;
  if (due)
    for (arith::MulFOp product : findRescalings(op))
      (isa<BlockArgument>(product.getLhs()) ? early : late).push_back(product);

  auto raiseMax = [&] {
    Expr top = reduce(b, Combiner::Max, partialMax);
    if (!isFirst)
      top = due ? select(outgrows(top), top, oldMax) : max(top, oldMax);
    Expr rate = getRate(b, top, scale), shift = zeroIfEmpty(top * rate);
    Expr rescale = exp2(oldShift - shift);
    SmallVector<Value> raised = {top, rate, shift, rescale, oldSum * rescale};
    for (arith::MulFOp product : early)
      raised.push_back(Expr(b, product.getLhs()) * rescale);
    return raised;
  };
  SmallVector<Value> kept = {oldMax, oldRate, zeroIfEmpty(oldShift),
                             Expr::constant(b, oldMax.getType(), 1), oldSum};
  for (arith::MulFOp product : early)
    kept.push_back(product.getLhs());
  SmallVector<Value> state = buildIfDue(b, due, raiseMax, kept);
  Expr top(b, state[0]), rate(b, state[1]), shift(b, state[2]);
  Expr rescale(b, state[3]), rescaledSum(b, state[4]);

  for (auto [product, rescaled] :
       llvm::zip_equal(early, ArrayRef(state).take_back(early.size())))
    product.replaceAllUsesWith(rescaled);
  for (arith::MulFOp product : late) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(product);
    auto multiply = [&]() -> SmallVector<Value> {
      return {Expr(b, product.getLhs()) * rescale};
    };
    product->replaceAllUsesWith(buildIfDue(b, due, multiply, product.getLhs()));
  }

  Expr weights = exp2(fma(scores, rate, negate(shift)));
  Expr sum = reduce(b, Combiner::Add, weights, countColumns(oldSum));
  return {weights, rescale, top, isFirst ? sum : rescaledSum + sum};
}

static SmallVector<Value> decompose(ImplicitLocOpBuilder &b,
                                    SoftmaxFinishOp op) {
  double scale = op.getScale().convertToDouble();
  Expr top(b, op.getMax());
  Expr sum = reduce(b, Combiner::Add, op.getSum());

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
  using Base::Base;

  void runOnOperation() override {
    auto replace = [](auto op, auto... options) {
      ImplicitLocOpBuilder b(op.getLoc(), op);
      op->replaceAllUsesWith(decompose(b, op, options...));
      op->erase();
    };
    getOperation()->walk([&](SoftmaxStepOp op) {
      replace(op, lazy.getValue(), compareBits.getValue());
    });
    getOperation()->walk([&](SoftmaxFinishOp op) { replace(op); });
  }
};
} // namespace
