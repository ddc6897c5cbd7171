//===- Rings.cpp - Rings to barriers and phases ---------------------------===//
//
// Each role counts its way around a ring by itself. On lap `n`, a reader waits
// for phase `n` of the buffer's `full` barrier, and the producer for phase
// `n - 1` of its `empty` barrier, which a fresh barrier counts as past.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

using namespace mlir;
using namespace mlir::swa;

static Expr getEmptyBarrier(const BufferHandle &buffer) {
  return buffer.barrier + Ring::kBarrierBytes;
}

void swa::buildRingSetup(ImplicitLocOpBuilder &b, Kernel &kernel,
                         ArrayRef<wg::RingOp> rings) {
  auto initialize = [&](Expr offset, int64_t arrivals) {
    NVVM::MBarrierInitOp::create(
        b, Kernel::toPointer(b, kernel.getAddress(b, offset)),
        getI32(b, arrivals), Value());
  };
  for (wg::RingOp op : rings) {
    const Ring &ring = kernel.getRing(op);
    Expr thread = kernel.getThread(b);
    buildIf(b, thread < ring.buffers, [&] {
      Expr full = thread * (2 * Ring::kBarrierBytes) + ring.barriers;
      initialize(full, 1);
      initialize(full + Ring::kBarrierBytes, ring.readerWarps);
    });
    buildIf(b, equal(thread, 0), [&] { initialize(ring.ownBarrier, 1); });
    if (op.getZeroed())
      buildLoop(b, thread * kChunkBytes, ring.buffers * ring.bufferBytes,
                kernel.getThreads() * kChunkBytes, [&](Expr offset) {
                  zeroChunk(b, kernel.getAddress(b, offset + ring.data));
                });
  }
  fenceAsyncProxy(b);
}

void swa::buildFirstDeal(ImplicitLocOpBuilder &b, Kernel &kernel,
                         ArrayRef<wg::RingOp> rings) {
  for (wg::RingOp op : rings)
    if (op.getDealt())
      LLVM::StoreOp::create(b, kernel.getMember(b), kernel.getRing(op).next);
}

/// The ring's next buffer for this thread, which then moves on by `step`.
static Replacement advance(const Lowering &l, Value ringValue, int64_t step) {
  ImplicitLocOpBuilder &b = l.b;
  const Ring &ring = l.kernel.getRing(ringValue);
  Expr index(b, LLVM::LoadOp::create(b, b.getI32Type(), ring.next));
  Expr phase(b, LLVM::LoadOp::create(b, b.getI32Type(), ring.phase));
  if (step == ring.buffers) {
    LLVM::StoreOp::create(b, phase ^ 1, ring.phase);
  } else {
    Expr wraps = ring.buffers - step <= index;
    LLVM::StoreOp::create(
        b, index + select(wraps, getI32(b, step - ring.buffers), step),
        ring.next);
    LLVM::StoreOp::create(b, select(wraps, phase ^ 1, phase), ring.phase);
  }
  return {
      l.kernel.getAddress(b, index * ring.bufferBytes + ring.data),
      l.kernel.getAddress(b, index * (2 * Ring::kBarrierBytes) + ring.barriers),
      phase};
}

static Replacement lowerAcquire(const Lowering &l, wg::AcquireOp op) {
  Replacement values = advance(l, op.getRing(), 1);
  BufferHandle buffer(l.b, values);
  waitForPhase(l.b, getEmptyBarrier(buffer), buffer.phase ^ 1);
  return values;
}

static Replacement lowerPublish(const Lowering &l, wg::PublishOp op) {
  arrive(l.b, l.getBuffer(op.getBuffer()).barrier);
  return {};
}

static Replacement lowerReceive(const Lowering &l, wg::ReceiveOp op) {
  bool dealt = op.getRing().getDefiningOp<wg::RingOp>().getDealt();
  return advance(l, op.getRing(), dealt ? l.kernel.getTeam() : 1);
}

static Replacement lowerWait(const Lowering &l, wg::WaitOp op) {
  BufferHandle buffer = l.getBuffer(op.getBuffer());
  waitForPhase(l.b, buffer.barrier, buffer.phase);
  return {};
}

static Replacement lowerRelease(const Lowering &l, wg::ReleaseOp op) {
  arrive(l.b, getEmptyBarrier(l.getBuffer(op.getBuffer())));
  return {};
}

static Replacement lowerSlice(const Lowering &l, wg::SliceOp op) {
  BufferHandle buffer = l.getBuffer(op.getSource());
  Expr row = l.get(op.getIndex()) * op.getStep();
  return {buffer.data + BufferLayout(op.getType()).getOffset(row, 0),
          buffer.barrier, buffer.phase};
}

void swa::addRingPatterns(KernelPatterns &patterns) {
  patterns.add(lowerAcquire, lowerPublish, lowerReceive, lowerWait,
               lowerRelease, lowerSlice);
}
