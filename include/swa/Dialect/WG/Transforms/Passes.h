//===- Passes.h - Passes within the wg dialect ------------------*- C++ -*-===//

#ifndef SWA_DIALECT_WG_TRANSFORMS_PASSES_H
#define SWA_DIALECT_WG_TRANSFORMS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::wg {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "swa/Dialect/WG/Transforms/Passes.h.inc"

} // namespace mlir::wg

#endif // SWA_DIALECT_WG_TRANSFORMS_PASSES_H
