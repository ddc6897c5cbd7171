//===- Passes.h - Whole ops among other ops on tensors ----------*- C++ -*-===//

#ifndef SWA_TENSORS_PASSES_H
#define SWA_TENSORS_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::swa {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "swa/Tensors/Passes.h.inc"

} // namespace mlir::swa

#endif // SWA_TENSORS_PASSES_H
