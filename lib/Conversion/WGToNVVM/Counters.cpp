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

void swa::buildDrawSetup(ImplicitLocOpBuilder &b, Kernel &kernel) {
  const std::optional<DrawQueue> &queue = kernel.getDrawQueue();
  if (!queue || queue->isOfTeam)
    return;
  Expr thread = kernel.getThread(b);
  buildIf(b, thread < DrawQueue::kSlots, [&] {
    Expr slot =
        kernel.getAddress(b, thread * DrawQueue::kSlotBytes + queue->offset);
    initializeBarrier(b, slot + DrawQueue::kDrawn, 1);
    initializeBarrier(b, slot + DrawQueue::kRead, kernel.getRoleWarps());
  });
}

namespace {
/// The slot of the next number that a role reads.
struct DrawSlot {
  explicit DrawSlot(const Lowering &l)
      : queue(*l.kernel.getDrawQueue()),
        count(l.b, LLVM::LoadOp::create(l.b, l.b.getI32Type(), queue.count)),
        address(l.kernel.getAddress(
            l.b,
            count % DrawQueue::kSlots * DrawQueue::kSlotBytes + queue.offset)),
        phase(count / DrawQueue::kSlots % 2) {}

  const DrawQueue &queue;
  Expr count, address, phase;
};
} // namespace

static Replacement lowerDraw(const Lowering &l, wg::DrawOp op) {
  ImplicitLocOpBuilder &b = l.b;
  DrawSlot slot(l);
  auto draw = [&] {
    Value number = LLVM::AtomicRMWOp::create(
        b, LLVM::AtomicBinOp::uinc_wrap, l.kernel.getPointer(op.getCounter()),
        l.get(op.getLast()), AtomicOrdering::monotonic, kScope, kCounterBytes);
    LLVM::StoreOp::create(
        b, number, Kernel::toPointer(b, slot.address + DrawQueue::kNumber));
  };
  if (slot.queue.isOfTeam) {
    buildIf(b, equal(l.kernel.getThread(b), 0), draw);
    return {};
  }
  waitForPhase(b, slot.address + DrawQueue::kRead, slot.phase ^ 1);
  buildInOneLane(b, draw);
  arrive(b, slot.address + DrawQueue::kDrawn);
  return {};
}

static Replacement lowerReadDraw(const Lowering &l, wg::ReadDrawOp) {
  ImplicitLocOpBuilder &b = l.b;
  DrawSlot slot(l);
  LLVM::StoreOp::create(b, slot.count + 1, slot.queue.count);
  if (slot.queue.isOfTeam)
    syncAt(b, getI32(b, l.kernel.getTeamBarrier()), l.kernel.getThreads());
  else
    waitForPhase(b, slot.address + DrawQueue::kDrawn, slot.phase);
  Expr number(b, LLVM::LoadOp::create(
                     b, b.getI32Type(),
                     Kernel::toPointer(b, slot.address + DrawQueue::kNumber)));
  if (!slot.queue.isOfTeam) {
    syncWarp(b);
    arrive(b, slot.address + DrawQueue::kRead);
  }
  // This shows ptxas that all lanes have the same number.
  return {reduceLanes(b, NVVM::ReduxKind::MIN, number)};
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
  patterns.add(lowerDraw, lowerReadDraw, lowerWaitFor, lowerSignal);
}
