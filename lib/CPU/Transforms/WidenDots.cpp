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
  // fp8 goes to f32 in one step.
  auto extension = tile.getDefiningOp<arith::ExtFOp>();
  if (extension)
    tile = extension.getIn();

  OpBuilder builder(tile.getContext());
  builder.setInsertionPointAfterValue(tile);
  Type wide = cast<ShapedType>(tile.getType()).clone(builder.getF32Type());
  operand.set(arith::ExtFOp::create(builder, tile.getLoc(), wide, tile));
  if (extension && extension.use_empty())
    extension.erase();
}

namespace {
struct WidenDots : swa::impl::WidenDotsPassBase<WidenDots> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](DotOp dot) {
      RankedTensorType lhs = dot.getLhs().getType();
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
