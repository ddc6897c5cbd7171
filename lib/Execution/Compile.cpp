//===- Compile.cpp - From a function to an executable ---------------------===//

#include "swa/Execution/Compile.h"

#include "swa/CPU/CPU.h"
#include "swa/Compiler/Pipelines.h"
#include "swa/Compiler/Registration.h"
#include "swa/Execution/Errors.h"
#include "swa/Runtime/Program.h"
#include "swa/Simulator/Simulator.h"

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

llvm::Expected<Target> Target::getGPU(int ordinal) {
  const ::swa::Device *device = nullptr;
  if (llvm::Error error = toError(::swa::Device::get(ordinal, device)))
    return error;
  return Target{Kind::GPU, device->getChip(), device};
}

std::unique_ptr<MLIRContext> mlir::swa::createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context =
      std::make_unique<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

FailureOr<Kernels<std::string>> mlir::swa::compileToPTX(func::FuncOp func,
                                                        StringRef chip) {
  // The passes may replace `func`.
  auto module = func->getParentOfType<ModuleOp>();
  StringAttr name = func.getSymNameAttr();
  PassManager pm(func.getContext());
  buildLowerToPTX(pm, chip);
  if (failed(pm.run(module)))
    return failure();
  FailureOr<::swa::LaunchPlan> plan =
      getLaunchPlan(module.lookupSymbol<func::FuncOp>(name));
  if (failed(plan))
    return failure();
  FailureOr<StringRef> ptx = getPTX(module);
  if (failed(ptx))
    return failure();
  return Kernels<std::string>{ptx->str(), std::move(*plan)};
}

FailureOr<Kernels<Cubin>> mlir::swa::compileToCubin(func::FuncOp func,
                                                    StringRef chip) {
  Location loc = func.getLoc();
  FailureOr<Kernels<std::string>> ptx = compileToPTX(func, chip);
  if (failed(ptx))
    return failure();
  FailureOr<Cubin> cubin = emitIfError(loc, assemble(ptx->code, chip));
  if (failed(cubin))
    return failure();
  for (StringRef line : cubin->getSlowdowns())
    emitWarning(loc) << line;
  return Kernels<Cubin>{std::move(*cubin), std::move(ptx->plan)};
}

llvm::Expected<std::unique_ptr<Executable>>
mlir::swa::loadOnGPU(const ::swa::Device &device, const std::string &cubin,
                     ::swa::LaunchPlan plan) {
  std::unique_ptr<::swa::Program> program;
  if (llvm::Error error = toError(
          ::swa::Program::load(device, cubin, std::move(plan), program)))
    return error;
  return std::make_unique<GPUExecutable>(std::move(program));
}

FailureOr<std::unique_ptr<Executable>>
mlir::swa::compile(func::FuncOp func, const Target &target) {
  Location loc = func.getLoc();
  switch (target.kind) {
  case Target::Kind::GPU: {
    FailureOr<Kernels<Cubin>> kernels = compileToCubin(func, target.chip);
    if (failed(kernels))
      return failure();
    return emitIfError(loc, loadOnGPU(*target.device, kernels->code.image,
                                      std::move(kernels->plan)));
  }
  case Target::Kind::Simulator:
    return compileForSimulator(func, target.chip, target.simulator);
  case Target::Kind::CPU:
    return compileForCPU(func->getParentOfType<ModuleOp>(), func.getName());
  }
  llvm_unreachable("unknown target");
}
