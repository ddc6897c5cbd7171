//===- Block.h - The threads of a block, as fibers --------------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_BLOCK_H
#define SWA_LIB_SIMULATOR_BLOCK_H

#include "Barriers.h"
#include "Clock.h"
#include "Memory.h"
#include "swa/Simulator/Options.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/FunctionExtras.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Error.h"

#include <array>
#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <string>

namespace mlir::swa::sim {

class Block;
class Fiber;
class Thread;

constexpr unsigned kWarpSize = 32;

/// What an op does when a thread reaches it.
using Semantics = llvm::unique_function<void(Thread &) const>;

/// An op that the compiled kernel leaves to the model.
struct Instruction {
  std::string name;
  std::string location;
  Semantics execute;
};

/// Where an operand or a result of an instruction lies in a thread's frame.
/// A vector is named by its first element.
template <typename T>
struct Slot {
  unsigned offset;
};

/// A kernel compiled for the host. For each instruction it fills `frame` with
/// the operands, calls `Thread::step`, and finds the results there.
using Kernel = void (*)(Thread *thread, void *frame, void *const *parameters);

/// What the blocks of one launch have in common.
struct Grid {
  Kernel kernel;
  llvm::ArrayRef<void *> parameters;
  const GlobalMemory &global;
  unsigned blocks;
  unsigned threads;
  unsigned sharedBytes;
  unsigned blocksPerMultiprocessor;
  Completion completion;
  /// Whether a block has made a report. What it was to write will not come.
  mutable std::atomic<bool> hasFailed = false;
};

/// Asynchronous operations that are committed in groups and complete in order.
struct GroupQueue {
  /// When the group that is not yet committed completes.
  Moment getOpenGroup() const { return {timeline, committed + 1}; }

  /// Completes all but the last `pending` groups, and tells `clock`.
  void wait(uint32_t pending, Clock &clock) {
    completed = std::max(completed, committed - std::min(committed, pending));
    clock.learn({timeline, completed});
  }

  Timeline timeline;
  uint32_t committed = 0;
  uint32_t completed = 0;
};

/// The lanes of a warp share a clock, so races are found between warps. Inside
/// one, each lane runs alone until it has to wait.
struct Warp {
  /// Tells `observer` all that this warp has done so far, and no more.
  void release(Clock &observer) {
    observer.learn(clock);
    advance();
  }

  void fenceProxy() {
    clock.fence();
    advance();
  }

  void advance() {
    ++now.tick;
    clock.learn(now);
  }

  unsigned index;
  llvm::SmallVector<Thread *, kWarpSize> lanes;
  Moment now;
  Clock clock;
  /// Registers per thread, as `setmaxnreg` changes them.
  unsigned registers;

  /// Its lanes' `cp.async`, once it has used any. A group ends whenever one of
  /// them commits its copies, or has a barrier wait for them.
  std::optional<GroupQueue> copyGroups;

  GroupQueue products;
  /// Whether a `wgmma.fence` came after the last wait for products.
  bool productsFenced = false;

  /// The lanes that wait for the others in `Thread::converge`.
  unsigned arrived = 0;
  const Instruction *meetingPoint = nullptr;
  uint64_t meetings = 0;
};

class Thread {
public:
  static constexpr unsigned kFrameBytes = 2048;

  Thread(Block &block, Warp &warp, unsigned index);
  ~Thread();

  /// The compiled kernel's one way into the model.
  static void step(Thread *thread, const Instruction *instruction);

  template <typename T>
  T &operator[](Slot<T> slot) {
    return *reinterpret_cast<T *>(&frame[slot.offset]);
  }

  unsigned getLane() const { return index % kWarpSize; }

  /// These bytes if they are on this thread's stack, where its allocas are.
  std::byte *findLocal(uint64_t address, uint64_t bytes) const;

  /// Lets other threads run until `ready` holds. `describe` finishes the
  /// sentence "waits for ..." in the report of a deadlock.
  void waitUntil(llvm::function_ref<bool()> ready,
                 llvm::function_ref<std::string()> describe);

  /// Lets the block's other threads run until none can. One that polls global
  /// memory would otherwise keep them from ending its wait.
  void giveWay();

  /// Waits for the whole warp to reach the current instruction. The last lane
  /// to do so runs `action`, which may use the frames of all lanes.
  void converge(llvm::function_ref<void()> action = [] {});

  /// Reports that the current instruction `message`, and ends the block.
  [[noreturn]] void fail(const llvm::Twine &message,
                         const Instruction *other = nullptr,
                         const llvm::Twine &note = {});

  Block &block;
  Warp &warp;
  const unsigned index;
  const Instruction *instruction = nullptr;

  /// This thread's bulk stores, once it has used any.
  std::optional<GroupQueue> storeGroups;
  struct Store {
    uint32_t group;
    llvm::unique_function<void()> complete;
  };
  llvm::SmallVector<Store, 0> stores;

  /// This thread's `cp.async` that have not landed, and the ends of the groups
  /// that it has committed.
  struct Copy {
    uint32_t group, bytes, sourceBytes;
    std::byte *target;
    const std::byte *source;
  };
  llvm::SmallVector<Copy, 0> copies;
  llvm::SmallVector<Moment, 0> copyCommits;

private:
  friend class Block;

  /// Runs this thread until it has to wait. Returns whether it could run.
  bool tryResume();

  std::unique_ptr<Fiber> fiber;
  llvm::function_ref<bool()> ready;
  llvm::function_ref<std::string()> describeWait;
  alignas(64) std::array<std::byte, kFrameBytes> frame;
};

class Block {
public:
  Block(const Grid &grid, unsigned index);

  /// Runs every thread to its end, or to the first report.
  llvm::Error run();

  Timeline addTimeline();

  /// Notes that `instruction` goes on using shared memory until `end`.
  void startAsync(const Instruction *instruction, Moment end);

  /// Calls `complete` now, or in late mode once no thread can run without it.
  void completeLoad(llvm::unique_function<void()> complete);

  /// Changes the registers of `thread`'s warp, waiting for the other warps to
  /// give up enough.
  void setRegisters(Thread &thread, unsigned count);

  /// Keeps the first report. No instruction starts after it.
  void report(const Instruction *instruction, const llvm::Twine &message,
              const Instruction *other = nullptr, const llvm::Twine &note = {});

  const Grid &grid;
  const unsigned index;
  SharedMemory shared;
  MemoryBarriers memoryBarriers;
  NamedBarriers namedBarriers;

private:
  friend class Thread;

  bool runWarp(Warp &warp);
  void reportDeadlock();
  void checkNothingInFlight();

  struct AsyncUse {
    const Instruction *instruction = nullptr;
    Moment end;
  };

  std::deque<Warp> warps;
  std::deque<Thread> threads;
  /// For each timeline, its last asynchronous operation.
  llvm::SmallVector<AsyncUse> lastUses;
  llvm::SmallVector<llvm::unique_function<void()>, 0> loads;
  /// Whether some thread is in `giveWay`, and how often all those went on.
  bool isPolled = false;
  uint64_t polls = 0;
  /// Registers per thread that warps have given up, summed over the warps.
  int freeRegisters = 0;
  std::string failure;
};

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_BLOCK_H
