// A compiler built on swa: it finds the attention in a file of linalg, such as
// torch-mlir writes, and prints its PTX.

#include "swa/Compiler/Pipelines.h"
#include "swa/Compiler/Registration.h"
#include "swa/Tensors/Passes.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/SourceMgr.h"

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: to-ptx FILE.mlir\n";
    return 1;
  }
  mlir::DialectRegistry registry;
  mlir::swa::registerDialects(registry);
  mlir::MLIRContext context(registry);
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto module =
      mlir::parseSourceFile<mlir::ModuleOp>(argv[1], sources, &context);
  if (!module)
    return 1;

  mlir::PassManager pm(&context);
  pm.addPass(mlir::swa::createRaiseAttentionPass());
  pm.addPass(mlir::createCanonicalizerPass());
  pm.addPass(mlir::swa::createBufferizePass({.resultsToArguments = true}));
  mlir::swa::buildLowerToPTX(pm, "sm_90a");
  if (mlir::failed(pm.run(*module)))
    return 1;

  mlir::FailureOr<llvm::StringRef> ptx = mlir::swa::getPTX(*module);
  if (mlir::failed(ptx))
    return 1;
  llvm::outs() << *ptx;
  return 0;
}
