//===- GPURunner.cpp - Running and timing on a GPU ------------------------===//
//
// A timing is one replay of a CUDA graph of calls. The calls go round copies
// of the arguments that together exceed the L2 cache, so each finds its inputs
// in memory, as a layer of a model does.
//
//===----------------------------------------------------------------------===//

#include "Runner.h"
#include "Source.h"

#include "swa/Execution/Errors.h"
#include "swa/Runtime/Device.h"

#include "llvm/ADT/ScopeExit.h"

#include <cmath>
#include <thread>

using namespace mlir;
using namespace mlir::swa;
using namespace std::chrono_literals;
using ::swa::Status;
using ::swa::cuda::driver;
namespace cuda = ::swa::cuda;

namespace {
class GPURunner final : public Runner {
public:
  GPURunner(const ::swa::Device &device, ArrayRef<HostArgument> arguments,
            std::chrono::seconds timeout)
      : device(device), arguments(arguments), timeout(timeout) {}
  ~GPURunner() override;

  Status upload();
  llvm::Error run(const Executable &executable) override;

private:
  using ArgumentSet = SmallVector<SwaArgument, 0>;

  llvm::Error measure(const Executable &executable, double bytes,
                      MutableArrayRef<double> seconds) override;
  Status addSet();
  Status enqueue(const Executable &executable, const ArgumentSet &set);
  Status capture(const Executable &executable, size_t calls,
                 cuda::GraphExec &replay);
  Status timeReplays(const Executable &executable, size_t passes,
                     std::chrono::milliseconds rest,
                     MutableArrayRef<double> seconds);
  Status wait();

  const ::swa::Device &device;
  ArrayRef<HostArgument> arguments;
  std::chrono::seconds timeout;
  cuda::Stream stream = nullptr;
  /// Copies of the arguments on the device. `run` uses the first.
  std::vector<ArgumentSet> sets;
};
} // namespace

static size_t getStorageBytes(const HostArgument &argument) {
  return argument.array ? argument.array->getStorage().size() : 0;
}

GPURunner::~GPURunner() {
  // After a fault of a kernel these fail too, and there is nothing to add.
  (void)device.withContext([&] {
    for (const ArgumentSet &set : sets)
      for (const SwaArgument &argument : set)
        SWA_TRY(driver().free(argument.data));
    return driver().destroyStream(stream);
  });
}

Status GPURunner::wait() {
  auto deadline = std::chrono::steady_clock::now() + timeout;
  while (driver().queryStream.function(stream) == cuda::kErrorNotReady) {
    if (std::chrono::steady_clock::now() > deadline)
      std::_Exit(reportError(
          makeError("the GPU is still busy after {0} s; see --timeout",
                    timeout.count())));
    std::this_thread::sleep_for(50us);
  }
  return driver().synchronize(stream);
}

Status GPURunner::addSet() {
  ArgumentSet source = sets.empty() ? getHostViews(arguments) : sets.front();
  ArgumentSet &set = sets.emplace_back();
  for (auto [argument, original] : llvm::zip_equal(arguments, source)) {
    void *&data = set.emplace_back(argument.get(nullptr)).data;
    size_t bytes = getStorageBytes(argument);
    if (bytes == 0)
      continue;
    SWA_TRY(driver().allocate(&data, bytes));
    if (!argument.fill)
      SWA_TRY(driver().copy(data, original.data, bytes, stream));
  }
  return {};
}

Status GPURunner::upload() {
  return device.withContext([&] {
    SWA_TRY(driver().createStream(&stream, cuda::kStreamNonBlocking));
    return addSet();
  });
}

Status GPURunner::enqueue(const Executable &executable,
                          const ArgumentSet &set) {
  if (llvm::Error error = executable.run(set, stream))
    return Status::error(llvm::toString(std::move(error)));
  return {};
}

llvm::Error GPURunner::run(const Executable &executable) {
  return toError(device.withContext([&] {
    auto pairs = llvm::zip_equal(arguments, sets.front());
    for (auto [argument, copy] : pairs)
      if (argument.fill && copy.data)
        SWA_TRY(driver().fill(copy.data, *argument.fill,
                              getStorageBytes(argument), stream));
    SWA_TRY(enqueue(executable, sets.front()));
    SWA_TRY(wait());
    for (auto [argument, copy] : pairs)
      if (argument.isReadBack && argument.array && copy.data)
        SWA_TRY(driver().copy(argument.array->getAddress(0), copy.data,
                              getStorageBytes(argument), stream));
    return wait();
  }));
}

Status GPURunner::capture(const Executable &executable, size_t calls,
                          cuda::GraphExec &replay) {
  SWA_TRY(driver().beginCapture(stream, cuda::kCaptureRelaxed));
  Status status;
  for (size_t call = 0; call < calls && !status.failed(); ++call)
    status = enqueue(executable, sets[call % sets.size()]);
  cuda::Graph graph = nullptr;
  SWA_TRY(driver().endCapture(stream, &graph));
  if (!status.failed())
    status = driver().instantiateGraph(&replay, graph, 0);
  SWA_TRY(driver().destroyGraph(graph));
  return status;
}

/// Fills `seconds` with the time of a call in successive replays of a graph
/// that goes `passes` times round the sets, after a `rest`.
Status GPURunner::timeReplays(const Executable &executable, size_t passes,
                              std::chrono::milliseconds rest,
                              MutableArrayRef<double> seconds) {
  size_t calls = passes * sets.size();
  cuda::GraphExec replay = nullptr;
  SmallVector<cuda::Event> events(seconds.size() + 1);
  llvm::scope_exit release([&] {
    (void)driver().destroyGraphExec(replay);
    for (cuda::Event event : events)
      (void)driver().destroyEvent(event);
  });
  SWA_TRY(capture(executable, calls, replay));
  for (cuda::Event &event : events)
    SWA_TRY(driver().createEvent(&event, 0));
  SWA_TRY(wait());
  std::this_thread::sleep_for(rest);

  SWA_TRY(driver().recordEvent(events.front(), stream));
  for (cuda::Event event : llvm::drop_begin(events)) {
    SWA_TRY(driver().launchGraph(replay, stream));
    SWA_TRY(driver().recordEvent(event, stream));
  }
  SWA_TRY(wait());
  for (auto [index, elapsed] : llvm::enumerate(seconds)) {
    float milliseconds = 0;
    SWA_TRY(driver().getElapsedTime(&milliseconds, events[index],
                                    events[index + 1]));
    elapsed = milliseconds * 1e-3 / calls;
  }
  return {};
}

llvm::Error GPURunner::measure(const Executable &executable, double bytes,
                               MutableArrayRef<double> seconds) {
  constexpr size_t kMostSets = 256;
  // Long enough to hide the launch of the graph, and no longer: an H100 lowers
  // its clock after about 45 ms of load.
  constexpr double kReplaySeconds = 1e-3, kMostPasses = 100;
  // Lets the chip cool, so that its clock does not depend on what ran before.
  constexpr auto kRest = 150ms;
  return toError(device.withContext([&] {
    while (sets.size() < kMostSets &&
           (sets.size() < 2 || sets.size() * bytes < 2.0 * device.getL2Bytes()))
      SWA_TRY(addSet());
    std::array<double, 2> trial{};
    SWA_TRY(timeReplays(executable, 1, 0ms, trial));
    double passes = std::ceil(kReplaySeconds / (trial.back() * sets.size()));
    return timeReplays(executable, std::min(passes, kMostPasses), kRest,
                       seconds);
  }));
}

llvm::Expected<std::unique_ptr<Runner>>
mlir::swa::createGPURunner(const ::swa::Device &device,
                           ArrayRef<HostArgument> arguments,
                           std::chrono::seconds timeout) {
  auto runner = std::make_unique<GPURunner>(device, arguments, timeout);
  if (llvm::Error error = toError(runner->upload()))
    return error;
  return runner;
}
