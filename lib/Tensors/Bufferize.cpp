//===- Bufferize.cpp - Move whole ops to memrefs --------------------------===//

#include "swa/Tensors/Interfaces.h"
#include "swa/Tensors/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferViewFlowOpInterfaceImpl.h"
#include "mlir/Dialect/Arith/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Pipelines/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/FuncBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/Transforms/SubsetInsertionOpInterfaceImpl.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/AllocationOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/BufferDeallocationOpInterfaceImpl.h"
#include "mlir/Dialect/SCF/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/Tensor/Transforms/BufferizableOpInterfaceImpl.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::swa {
#define GEN_PASS_DEF_BUFFERIZEPASS
#include "swa/Tensors/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::bufferization;

void mlir::swa::registerBufferizableDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, BufferizationDialect,
                  cf::ControlFlowDialect, linalg::LinalgDialect,
                  tensor::TensorDialect>();
  arith::registerBufferDeallocationOpInterfaceExternalModels(registry);
  arith::registerBufferViewFlowOpInterfaceExternalModels(registry);
  arith::registerBufferizableOpInterfaceExternalModels(registry);
  func_ext::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerBufferizableOpInterfaceExternalModels(registry);
  linalg::registerSubsetOpInterfaceExternalModels(registry);
  memref::registerAllocationOpInterfaceExternalModels(registry);
  scf::registerBufferDeallocationOpInterfaceExternalModels(registry);
  scf::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerBufferizableOpInterfaceExternalModels(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
}

/// Tiles are tensors too, but no op on them has a destination.
static bool hasArraysAsTensors(ModuleOp module) {
  return module
      .walk([](DestinationStyleOpInterface op) {
        return op.hasPureBufferSemantics() ? WalkResult::advance()
                                           : WalkResult::interrupt();
      })
      .wasInterrupted();
}

namespace {
struct Bufferize : swa::impl::BufferizePassBase<Bufferize> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (!hasArraysAsTensors(module))
      return markAllAnalysesPreserved();

    OneShotBufferizationOptions options;
    options.bufferizeFunctionBoundaries = true;
    options.setFunctionBoundaryTypeConversion(
        LayoutMapOption::IdentityLayoutMap);
    // A strided `memref.copy` would need MLIR's runtime library.
    options.memCpyFn = [](OpBuilder &b, Location loc, Value from, Value to) {
      linalg::CopyOp::create(b, loc, from, to);
      return success();
    };
    BufferizationState state;
    if (failed(runOneShotModuleBufferize(module, options, state)))
      return signalPassFailure();

    // The clean-up leaves a result that is an argument as just that argument,
    // and upstream drops such results only from private functions.
    OpPassManager pm(ModuleOp::getOperationName());
    pm.addPass(createCanonicalizerPass());
    pm.addPass(createCSEPass());
    pm.addPass(createCanonicalizerPass());
    pm.addPass(createDropEquivalentBufferResultsPass());
    if (resultsToArguments)
      pm.addPass(
          createBufferResultsToOutParamsPass({.hoistStaticAllocs = true}));
    auto exported = llvm::filter_to_vector(
        module.getOps<func::FuncOp>(),
        [](func::FuncOp func) { return func.isPublic(); });
    for (func::FuncOp func : exported)
      func.setPrivate();
    LogicalResult cleaned = runPipeline(pm, module);
    for (func::FuncOp func : exported)
      func.setPublic();

    OpPassManager deallocation(ModuleOp::getOperationName());
    buildBufferDeallocationPipeline(deallocation, {});
    if (failed(cleaned) || failed(runPipeline(deallocation, module)))
      signalPassFailure();
  }
};
} // namespace
