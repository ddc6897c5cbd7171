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
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::swa;

/// The lanes meet, as they do at `elect.sync`, so that one speaks for all.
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
