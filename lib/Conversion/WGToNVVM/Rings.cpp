//===- Rings.cpp - Rings to barriers and phases ---------------------------===//
//
// Each role counts its way around a ring by itself. On lap `n`, a reader waits
// for phase `n` of its barrier of the buffer. The filler waits for phase `n -
// 1` of its own, which a fresh barrier counts as past.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

using namespace mlir;
using namespace mlir::swa;

/// The offset of the barrier on which the role at `seat` waits for `buffer`.
static Expr getBarrier(const Ring &ring, Expr buffer, int64_t seat) {
  int64_t seats = std::ssize(ring.warps);
  return buffer * (seats * Ring::kBarrierBytes) +
         (ring.barriers + seat % seats * Ring::kBarrierBytes);
}

/// How often a warp at `seat` arrives to pass a buffer on. On Ampere each lane
/// does, and a lane that fills does so for its copies and for its stores apart.
static int64_t countArrivals(const Kernel &kernel, const Ring &ring,
                             size_t seat) {
  if (!kernel.isAmpere())
    return 1;
  return seat == 0 && ring.isStoredTo ? 2 * kWarpThreads : kWarpThreads;
}

void swa::buildRingSetup(ImplicitLocOpBuilder &b, Kernel &kernel,
                         ArrayRef<wg::RingOp> rings) {
  auto initialize = [&](Expr offset, int64_t arrivals) {
    initializeBarrier(b, kernel.getAddress(b, offset), arrivals);
  };
  Expr thread = kernel.getThread(b);
  for (auto [index, ringOp] : llvm::enumerate(rings)) {
    wg::RingOp op = ringOp;
    const Ring &ring = kernel.getRing(op);
    // A warp initializes one barrier at a time, so each ring gets its own.
    int64_t warp = index % (kernel.getThreads() / kWarpThreads);
    buildIf(b, equal(kernel.getWarp(b), warp), [&] {
      buildInOneLane(b, [&] {
        for (int64_t buffer = 0; buffer < ring.buffers; ++buffer)
          for (auto [seat, warps] : llvm::enumerate(ring.warps))
            initialize(getBarrier(ring, getI32(b, buffer), seat + 1),
                       warps * countArrivals(kernel, ring, seat));
        initialize(ring.ownBarrier, 1);
      });
    });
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
    if (const Ring &ring = kernel.getRing(op); op.getDealt())
      for (Ring::Cursor cursor : {ring.filling, ring.reading})
        LLVM::StoreOp::create(b, kernel.getMember(b), cursor.next);
}

/// Returns the buffer and the phase at `cursor`, and moves it on by `step`.
static std::pair<Expr, Expr> moveOn(ImplicitLocOpBuilder &b, const Ring &ring,
                                    Ring::Cursor cursor, int64_t step) {
  Expr index(b, LLVM::LoadOp::create(b, b.getI32Type(), cursor.next));
  Expr phase(b, LLVM::LoadOp::create(b, b.getI32Type(), cursor.phase));
  if (step == ring.buffers) {
    LLVM::StoreOp::create(b, phase ^ 1, cursor.phase);
  } else {
    Expr wraps = ring.buffers - step <= index;
    LLVM::StoreOp::create(
        b, index + select(wraps, getI32(b, step - ring.buffers), step),
        cursor.next);
    LLVM::StoreOp::create(b, select(wraps, phase ^ 1, phase), cursor.phase);
  }
  return {index, phase};
}

/// The same in one register, which counts two laps. Consumers without producers
/// have two cursors in every ring, and too few uniform registers for four.
static std::pair<Expr, Expr> countOn(ImplicitLocOpBuilder &b, const Ring &ring,
                                     Ring::Cursor cursor, int64_t step) {
  Expr count(b, LLVM::LoadOp::create(b, b.getI32Type(), cursor.next));
  if (llvm::isPowerOf2_64(ring.buffers)) {
    LLVM::StoreOp::create(b, count + step, cursor.next);
    return {count % ring.buffers, count / ring.buffers % 2};
  }
  int64_t back = step - 2 * ring.buffers;
  LLVM::StoreOp::create(b, select(-back <= count, count + back, count + step),
                        cursor.next);
  Expr phase = select(count < ring.buffers, getI32(b, 0), 1);
  return {count - phase * ring.buffers, phase};
}

/// The ring's next buffer for the role of `op`, which then moves on.
static Replacement advance(const Lowering &l, Operation *op) {
  ImplicitLocOpBuilder &b = l.b;
  const Ring &ring = l.kernel.getRing(op->getOperand(0));
  auto [seat, step] = l.kernel.getSeat(op);
  auto [index, phase] = (l.kernel.isAmpere() ? countOn : moveOn)(
      b, ring, seat == 0 ? ring.filling : ring.reading, step);
  return {l.kernel.getAddress(b, index * ring.bufferBytes + ring.data),
          l.kernel.getAddress(b, getBarrier(ring, index, seat)),
          l.kernel.getAddress(b, getBarrier(ring, index, seat + 1)),
          seat == 0 ? phase ^ 1 : phase};
}

static Replacement lowerAcquire(const Lowering &l, wg::AcquireOp op) {
  Replacement values = advance(l, op);
  BufferHandle buffer(l.b, values);
  waitForPhase(l.b, buffer.ready, buffer.phase);
  return values;
}

static Replacement lowerReceive(const Lowering &l, wg::ReceiveOp op) {
  return advance(l, op);
}

static Replacement lowerWait(const Lowering &l, wg::WaitOp op) {
  BufferHandle buffer = l.getBuffer(op.getBuffer());
  waitForPhase(l.b, buffer.ready, buffer.phase);
  return {};
}

template <typename OpTy>
static Replacement lowerPassOn(const Lowering &l, OpTy op) {
  arrive(l.b, l.getBuffer(op.getBuffer()).done);
  return {};
}

static Replacement lowerSlice(const Lowering &l, wg::SliceOp op) {
  BufferHandle buffer = l.getBuffer(op.getSource());
  BufferLayout layout(op.getType());
  Expr first = l.get(op.getIndex()) * op.getStep();
  int64_t elementBytes = op.getType().getTile().getElementTypeBitWidth() / 8;
  return {buffer.data + (op.getColumns()
                             ? layout.getOffset(0, first * elementBytes)
                             : layout.getOffset(first, 0)),
          buffer.ready, buffer.done, buffer.phase};
}

void swa::addRingPatterns(KernelPatterns &patterns) {
  patterns.add(lowerAcquire, lowerReceive, lowerWait,
               lowerPassOn<wg::PublishOp>, lowerPassOn<wg::ReleaseOp>,
               lowerSlice);
}
