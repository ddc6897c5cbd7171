//===- Compile.h - From a function to an executable -------------*- C++ -*-===//
//
// Each function here lowers, in place, the module that holds `func`, and
// reports what goes wrong as diagnostics.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_EXECUTION_COMPILE_H
#define SWA_EXECUTION_COMPILE_H

#include "swa/Execution/Assembler.h"
#include "swa/Execution/Executable.h"

#include "swa/Simulator/Options.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace swa {
class Device;
} // namespace swa

namespace mlir::swa {

/// The chip that is meant when no GPU and no option names one.
inline constexpr StringLiteral kDefaultChip = "sm_90a";

/// The chip that `SWA_CHIP` names, if it does.
StringRef getChosenChip(StringRef otherwise = {});

/// Where a function runs.
struct Target {
  enum class Kind : uint8_t { GPU, Simulator, CPU };

  /// Without a `chip`, takes the one that suits the device best.
  static llvm::Expected<Target> getGPU(int ordinal, StringRef chip = {});
  static Target getSimulator(StringRef chip, SimulatorOptions options = {}) {
    return {Kind::Simulator, chip.str(), nullptr, options};
  }
  static Target getCPU() { return {Kind::CPU, "cpu", nullptr}; }

  /// What `ptxas` assembles for: a GPU's own architecture, whatever its `chip`.
  std::string getArchitecture() const;

  Kind kind;
  /// What the pipelines call it: "sm_90a", or "cpu".
  std::string chip;
  const ::swa::Device *device;
  SimulatorOptions simulator = {};
};

/// A context with the compiler's dialects. It starts no threads, so it is
/// cheap to make and survives a fork.
std::unique_ptr<MLIRContext> createContext();

FailureOr<std::string> compileToPTX(func::FuncOp func, StringRef chip);
FailureOr<Cubin> compileToCubin(func::FuncOp func, StringRef chip);

/// The second half of that, for a module that is already PTX. Warns of each of
/// `Cubin::getSlowdowns`.
FailureOr<Cubin> assembleKernels(func::FuncOp func, StringRef architecture);

/// The bytes of a `swa::Artifact`, for the chip's own `architecture` by
/// default.
FailureOr<std::string> compileToArtifact(func::FuncOp func, StringRef chip,
                                         StringRef architecture = {});

/// Compiles for the GPU or the CPU to bytes, which this build can load later.
FailureOr<std::string> compileToCode(func::FuncOp func, const Target &target);
llvm::Expected<std::unique_ptr<Executable>> loadCode(StringRef code,
                                                     const Target &target);

/// The result does not depend on the context.
FailureOr<std::unique_ptr<Executable>> compile(func::FuncOp func,
                                               const Target &target);

} // namespace mlir::swa

#endif // SWA_EXECUTION_COMPILE_H
