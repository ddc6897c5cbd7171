//===- JIT.cpp - From the LLVM dialect to code in this process ------------===//

#include "swa/CPU/JIT.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/APFloat.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <bit>
#include <mutex>

using namespace mlir;
using namespace mlir::swa;
namespace orc = llvm::orc;

llvm::Expected<orc::JITTargetMachineBuilder> swa::detectHost() {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });

  llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  std::string disabled =
      llvm::sys::Process::GetEnv("SWA_DISABLE_CPU_FEATURES").value_or("");
  SmallVector<StringRef> names;
  StringRef(disabled).split(names, ',', /*MaxSplit=*/-1, /*KeepEmpty=*/false);
  for (StringRef name : names) {
    if (!features.contains(name))
      return llvm::createStringError(
          "SWA_DISABLE_CPU_FEATURES lists '" + name +
          "'; expected LLVM's names of this architecture's features");
    features[name] = false;
  }

  // Turning a feature off also turns off those that need it, so the "+" entries
  // must come before the "-" entries.
  std::vector<std::string> flags;
  for (const auto &[name, isOn] : features)
    flags.push_back(((isOn ? "+" : "-") + name).str());
  llvm::sort(flags);

  orc::JITTargetMachineBuilder host{
      llvm::Triple(llvm::sys::getProcessTriple())};
  host.setCPU(llvm::sys::getHostCPUName().str())
      .addFeatures(flags)
      .setRelocationModel(llvm::Reloc::PIC_)
      .setCodeModel(llvm::CodeModel::Small)
      .setCodeGenOptLevel(llvm::CodeGenOptLevel::Default);
  return host;
}

static void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::PipelineTuningOptions tuning;
  tuning.LoopUnrolling = tuning.LoopInterleaving = false;
  tuning.LoopVectorization = tuning.SLPVectorization = false;
  llvm::PassBuilder builder(&machine, tuning);

  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager callGraph;
  llvm::ModuleAnalysisManager modules;
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(callGraph);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, callGraph, modules);
  builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O1)
      .run(module, modules);
}

FailureOr<std::string> swa::compileToObject(ModuleOp module,
                                            llvm::CodeGenOptLevel level) {
  auto report = [&](llvm::Error error) -> LogicalResult {
    return emitError(module.getLoc()) << toString(std::move(error));
  };
  llvm::Expected<orc::JITTargetMachineBuilder> host = detectHost();
  if (!host)
    return report(host.takeError());
  auto machine = host->setCodeGenOptLevel(level).createTargetMachine();
  if (!machine)
    return report(machine.takeError());

  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated =
      translateModuleToLLVMIR(module, context);
  if (!translated)
    return failure();
  translated->setTargetTriple((*machine)->getTargetTriple());
  translated->setDataLayout((*machine)->createDataLayout());
  for (llvm::Function &function : *translated)
    function.setDoesNotThrow();
  if (level != llvm::CodeGenOptLevel::None)
    optimize(*translated, **machine);

  auto object = orc::SimpleCompiler(**machine)(*translated);
  if (!object)
    return report(object.takeError());
  return (*object)->getBuffer().str();
}

// Where the CPU cannot convert 16-bit floats, LLVM calls the compiler's runtime
// library, which this process need not export.
static float extendHalf(_Float16 value) { return value; }
static _Float16 truncateToHalf(float value) {
  return static_cast<_Float16>(value);
}
/// A bfloat16 is returned in the same register as a half.
static _Float16 truncateToBFloat(float value) {
  APFloat narrow(value);
  bool losesInfo = false;
  narrow.convert(APFloat::BFloat(), APFloat::rmNearestTiesToEven, &losesInfo);
  return std::bit_cast<_Float16>(
      static_cast<uint16_t>(narrow.bitcastToAPInt().getZExtValue()));
}

LoadedObject::LoadedObject() = default;
LoadedObject::~LoadedObject() = default;

llvm::Expected<std::unique_ptr<LoadedObject>>
LoadedObject::load(StringRef object, ArrayRef<HostSymbol> symbols) {
  llvm::Expected<orc::JITTargetMachineBuilder> host = detectHost();
  if (!host)
    return host.takeError();
  std::unique_ptr<LoadedObject> loaded(new LoadedObject);
  if (llvm::Error error = orc::LLJITBuilder()
                              .setJITTargetMachineBuilder(std::move(*host))
                              .setPlatformSetUp(orc::setUpInactivePlatform)
                              .create()
                              .moveInto(loaded->jit))
    return error;
  orc::LLJIT &jit = *loaded->jit;
  jit.getExecutionSession().setErrorReporter(
      [&errors = loaded->linkErrors](llvm::Error error) {
        errors += toString(std::move(error)) + "; ";
      });

  const HostSymbol builtins[] = {{"__extendhfsf2", extendHalf},
                                 {"__truncsfhf2", truncateToHalf},
                                 {"__truncsfbf2", truncateToBFloat}};
  orc::SymbolMap definitions;
  for (const HostSymbol &symbol :
       llvm::concat<const HostSymbol>(builtins, symbols))
    definitions[jit.mangleAndIntern(symbol.name)] = {
        orc::ExecutorAddr::fromPtr(symbol.address),
        llvm::JITSymbolFlags::Exported | llvm::JITSymbolFlags::Callable};
  if (llvm::Error error = jit.getMainJITDylib().define(
          orc::absoluteSymbols(std::move(definitions))))
    return error;
  if (llvm::Error error =
          jit.addObjectFile(llvm::MemoryBuffer::getMemBufferCopy(object)))
    return error;
  return loaded;
}

llvm::Expected<void *> LoadedObject::lookupAddress(StringRef name) {
  llvm::Expected<orc::ExecutorAddr> address = jit->lookup(name);
  if (!address)
    return llvm::createStringError(linkErrors + toString(address.takeError()));
  return address->toPtr<void *>();
}
