//===- HostKernels.h - Kernels compiled for the host ------------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_HOSTKERNELS_H
#define SWA_LIB_SIMULATOR_HOSTKERNELS_H

#include "Block.h"
#include "swa/CPU/JIT.h"
#include "swa/Runtime/LaunchPlan.h"

namespace mlir::swa::sim {

/// Host code for the kernels of a launch plan. It refers to no IR.
struct HostKernels {
  /// `module` is thread-level IR. Fails, with a diagnostic, on an op that the
  /// simulator does not model.
  static FailureOr<HostKernels> compile(ModuleOp module,
                                        const ::swa::LaunchPlan &plan);

  /// One for each launch.
  SmallVector<Kernel> kernels;
  std::deque<Instruction> instructions;
  std::unique_ptr<LoadedObject> object;
};

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_HOSTKERNELS_H
