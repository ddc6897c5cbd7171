//===- Clock.h - What a warp knows to have happened -------------*- C++ -*-===//
//
// The simulator finds races without having to hit them, by vector clocks.
//
// Whatever touches shared memory does so at a tick of some timeline:
//
//   timeline                     ticks count       a tick becomes known by
//   a warp's own instructions    its releases      a barrier it arrives on
//   a warp's wgmma               commit groups     wgmma.wait_group
//   a thread's bulk stores       commit groups     cp.async.bulk.wait_group
//   a warp's cp.async            arrivals          a wait for that barrier
//   the loads of an mbarrier     phases            a wait for that phase
//
// Say a load fills a buffer in the third phase of `full`. The write is stamped
// (full, 3) when it is issued. A warp may read the buffer once its clock holds
// 3 for `full`, by its own wait or through a barrier with a warp that waited.
// Whether the bytes happen to have arrived plays no part.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_SIMULATOR_CLOCK_H
#define SWA_LIB_SIMULATOR_CLOCK_H

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <algorithm>
#include <cstdint>

namespace mlir::swa::sim {

using Timeline = uint16_t;

/// A point on a timeline. Ticks start at 1, so every clock knows tick 0.
struct Moment {
  Timeline timeline = 0;
  uint32_t tick = 0;
};

class Clock {
public:
  bool knows(Moment moment) const { return moment.tick <= get(moment).known; }

  /// Whether a proxy fence lies between `moment` and here. Only then do the
  /// copy engine and the tensor cores see an ordinary store, or wait for an
  /// ordinary load.
  bool knowsFenced(Moment moment) const {
    return moment.tick <= get(moment).fenced;
  }

  void learn(Moment moment) {
    grow(moment.timeline + 1);
    uint32_t &known = ticks[moment.timeline].known;
    known = std::max(known, moment.tick);
  }

  void learn(const Clock &other) {
    grow(other.ticks.size());
    for (auto [mine, theirs] : llvm::zip(ticks, other.ticks)) {
      mine.known = std::max(mine.known, theirs.known);
      mine.fenced = std::max(mine.fenced, theirs.fenced);
    }
  }

  void fence() {
    for (Ticks &entry : ticks)
      entry.fenced = entry.known;
  }

private:
  struct Ticks {
    uint32_t known = 0;
    uint32_t fenced = 0;
  };

  Ticks get(Moment moment) const {
    return moment.timeline < ticks.size() ? ticks[moment.timeline] : Ticks{};
  }

  void grow(size_t size) { ticks.resize(std::max(size, ticks.size())); }

  llvm::SmallVector<Ticks, 0> ticks;
};

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_CLOCK_H
