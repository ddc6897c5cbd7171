//===- EmitPTX.cpp - Replace each module of kernels with its PTX ----------===//
//
// Upstream's serializer would run LLVM's whole -O3 pipeline. The kernels arrive
// unrolled and scheduled, and ptxas optimizes them again, so a few passes give
// the same code sooner.
//
//===----------------------------------------------------------------------===//

#include "swa/Conversion/GPU/Passes.h"
#include "swa/Dialect/SWA/Utils/Chip.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/ADCE.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/Scalarizer.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

namespace mlir::swa {
#define GEN_PASS_DEF_EMITPTXPASS
#include "swa/Conversion/GPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

static constexpr StringLiteral kTriple = "nvptx64-nvidia-cuda";

static std::unique_ptr<llvm::TargetMachine> createMachine(const Chip &chip) {
  static const llvm::Target *target = [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    std::string error;
    return llvm::TargetRegistry::lookupTarget(llvm::Triple(kTriple), error);
  }();
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      llvm::Triple(kTriple), chip.name, chip.ptxFeature, llvm::TargetOptions(),
      std::nullopt));
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager cycles;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(cycles);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, cycles, modules);

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::SROAPass(llvm::SROAOptions::PreserveCFG));
  passes.addPass(llvm::ScalarizerPass({.ScalarizeMinBits = 32}));
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::ADCEPass());
  passes.addPass(llvm::SimplifyCFGPass());
  for (llvm::Function &function : module)
    if (!function.isDeclaration())
      passes.run(function, functions);
}

static FailureOr<std::string> emitPTX(gpu::GPUModuleOp kernels,
                                      const Chip &chip) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, context, "swa");
  if (!module)
    return failure();
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(chip);
  module->setTargetTriple(machine->getTargetTriple());
  module->setDataLayout(machine->createDataLayout());
  optimize(*module, *machine);

  SmallString<0> ptx;
  llvm::raw_svector_ostream stream(ptx);
  llvm::legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   llvm::CodeGenFileType::AssemblyFile))
    return kernels.emitOpError() << "cannot be written as PTX";
  passes.run(*module);
  return std::string(ptx);
}

namespace {
struct EmitPTX : swa::impl::EmitPTXPassBase<EmitPTX> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> target = Chip::get(chip, getOperation().getLoc());
    if (failed(target))
      return signalPassFailure();
    for (auto kernels : llvm::make_early_inc_range(
             getOperation().getOps<gpu::GPUModuleOp>())) {
      FailureOr<std::string> ptx = emitPTX(kernels, *target);
      if (failed(ptx))
        return signalPassFailure();
      ImplicitLocOpBuilder b(kernels.getLoc(), kernels);
      auto description =
          NVVM::NVVMTargetAttr::get(b.getContext(), /*optLevel=*/2, kTriple,
                                    target->name, target->ptxFeature);
      auto object =
          gpu::ObjectAttr::get(description, gpu::CompilationTarget::Assembly,
                               b.getStringAttr(*ptx), nullptr, nullptr);
      gpu::BinaryOp::create(b, kernels.getName(), nullptr,
                            ArrayRef<Attribute>(object));
      kernels.erase();
    }
  }
};
} // namespace
