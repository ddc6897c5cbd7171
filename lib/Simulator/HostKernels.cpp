//===- HostKernels.cpp - Kernels compiled for the host --------------------===//
//
// Control flow and arithmetic become host code; all else calls the model.
// Pointers keep the values that they have on a GPU. So a shared pointer is a
// small number, which may be turned into a matrix descriptor, and which only
// the model follows.
//
//===----------------------------------------------------------------------===//

#include "HostKernels.h"

#include "ModelCall.h"
#include "swa/CPU/Passes.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace mlir::swa;
using namespace mlir::swa::sim;

/// Copies the kernels that `plan` launches into a module of their own.
static OwningOpRef<ModuleOp> copyKernels(ModuleOp module,
                                         const ::swa::LaunchPlan &plan) {
  OwningOpRef<ModuleOp> copy = ModuleOp::create(module.getLoc());
  for (auto kernels : module.getOps<gpu::GPUModuleOp>()) {
    for (Operation &op : *kernels.getBody()) {
      auto function = dyn_cast<LLVM::LLVMFuncOp>(op);
      bool isLaunched = function && llvm::any_of(plan, [&](const auto &launch) {
                          return launch.kernel == function.getName();
                        });
      if (isLaunched || isa<LLVM::GlobalOp>(op))
        copy->push_back(op.clone());
    }
  }
  return copy;
}

/// Replaces `function` by one of type `Kernel` that calls the model.
static LogicalResult rewriteKernel(LLVM::LLVMFuncOp function,
                                   std::deque<Instruction> &instructions) {
  OpBuilder builder(function);
  Location loc = function.getLoc();
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  auto host = LLVM::LLVMFuncOp::create(
      builder, loc, function.getName(),
      LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                  {pointer, pointer, pointer}));
  mlir::Block *entry = host.addEntryBlock(builder);
  KernelContext kernel{entry->getArgument(0), entry->getArgument(1),
                       instructions};

  builder.setInsertionPointToEnd(entry);
  SmallVector<Value> parameters;
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes())) {
    Value slot = LLVM::GEPOp::create(builder, loc, pointer, pointer,
                                     entry->getArgument(2),
                                     LLVM::GEPArg(static_cast<int32_t>(index)));
    Value value = LLVM::LoadOp::create(builder, loc, pointer, slot);
    if (!function.getArgAttr(index, LLVM::LLVMDialect::getByValAttrName()))
      value = LLVM::LoadOp::create(builder, loc, type, value);
    parameters.push_back(value);
  }
  LLVM::BrOp::create(builder, loc, parameters, &function.front());

  SmallVector<Operation *> ops =
      llvm::to_vector(llvm::make_pointer_range(function.getBody().getOps()));
  host.getBody().getBlocks().splice(host.getBody().end(),
                                    function.getBody().getBlocks());
  function.erase();

  if (failed(checkUsesOfSums(kernel, host.getBody())))
    return failure();
  bool modelled = true;
  for (Operation *op : ops)
    modelled &= succeeded(modelOp(kernel, op));
  return success(modelled);
}

static LogicalResult convertToLLVM(ModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateExpandFP8Patterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

FailureOr<HostKernels> HostKernels::compile(ModuleOp source,
                                            const ::swa::LaunchPlan &plan) {
  OwningOpRef<ModuleOp> module = copyKernels(source, plan);
  for (const ::swa::KernelLaunch &launch : plan) {
    auto function = module->lookupSymbol<LLVM::LLVMFuncOp>(launch.kernel);
    if (!function || function.isExternal() ||
        function.getNumArguments() != launch.parameters.size())
      return emitError(source.getLoc())
             << "'" << launch.kernel << "' is launched; expected a kernel of "
             << "that name with " << launch.parameters.size() << " parameters";
  }
  PassManager pm(source.getContext());
  pm.addPass(createSCFToControlFlowPass());
  if (failed(pm.run(*module)))
    return failure();

  HostKernels compiled;
  for (auto function : llvm::to_vector(module->getOps<LLVM::LLVMFuncOp>()))
    if (failed(rewriteKernel(function, compiled.instructions)))
      return failure();
  for (auto global : llvm::to_vector(module->getOps<LLVM::GlobalOp>()))
    global.erase();
  auto builder = OpBuilder::atBlockBegin(module->getBody());
  LLVM::LLVMFuncOp::create(
      builder, source.getLoc(), kStepSymbol,
      LLVM::LLVMFunctionType::get(
          builder.getType<LLVM::LLVMVoidType>(),
          {builder.getType<LLVM::LLVMPointerType>(), builder.getI64Type()}));
  if (failed(convertToLLVM(*module)))
    return failure();

  // Kernels are long and run briefly: optimizing costs more than it saves.
  FailureOr<std::string> object =
      compileToObject(*module, llvm::CodeGenOptLevel::None);
  if (failed(object))
    return failure();
  auto report = [&](llvm::Error error) -> LogicalResult {
    return emitError(source.getLoc()) << toString(std::move(error));
  };
  if (llvm::Error error =
          LoadedObject::load(*object, HostSymbol(kStepSymbol, Thread::step))
              .moveInto(compiled.object))
    return report(std::move(error));
  for (const ::swa::KernelLaunch &launch : plan)
    if (llvm::Error error =
            compiled.object
                ->lookup<std::remove_pointer_t<Kernel>>(launch.kernel)
                .moveInto(compiled.kernels.emplace_back()))
      return report(std::move(error));
  return compiled;
}
