//===- Dialects.cpp - For programs that use MLIR's C API ------------------===//

#include "swa/CAPI/Dialects.h"

#include "swa/Compiler/Registration.h"
#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/CAPI/Registration.h"

MLIR_DEFINE_CAPI_DIALECT_REGISTRATION(SWA, swa, mlir::swa::SWADialect)

void swaRegisterDialects(MlirDialectRegistry registry) {
  mlir::swa::registerDialects(*unwrap(registry));
}

void swaRegisterPasses() { mlir::swa::registerPasses(); }
