//===- Barriers.h - mbarriers and named barriers ----------------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_BARRIERS_H
#define SWA_LIB_SIMULATOR_BARRIERS_H

#include "Clock.h"

#include "llvm/ADT/MapVector.h"

#include <array>
#include <map>

namespace mlir::swa::sim {

class Block;
struct Instruction;
class Thread;
struct Warp;

/// An mbarrier. Its phase completes when all arrivals are in and as many bytes
/// have been loaded as were expected.
///
/// A wait names a phase only by its parity. So it must be ordered after the end
/// of the phase before, or it could pass at once, and before the end of the
/// phase after, or it could wait for ever. Both are checked.
class MemoryBarrier {
public:
  MemoryBarrier(Timeline timeline, uint64_t offset, uint32_t arrivals)
      : timeline(timeline), offset(offset), arrivals(arrivals),
        pendingArrivals(arrivals) {}

  void arrive(Thread &thread, uint32_t count);
  void expectBytes(Thread &thread, uint32_t bytes);

  /// Waits until the last phase of this parity has completed. A new barrier
  /// counts as having completed one of parity 1.
  void wait(Thread &thread, uint32_t parity);

  /// Returns when the load that `thread` is issuing will be known to be done.
  Moment startLoad(Thread &thread);
  void finishLoad(Block &block, const Instruction *load, uint32_t bytes);

  /// Keeps the phase open until `finishCopies`, which reveals their `end`. That
  /// counts as the thread's own arrival if the copies `arrive`.
  void startCopies(Thread &thread, bool arrive);
  void finishCopies(Block &block, Moment end);

private:
  void checkRoom(Thread &thread, uint32_t count) const;
  void tryCompletePhase(Block &block);

  Timeline timeline;
  uint64_t offset;
  uint32_t arrivals;

  uint32_t completedPhases = 0;
  uint32_t pendingArrivals;
  /// Negative while loads run ahead of their `expect_tx`.
  int64_t pendingBytes = 0;
  /// Whether the current phase has any, completed or not.
  bool hasLoads = false;
  /// Those of `pendingArrivals` that copies in flight will make.
  uint32_t promisedArrivals = 0;
  llvm::SmallVector<const Instruction *> loadsInFlight;

  /// Each warp's latest wait for the last completed phase.
  struct Wait {
    const Instruction *instruction;
    Moment moment;
  };
  llvm::SmallMapVector<unsigned, Wait, 4> waits;

  /// What all arrivals so far knew, and what those of completed phases knew.
  Clock arrived;
  Clock completed;
};

/// The mbarriers of a block, by shared address.
class MemoryBarriers {
public:
  void init(Thread &thread, uint64_t address, uint32_t arrivals);
  MemoryBarrier &get(Thread &thread, uint64_t address);

private:
  std::map<uint64_t, MemoryBarrier> barriers;
};

/// The barriers of `bar.sync` and `bar.arrive`.
class NamedBarriers {
public:
  /// Adds the warp of `thread` to a barrier of `threads` threads. Called by one
  /// lane for all, which `waits` for the barrier to fill or else goes on.
  void arrive(Thread &thread, uint32_t id, uint32_t threads, bool waits);

private:
  struct Barrier {
    uint32_t threads = 0;
    uint64_t generation = 0;
    llvm::SmallVector<Warp *> arrived;
    llvm::SmallVector<Warp *> waiting;
    Clock clock;
  };

  std::array<Barrier, 16> barriers;
};

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_BARRIERS_H
