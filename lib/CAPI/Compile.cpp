//===- Compile.cpp - From MLIR text to an artifact ------------------------===//

#include "swa/CAPI/Compile.h"

#include "swa/Execution/Compile.h"
#include "swa/Execution/Errors.h"

#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::swa;

static FailureOr<std::string> compileSource(MLIRContext *context,
                                            const std::string &source,
                                            StringRef entry, StringRef chip) {
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(source, context);
  if (!module)
    return failure();
  auto func = module->lookupSymbol<func::FuncOp>(entry);
  if (!func)
    return emitError(module->getLoc())
           << "the entry is '" << entry << "', but no function has that name";
  return compileToArtifact(func, chip);
}

bool swaCompileArtifact(const char *source, size_t bytes, const char *entry,
                        const char *chip, SwaSink sink, void *user) {
  std::unique_ptr<MLIRContext> context = createContext();
  DiagnosticCollector diagnostics(context.get());
  // The parser needs the terminating null of a copy.
  FailureOr<std::string> artifact =
      compileSource(context.get(), std::string(source, bytes), entry, chip);
  const std::string &output =
      succeeded(artifact) ? *artifact : diagnostics.getMessages();
  sink(output.data(), output.size(), user);
  return succeeded(artifact);
}
