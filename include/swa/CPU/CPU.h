//===- CPU.h - Compiling for, and running on, the host CPU ------*- C++ -*-===//

#ifndef SWA_CPU_CPU_H
#define SWA_CPU_CPU_H

#include "swa/CPU/JIT.h"
#include "swa/Execution/Executable.h"

#include "mlir/IR/BuiltinOps.h"

#include <memory>
#include <string>

namespace mlir {
class OpPassManager;

namespace swa {

/// What the lowering needs to know about a CPU.
struct VectorUnit {
  /// f32 lanes of a register.
  unsigned lanes;
  unsigned registers;
  /// AVX-512 BF16: products of pairs, and truncation from f32.
  bool hasBF16;
};

llvm::Expected<VectorUnit> getHostVectorUnit();

/// Any level to the `llvm` dialect. Without `addEntryPoints`, functions keep
/// their names and MLIR's usual calling convention.
void buildLowerToCPU(OpPassManager &pm, const VectorUnit &unit,
                     bool addEntryPoints = true);

/// Registers the passes of the CPU path and `swa-lower-to-cpu`.
void registerCPUPipeline();

/// Compiles the function `entry` of `module`, which is left as it is, to an
/// object file. The bytes are good for this build of the compiler, on machines
/// with the same `describeHostCPU`.
FailureOr<std::string> compileCPUObject(ModuleOp module, StringRef entry);
llvm::Expected<std::string> describeHostCPU();

/// Links what `compileCPUObject` made into this process. It may call `symbols`.
llvm::Expected<std::unique_ptr<Executable>>
loadCPUObject(StringRef object, ArrayRef<HostSymbol> symbols = {});

} // namespace swa
} // namespace mlir

#endif // SWA_CPU_CPU_H
