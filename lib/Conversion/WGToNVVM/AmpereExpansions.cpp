//===- AmpereExpansions.cpp - Do without the instructions of later chips --===//
//
// Rings, roles and tile arithmetic are lowered once, for Hopper. The few of its
// instructions that they use have stand-ins on every chip.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "swa/CPU/Passes.h"

#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::swa;

/// The lanes meet, as they do at `elect.sync`.
static void expand(NVVM::ElectSyncOp op, const Kernel &kernel) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  syncWarp(b);
  op.replaceAllUsesWith(equal(kernel.getLane(b), 0).get());
  op.erase();
}

static void expand(NVVM::MBarrierTryWaitParityOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  scf::WhileOp::create(
      b, TypeRange(), ValueRange(),
      [&](OpBuilder &, Location, ValueRange) {
        Expr isPast(b, NVVM::MBarrierTestWaitOp::create(
                           b, b.getI1Type(), op.getAddr(), op.getPhase()));
        scf::ConditionOp::create(b, isPast ^ 1, ValueRange());
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });
  op.erase();
}

/// Repeats the arithmetic that leads to `tile`, down to scalars and to tiles
/// that come from memory.
static Value recompute(OpBuilder &b, Value tile, IRMapping &copies) {
  Operation *op = tile.getDefiningOp();
  if (copies.contains(tile) || !op || !isa<TensorType>(tile.getType()) ||
      !(isa<RowIndexOp, BroadcastOp>(op) ||
        OpTrait::hasElementwiseMappableTraits(op)) ||
      !getElementTypeOrSelf(tile).isInteger())
    return copies.lookupOrDefault(tile);
  for (Value operand : op->getOperands())
    recompute(b, operand, copies);
  b.clone(*op, copies);
  return copies.lookup(tile);
}

void swa::recomputeRowBounds(Operation *root) {
  root->walk([](MaskOp mask) {
    OpBuilder b(mask);
    IRMapping copies;
    for (OpOperand &bound : mask->getOpOperands().drop_front())
      bound.set(recompute(b, bound.get(), copies));
  });
  IRRewriter rewriter(root->getContext());
  std::ignore = runRegionDCE(rewriter, root->getRegions());
}

void swa::expandForAmpere(LLVM::LLVMFuncOp func, const Kernel &kernel,
                          const Chip &chip, bool multipliesF32) {
  func.walk([&](Operation *op) {
    if (auto elect = dyn_cast<NVVM::ElectSyncOp>(op))
      expand(elect, kernel);
    else if (auto wait = dyn_cast<NVVM::MBarrierTryWaitParityOp>(op))
      expand(wait);
    // There is one proxy, one kernel at a time, and one count of registers.
    else if (isa<NVVM::FenceProxyOp, NVVM::GriddepcontrolOp,
                 NVVM::SetMaxRegisterOp>(op))
      op->erase();
  });

  RewritePatternSet patterns(func.getContext());
  if (!chip.convertsFP8())
    populateExpandFP8Patterns(patterns);
  // The hardware's `tanh` has the precision of f16.
  if (multipliesF32)
    populatePolynomialApproximateTanhPattern(patterns);
  walkAndApplyPatterns(func, std::move(patterns));
}
