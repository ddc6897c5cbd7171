//===- Block.cpp - The threads of a block, as fibers ----------------------===//

#include "Block.h"

#include "Fiber.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir::swa::sim;
using llvm::formatv;
using llvm::Twine;

static constexpr unsigned kRegistersPerMultiprocessor = 65536;
static constexpr unsigned kMaxRegistersPerThread = 255;
static constexpr unsigned kRegisterGranule = 8;

//===----------------------------------------------------------------------===//
// Thread
//===----------------------------------------------------------------------===//

Thread::Thread(Block &block, Warp &warp, unsigned index)
    : block(block), warp(warp), index(index),
      fiber(std::make_unique<Fiber>([this, &grid = block.grid] {
        grid.kernel(this, frame.data(), grid.parameters.data());
      })) {}

Thread::~Thread() = default;

void Thread::step(Thread *thread, const Instruction *instruction) {
  thread->instruction = instruction;
  instruction->execute(*thread);
  if (!thread->block.failure.empty())
    thread->fiber->transfer();
}

std::byte *Thread::findLocal(uint64_t address, uint64_t bytes) const {
  return fiber->find(address, bytes);
}

void Thread::waitUntil(llvm::function_ref<bool()> condition,
                       llvm::function_ref<std::string()> describe) {
  if (condition())
    return;
  ready = condition;
  describeWait = describe;
  fiber->transfer();
  ready = nullptr;
}

void Thread::giveWay() {
  block.isPolled = true;
  waitUntil([this, polls = block.polls] { return block.polls != polls; },
            [] { return "the other threads"; });
}

void Thread::converge(llvm::function_ref<void()> action) {
  if (warp.arrived != 0 && warp.meetingPoint != instruction)
    fail("needs the whole warp, which has diverged", warp.meetingPoint,
         "is where other lanes wait");
  warp.meetingPoint = instruction;
  if (++warp.arrived == kWarpSize) {
    warp.arrived = 0;
    action();
    ++warp.meetings;
    return;
  }
  uint64_t meeting = warp.meetings;
  waitUntil([&] { return warp.meetings != meeting; },
            [] { return "the rest of the warp"; });
}

void Thread::fail(const Twine &message, const Instruction *other,
                  const Twine &note) {
  block.report(instruction, "thread " + Twine(index) + " " + message, other,
               note);
  fiber->transfer();
  llvm_unreachable("no thread is resumed after a report");
}

bool Thread::tryResume() {
  if (!block.failure.empty() || fiber->isDone() || (ready && !ready()))
    return false;
  fiber->transfer();
  return true;
}

//===----------------------------------------------------------------------===//
// Block
//===----------------------------------------------------------------------===//

Block::Block(const Grid &grid, unsigned index)
    : grid(grid), index(index), shared(grid.sharedBytes) {
  unsigned registers = llvm::alignDown(
      std::min(kMaxRegistersPerThread,
               kRegistersPerMultiprocessor /
                   (grid.threads * grid.blocksPerMultiprocessor)),
      kRegisterGranule);
  for (unsigned warpIndex : llvm::seq(grid.threads / kWarpSize)) {
    Warp &warp = warps.emplace_back();
    warp.index = warpIndex;
    warp.registers = registers;
    warp.now.timeline = addTimeline();
    warp.products.timeline = addTimeline();
    warp.advance();
    while (warp.lanes.size() < kWarpSize)
      warp.lanes.push_back(&threads.emplace_back(*this, warp, threads.size()));
  }
}

Timeline Block::addTimeline() {
  lastUses.emplace_back();
  return lastUses.size() - 1;
}

void Block::startAsync(const Instruction *instruction, Moment end) {
  lastUses[end.timeline] = {instruction, end};
}

void Block::completeLoad(llvm::unique_function<void()> complete) {
  if (grid.completion == Completion::Early)
    complete();
  else
    loads.push_back(std::move(complete));
}

void Block::setRegisters(Thread &thread, unsigned count) {
  int wanted =
      static_cast<int>(count) - static_cast<int>(thread.warp.registers);
  thread.waitUntil(
      [&] { return wanted <= freeRegisters; },
      [&] { return formatv("{0} more registers per thread", wanted).str(); });
  freeRegisters -= wanted;
  thread.warp.registers = count;
}

static std::string formatNote(const Instruction *instruction,
                              const Twine &note) {
  return formatv("\n{0}: note: '{1}' {2}", instruction->location,
                 instruction->name, note);
}

void Block::report(const Instruction *instruction, const Twine &message,
                   const Instruction *other, const Twine &note) {
  if (!failure.empty())
    return;
  failure = formatv("{0}: '{1}' in block {2}: {3}", instruction->location,
                    instruction->name, index, message);
  if (other)
    failure += formatNote(other, note);
}

/// Runs `warp` as far as it can go, which leaves the warps of a block as far
/// apart as their barriers allow. Returns whether it moved.
bool Block::runWarp(Warp &warp) {
  bool ascending = grid.completion == Completion::Late;
  for (bool moved = false;; moved = true) {
    bool resumed = false;
    for (Thread *lane : llvm::reverse_conditionally(warp.lanes, !ascending))
      resumed |= lane->tryResume();
    if (!resumed)
      return moved;
  }
}

llvm::Error Block::run() {
  bool ascending = grid.completion == Completion::Late;
  while (failure.empty()) {
    bool moved = false;
    for (Warp &warp : llvm::reverse_conditionally(warps, !ascending))
      moved |= runWarp(warp);
    if (moved)
      continue;
    // The newest first: loads need not complete in order.
    if (!loads.empty())
      loads.pop_back_val()();
    else if (!std::exchange(isPolled, false))
      break;
    else if (grid.hasFailed)
      return llvm::Error::success();
    else
      ++polls;
  }
  if (failure.empty())
    reportDeadlock();
  checkNothingInFlight();
  return failure.empty() ? llvm::Error::success()
                         : llvm::createStringError(failure);
}

/// Lists the threads that have not ended, in runs that wait for the same thing.
void Block::reportDeadlock() {
  for (auto first = threads.begin(); first != threads.end();) {
    if (first->fiber->isDone()) {
      ++first;
      continue;
    }
    std::string cause = first->describeWait();
    auto end = std::find_if(first, threads.end(), [&](Thread &thread) {
      return thread.fiber->isDone() ||
             thread.instruction != first->instruction ||
             thread.describeWait() != cause;
    });
    unsigned last = std::prev(end)->index;
    std::string who =
        last == first->index
            ? formatv("thread {0}", last).str()
            : formatv("threads {0} to {1}", first->index, last).str();
    if (failure.empty())
      report(first->instruction, "deadlock: no thread can run");
    failure += formatNote(first->instruction,
                          "in " + Twine(who) + " waits for " + cause);
    first = end;
  }
}

/// The next block takes over the shared memory as soon as this one ends.
void Block::checkNothingInFlight() {
  Clock end;
  for (Warp &warp : warps)
    end.learn(warp.clock);
  for (const AsyncUse &use : lastUses)
    if (!end.knows(use.end))
      report(use.instruction,
             "the block ends, and no thread has waited for this operation");
}
