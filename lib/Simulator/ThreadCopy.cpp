//===- ThreadCopy.cpp - cp.async ------------------------------------------===//
//
// A copy owns its bytes of shared memory from the start. They change only when
// something waits for it, or in early mode at once.
//
//===----------------------------------------------------------------------===//

#include "ThreadCopy.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir::swa::sim;

static GroupQueue &getGroups(Thread &thread) {
  std::optional<GroupQueue> &groups = thread.warp.copyGroups;
  if (!groups)
    groups = GroupQueue{thread.block.addTimeline()};
  return *groups;
}

static Moment closeGroup(Thread &thread) {
  GroupQueue &groups = getGroups(thread);
  Moment end = groups.getOpenGroup();
  ++groups.committed;
  return end;
}

/// Moves the bytes of the thread's copies up to `end`.
static void land(Thread &thread, Moment end) {
  llvm::erase_if(thread.copies, [&](const Thread::Copy &copy) {
    if (copy.group > end.tick)
      return false;
    std::fill(std::copy_n(copy.source, copy.sourceBytes, copy.target),
              copy.target + copy.bytes, std::byte{0});
    return true;
  });
}

void mlir::swa::sim::startCopy(Thread &thread, uint64_t target, uint64_t source,
                               unsigned bytes, unsigned sourceBytes) {
  if (sourceBytes > bytes)
    thread.fail(llvm::formatv("reads {0} bytes for a copy of {1}",
                              static_cast<int>(sourceBytes), bytes));
  Block &block = thread.block;
  Moment end = getGroups(thread).getOpenGroup();
  block.startAsync(thread.instruction, end);
  // Without source bytes, the address may be anything.
  thread.copies.push_back(
      {end.tick, bytes, sourceBytes,
       block.shared.access(thread, Direction::Write, target, bytes, bytes, end,
                           /*sharesProxy=*/true),
       sourceBytes == 0
           ? nullptr
           : block.grid.global.access(thread, Direction::Read, source,
                                      sourceBytes, bytes)});
  if (block.grid.completion == Completion::Early)
    land(thread, end);
}

void mlir::swa::sim::trackCopies(Thread &thread, MemoryBarrier &barrier,
                                 bool arrive) {
  barrier.startCopies(thread, arrive);
  thread.block.completeLoad([&thread, &barrier, end = closeGroup(thread)] {
    land(thread, end);
    barrier.finishCopies(thread.block, end);
  });
}

void mlir::swa::sim::commitCopies(Thread &thread) {
  thread.copyCommits.push_back(closeGroup(thread));
}

void mlir::swa::sim::waitForCopies(Thread &thread, uint32_t pending) {
  if (thread.copyCommits.size() <= pending)
    return;
  Moment end = thread.copyCommits.end()[-1 - static_cast<int64_t>(pending)];
  land(thread, end);
  thread.warp.clock.learn(end);
}
