//===- Status.h - Errors of the runtime -------------------------*- C++ -*-===//

#ifndef SWA_RUNTIME_STATUS_H
#define SWA_RUNTIME_STATUS_H

#include <string>
#include <utility>

namespace swa {

/// Success, or why not. The runtime links no LLVM, so it has no `llvm::Error`.
class [[nodiscard]] Status {
public:
  /// Success.
  Status() = default;
  /// A failure. `message` is not empty.
  static Status error(std::string message) {
    Status status;
    status.message = std::move(message);
    return status;
  }

  bool failed() const { return !message.empty(); }
  const std::string &getMessage() const { return message; }

private:
  std::string message;
};

} // namespace swa

/// Returns from the enclosing function if `expression`, a `Status`, failed.
#define SWA_TRY(expression)                                                    \
  do {                                                                         \
    if (::swa::Status tried = (expression); tried.failed())                    \
      return tried;                                                            \
  } while (false)

#endif // SWA_RUNTIME_STATUS_H
