//===- Plugin.cpp - The dialects and passes, for a stock mlir-opt ---------===//

#include "swa/Compiler/Registration.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"

using namespace mlir;

/// The passes come with the dialects, so one option loads both.
extern "C" LLVM_ATTRIBUTE_VISIBILITY_DEFAULT DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "swa", SWA_VERSION,
          [](DialectRegistry *registry) {
            swa::registerDialects(*registry);
            swa::registerPasses();
          }};
}
