//===- Signature.h - What a function may be called with ---------*- C++ -*-===//
//
// Compiled code checks nothing: it trusts that sizes agree and that positions
// fit in 32 bits. A signature holds those conditions as plain data, to be
// checked before each run.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_EXECUTION_SIGNATURE_H
#define SWA_EXECUTION_SIGNATURE_H

#include "swa/Execution/ElementType.h"
#include "swa/Runtime/ArgumentRules.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/Error.h"

namespace mlir::swa {

/// The whole `swa` ops and the `linalg.matmul` ops of `func`. They give its
/// arguments their names and their meaning.
SmallVector<Operation *> getWholeOps(func::FuncOp func);

/// The number of the function argument that `value` is, if it is one.
std::optional<unsigned> getArgumentNumber(Value value);

/// One dimension of an array argument.
using Dimension = ::swa::ArgumentRules::Dimension;

/// The type and role of one argument.
struct Parameter {
  enum class Kind : uint8_t { Array, Integer, Float };

  Kind kind;
  /// The name of the operand that it feeds, such as "q", or else "arg3".
  std::string name;
  /// The type of an array's elements, or of a scalar.
  ElementType element;
  SmallVector<Dimension, SWA_MAX_RANK> dims;
  /// The array is row-major without gaps.
  bool isContiguous = false;
  /// A whole op writes the array.
  bool isOutput = false;
  /// The integer is a position, and so at most `kMaxPosition` in magnitude.
  bool isPosition = false;
};

class Signature {
public:
  /// A tensor is passed like a memref of the identity layout.
  static FailureOr<Signature> get(func::FuncOp func);

  ArrayRef<Parameter> getParameters() const { return parameters; }

  /// Says which argument does not fit, what it was and what is allowed.
  llvm::Error check(ArrayRef<SwaArgument> arguments) const;

  const ::swa::ArgumentRules &getRules() const { return rules; }

private:
  void addRoles(Operation *op);

  SmallVector<Parameter, 0> parameters;
  ::swa::ArgumentRules rules;
};

} // namespace mlir::swa

#endif // SWA_EXECUTION_SIGNATURE_H
