//===- Trace.h - The IR after each pass -------------------------*- C++ -*-===//

#ifndef SWA_EXPLAIN_TRACE_H
#define SWA_EXPLAIN_TRACE_H

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::swa {

/// Runs `swa-choose-schedule` for `target`, and returns the first attention op.
FailureOr<AttentionOp> scheduleAttention(ModuleOp module, StringRef target);

struct Stage {
  /// One of the compiler's own passes.
  std::string pass;
  /// What it made, after the general passes that tidy up behind it.
  std::string ir;
};

/// Lowers `module` for `target`, a chip or "cpu", and returns the stages.
FailureOr<std::vector<Stage>> traceLowering(ModuleOp module, StringRef target);

} // namespace mlir::swa

#endif // SWA_EXPLAIN_TRACE_H
