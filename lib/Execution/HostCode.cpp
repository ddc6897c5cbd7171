//===- HostCode.cpp - Running kernels among other ops ---------------------===//
//
// The host code is that of `swa-lower-to-gpu`. Its calls of `swaRunKernels` are
// linked to kernels that were loaded beforehand, so that they may be simulated,
// go through our own assembler, and leave with the executable.
//
//===----------------------------------------------------------------------===//

#include "swa/Execution/HostCode.h"

#include "swa/CPU/CPU.h"
#include "swa/Compiler/Pipelines.h"
#include "swa/Conversion/Host/Passes.h"
#include "swa/Execution/Errors.h"
#include "swa/Runtime/Staging.h"
#include "swa/Simulator/Simulator.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
/// The kernels of one launcher, on a GPU or on the simulator.
struct Launcher {
  llvm::Error run(const SwaArgument *first) const {
    ArrayRef<SwaArgument> arguments(first, artifact.rules.arguments.size());
    if (llvm::Error error = toError(artifact.rules.check(arguments)))
      return error;
    return simulated
               ? simulated->run(arguments, nullptr)
               : toError(::swa::runStaged(*program, artifact.rules, arguments));
  }

  ::swa::Artifact artifact;
  std::unique_ptr<Executable> simulated;
  std::unique_ptr<::swa::Program> program;
};

/// By the bytes of their artifacts.
using Launchers = llvm::StringMap<Launcher>;

class HostCodeExecutable final : public Executable {
public:
  HostCodeExecutable(std::unique_ptr<Executable> host, Launchers launchers)
      : host(std::move(host)), launchers(std::move(launchers)) {}

  llvm::Error run(ArrayRef<SwaArgument> arguments, void *) const override {
    Call call{launchers, llvm::Error::success()};
    llvm::SaveAndRestore scope(current, &call);
    llvm::Error error = host->run(arguments, nullptr);
    return llvm::joinErrors(std::move(call.error), std::move(error));
  }

  bool hasHostCode() const override { return true; }

  /// Stands for `swaRunKernels`.
  static void runKernels(void **, const char *, const char *artifact,
                         size_t bytes, const SwaArgument *arguments) {
    if (!current->error)
      current->error =
          current->launchers.at(StringRef(artifact, bytes)).run(arguments);
  }

private:
  struct Call {
    const Launchers &launchers;
    llvm::Error error;
  };
  /// Host code stays on the thread that called it.
  static inline thread_local Call *current = nullptr;

  std::unique_ptr<Executable> host;
  Launchers launchers;
};
} // namespace

/// Expects kernels at thread level. The simulator compiles them from there.
static FailureOr<Launchers> findLaunchers(ModuleOp module,
                                          const Target &target) {
  Launchers launchers;
  for (func::FuncOp func : getLaunchers(module)) {
    FailureOr<::swa::Artifact> artifact = getArtifact(func);
    if (failed(artifact))
      return failure();
    Launcher &launcher = launchers[artifact->write()];
    launcher.artifact = std::move(*artifact);
    if (target.kind != Target::Kind::Simulator)
      continue;
    FailureOr<std::unique_ptr<Executable>> simulated =
        compileForSimulator(module, launcher.artifact.plan, target.simulator);
    if (failed(simulated))
      return failure();
    launcher.simulated = std::move(*simulated);
  }
  return launchers;
}

/// Expects PTX.
static LogicalResult load(func::FuncOp func, const Target &target,
                          Launchers &launchers) {
  if (target.kind != Target::Kind::GPU || launchers.empty())
    return success();
  FailureOr<Cubin> cubin = assembleKernels(func, target.getArchitecture());
  if (failed(cubin))
    return failure();
  for (Launcher &launcher : llvm::make_second_range(launchers))
    if (::swa::Status status =
            ::swa::Program::load(*target.device, cubin->image.c_str(),
                                 launcher.artifact.plan, launcher.program);
        status.failed())
      return emitError(func.getLoc()) << status.getMessage();
  return success();
}

FailureOr<std::unique_ptr<Executable>>
mlir::swa::compileWithHostCode(func::FuncOp func, const Target &target) {
  auto module = func->getParentOfType<ModuleOp>();
  PassManager toThreads(func.getContext()), toPTX(func.getContext()),
      toCalls(func.getContext());
  toThreads.addPass(createOutlineLaunchesPass());
  buildLowerToThreads(toThreads, target.chip);
  buildLowerToPTX(toPTX, target.chip);
  toCalls.addPass(createConvertLaunchesToCallsPass());

  if (failed(toThreads.run(module)))
    return failure();
  FailureOr<Launchers> launchers = findLaunchers(module, target);
  if (failed(launchers) || failed(toPTX.run(module)) ||
      failed(load(func, target, *launchers)) || failed(toCalls.run(module)))
    return failure();

  FailureOr<std::string> object = compileCPUObject(module, func.getName());
  if (failed(object))
    return failure();
  FailureOr<std::unique_ptr<Executable>> host = emitIfError(
      func.getLoc(),
      loadCPUObject(*object, HostSymbol(kRunKernelsSymbol,
                                        HostCodeExecutable::runKernels)));
  if (failed(host))
    return failure();
  return {std::make_unique<HostCodeExecutable>(std::move(*host),
                                               std::move(*launchers))};
}
