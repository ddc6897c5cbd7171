//===- Passes.h - Passes within the swa dialect -----------------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_TRANSFORMS_PASSES_H
#define SWA_DIALECT_SWA_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::swa {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_TRANSFORMS_PASSES_H
