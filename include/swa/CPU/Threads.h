//===- Threads.h - The host threads that run grids --------------*- C++ -*-===//

#ifndef SWA_CPU_THREADS_H
#define SWA_CPU_THREADS_H

#include <cstdint>

namespace mlir::swa {

/// Sets how many threads run a grid, the calling one included, for the whole
/// process. 0 restores the default: one for each CPU that it may run on.
/// Results do not depend on the count.
void setThreadCount(unsigned count);
unsigned getThreadCount();

/// Scratch memory starts on a cache line, and so does each buffer in it.
inline constexpr int64_t kScratchAlignment = 64;

using GridBody = void(void *context, int64_t point, void *scratch);

/// Calls `body` for each point below `points`, and returns when all are done.
/// Each thread brings `scratchBytes` of its own. May be called from several
/// threads at once, and in the child of a fork. Compiled code calls it by name.
extern "C" [[gnu::visibility("default")]] void
swaRunGrid(GridBody *body, void *context, int64_t points, int64_t scratchBytes);

/// The bytes of scratch memory that a `swaRunGrid` on this thread failed to
/// get, or 0. From that failure until this call, `swaRunGrid` does nothing
/// here.
int64_t takeScratchFailure();

} // namespace mlir::swa

#endif // SWA_CPU_THREADS_H
