//===- Counters.cpp - Counters in global memory that order the blocks -----===//

#include "Kernel.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;
using LLVM::AtomicOrdering;

static constexpr StringLiteral kScope = "device";
static constexpr unsigned kCounterBytes = 4;

/// Orders the copy engine's accesses of global memory with this thread's own.
static void fenceCopyEngine(ImplicitLocOpBuilder &b) {
  NVVM::FenceProxyOp::create(b, NVVM::ProxyKind::async_global,
                             NVVM::SharedSpaceAttr());
}

static Replacement lowerDraw(const Lowering &l, wg::DrawOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Kernel &kernel = l.kernel;
  Value slot = Kernel::toPointer(b, kernel.getAddress(b, kernel.getDrawSlot()));
  auto meet = [&] {
    syncAt(b, getI32(b, kernel.getRolesBarrier()), kernel.getRoleThreads());
  };

  buildIf(b, equal(kernel.getThread(b), 0), [&] {
    Value number = LLVM::AtomicRMWOp::create(
        b, LLVM::AtomicBinOp::add, kernel.getPointer(op.getCounters()),
        getI32(b, 1), AtomicOrdering::monotonic, kScope, kCounterBytes);
    LLVM::StoreOp::create(b, number, slot);
  });
  meet();
  Expr number(b, LLVM::LoadOp::create(b, b.getI32Type(), slot));
  // The next draw must not overwrite the slot before all have read it.
  meet();
  // The shuffle shows ptxas that all lanes have the same number.
  return {shuffle(b, NVVM::ShflKind::idx, number, 0)};
}

static Replacement lowerWaitFor(const Lowering &l, wg::WaitForOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Value counter = locate(b, l.kernel, op.getCounters(), l.get(op.getIndices()));
  scf::WhileOp::create(
      b, TypeRange(), ValueRange(),
      [&](OpBuilder &, Location, ValueRange) {
        Expr count(b, LLVM::LoadOp::create(
                          b, b.getI32Type(), counter, kCounterBytes,
                          /*isVolatile=*/false, /*isNonTemporal=*/false,
                          /*isInvariant=*/false, /*isInvariantGroup=*/false,
                          AtomicOrdering::acquire, kScope));
        // After a loop that lanes may leave apart, ptxas no longer trusts the
        // producer's scalars to be uniform.
        Value isShort = NVVM::VoteSyncOp::create(
            b, b.getI1Type(), getI32(b, -1), count < l.get(op.getCount()),
            NVVM::VoteSyncKind::any);
        scf::ConditionOp::create(b, isShort, ValueRange());
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });
  fenceCopyEngine(b);
  return {};
}

static Replacement lowerSignal(const Lowering &l, wg::SignalOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Value counter = locate(b, l.kernel, op.getCounters(), l.get(op.getIndices()));
  buildInOneLane(b, [&] {
    NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, /*read=*/nullptr);
    fenceCopyEngine(b);
    LLVM::StoreOp::create(b, l.get(op.getCount()), counter, kCounterBytes,
                          /*isVolatile=*/false, /*isNonTemporal=*/false,
                          /*isInvariantGroup=*/false, AtomicOrdering::release,
                          kScope);
  });
  return {};
}

void swa::addCounterPatterns(KernelPatterns &patterns) {
  patterns.add(lowerDraw, lowerWaitFor, lowerSignal);
}
