//===- Passes.h - From tiles to vectorized, threaded host code --*- C++ -*-===//

#ifndef SWA_CPU_PASSES_H
#define SWA_CPU_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::swa {

/// `swa-add-entry-points` names each wrapper this, then the function's name.
inline constexpr StringLiteral kEntryPrefix = "swa.entry.";

/// What compiled code calls to run a grid; see Threads.h.
inline constexpr StringLiteral kRunGridSymbol = "swaRunGrid";

/// Rewrites `arith.extf` from fp8, which LLVM lacks, as integer arithmetic.
void populateExpandFP8Patterns(RewritePatternSet &patterns);

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "swa/CPU/Passes.h.inc"

} // namespace mlir::swa

#endif // SWA_CPU_PASSES_H
