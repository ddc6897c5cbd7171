//===- Barriers.cpp - mbarriers and named barriers ------------------------===//

#include "Barriers.h"

#include "Block.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir::swa::sim;
using llvm::formatv;

static constexpr unsigned kBarrierBytes = 8;
/// An mbarrier counts arrivals and bytes in 20 bits.
static constexpr int64_t kMaxCount = (1 << 20) - 1;

//===----------------------------------------------------------------------===//
// MemoryBarrier
//===----------------------------------------------------------------------===//

void MemoryBarrier::checkRoom(Thread &thread, uint32_t count) const {
  if (uint32_t room = pendingArrivals - promisedArrivals; count > room)
    thread.fail(formatv("adds {0} arrivals to the mbarrier at offset {1}, "
                        "whose phase lacks only {2}",
                        count, offset, room));
}

void MemoryBarrier::arrive(Thread &thread, uint32_t count) {
  checkRoom(thread, count);
  pendingArrivals -= count;
  // Whoever completes a phase alone knows that it has, without a wait.
  if (count == arrivals && pendingBytes == 0 && !hasLoads)
    thread.warp.clock.learn({timeline, completedPhases + 1});
  thread.warp.release(arrived);
  tryCompletePhase(thread.block);
}

void MemoryBarrier::expectBytes(Thread &thread, uint32_t bytes) {
  pendingBytes += bytes;
  if (pendingBytes > kMaxCount)
    thread.fail(formatv("makes an mbarrier expect {0} bytes; at most {1} fit",
                        pendingBytes, kMaxCount));
  tryCompletePhase(thread.block);
}

void MemoryBarrier::wait(Thread &thread, uint32_t parity) {
  if (parity > 1)
    thread.fail(formatv("waits for parity {0}; expected 0 or 1", parity));
  thread.waitUntil([&] { return completedPhases % 2 != parity; },
                   [&] {
                     return formatv("phase {0} of the mbarrier at offset {1}, "
                                    "which lacks {2} of {3} arrivals and {4} "
                                    "bytes",
                                    completedPhases, offset, pendingArrivals,
                                    arrivals, pendingBytes)
                         .str();
                   });
  if (completedPhases > 0 &&
      !thread.warp.clock.knows({timeline, completedPhases - 1}))
    thread.fail(formatv("waits for phase {0} of the mbarrier at offset {1}, "
                        "but could get here before phase {2} ends, and pass",
                        completedPhases - 1, offset, completedPhases - 2));
  thread.warp.clock.learn(completed);
  waits[thread.warp.index] = {thread.instruction, thread.warp.now};
}

Moment MemoryBarrier::startLoad(Thread &thread) {
  hasLoads = true;
  loadsInFlight.push_back(thread.instruction);
  return {timeline, completedPhases + 1};
}

void MemoryBarrier::finishLoad(Block &block, const Instruction *load,
                               uint32_t bytes) {
  loadsInFlight.erase(llvm::find(loadsInFlight, load));
  pendingBytes -= bytes;
  tryCompletePhase(block);
}

void MemoryBarrier::startCopies(Thread &thread, bool arrive) {
  if (arrive) {
    checkRoom(thread, 1);
    thread.warp.release(arrived);
  } else {
    ++pendingArrivals;
  }
  ++promisedArrivals;
  hasLoads = true;
}

void MemoryBarrier::finishCopies(Block &block, Moment end) {
  arrived.learn(end);
  --pendingArrivals;
  --promisedArrivals;
  tryCompletePhase(block);
}

void MemoryBarrier::tryCompletePhase(Block &block) {
  if (pendingArrivals != 0 || pendingBytes != 0)
    return;
  if (!loadsInFlight.empty())
    block.report(loadsInFlight.front(),
                 formatv("phase {0} of the mbarrier at offset {1} completes "
                         "before this load; it expected too few bytes",
                         completedPhases, offset));
  for (auto [warp, wait] : waits)
    if (!arrived.knows(wait.moment))
      block.report(
          wait.instruction,
          formatv("warp {0} could get here after phase {1} of the "
                  "mbarrier at offset {2} ends, and miss the one before",
                  warp, completedPhases, offset));
  waits.clear();
  hasLoads = false;
  ++completedPhases;
  pendingArrivals = arrivals;
  completed = arrived;
  completed.learn({timeline, completedPhases});
}

// A barrier's state is kept outside shared memory. Its bytes count as written
// by `init` and read by every use, which finds a use that races with `init` and
// a buffer that overlaps the barrier.

void MemoryBarriers::init(Thread &thread, uint64_t address, uint32_t arrivals) {
  thread.block.shared.access(thread, Direction::Write, address, kBarrierBytes,
                             kBarrierBytes);
  if (arrivals < 1 || arrivals > kMaxCount)
    thread.fail(formatv("sets up an mbarrier for {0} arrivals; expected 1 to "
                        "{1}",
                        arrivals, kMaxCount));
  barriers.insert_or_assign(
      address, MemoryBarrier(thread.block.addTimeline(),
                             address - SharedMemory::kBase, arrivals));
}

MemoryBarrier &MemoryBarriers::get(Thread &thread, uint64_t address) {
  auto found = barriers.find(address);
  if (found == barriers.end())
    thread.fail(formatv("finds no initialized mbarrier at offset {0}",
                        static_cast<int64_t>(address - SharedMemory::kBase)));
  thread.block.shared.access(thread, Direction::Read, address, kBarrierBytes,
                             kBarrierBytes);
  return found->second;
}

//===----------------------------------------------------------------------===//
// NamedBarriers
//===----------------------------------------------------------------------===//

void NamedBarriers::arrive(Thread &thread, uint32_t id, uint32_t threads,
                           bool waits) {
  if (id >= barriers.size())
    thread.fail(formatv("uses barrier {0}; expected 0 to {1}", id,
                        barriers.size() - 1));
  if (threads == 0 || threads % kWarpSize != 0)
    thread.fail(formatv("counts {0} threads; expected a positive multiple of "
                        "{1}",
                        threads, kWarpSize));
  Barrier &barrier = barriers[id];
  if (!barrier.arrived.empty() && barrier.threads != threads)
    thread.fail(formatv("counts {0} threads on barrier {1}, where other warps "
                        "count {2}",
                        threads, id, barrier.threads));
  if (llvm::is_contained(barrier.arrived, &thread.warp))
    thread.fail(formatv("arrives on barrier {0} again before it fills", id));

  barrier.threads = threads;
  barrier.arrived.push_back(&thread.warp);
  thread.warp.release(barrier.clock);
  if (waits)
    barrier.waiting.push_back(&thread.warp);

  uint64_t generation = barrier.generation;
  if (barrier.arrived.size() * kWarpSize == threads) {
    for (Warp *warp : barrier.waiting)
      warp->clock.learn(barrier.clock);
    barrier = Barrier();
    barrier.generation = generation + 1;
  }
  if (!waits)
    return;
  thread.waitUntil([&] { return barrier.generation != generation; },
                   [&] {
                     return formatv("barrier {0}, which has {1} of {2} threads",
                                    id, barrier.arrived.size() * kWarpSize,
                                    threads)
                         .str();
                   });
}
