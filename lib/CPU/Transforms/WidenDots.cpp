//===- WidenDots.cpp - Give products operands that the CPU can multiply ---===//

#include "swa/CPU/Passes.h"
#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::swa {
#define GEN_PASS_DEF_WIDENDOTSPASS
#include "swa/CPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

static void widen(OpOperand &operand) {
  Value tile = operand.get();
  Type wide = cast<ShapedType>(tile.getType())
                  .clone(Float32Type::get(tile.getContext()));
  // fp8 goes to f32 in one step, and weights need not have been rounded.
  Operation *conversion = tile.getDefiningOp();
  if (auto rounding = tile.getDefiningOp<arith::TruncFOp>();
      rounding ? rounding.getIn().getType() == wide
               : isa_and_present<arith::ExtFOp>(conversion))
    tile = conversion->getOperand(0);

  OpBuilder builder(tile.getContext());
  builder.setInsertionPointAfterValue(tile);
  operand.set(tile.getType() == wide
                  ? tile
                  : arith::ExtFOp::create(builder, tile.getLoc(), wide, tile));
  if (conversion && isOpTriviallyDead(conversion))
    conversion->erase();
}

namespace {
struct WidenDots : swa::impl::WidenDotsPassBase<WidenDots> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](DotOp dot) {
      ShapedType lhs =
          transposeIf(dot.getTransposedLhs(), dot.getLhs().getType());
      Type element = lhs.getElementType();
      if (element.isF32() ||
          (keepBF16 && element.isBF16() && lhs.getDimSize(1) % 2 == 0))
        return;
      widen(dot.getLhsMutable());
      widen(dot.getRhsMutable());
    });
  }
};
} // namespace
