//===- Call.h - One call of attention ---------------------------*- C++ -*-===//

#ifndef SWA_LIB_CAPI_CALL_H
#define SWA_LIB_CAPI_CALL_H

#include "Roles.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Utils/MaskGeometry.h"
#include "swa/Execution/Compile.h"
#include "swa/Execution/Errors.h"
#include "swa/Execution/Signature.h"

#include "mlir/IR/BuiltinOps.h"

namespace mlir::swa {

/// An error that is the caller's to mend. Any other is a `SwaFailure`.
class CallError : public llvm::ErrorInfo<CallError> {
public:
  CallError(SwaStatus status, std::string text)
      : status(status), text(std::move(text)) {}

  /// `error`, as a `SwaInvalidArgument`.
  static llvm::Error blame(llvm::Error error);

  SwaStatus getStatus() const { return status; }
  void log(raw_ostream &os) const override { os << text; }
  std::error_code convertToErrorCode() const override {
    return std::make_error_code(std::errc::invalid_argument);
  }

  // NOLINTNEXTLINE(readability-identifier-naming): LLVM's name.
  static inline char ID = 0;

private:
  SwaStatus status;
  std::string text;
};

/// A `SwaInvalidArgument`.
template <typename... Values>
llvm::Error refuse(const char *format, Values &&...values) {
  return CallError::blame(makeError(format, std::forward<Values>(values)...));
}

inline ElementType getElement(const SwaOperand &operand) {
  return static_cast<ElementType>(operand.element);
}

inline ArrayRef<int64_t> getEntries(SwaPerHead list) {
  return {list.entries, list.count};
}

/// For a size that has not been checked, and whose products must not overflow.
inline int64_t limitSize(int64_t size) {
  return std::clamp<int64_t>(size, 1, kMaxPosition);
}

/// The same for one that may be zero.
inline int64_t limitCount(int64_t count) {
  return std::clamp<int64_t>(count, 0, kMaxPosition);
}

/// Whether `options` hide no key.
bool showsAll(const SwaAttentionOptions &options);

/// The least causal mask that shows whatever `options` show to some head.
HeadMask<int64_t> getWidestMask(const SwaAttentionOptions &options);

/// A function of one op, which serves every call of one kind.
struct CallFunction {
  std::unique_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  func::FuncOp func;
  Signature signature;
};

class Call {
public:
  using Arguments = SmallVector<SwaArgument, SwaNumRoles>;

  /// Checks what the op's verifier cannot see, or could not name.
  static llvm::Expected<Call> get(const SwaAttentionOptions &options,
                                  ArrayRef<SwaOperand> operands,
                                  Function function = Function::Attention,
                                  bool ring = false);

  /// The operand, or null if the call has none in that role.
  const SwaOperand *operator[](SwaRole role) const { return operands[role]; }
  /// The op's first operand, whose device the others share.
  const SwaOperand &getFirst() const { return *present.front(); }
  /// How many keys of one sequence the cache holds at once.
  int64_t countSlots() const;
  /// Whether there is no row to compute.
  bool isEmpty() const;
  /// The size of the operand's dimension of positions, or 0 if it has none.
  int64_t getLength(SwaRole role) const;
  /// Likewise of heads, and of a head's columns.
  int64_t countHeads(SwaRole role) const;
  int64_t getHeadSize(SwaRole role) const;

  const SwaAttentionOptions &getOptions() const { return options; }
  Function getFunction() const { return function; }
  bool isRing() const { return ring; }

  /// Where the call runs: on the device of `q`, or as `SWA_TARGET` says.
  llvm::Expected<Target> getTarget() const;

  /// Appends all that `buildFunction` reads.
  void appendKind(const Target &target, SmallVectorImpl<int64_t> &key) const;
  llvm::Expected<CallFunction> buildFunction(const Target &target) const;

  /// The arguments of that function.
  Arguments getArguments() const;
  /// Checks that `target` can run the function on them as they lie.
  llvm::Error checkArguments(const Target &target, const Signature &signature,
                             ArrayRef<SwaArgument> arguments) const;

private:
  Call(const SwaAttentionOptions &options, Function function, bool ring)
      : options(options), function(function), ring(ring) {}

  llvm::Error checkOperand(const SwaOperand &operand) const;
  bool takesAnyStrides(const SwaOperand &operand) const;
  llvm::Error checkRing() const;
  auto getPresent() const { return llvm::make_pointee_range(present); }
  /// Creates the op on `arguments`, unless its mask is refused.
  LogicalResult buildOp(ImplicitLocOpBuilder &b, const Target &target,
                        ValueRange arguments) const;
  template <typename OpTy>
  typename OpTy::Properties getProperties(Builder &b) const;
  int getHeadDim(const SwaOperand &operand) const;
  /// The operand, if it is given and has positions, heads and columns.
  const SwaOperand *findRows(SwaRole role) const;
  bool isStatic(const SwaOperand &operand, int dim) const;
  Type getType(MLIRContext *context, const SwaOperand &operand) const;
  std::optional<int64_t> getExpectedQueries(const Target &target) const;

  const SwaAttentionOptions &options;
  Function function;
  bool ring;
  /// By role, and those that are there in the order of the op.
  std::array<const SwaOperand *, SwaNumRoles> operands{};
  SmallVector<const SwaOperand *, SwaNumRoles> present;
};

/// What `swaExplainAttention` gives.
llvm::Expected<std::string> explain(const Call &call, StringRef target);

} // namespace mlir::swa

#endif // SWA_LIB_CAPI_CALL_H
