//===- AttentionMatch.h - Reading a product as attention --------*- C++ -*-===//

#ifndef SWA_LIB_CONVERSION_LINALGTOSWA_ATTENTIONMATCH_H
#define SWA_LIB_CONVERSION_LINALGTOSWA_ATTENTIONMATCH_H

#include "Element.h"
#include "MaskProgram.h"

namespace mlir::swa {

/// How the leading dimensions of a product divide among sequences and heads.
struct HeadSplit {
  int64_t batch, kvHeads, group;
};

/// Asks whether element (b, g, r, i, e) of a product, for member `r` of the
/// group of KV head `g`, is
///
///     sum over j of  softmax over j (score(i, j)) * v(b, g, j, e)
///
/// where a score is `sum over d of q(b, g, r, i, d) * k(b, g, j, d)`, scaled,
/// capped and masked.
class AttentionMatch {
public:
  /// `product` has a static shape that ends in `i` and `e`.
  AttentionMatch(Value product, HeadSplit split, int64_t keys);

  /// Fails with a `reason`.
  LogicalResult run();

  /// An operand of attention.
  struct Operand {
    /// Where its numbers are first found in a tensor.
    Element source;
    /// A tensor that holds them in layout `bhsd`, if there is one.
    Value laidOut;
    /// The indices and the shape of that layout.
    SmallVector<AffineExpr> at;
    SmallVector<int64_t> shape;
  };

  HeadSplit split;
  Tracer tracer;
  AffineExpr b, g, r, i, e, j, d;
  Operand q, k, v;
  double scale = 1;
  std::optional<double> softcap;
  MaskProgram mask;
  /// Whether a row that sees no key gives zeros, and not NaN.
  bool guardsEmptyRows = false;
  std::string reason;

private:
  LogicalResult fail(const Twine &why) {
    reason = why.str();
    return failure();
  }

  /// The term of `element`, if it combines them over `variable` with one of
  /// `OpTys`, from the identity `init`.
  template <typename... OpTys>
  std::optional<Element> getTerm(const Element &element, AffineExpr variable,
                                 double init) const;
  /// The two factors of `element`, if it is a sum of products over `variable`.
  std::optional<std::array<Element, 2>> getFactors(const Element &element,
                                                   AffineExpr variable) const;
  /// `element` without one constant factor or divisor, and that as a factor.
  std::optional<std::pair<Element, double>>
  peelFactor(const Element &element) const;

  /// Each returns the scores that `weight` is the softmax of.
  std::optional<Element> matchGuardedSoftmax(const Element &weight);
  std::optional<Element> matchSoftmax(const Element &weight) const;

  LogicalResult matchScores(Element score);
  /// `score` without one layer of masking, which is added to `mask`.
  FailureOr<Element> peelMask(const Element &score);
  LogicalResult matchProduct(const Element &score);
  /// With `factor`, also multiplies that by the constant factors of `element`.
  LogicalResult matchOperand(Element element, ArrayRef<AffineExpr> at,
                             double *factor, Operand &operand);

  Value product;
};

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_LINALGTOSWA_ATTENTIONMATCH_H
