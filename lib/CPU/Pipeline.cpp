//===- Pipeline.cpp - swa-lower-to-cpu ------------------------------------===//

#include "swa/CPU/CPU.h"
#include "swa/CPU/Passes.h"
#include "swa/Compiler/Pipelines.h"

#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVMPass.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVMPass.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::swa;

static void buildLowerToLLVM(OpPassManager &pm) {
  ConvertVectorToLLVMPassOptions vectorOptions;
  vectorOptions.x86Vector = true;
  // The ops around attention only have to be right.
  pm.addPass(createConvertLinalgToLoopsPass());
  pm.addPass(memref::createExpandStridedMetadataPass());
  pm.addPass(createLowerAffinePass());
  pm.addPass(createConvertVectorToLLVMPass(vectorOptions));
  pm.addPass(createSCFToControlFlowPass());
  pm.addPass(createConvertMathToLLVMPass());
  pm.addPass(createConvertMathToLibmPass());
  pm.addPass(createArithToLLVMConversionPass());
  pm.addPass(createFinalizeMemRefToLLVMConversionPass());
  pm.addPass(createConvertFuncToLLVMPass());
  pm.addPass(createConvertControlFlowToLLVMPass());
  pm.addPass(createUBToLLVMConversionPass());
  pm.addPass(createReconcileUnrealizedCastsPass());
}

void mlir::swa::buildLowerToCPU(OpPassManager &pm, const VectorUnit &unit,
                                bool addEntryPoints) {
  buildLowerToTiles(pm, "cpu");

  OpPassManager &functions = pm.nest<func::FuncOp>();
  functions.addPass(createWidenDotsPass({.keepBF16 = unit.hasBF16}));
  functions.addPass(createConvertTilesToVectorPass(
      {.lanes = unit.lanes, .registers = unit.registers}));
  functions.addPass(createExpandCPUMathPass({.keepBF16 = unit.hasBF16}));
  functions.addPass(createPlanScratchPass());
  functions.addPass(createCanonicalizerPass());
  functions.addPass(createCSEPass());

  if (addEntryPoints)
    pm.addPass(createAddEntryPointsPass());
  pm.addPass(createConvertGridToThreadsPass());
  buildLowerToLLVM(pm);
}

namespace {
struct LowerToCPUOptions : PassPipelineOptions<LowerToCPUOptions> {
  Option<unsigned> lanes{*this, "lanes",
                         llvm::cl::desc("f32 lanes of a vector register"),
                         llvm::cl::init(16)};
  Option<unsigned> registers{*this, "registers",
                             llvm::cl::desc("Number of vector registers"),
                             llvm::cl::init(32)};
  Option<bool> bf16{*this, "bf16", llvm::cl::desc("Use AVX-512 BF16"),
                    llvm::cl::init(false)};
  Option<bool> entryPoints{*this, "entry-points",
                           llvm::cl::desc("Run swa-add-entry-points"),
                           llvm::cl::init(true)};
};
} // namespace

void mlir::swa::registerCPUPipeline() {
  registerSWACPUPasses();
  PassPipelineRegistration<LowerToCPUOptions>(
      "swa-lower-to-cpu", "Lower to vectorized, threaded host code",
      [](OpPassManager &pm, const LowerToCPUOptions &options) {
        buildLowerToCPU(pm, {options.lanes, options.registers, options.bf16},
                        options.entryPoints);
      });
}
