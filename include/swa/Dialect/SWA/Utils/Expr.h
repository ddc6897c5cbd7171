//===- Expr.h - Arithmetic that builds IR -----------------------*- C++ -*-===//
//
// `min(end, position + 1)` on `Expr`s creates the `arith` ops that compute it,
// folding what it can. Operands may be scalars, tiles or vectors; the narrower
// one is broadcast. A formula written for a template integer type thus runs
// both on `int64_t`, where it can be tested, and on IR.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_DIALECT_SWA_UTILS_EXPR_H
#define SWA_DIALECT_SWA_UTILS_EXPR_H

#include "mlir/IR/Builders.h"

#include <concepts>
#include <variant>

namespace mlir::swa {

/// A value and the builder that extends it, or a literal, which takes the type
/// of the value that it meets. Integers are signed.
class Expr {
public:
  Expr(ImplicitLocOpBuilder &builder, Value value)
      : builder(&builder), content(value) {}
  Expr(std::integral auto literal) : content(static_cast<int64_t>(literal)) {}
  Expr(double literal) : content(literal) {}

  /// A constant scalar or splat.
  static Expr constant(ImplicitLocOpBuilder &builder, Type type, Expr literal);

  /// The value; a literal has none.
  Value get() const { return std::get<Value>(content); }
  operator Value() const { return get(); }
  Type getType() const { return get().getType(); }

  /// Converts the elements to `element`, keeping their value if it fits.
  Expr to(Type element) const;
  /// Repeats the value over the shape of `type`.
  Expr broadcastTo(Type type) const;

  /// Applies the elementwise `OpTy` to operands of a common shape.
  template <typename OpTy, typename... Operands>
  static Expr apply(Operands... operands) {
    SmallVector<Value> values;
    ImplicitLocOpBuilder &builder = unify({operands...}, values);
    return {builder, builder.createOrFold<OpTy>(ValueRange(values))};
  }

  friend Expr operator+(Expr lhs, Expr rhs);
  friend Expr operator-(Expr lhs, Expr rhs);
  friend Expr operator*(Expr lhs, Expr rhs);
  /// On integers, `/`, `%` and `>>` expect operands that are not negative.
  friend Expr operator/(Expr lhs, Expr rhs);
  friend Expr operator%(Expr lhs, Expr rhs);
  friend Expr operator>>(Expr lhs, Expr rhs);
  friend Expr operator<<(Expr lhs, Expr rhs);
  friend Expr operator&(Expr lhs, Expr rhs);
  friend Expr operator|(Expr lhs, Expr rhs);
  friend Expr operator^(Expr lhs, Expr rhs);
  friend Expr operator<(Expr lhs, Expr rhs);
  friend Expr operator<=(Expr lhs, Expr rhs);
  friend Expr equal(Expr lhs, Expr rhs);
  /// On floats, `min` and `max` ignore NaN.
  friend Expr min(Expr lhs, Expr rhs);
  friend Expr max(Expr lhs, Expr rhs);
  friend Expr floorDiv(Expr lhs, Expr rhs);
  friend Expr select(Expr condition, Expr ifTrue, Expr ifFalse);

private:
  /// Turns `operands`, of which one at least is a value, into values of the
  /// widest type among them.
  static ImplicitLocOpBuilder &unify(ArrayRef<Expr> operands,
                                     SmallVectorImpl<Value> &values);
  template <typename IntegerOp, typename FloatOp>
  static Expr combine(Expr lhs, Expr rhs);
  template <auto IntegerPredicate, auto FloatPredicate>
  static Expr compare(Expr lhs, Expr rhs);

  ImplicitLocOpBuilder *builder = nullptr;
  std::variant<Value, int64_t, double> content;
};

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_EXPR_H
