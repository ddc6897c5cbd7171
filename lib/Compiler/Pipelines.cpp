//===- Pipelines.cpp - From whole ops to PTX or to the CPU ----------------===//

#include "swa/Compiler/Pipelines.h"

#include "swa/CPU/CPU.h"
#include "swa/Conversion/GPU/Passes.h"
#include "swa/Conversion/Host/Passes.h"
#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/WG/Transforms/Passes.h"
#include "swa/Tensors/Passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::swa;

static void addCleanup(OpPassManager &pm) {
  pm.addPass(createCanonicalizerPass());
  pm.addPass(createCSEPass());
}

void mlir::swa::buildLowerToTiles(OpPassManager &pm, StringRef target) {
  pm.addPass(createBufferizePass());
  pm.addPass(createChooseSchedulePass({target.str()}));
  pm.addPass(createTileAttentionPass());
  pm.addPass(createTileDecodePass());
  pm.addPass(createTileAppendPass());
  pm.addPass(createRotateSweepsPass());
  pm.addPass(createDecomposeSoftmaxPass(
      {.lazy = target != "cpu", .compareBits = target == "sm_90a"}));
  addCleanup(pm);
}

void mlir::swa::buildLowerToThreads(OpPassManager &pm, StringRef chip) {
  buildLowerToTiles(pm, chip);
  pm.addPass(createOutlineGridsPass());
  pm.addPass(createAssignRolesPass({chip.str()}));
  addCleanup(pm);
  pm.addPass(wg::createOverlapProductsPass());
  pm.addPass(wg::createCheckRingsPass());
  pm.addPass(wg::createAdvanceCopiesPass());
  pm.addPass(createDistributeThreadsPass({chip.str()}));
  pm.addPass(createCSEPass());
}

void mlir::swa::buildLowerToPTX(OpPassManager &pm, StringRef chip) {
  buildLowerToThreads(pm, chip);
  pm.addNestedPass<gpu::GPUModuleOp>(createConvertThreadsToLLVMPass());
  pm.addPass(createEmitPTXPass({chip.str()}));
}

void mlir::swa::buildLowerToGPU(OpPassManager &pm, StringRef chip) {
  pm.addPass(createBufferizePass());
  pm.addPass(createOutlineLaunchesPass());
  buildLowerToPTX(pm, chip);
  pm.addPass(createConvertLaunchesToCallsPass());
  // No tile is left, so the least vector unit will do.
  buildLowerToCPU(pm, {.lanes = 4, .registers = 16, .hasBF16 = false},
                  /*addEntryPoints=*/false);
}

namespace {
struct ChipOptions : PassPipelineOptions<ChipOptions> {
  Option<std::string> chip{*this, "chip", llvm::cl::init("sm_90a"),
                           llvm::cl::desc("The GPU to compile for")};
};
} // namespace

void mlir::swa::registerPipelines() {
  auto add = [](StringRef name, StringRef description,
                void (*build)(OpPassManager &, StringRef)) {
    PassPipelineRegistration<ChipOptions>(
        name, description,
        [build](OpPassManager &pm, const ChipOptions &options) {
          build(pm, options.chip);
        });
  };
  add("swa-lower-to-tiles", "Lower whole ops to tile arithmetic",
      buildLowerToTiles);
  add("swa-lower-to-threads", "Lower any level to thread-level kernels",
      buildLowerToThreads);
  add("swa-lower-to-ptx", "Lower any level to PTX", buildLowerToPTX);
  add("swa-lower-to-gpu", "Lower a module to host code that launches its PTX",
      buildLowerToGPU);
}
