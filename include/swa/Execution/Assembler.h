//===- Assembler.h - From PTX to a cubin ------------------------*- C++ -*-===//

#ifndef SWA_EXECUTION_ASSEMBLER_H
#define SWA_EXECUTION_ASSEMBLER_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

#include <string>

namespace mlir::swa {

struct Cubin {
  std::string image;
  /// What `ptxas -v` printed.
  std::string log;

  /// The lines of `log` that mean lost speed: spills, and the C75xx messages,
  /// which `ptxas` prints as mere information.
  SmallVector<StringRef> getSlowdowns() const;
};

/// The path of `ptxas`: `SWA_PTXAS` if that is set; else the one that was
/// installed with this library; else the one on `PATH`.
llvm::Expected<std::string> findAssembler();

llvm::Expected<Cubin> assemble(StringRef ptx, StringRef chip);

} // namespace mlir::swa

#endif // SWA_EXECUTION_ASSEMBLER_H
