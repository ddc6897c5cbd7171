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
