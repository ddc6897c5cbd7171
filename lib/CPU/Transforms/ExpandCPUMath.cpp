//===- ExpandCPUMath.cpp - Vector code instead of library calls -----------===//

#include "swa/CPU/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::swa {
#define GEN_PASS_DEF_EXPANDCPUMATHPASS
#include "swa/CPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using mlir::swa::Expr;

/// The same bits, as elements of another type.
static Expr reinterpret(ImplicitLocOpBuilder &b, Expr value, Type element) {
  auto shaped = dyn_cast<ShapedType>(value.getType());
  Type type = shaped ? shaped.clone(element) : element;
  return {b, arith::BitcastOp::create(b, type, value.get())};
}

/// 2^x is 2^n times a polynomial in x - n, for n = floor(x).
static Expr buildExp2(ImplicitLocOpBuilder &b, Expr x) {
  constexpr int kMantissaBits = 23, kBias = 127;

  // These limits give n the exponents of zero and of infinity. NaN fails both
  // comparisons, and reaches the result through the polynomial.
  x = select(x < -kBias, -kBias, x);
  x = select(kBias + 1 < x, kBias + 1, x);
  Expr n = Expr::apply<math::FloorOp>(x);
  Expr fraction = x - n;

  // Of the polynomials of degree 5 that are 1 at 0, this has the least relative
  // error on [0, 1]: 1e-7.
  Expr polynomial = 0.0018671303;
  for (double coefficient :
       {0.00901703, 0.055799913, 0.24016444, 0.6931513, 1.0})
    polynomial = Expr::apply<vector::FMAOp>(polynomial, fraction, coefficient);

  // Adding 2^23 leaves the biased exponent in the lowest bits.
  Expr exponent =
      reinterpret(b, n + ((1 << kMantissaBits) + kBias), b.getI32Type());
  Expr power = reinterpret(b, exponent << kMantissaBits, b.getF32Type());
  return polynomial * power;
}

static LogicalResult expandExp2(math::Exp2Op op, PatternRewriter &rewriter) {
  if (!getElementTypeOrSelf(op.getType()).isF32())
    return rewriter.notifyMatchFailure(op, "not of f32");
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  // Decoding counts on a scalar getting the bits of a vector's element.
  if (op.getType().isF32()) {
    Value lane = vector::BroadcastOp::create(
        b, VectorType::get(1, op.getType()), op.getOperand());
    rewriter.replaceOpWithNewOp<vector::ExtractOp>(
        op, buildExp2(b, {b, lane}).get(), 0);
  } else {
    rewriter.replaceOp(op, buildExp2(b, {b, op.getOperand()}).get());
  }
  return success();
}

/// Both kinds of fp8 become f16 by moving their bits, subnormals included.
static LogicalResult expandFP8(arith::ExtFOp op, PatternRewriter &rewriter) {
  Type source = getElementTypeOrSelf(op.getIn());
  if (!isa<Float8E5M2Type, Float8E4M3FNType>(source))
    return rewriter.notifyMatchFailure(op, "not from fp8");
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  auto extendHalf = [&](Expr half) {
    return reinterpret(b, half, b.getF16Type()).to(b.getF32Type());
  };
  auto extendE4M3 = [&](Expr byte) {
    // The sign lands in the top two bits. The second, the top of f16's
    // exponent, must be clear but for NaN, whose other seven bits are all set
    // and so carry into it. The exponents' biases differ by 8.
    constexpr int kTopOfExponent = 0x4000;
    Expr half = (byte << 7) & ~kTopOfExponent;
    return extendHalf(half | ((half + (1 << 7)) & kTopOfExponent)) * (1 << 8);
  };

  Expr byte =
      reinterpret(b, Expr(b, op.getIn()), b.getI8Type()).to(b.getI16Type());
  Expr wide =
      isa<Float8E5M2Type>(source) ? extendHalf(byte << 8) : extendE4M3(byte);
  rewriter.replaceOp(op, wide.to(getElementTypeOrSelf(op.getType())).get());
  return success();
}

void mlir::swa::populateExpandFP8Patterns(RewritePatternSet &patterns) {
  patterns.add(expandFP8);
}

namespace {
struct ExpandCPUMath : swa::impl::ExpandCPUMathPassBase<ExpandCPUMath> {
  using Base::Base;

  LogicalResult initialize(MLIRContext *context) override {
    RewritePatternSet set(context);
    set.add(expandExp2);
    swa::populateExpandFP8Patterns(set);
    populateMathPolynomialApproximationPatterns(set, [](StringRef name) {
      return name == math::Log2Op::getOperationName() ||
             name == math::TanhOp::getOperationName();
    });
    arith::populateCeilFloorDivExpandOpsPatterns(set);
    if (!keepBF16)
      arith::populateExpandBFloat16Patterns(set);
    patterns = std::move(set);
    return success();
  }

  void runOnOperation() override {
    if (failed(applyPatternsGreedily(getOperation(), patterns)))
      signalPassFailure();
  }

  FrozenRewritePatternSet patterns;
};
} // namespace
