//===- Passes.h - From tiles to PTX -----------------------------*- C++ -*-===//

#ifndef SWA_CONVERSION_GPU_PASSES_H
#define SWA_CONVERSION_GPU_PASSES_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::swa {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "swa/Conversion/GPU/Passes.h.inc"

} // namespace mlir::swa

#endif // SWA_CONVERSION_GPU_PASSES_H
