//===- Threads.cpp - The host threads that run grids ----------------------===//

#include "swa/CPU/Threads.h"

#include "llvm/Support/MathExtras.h"
#include "llvm/Support/ThreadPool.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <memory>
#include <unistd.h>
#include <utility>

using namespace mlir;
using namespace mlir::swa;

namespace {

/// A thread's scratch memory. It is kept between grids, so that its pages fault
/// only once.
class Scratch {
public:
  /// Null if there is not that much memory.
  void *reserve(int64_t bytes) {
    if (!memory || bytes > capacity) {
      capacity = llvm::alignTo(std::max<int64_t>(bytes, 1), kScratchAlignment);
      memory.reset(std::aligned_alloc(kScratchAlignment, capacity));
    }
    return memory.get();
  }

private:
  std::unique_ptr<void, decltype(&std::free)> memory{nullptr, std::free};
  int64_t capacity = 0;
};

/// One call of `swaRunGrid`. Helpers share its ownership, so the caller waits
/// only for the points, and never for a helper that has yet to wake.
struct Job {
  GridBody *body;
  void *context;
  int64_t points;
  int64_t scratchBytes;
  int64_t threads;
  std::fenv_t environment{};
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> done = 0;

  /// Runs points until none is left.
  void work(void *scratch);
};

/// The helper threads of one process.
struct Pool {
  pid_t process = getpid();
  llvm::StdThreadPool threads;
};

} // namespace

/// More threads than this are a mistake, which the system would answer by
/// refusing to start them.
static constexpr unsigned kMaxThreads = 1024;

static std::atomic<unsigned> requestedThreads = 0;
static thread_local Scratch threadScratch;
static thread_local int64_t missingBytes = 0;

void Job::work(void *scratch) {
  // Neighbouring points read mostly the same keys, so a thread claims a run of
  // them. Runs shrink towards the end, where uneven points would leave a tail.
  constexpr int64_t kLongestRun = 16, kRunsPerThread = 8;
  while (true) {
    int64_t run = std::clamp<int64_t>(
        (points - next) / (kRunsPerThread * threads), 1, kLongestRun);
    int64_t begin = next.fetch_add(run);
    if (begin >= points)
      return;
    int64_t end = std::min(begin + run, points);
    for (int64_t point = begin; point < end; ++point)
      body(context, point, scratch);
    if (done.fetch_add(end - begin) + (end - begin) == points)
      done.notify_one();
  }
}

/// A pool of at least `helpers` threads, which start only as tasks need them.
///
/// The child of a fork inherits a pool without its threads, and perhaps with
/// its lock held, so it abandons that pool. No pool is ever destroyed: another
/// thread may still be using it, even while the process exits.
static llvm::StdThreadPool &getPool(unsigned helpers) {
  static std::atomic<Pool *> current = nullptr;
  Pool *pool = current;
  if (pool && pool->process == getpid() &&
      pool->threads.getMaxConcurrency() >= helpers)
    return pool->threads;
  std::unique_ptr<Pool> fresh(new Pool{
      .threads = llvm::StdThreadPool(llvm::hardware_concurrency(helpers))});
  if (current.compare_exchange_strong(pool, fresh.get()))
    pool = fresh.release();
  return pool->threads;
}

void swa::setThreadCount(unsigned count) { requestedThreads = count; }

unsigned swa::getThreadCount() {
  return std::min(
      llvm::hardware_concurrency(requestedThreads).compute_thread_count(),
      kMaxThreads);
}

void swa::swaRunGrid(GridBody *body, void *context, int64_t points,
                     int64_t scratchBytes) {
  if (points <= 0 || missingBytes != 0)
    return;
  void *scratch = threadScratch.reserve(scratchBytes);
  if (!scratch) {
    missingBytes = scratchBytes;
    return;
  }

  unsigned count = getThreadCount();
  int64_t threads = std::min<int64_t>(count, points);
  auto job =
      std::make_shared<Job>(body, context, points, scratchBytes, threads);
  // Helpers round and flush subnormals as the caller does, or the result would
  // depend on who ran which point.
  std::fegetenv(&job->environment);
  for (int64_t helper = 1; helper < threads; ++helper)
    getPool(count - 1).async([job] {
      std::fesetenv(&job->environment);
      if (void *own = threadScratch.reserve(job->scratchBytes))
        job->work(own);
    });
  job->work(scratch);
  for (int64_t done = job->done; done != points; done = job->done)
    job->done.wait(done);
}

int64_t swa::takeScratchFailure() { return std::exchange(missingBytes, 0); }
