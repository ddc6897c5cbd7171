//===- Pipelines.h - From whole ops to PTX or to the CPU --------*- C++ -*-===//

#ifndef SWA_COMPILER_PIPELINES_H
#define SWA_COMPILER_PIPELINES_H

#include "swa/Runtime/LaunchPlan.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::swa {

/// Whole ops to tile-level IR without softmax ops, on memrefs. `target` is a
/// chip or "cpu". IR that is already lower passes through.
void buildLowerToTiles(OpPassManager &pm, StringRef target);

/// Any level to thread-level IR: a `gpu.module` of `llvm.func` kernels in the
/// `nvvm`, `nvx`, `llvm`, `arith`, `math`, `vector` and `scf` dialects, and a
/// `wg.launch` for each in the host function. The simulator starts from here.
void buildLowerToThreads(OpPassManager &pm, StringRef chip);

/// Any level to a `gpu.binary` that holds PTX.
void buildLowerToPTX(OpPassManager &pm, StringRef chip);

/// Any level, among any other ops, to the `llvm` dialect: host code that holds
/// the PTX, and launches it through `libSWARuntime`.
void buildLowerToGPU(OpPassManager &pm, StringRef chip);

/// The launches of `func`, after `buildLowerToThreads` or `buildLowerToPTX`.
FailureOr<::swa::LaunchPlan> getLaunchPlan(func::FuncOp func);

/// The PTX of `module`, after `buildLowerToPTX`.
FailureOr<StringRef> getPTX(ModuleOp module);

void registerPipelines();

} // namespace mlir::swa

#endif // SWA_COMPILER_PIPELINES_H
