//===- CPU.cpp - Compiling for, and running on, the host CPU --------------===//

#include "swa/CPU/CPU.h"

#include "swa/CPU/JIT.h"
#include "swa/CPU/Passes.h"
#include "swa/CPU/Threads.h"
#include "swa/Execution/Errors.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::swa;

/// Every object calls its entry this, so that its bytes alone suffice to run
/// it.
static constexpr StringLiteral kEntryName = "swa.main";

llvm::Expected<VectorUnit> mlir::swa::getHostVectorUnit() {
  auto host = detectHost();
  if (!host)
    return host.takeError();
  if (!host->getTargetTriple().isX86())
    return VectorUnit{.lanes = 4, .registers = 32, .hasBF16 = false};
  auto machine = host->createTargetMachine();
  if (!machine)
    return machine.takeError();
  const llvm::MCSubtargetInfo &cpu = *(*machine)->getMCSubtargetInfo();
  if (cpu.checkFeatures("+avx512f"))
    return VectorUnit{.lanes = 16,
                      .registers = 32,
                      .hasBF16 = cpu.checkFeatures("+avx512bf16")};
  return VectorUnit{.lanes = cpu.checkFeatures("+avx") ? 8U : 4U,
                    .registers = 16,
                    .hasBF16 = false};
}

llvm::Expected<std::string> mlir::swa::describeHostCPU() {
  auto host = detectHost();
  if (!host)
    return host.takeError();
  return host->getTargetTriple().str() + " " + host->getCPU() + " " +
         host->getFeatures().getString();
}

/// Upstream's conversions skip what they do not know. The casts that they leave
/// around such an op are not its cause.
static LogicalResult checkLowered(ModuleOp module) {
  WalkResult walk = module.walk([](Operation *op) -> WalkResult {
    if (isa<ModuleOp, UnrealizedConversionCastOp>(op) ||
        isa_and_present<LLVM::LLVMDialect>(op->getDialect()))
      return WalkResult::advance();
    return op->emitOpError() << "has no lowering for the CPU at these types";
  });
  return failure(walk.wasInterrupted());
}

FailureOr<std::string> mlir::swa::compileCPUObject(ModuleOp module,
                                                   StringRef entry) {
  FailureOr<VectorUnit> unit =
      emitIfError(module.getLoc(), getHostVectorUnit());
  if (failed(unit))
    return failure();

  OwningOpRef<ModuleOp> copy = module.clone();
  SymbolTable symbols(*copy);
  auto main = symbols.lookup<func::FuncOp>(entry);
  if (!main || main.isExternal())
    return emitError(module.getLoc())
           << "no function is defined as '" << entry << "'";
  if (failed(symbols.rename(main, kEntryName)))
    return failure();
  for (auto func : copy->getOps<func::FuncOp>())
    func.setPrivate();
  main.setPublic();

  PassManager pm(module.getContext());
  pm.addPass(createSymbolDCEPass());
  buildLowerToCPU(pm, *unit);
  if (failed(pm.run(*copy)) || failed(checkLowered(*copy)))
    return failure();
  return compileToObject(*copy);
}

namespace {
class CPUExecutable : public Executable {
public:
  using Entry = void(const SwaArgument *);

  CPUExecutable(std::unique_ptr<LoadedObject> object, Entry *entry)
      : object(std::move(object)), entry(entry) {}

  llvm::Error run(ArrayRef<SwaArgument> arguments, void *) const override {
    entry(arguments.data());
    if (int64_t bytes = takeScratchFailure())
      return llvm::createStringError("out of memory for " + Twine(bytes) +
                                     " bytes of tiles");
    return llvm::Error::success();
  }

private:
  std::unique_ptr<LoadedObject> object;
  Entry *entry;
};
} // namespace

llvm::Expected<std::unique_ptr<Executable>>
mlir::swa::loadCPUObject(StringRef object, ArrayRef<HostSymbol> symbols) {
  SmallVector<HostSymbol> all(symbols);
  all.emplace_back(kRunGridSymbol, swaRunGrid);
  auto loaded = LoadedObject::load(object, all);
  if (!loaded)
    return loaded.takeError();
  auto entry = (*loaded)->lookup<CPUExecutable::Entry>(
      (kEntryPrefix + kEntryName).str());
  if (!entry)
    return entry.takeError();
  return std::make_unique<CPUExecutable>(std::move(*loaded), *entry);
}
