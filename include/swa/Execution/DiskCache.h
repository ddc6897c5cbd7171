//===- DiskCache.h - Compiled code kept between processes -------*- C++ -*-===//
//
// An entry is named by a hash of all that shapes its code: the IR, the target,
// the assembler and this build of the compiler. It appears whole or not at
// all, and starts with a checksum. So processes need no lock, and whatever goes
// wrong with the folder only costs a compilation.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_EXECUTION_DISKCACHE_H
#define SWA_EXECUTION_DISKCACHE_H

#include "swa/Execution/Compile.h"

namespace mlir::swa {

/// Like `compile`, through the folder that `SWA_CACHE_DIR` names, or else `swa`
/// in the XDG cache folder. Code for the simulator is not kept.
FailureOr<std::unique_ptr<Executable>> compileCached(func::FuncOp func,
                                                     const Target &target);

} // namespace mlir::swa

#endif // SWA_EXECUTION_DISKCACHE_H
