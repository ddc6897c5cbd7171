/* Runs a pass on the module in argv[1], through MLIR's C API. */

#include "swa/CAPI/Dialects.h"

#include "mlir-c/Pass.h"

#include <stdio.h>

static void print(MlirStringRef text, void *stream) {
  fwrite(text.data, 1, text.length, stream);
}

int main(int argc, char **argv) {
  MlirDialectRegistry registry = mlirDialectRegistryCreate();
  swaRegisterDialects(registry);
  swaRegisterPasses();
  MlirContext context = mlirContextCreateWithRegistry(registry, false);
  MlirDialect dialect =
      mlirDialectHandleLoadDialect(mlirGetDialectHandle__swa__(), context);
  print(mlirDialectGetNamespace(dialect), stdout);
  puts(" is loaded");

  MlirOperation module = mlirModuleGetOperation(
      mlirModuleCreateParse(context, mlirStringRefCreateFromCString(argv[1])));
  MlirPassManager pm = mlirPassManagerCreate(context);
  mlirParsePassPipeline(
      mlirPassManagerGetAsOpPassManager(pm),
      mlirStringRefCreateFromCString("builtin.module(swa-choose-schedule)"),
      print, stderr);
  if (mlirLogicalResultIsFailure(mlirPassManagerRunOnOp(pm, module)))
    return 1;
  mlirOperationPrint(module, print, stdout);
  return 0;
}
