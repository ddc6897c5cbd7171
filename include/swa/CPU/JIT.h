//===- JIT.h - From the LLVM dialect to code in this process ----*- C++ -*-===//

#ifndef SWA_CPU_JIT_H
#define SWA_CPU_JIT_H

#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/CodeGen.h"
#include "llvm/Support/Error.h"

#include <memory>
#include <string>

namespace llvm::orc {
class JITTargetMachineBuilder;
class LLJIT;
} // namespace llvm::orc

namespace mlir::swa {

/// The CPU of this machine, less the LLVM target features that the environment
/// variable `SWA_DISABLE_CPU_FEATURES` lists, such as "avx512f,fma".
llvm::Expected<llvm::orc::JITTargetMachineBuilder> detectHost();

/// Compiles a module in the `llvm` dialect to an object file for `detectHost`.
/// Loops are left as they are written: not unrolled and not vectorized. At
/// level `None`, no optimization runs.
FailureOr<std::string>
compileToObject(ModuleOp module,
                llvm::CodeGenOptLevel level = llvm::CodeGenOptLevel::Default);

/// A function of this process that compiled code may call.
struct HostSymbol {
  template <typename Function>
  HostSymbol(StringRef name, Function *function)
      : name(name), address(reinterpret_cast<void *>(function)) {}

  StringRef name;
  void *address;
};

/// An object file linked into this process, for as long as this lives.
class LoadedObject {
public:
  /// `object` may call `symbols` and the C library.
  static llvm::Expected<std::unique_ptr<LoadedObject>>
  load(StringRef object, ArrayRef<HostSymbol> symbols);
  ~LoadedObject();

  template <typename Function>
  llvm::Expected<Function *> lookup(StringRef name) {
    llvm::Expected<void *> address = lookupAddress(name);
    if (!address)
      return address.takeError();
    return reinterpret_cast<Function *>(*address);
  }

private:
  LoadedObject();
  llvm::Expected<void *> lookupAddress(StringRef name);

  /// What the linker reported, which it would otherwise print.
  std::string linkErrors;
  std::unique_ptr<llvm::orc::LLJIT> jit;
};

} // namespace mlir::swa

#endif // SWA_CPU_JIT_H
