//===- Simulator.cpp - GPU kernels on a machine without a GPU -------------===//

#include "swa/Simulator/Simulator.h"

#include "HostKernels.h"
#include "TensorCopy.h"
#include "swa/CPU/Threads.h"

using namespace mlir;
using namespace mlir::swa;
using namespace mlir::swa::sim;

static constexpr unsigned kMaxMultiprocessors = 1024;
static constexpr unsigned kMaxThreads = 1024;
static constexpr StringLiteral kOutOfMemory = "the simulator is out of memory";

namespace {

class SimulatedExecutable final : public Executable {
public:
  SimulatedExecutable(::swa::LaunchPlan plan, HostKernels code,
                      SimulatorOptions options)
      : plan(std::move(plan)), code(std::move(code)), options(options) {}

  llvm::Error run(ArrayRef<SwaArgument> arguments, void *) const override {
    for (auto [launch, kernel] : llvm::zip_equal(plan, code.kernels))
      if (llvm::Error error = runLaunch(launch, kernel, arguments))
        return error;
    return llvm::Error::success();
  }

private:
  llvm::Error runLaunch(const ::swa::KernelLaunch &launch, Kernel kernel,
                        ArrayRef<SwaArgument> arguments) const;

  ::swa::LaunchPlan plan;
  HostKernels code;
  SimulatorOptions options;
};

} // namespace

static GlobalMemory getGlobalMemory(const ::swa::KernelLaunch &launch,
                                    ArrayRef<SwaArgument> arguments) {
  using Kind = ::swa::KernelParameter::Kind;
  GlobalMemory global;
  for (const ::swa::KernelParameter &parameter : launch.parameters)
    if (parameter.kind == Kind::Pointer || parameter.kind == Kind::TensorMap)
      global.addArray(arguments[parameter.argument]);
  global.addArray(SimulatedEncoder::getZerosArray());
  return global;
}

llvm::Error
SimulatedExecutable::runLaunch(const ::swa::KernelLaunch &launch, Kernel kernel,
                               ArrayRef<SwaArgument> arguments) const {
  ::swa::KernelParameters parameters;
  if (::swa::Status status =
          parameters.pack(launch, arguments, SimulatedEncoder());
      status.failed())
    return llvm::createStringError(status.getMessage());
  GlobalMemory global = getGlobalMemory(launch, arguments);
  Grid grid{kernel,
            {parameters.getAddresses(), launch.parameters.size()},
            global,
            options.multiprocessors * launch.blocksPerMultiprocessor,
            launch.threads,
            launch.sharedBytes,
            launch.blocksPerMultiprocessor,
            options.completion};

  // The first block's report wins, whichever host thread is faster.
  std::vector<std::string> reports(grid.blocks);
  auto runBlock = [&](int64_t index) {
    try {
      reports[index] = toString(sim::Block(grid, index).run());
    } catch (const std::bad_alloc &) {
      reports[index] = kOutOfMemory;
    }
    if (!reports[index].empty())
      grid.hasFailed = true;
  };
  swaRunGrid(
      [](void *context, int64_t index, void *) {
        (*static_cast<decltype(runBlock) *>(context))(index);
      },
      &runBlock, grid.blocks, /*scratchBytes=*/0);
  if (takeScratchFailure() != 0)
    return llvm::createStringError(kOutOfMemory);
  for (const std::string &report : reports)
    if (!report.empty())
      return llvm::createStringError(report);
  return llvm::Error::success();
}

FailureOr<std::unique_ptr<Executable>>
mlir::swa::compileForSimulator(ModuleOp module, ::swa::LaunchPlan plan,
                               const SimulatorOptions &options) {
  if (options.multiprocessors < 1 ||
      options.multiprocessors > kMaxMultiprocessors)
    return emitError(module.getLoc())
           << "the simulator is asked for " << options.multiprocessors
           << " multiprocessors; expected 1 to " << kMaxMultiprocessors;

  for (const ::swa::KernelLaunch &launch : plan)
    if (launch.threads < 1 || launch.threads > kMaxThreads ||
        launch.threads % kWarpSize != 0)
      return emitError(module.getLoc())
             << "'" << launch.kernel << "' is launched with " << launch.threads
             << " threads; expected a multiple of " << kWarpSize << " up to "
             << kMaxThreads;

  FailureOr<HostKernels> code = HostKernels::compile(module, plan);
  if (failed(code))
    return failure();
  return {std::make_unique<SimulatedExecutable>(std::move(plan),
                                                std::move(*code), options)};
}
