//===- HostCode.h - Running kernels among other ops -------------*- C++ -*-===//

#ifndef SWA_EXECUTION_HOSTCODE_H
#define SWA_EXECUTION_HOSTCODE_H

#include "swa/Execution/Compile.h"

namespace mlir::swa {

/// Compiles the attention in the module of `func`, which is on memrefs, for a
/// GPU or the simulator, and all else for this process.
FailureOr<std::unique_ptr<Executable>>
compileWithHostCode(func::FuncOp func, const Target &target);

} // namespace mlir::swa

#endif // SWA_EXECUTION_HOSTCODE_H
