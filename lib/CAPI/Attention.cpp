//===- Attention.cpp - Attention, compiled on first use -------------------===//

#include "Scratch.h"

#include "swa/CPU/Threads.h"
#include "swa/Dialect/SWA/Utils/Segments.h"
#include "swa/Execution/DiskCache.h"
#include "swa/Execution/Errors.h"

#include "llvm/ADT/StringMap.h"

#include <mutex>

#include <pthread.h>

using namespace mlir;
using namespace mlir::swa;

namespace {
struct Kernel {
  Signature signature;
  std::unique_ptr<Executable> executable;
};

/// The kernels of this process. They are never unloaded, since a graph that
/// the caller has captured may launch them at any time.
class KernelTable {
public:
  static KernelTable &get() {
    static KernelTable &kernels = *new KernelTable;
    return kernels;
  }

  const Kernel *find(StringRef key) {
    std::scoped_lock lock(mutex);
    auto found = kernels.find(key);
    return found == kernels.end() ? nullptr : &found->second;
  }

  /// Threads compile without a lock. If several made this kernel, the first
  /// one's stays.
  const Kernel *insert(StringRef key, Kernel &&kernel) {
    std::scoped_lock lock(mutex);
    return &kernels.try_emplace(key, std::move(kernel)).first->second;
  }

private:
  KernelTable() {
    // The child of a fork must not inherit a lock that nobody will release.
    auto unlock = [] { get().mutex.unlock(); };
    pthread_atfork([] { get().mutex.lock(); }, unlock, unlock);
  }

  std::mutex mutex;
  llvm::StringMap<Kernel> kernels;
};
} // namespace

/// Makes the kernel for a call of a new kind, unless its arguments are bad.
static llvm::Expected<Kernel> makeKernel(const Call &call, const Target &target,
                                         ArrayRef<SwaArgument> arguments) {
  llvm::Expected<CallFunction> function = call.buildFunction(target);
  if (!function)
    return function.takeError();
  if (llvm::Error error =
          call.checkArguments(target, function->signature, arguments))
    return error;
  DiagnosticCollector diagnostics(function->context.get());
  FailureOr<std::unique_ptr<Executable>> executable =
      compileCached(function->func, target);
  if (failed(executable))
    return diagnostics.toError();
  return Kernel{std::move(function->signature), std::move(*executable)};
}

static llvm::Error run(const Call &call, void *stream) {
  llvm::Expected<Target> target = call.getTarget();
  if (!target)
    return target.takeError();
  SmallVector<int64_t, 128> words{static_cast<int64_t>(target->kind),
                                  call.getFirst().device,
                                  std::ssize(target->chip)};
  llvm::append_range(words, target->chip);
  call.appendKind(*target, words);
  StringRef key(reinterpret_cast<const char *>(words.data()),
                words.size_in_bytes());

  Call::Arguments arguments = call.getArguments();
  const Kernel *kernel = KernelTable::get().find(key);
  if (!kernel) {
    llvm::Expected<Kernel> made = makeKernel(call, *target, arguments);
    if (!made)
      return made.takeError();
    kernel = KernelTable::get().insert(key, std::move(*made));
  } else if (llvm::Error error =
                 call.checkArguments(*target, kernel->signature, arguments)) {
    return error;
  }
  if (call.isEmpty())
    return llvm::Error::success();
  return kernel->executable->run(arguments, stream);
}

static std::string &getText() {
  static thread_local std::string text;
  return text;
}

static SwaStatus report(llvm::Error error) {
  SwaStatus status = SwaOk;
  llvm::handleAllErrors(std::move(error), [&](const llvm::ErrorInfoBase &info) {
    status = info.isA<CallError>()
                 ? static_cast<const CallError &>(info).getStatus()
                 : SwaFailure;
    getText() = info.message();
  });
  return status;
}

static SwaStatus runAndReport(llvm::Expected<Call> call, void *stream) {
  return report(call ? run(*call, stream) : call.takeError());
}

/// `otherwise` for a call that is wrong, which the call itself will report.
template <typename Answer>
static Answer ask(llvm::Expected<Call> given,
                  Answer (ScratchChoice::*question)() const,
                  Answer otherwise = {}) {
  std::optional<Call> call = llvm::expectedToOptional(std::move(given));
  std::optional<Target> target =
      call ? llvm::expectedToOptional(call->getTarget()) : std::nullopt;
  return target ? (ScratchChoice(*call, *target).*question)() : otherwise;
}

SwaStatus swaAttention(const SwaAttentionOptions *options,
                       const SwaOperand *operands, size_t count, void *stream) {
  return runAndReport(Call::get(*options, {operands, count}), stream);
}

int64_t swaCountAttentionSegments(const SwaAttentionOptions *options,
                                  const SwaOperand *operands, size_t count) {
  return ask(Call::get(*options, {operands, count}),
             &ScratchChoice::countSegments);
}

bool swaTakesCounter(const SwaAttentionOptions *options,
                     const SwaOperand *operands, size_t count) {
  return ask(Call::get(*options, {operands, count}),
             &ScratchChoice::takesCounter);
}

SwaBackwardScratch swaChooseBackwardScratch(const SwaAttentionOptions *options,
                                            const SwaOperand *operands,
                                            size_t count) {
  return ask(Call::get(*options, {operands, count}),
             &ScratchChoice::chooseForBackward, {1, 1, false, false, false});
}

SwaStatus swaAttentionBackward(const SwaAttentionOptions *options,
                               const SwaOperand *operands, size_t count,
                               void *stream) {
  return runAndReport(
      Call::get(*options, {operands, count}, Function::Backward), stream);
}

SwaStatus swaDecode(const SwaAttentionOptions *options,
                    const SwaOperand *operands, size_t count, bool ring,
                    void *stream) {
  return runAndReport(
      Call::get(*options, {operands, count}, Function::Decode, ring), stream);
}

int64_t swaCountDecodeSegments(const SwaAttentionOptions *options,
                               const SwaOperand *operands, size_t count,
                               bool ring) {
  return ask(Call::get(*options, {operands, count}, Function::Decode, ring),
             &ScratchChoice::countSegments);
}

int64_t swaCountSegments(const SwaAttentionOptions *options, int64_t capacity,
                         int64_t rows) {
  return countSegments(getWidestMask(*options), limitCount(capacity),
                       limitSize(rows));
}

SwaStatus swaAppend(const SwaAttentionOptions *options,
                    const SwaOperand *operands, size_t count, bool ring,
                    void *stream) {
  return runAndReport(
      Call::get(*options, {operands, count}, Function::Append, ring), stream);
}

SwaStatus swaExplainAttention(const SwaAttentionOptions *options,
                              const SwaOperand *operands, size_t count,
                              const char *target) {
  llvm::Expected<Call> call = Call::get(*options, {operands, count});
  return report(call ? explain(*call, target).moveInto(getText())
                     : call.takeError());
}

const char *swaGetText() { return getText().c_str(); }

void swaSetThreadCount(unsigned count) { setThreadCount(count); }
