//===- OptMain.cpp - swa-opt ----------------------------------------------===//

#include "swa/Compiler/Registration.h"
#include "swa/Tools/Tools.h"

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"

int swaOptMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  mlir::swa::registerDialects(registry);
  mlir::swa::registerPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "swa optimizer\n", registry));
}
