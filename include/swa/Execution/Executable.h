//===- Executable.h - A compiled function, ready to run ---------*- C++ -*-===//

#ifndef SWA_EXECUTION_EXECUTABLE_H
#define SWA_EXECUTION_EXECUTABLE_H

#include "swa/Runtime/Argument.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace mlir::swa {

/// A function compiled for the GPU, the simulator or the CPU.
class Executable {
public:
  virtual ~Executable() = default;

  /// Runs on `arguments`, which must fit the function's signature. On the GPU
  /// this only enqueues work on `stream`; the other targets ignore `stream`
  /// and return when they are done. May be called from several threads.
  virtual llvm::Error run(llvm::ArrayRef<SwaArgument> arguments,
                          void *stream) const = 0;

  /// Whether ops around the kernels run on the host. Then even on a GPU the
  /// arrays are the host's, and `run` returns when it is done.
  virtual bool hasHostCode() const { return false; }
};

} // namespace mlir::swa

#endif // SWA_EXECUTION_EXECUTABLE_H
