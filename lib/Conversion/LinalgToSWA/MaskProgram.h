//===- MaskProgram.h - Evaluating a mask at compile time --------*- C++ -*-===//

#ifndef SWA_LIB_CONVERSION_LINALGTOSWA_MASKPROGRAM_H
#define SWA_LIB_CONVERSION_LINALGTOSWA_MASKPROGRAM_H

#include "Element.h"

#include "llvm/ADT/BitVector.h"

#include <functional>

namespace mlir::swa {

/// Conditions and biases that depend only on the query, the key and constants,
/// as a list of steps. Each step computes one value for a whole row of keys.
class MaskProgram {
public:
  MaskProgram(const Tracer &tracer, AffineExpr query, AffineExpr key)
      : tracer(tracer), query(query), key(key) {}
  MaskProgram(const MaskProgram &) = delete;
  MaskProgram &operator=(const MaskProgram &) = delete;

  /// Hides the keys where `condition` is `hidesIf`. Fails if that is not known
  /// at compile time.
  LogicalResult addCondition(const Element &condition, bool hidesIf);

  /// Hides the keys where `bias` is minus infinity.
  LogicalResult addBias(const Element &bias);

  /// The conditions and biases so far, each with its `hidesIf`. Over the same
  /// variables, equal sources give equal masks.
  using Sources = SmallVector<std::pair<Element, bool>>;
  const Sources &getSources() const { return sources; }

  /// The keys that query `row` sees. Fails if a bias there is neither zero nor
  /// minus infinity.
  FailureOr<llvm::BitVector> evaluate(int64_t row);

private:
  /// The number of a step. An integer is held sign-extended, and a float as its
  /// `Weight`.
  using Slot = size_t;
  /// In an order such that the weight of a sum is the larger weight.
  enum Weight : int8_t { Zero, MinusInfinity, Other };
  static Weight weigh(const APFloat &value);

  FailureOr<Slot> compile(const Element &element);
  FailureOr<Slot> compileIndex(AffineExpr index);
  FailureOr<Slot> compileConstant(const Element &element, Attribute value);
  FailureOr<Slot> compileArithmetic(Operation *op, ArrayRef<Slot> operands);

  /// A step that applies `function` to each key's values of `operands`.
  template <typename Function, typename... Slots>
  Slot addStep(const Function &function, Slots... operands);

  const Tracer &tracer;
  AffineExpr query, key;
  int64_t currentRow = 0;
  SmallVector<std::pair<Element, Slot>> compiled;
  std::vector<std::function<void()>> steps;
  std::vector<std::vector<int64_t>> values;
  /// The steps that give the weight of each condition and bias.
  SmallVector<Slot> hiders;
  Sources sources;
};

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_LINALGTOSWA_MASKPROGRAM_H
