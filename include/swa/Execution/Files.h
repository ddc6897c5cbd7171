//===- Files.h - Files, from inside another's process -----------*- C++ -*-===//
//
// Unlike `llvm::writeToOutput`, these install no signal handlers, and a full
// disk is an error instead of an abort.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_EXECUTION_FILES_H
#define SWA_EXECUTION_FILES_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"

namespace mlir::swa {

llvm::Expected<std::string> readFile(const Twine &path);

/// Others see the old file or the whole new one, even if this process dies.
llvm::Error writeFile(const Twine &path, StringRef bytes);

} // namespace mlir::swa

#endif // SWA_EXECUTION_FILES_H
