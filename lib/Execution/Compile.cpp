//===- Compile.cpp - From a function to an executable ---------------------===//

#include "swa/Execution/Compile.h"

#include "swa/CPU/CPU.h"
#include "swa/Compiler/Pipelines.h"
#include "swa/Compiler/Registration.h"
#include "swa/Conversion/Host/Passes.h"
#include "swa/Dialect/SWA/Utils/Chip.h"
#include "swa/Execution/Errors.h"
#include "swa/Execution/HostCode.h"
#include "swa/Execution/Signature.h"
#include "swa/Runtime/Program.h"
#include "swa/Simulator/Simulator.h"
#include "swa/Tensors/Passes.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
class GPUExecutable final : public Executable {
public:
  explicit GPUExecutable(std::unique_ptr<::swa::Program> program)
      : program(std::move(program)) {}

  llvm::Error run(ArrayRef<SwaArgument> arguments,
                  void *stream) const override {
    return toError(
        program->launch(arguments, static_cast<::swa::cuda::Stream>(stream)));
  }

private:
  std::unique_ptr<::swa::Program> program;
};
} // namespace

StringRef mlir::swa::getChosenChip(StringRef otherwise) {
  StringRef chip = std::getenv("SWA_CHIP");
  return chip.empty() ? otherwise : chip;
}

llvm::Expected<Target> Target::getGPU(int ordinal, StringRef chip) {
  const ::swa::Device *device = nullptr;
  if (llvm::Error error = toError(::swa::Device::get(ordinal, device)))
    return error;
  int capability = device->getCapability();
  std::vector<Chip> chips = Chip::listFor(capability);
  if (chips.empty())
    return makeError(
        "{0} has compute capability {1}.{2}; expected 8.0 (Ampere) "
        "or later",
        device->getName(), capability / 10, capability % 10);
  auto names = llvm::map_to_vector(chips, [](Chip own) { return own.name; });
  if (!chip.empty() && !llvm::is_contained(names, chip))
    return makeError("chip is '{0}'; on {1}, expected '{2}'", chip,
                     device->getName(), llvm::join(names, "', '"));
  return Target{Kind::GPU, (chip.empty() ? names.back() : chip).str(), device};
}

std::string Target::getArchitecture() const {
  // Hopper's `wgmma` exists only in the variant that is tied to that chip.
  return !device || StringRef(chip).ends_with("a")
             ? chip
             : "sm_" + std::to_string(device->getCapability());
}

std::unique_ptr<MLIRContext> mlir::swa::createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

/// Runs a pipeline on the module around `func`, which it may replace.
static LogicalResult lower(func::FuncOp &func, StringRef chip,
                           void (*buildPipeline)(OpPassManager &, StringRef)) {
  auto module = func->getParentOfType<ModuleOp>();
  StringAttr name = func.getSymNameAttr();
  PassManager pm(func.getContext());
  buildPipeline(pm, chip);
  if (failed(pm.run(module)))
    return failure();
  func = module.lookupSymbol<func::FuncOp>(name);
  return success();
}

FailureOr<std::string> mlir::swa::compileToPTX(func::FuncOp func,
                                               StringRef chip) {
  if (failed(lower(func, chip, buildLowerToPTX)))
    return failure();
  FailureOr<StringRef> ptx = getPTX(func->getParentOfType<ModuleOp>());
  if (failed(ptx))
    return failure();
  return ptx->str();
}

FailureOr<Cubin> mlir::swa::assembleKernels(func::FuncOp func,
                                            StringRef architecture) {
  FailureOr<StringRef> ptx = getPTX(func->getParentOfType<ModuleOp>());
  if (failed(ptx))
    return failure();
  Location loc = func.getLoc();
  FailureOr<Cubin> cubin = emitIfError(loc, assemble(*ptx, architecture));
  if (succeeded(cubin))
    for (StringRef line : cubin->getSlowdowns())
      emitWarning(loc) << line;
  return cubin;
}

FailureOr<Cubin> mlir::swa::compileToCubin(func::FuncOp func, StringRef chip) {
  if (failed(lower(func, chip, buildLowerToPTX)))
    return failure();
  return assembleKernels(func, chip);
}

FailureOr<std::string> mlir::swa::compileToArtifact(func::FuncOp func,
                                                    StringRef chip,
                                                    StringRef architecture) {
  FailureOr<Signature> signature = Signature::get(func);
  if (failed(signature) || failed(lower(func, chip, buildLowerToPTX)))
    return failure();
  FailureOr<::swa::LaunchPlan> plan = getLaunchPlan(func);
  if (failed(plan))
    return failure();
  FailureOr<Cubin> cubin =
      assembleKernels(func, architecture.empty() ? chip : architecture);
  if (failed(cubin))
    return failure();
  return ::swa::Artifact{std::move(cubin->image), std::move(*plan),
                         signature->getRules()}
      .write();
}

FailureOr<std::string> mlir::swa::compileToCode(func::FuncOp func,
                                                const Target &target) {
  if (target.kind == Target::Kind::CPU)
    return compileCPUObject(func->getParentOfType<ModuleOp>(), func.getName());
  return compileToArtifact(func, target.chip, target.getArchitecture());
}

llvm::Expected<std::unique_ptr<Executable>>
mlir::swa::loadCode(StringRef code, const Target &target) {
  if (target.kind == Target::Kind::CPU)
    return loadCPUObject(code);
  ::swa::Artifact artifact;
  if (llvm::Error error = toError(::swa::Artifact::read(code, artifact)))
    return error;
  std::unique_ptr<::swa::Program> program;
  if (llvm::Error error =
          toError(::swa::Program::load(*target.device, artifact.image.c_str(),
                                       std::move(artifact.plan), program)))
    return error;
  return std::make_unique<GPUExecutable>(std::move(program));
}

FailureOr<std::unique_ptr<Executable>>
mlir::swa::compile(func::FuncOp func, const Target &target) {
  if (target.kind != Target::Kind::CPU) {
    if (failed(lower(func, target.chip, [](OpPassManager &pm, StringRef) {
          pm.addPass(createBufferizePass());
        })))
      return failure();
    if (needsHostCode(func))
      return compileWithHostCode(func, target);
  }
  if (target.kind == Target::Kind::Simulator) {
    if (failed(lower(func, target.chip, buildLowerToThreads)))
      return failure();
    FailureOr<::swa::LaunchPlan> plan = getLaunchPlan(func);
    if (failed(plan))
      return failure();
    return compileForSimulator(func->getParentOfType<ModuleOp>(),
                               std::move(*plan), target.simulator);
  }
  Location loc = func.getLoc();
  FailureOr<std::string> code = compileToCode(func, target);
  if (failed(code))
    return failure();
  return emitIfError(loc, loadCode(*code, target));
}
