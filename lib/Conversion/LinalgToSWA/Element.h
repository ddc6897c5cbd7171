//===- Element.h - Following one element through tensor ops -----*- C++ -*-===//
//
// A front end may reshape, transpose, broadcast and fuse in many ways. Seen
// from one element they are all alike: element (i, j) of a transpose *is*
// element (j, i) of its input, and an element of a parallel `linalg.generic`
// *is* the scalar that its body yields. Following such steps ends at
// arithmetic, at a reduction, or at a tensor of unknown origin.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_LINALGTOSWA_ELEMENT_H
#define SWA_LIB_CONVERSION_LINALGTOSWA_ELEMENT_H

#include "mlir/IR/AffineExpr.h"
#include "mlir/IR/Operation.h"

#include <optional>

namespace mlir::swa {

/// One number, named by affine expressions of a `Tracer`'s variables.
struct Element {
  /// A tensor, or a scalar.
  Value value;
  /// The indices into the tensor, or the loops around a scalar in a body.
  SmallVector<AffineExpr> at;

  bool operator==(const Element &) const = default;
  bool dependsOn(AffineExpr variable) const;

  /// The op that computes a scalar, if it is one of `OpTys`.
  template <typename... OpTys>
  Operation *getOp() const {
    Operation *op = value.getDefiningOp();
    return !isa<ShapedType>(value.getType()) && isa_and_present<OpTys...>(op)
               ? op
               : nullptr;
  }
  /// An operand of that op.
  Element getOperand(unsigned number) const;
};

/// `init`, combined with `term` at each value of a variable.
struct Reduction {
  Operation *combiner;
  Element init, term;
};

class Tracer {
public:
  explicit Tracer(MLIRContext *context) : context(context) {}

  /// A new variable that runs from 0 to `extent`: just zero, if that is 1.
  AffineExpr addVariable(int64_t extent);
  int64_t getExtent(AffineExpr variable) const;
  /// Whether two indices are equal at all values of the variables.
  bool areEqual(AffineExpr lhs, AffineExpr rhs) const {
    return simplifyAffineExpr(lhs - rhs, extents.size(), 0) == 0;
  }

  /// The same number, named by what `element` was made from.
  std::optional<Element> step(const Element &element) const;
  /// As many steps as there are.
  Element follow(Element element) const;
  /// Likewise, also through conversions between floats of 16 bits or more.
  Element followRounded(Element element) const;

  /// The length of the one reduction loop that computes `element`.
  std::optional<int64_t> getReductionExtent(const Element &element) const;
  /// `element` as a reduction over `variable`, on which it must not depend.
  std::optional<Reduction> getReduction(const Element &element,
                                        AffineExpr variable) const;

  /// The value of a float that is the same at every index.
  std::optional<double> getConstant(const Element &element) const;

  /// The indices into `shape` of its row-major element number `linear`.
  SmallVector<AffineExpr> delinearize(AffineExpr linear,
                                      ArrayRef<int64_t> shape) const;

private:
  /// The quotient and the remainder, without a division if the variables'
  /// extents allow.
  std::pair<AffineExpr, AffineExpr> divide(AffineExpr dividend,
                                           int64_t divisor) const;

  MLIRContext *context;
  SmallVector<int64_t> extents;
};

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_LINALGTOSWA_ELEMENT_H
