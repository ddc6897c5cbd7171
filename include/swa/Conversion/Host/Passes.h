//===- Passes.h - Host code that launches kernels ---------------*- C++ -*-===//

#ifndef SWA_CONVERSION_HOST_PASSES_H
#define SWA_CONVERSION_HOST_PASSES_H

#include "swa/Runtime/Artifact.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::swa {

/// Marks a launcher; see `swa-outline-launches`.
inline constexpr StringLiteral kSignatureAttr = "swa.signature";

/// What a launcher calls; see Launch.h.
inline constexpr StringLiteral kRunKernelsSymbol = "swaRunKernels";

/// Whether `op` is a whole op, a grid or a launch.
bool runsOnGPU(Operation *op);

/// Whether `func`, on memrefs, does more than a launch plan can say.
bool needsHostCode(func::FuncOp func);

SmallVector<func::FuncOp> getLaunchers(ModuleOp module);

/// The artifact of a launcher whose kernels are at thread level or lower. It
/// has no image, since all launchers share one.
FailureOr<::swa::Artifact> getArtifact(func::FuncOp launcher);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "swa/Conversion/Host/Passes.h.inc"

} // namespace mlir::swa

#endif // SWA_CONVERSION_HOST_PASSES_H
