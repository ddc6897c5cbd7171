//===- Errors.h - Between three kinds of error ------------------*- C++ -*-===//
//
// Passes report through diagnostics, the runtime through `Status`, and running
// code through `llvm::Error`.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_EXECUTION_ERRORS_H
#define SWA_EXECUTION_ERRORS_H

#include "swa/Runtime/Status.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::swa {

/// An error whose message is `llvm::formatv(format, values...)`.
template <typename... Values>
llvm::Error makeError(const char *format, Values &&...values) {
  return llvm::createStringError(
      llvm::formatv(format, std::forward<Values>(values)...).str());
}

inline llvm::Error toError(const ::swa::Status &status) {
  return status.failed() ? llvm::createStringError(status.getMessage())
                         : llvm::Error::success();
}

/// Reports the error in `result`, if any, at `loc`.
template <typename T>
FailureOr<T> emitIfError(Location loc, llvm::Expected<T> result) {
  if (!result)
    return emitError(loc) << llvm::toString(result.takeError());
  return std::move(*result);
}

/// Gathers the messages of a context's diagnostics for as long as it lives.
class DiagnosticCollector : ScopedDiagnosticHandler {
public:
  explicit DiagnosticCollector(MLIRContext *context)
      : ScopedDiagnosticHandler(context) {
    setHandler([this](Diagnostic &diagnostic) {
      messages += (messages.empty() ? "" : "; ") + diagnostic.str();
    });
  }

  /// All of them, on one line.
  const std::string &getMessages() const { return messages; }
  llvm::Error toError() const { return llvm::createStringError(messages); }

private:
  std::string messages;
};

} // namespace mlir::swa

#endif // SWA_EXECUTION_ERRORS_H
