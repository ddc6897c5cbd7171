//===- Runner.cpp - Running and timing on the host ------------------------===//

#include "Runner.h"

using namespace mlir;
using namespace mlir::swa;

llvm::Expected<double> Runner::time(const Executable &executable,
                                    double bytes) {
  std::array<double, 9> seconds{};
  if (llvm::Error error = measure(executable, bytes, seconds))
    return error;
  MutableArrayRef<double> warm = MutableArrayRef<double>(seconds).take_back(7);
  llvm::sort(warm);
  return warm[warm.size() / 2];
}

namespace {
class HostRunner final : public Runner {
public:
  explicit HostRunner(ArrayRef<HostArgument> arguments)
      : arguments(arguments), views(getHostViews(arguments)) {}

  llvm::Error run(const Executable &executable) override {
    for (const HostArgument &argument : arguments)
      if (argument.array && argument.fill)
        llvm::fill(argument.array->getStorage(), *argument.fill);
    return executable.run(views, nullptr);
  }

private:
  llvm::Error measure(const Executable &executable, double bytes,
                      MutableArrayRef<double> seconds) override {
    for (double &elapsed : seconds) {
      auto start = std::chrono::steady_clock::now();
      if (llvm::Error error = executable.run(views, nullptr))
        return error;
      elapsed = std::chrono::duration<double>(std::chrono::steady_clock::now() -
                                              start)
                    .count();
    }
    return llvm::Error::success();
  }

  ArrayRef<HostArgument> arguments;
  SmallVector<SwaArgument, 0> views;
};
} // namespace

std::unique_ptr<Runner>
mlir::swa::createHostRunner(ArrayRef<HostArgument> arguments) {
  return std::make_unique<HostRunner>(arguments);
}
