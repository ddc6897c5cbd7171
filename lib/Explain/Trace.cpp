//===- Trace.cpp - The IR after each pass ---------------------------------===//

#include "swa/Explain/Trace.h"

#include "swa/CPU/CPU.h"
#include "swa/Compiler/Pipelines.h"
#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Execution/Errors.h"

#include "mlir/Pass/PassInstrumentation.h"

using namespace mlir;
using namespace mlir::swa;

FailureOr<AttentionOp> mlir::swa::scheduleAttention(ModuleOp module,
                                                    StringRef target) {
  PassManager pm(module.getContext());
  pm.addPass(createChooseSchedulePass({target.str()}));
  if (failed(pm.run(module)))
    return failure();
  AttentionOp first;
  module.walk([&](AttentionOp op) {
    first = op;
    return WalkResult::interrupt();
  });
  if (!first)
    return module.emitError() << "the entry has no 'swa.attention'";
  return first;
}

namespace {
/// Ends a stage when the next of our passes begins.
class StageRecorder final : public PassInstrumentation {
public:
  StageRecorder(ModuleOp module, std::vector<Stage> &stages)
      : module(module), stages(stages) {}

  void runBeforePass(Pass *pass, Operation *) override {
    if (!pass->getArgument().contains("swa"))
      return;
    endStage();
    stages.push_back({pass->getArgument().str(), ""});
  }

  void endStage() {
    if (stages.empty())
      return;
    llvm::raw_string_ostream os(stages.back().ir);
    module.print(os, OpPrintingFlags().assumeVerified());
  }

private:
  ModuleOp module;
  std::vector<Stage> &stages;
};
} // namespace

FailureOr<std::vector<Stage>> mlir::swa::traceLowering(ModuleOp module,
                                                       StringRef target) {
  PassManager pm(module.getContext());
  if (target == "cpu") {
    FailureOr<VectorUnit> unit =
        emitIfError(module.getLoc(), getHostVectorUnit());
    if (failed(unit))
      return failure();
    buildLowerToCPU(pm, *unit);
  } else {
    buildLowerToPTX(pm, target);
  }
  std::vector<Stage> stages;
  pm.addInstrumentation(std::make_unique<StageRecorder>(module, stages));
  if (failed(pm.run(module)))
    return failure();
  StageRecorder(module, stages).endStage();
  return stages;
}
