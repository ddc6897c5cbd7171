//===- ThreadCopy.h - cp.async ----------------------------------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_THREADCOPY_H
#define SWA_LIB_SIMULATOR_THREADCOPY_H

#include "Block.h"

namespace mlir::swa::sim {

/// Starts to write `bytes` to shared memory: `sourceBytes` from global memory,
/// and then zeros.
void startCopy(Thread &thread, uint64_t target, uint64_t source, unsigned bytes,
               unsigned sourceBytes);

/// Has the current phase of `barrier` wait for the thread's copies so far,
/// which may `arrive` in its place.
void trackCopies(Thread &thread, MemoryBarrier &barrier, bool arrive);

void commitCopies(Thread &thread);

/// Completes all but the last `pending` groups that the thread has committed.
void waitForCopies(Thread &thread, uint32_t pending);

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_THREADCOPY_H
