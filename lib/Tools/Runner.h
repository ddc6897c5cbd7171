//===- Runner.h - Running and timing on one target --------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_RUNNER_H
#define SWA_LIB_TOOLS_RUNNER_H

#include "Arguments.h"

#include "swa/Execution/Compile.h"

#include <chrono>

namespace mlir::swa {

/// Holds a function's arguments where a target can reach them.
class Runner {
public:
  virtual ~Runner() = default;

  /// Resets the outputs, runs once, and leaves the results in the arguments.
  virtual llvm::Error run(const Executable &executable) = 0;

  /// The seconds that a call takes: the median of the last seven of nine
  /// timings. A call touches at least `bytes` of memory.
  llvm::Expected<double> time(const Executable &executable, double bytes);

protected:
  /// Fills `seconds` with successive timings of one call.
  virtual llvm::Error measure(const Executable &executable, double bytes,
                              MutableArrayRef<double> seconds) = 0;
};

/// For the CPU and the simulator.
std::unique_ptr<Runner> createHostRunner(ArrayRef<HostArgument> arguments);

/// A kernel that is still running after `timeout` ends the process, since
/// nothing else stops it.
llvm::Expected<std::unique_ptr<Runner>>
createGPURunner(const ::swa::Device &device, ArrayRef<HostArgument> arguments,
                std::chrono::seconds timeout);

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_RUNNER_H
