//===- Source.h - The input file of a tool ----------------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_SOURCE_H
#define SWA_LIB_TOOLS_SOURCE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::swa {

/// The options that say which function of which file is meant.
struct SourceOptions {
  SourceOptions(llvm::cl::OptionCategory &category);

  llvm::cl::opt<std::string> path, entry, reference;
};

/// Prints `error` as the tools do, and returns their exit code for it.
int reportError(llvm::Error error);

/// A parsed file with its own context, which prints diagnostics with their
/// source lines. Different sources may be compiled on different threads.
class Source {
public:
  /// Reads, parses and verifies the file. Returns null after printing why not.
  static std::unique_ptr<Source> read(const SourceOptions &options);

  /// A second source from the same text.
  std::unique_ptr<Source> reparse() const;

  MLIRContext *getContext() const { return context.get(); }

  /// The function whose whole ops give the entry its meaning: the one that
  /// `--reference` or its `swa.reference` attribute names, or else itself.
  func::FuncOp getReference() const { return reference; }

  /// Returns the entry, ready to compile: the functions that it does not use
  /// are gone, and `schedule` is pinned unless it is empty.
  FailureOr<func::FuncOp> isolateEntry(StringRef schedule);

private:
  static std::unique_ptr<Source>
  parse(const SourceOptions &options, std::unique_ptr<llvm::MemoryBuffer> text);
  explicit Source(const SourceOptions &options);
  LogicalResult findFunctions();

  const SourceOptions &options;
  llvm::SourceMgr sourceMgr;
  std::unique_ptr<MLIRContext> context;
  SourceMgrDiagnosticHandler handler;
  OwningOpRef<ModuleOp> module;
  func::FuncOp entry, reference;
};

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_SOURCE_H
