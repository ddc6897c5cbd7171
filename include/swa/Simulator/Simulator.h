//===- Simulator.h - GPU kernels on a machine without a GPU -----*- C++ -*-===//
//
// The simulator runs the thread-level IR that would become PTX, by the launch
// plan that a GPU would get. Each thread is a fiber. A run fails, naming the
// op, on a deadlock, a race, or an access that is outside its buffer or reads
// shared memory that was never written.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_SIMULATOR_SIMULATOR_H
#define SWA_SIMULATOR_SIMULATOR_H

#include "swa/Execution/Executable.h"
#include "swa/Runtime/LaunchPlan.h"
#include "swa/Simulator/Options.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::swa {

/// Compiles the launches of `plan`, whose kernels `module` holds at thread
/// level. Reports failures as diagnostics. The result may outlive the context.
FailureOr<std::unique_ptr<Executable>>
compileForSimulator(ModuleOp module, ::swa::LaunchPlan plan,
                    const SimulatorOptions &options);

} // namespace mlir::swa

#endif // SWA_SIMULATOR_SIMULATOR_H
