//===- Pipelines.cpp - From whole ops to PTX or to the CPU ----------------===//

#include "swa/Compiler/Pipelines.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::swa;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void mlir::swa::buildLowerToTiles(OpPassManager &pm, StringRef target) {
  pm.addPass(createChooseSchedulePass({target.str()}));
  pm.addPass(createTileAttentionPass());
  pm.addPass(createRotateSweepsPass());
  pm.addPass(createDecomposeSoftmaxPass());
  addCleanup(pm);
}

void mlir::swa::buildLowerToThreads(OpPassManager &pm, StringRef chip) {
  buildLowerToTiles(pm, chip);
}

void mlir::swa::buildLowerToPTX(OpPassManager &pm, StringRef chip) {
  buildLowerToTiles(pm, chip);
}

FailureOr<::swa::LaunchPlan> mlir::swa::getLaunchPlan(func::FuncOp func) {
  return func.emitError() << "this build has no lowering to PTX";
}

FailureOr<StringRef> mlir::swa::getPTX(ModuleOp module) {
  return module.emitError() << "this build has no lowering to PTX";
}
