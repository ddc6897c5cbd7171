//===- Expr.cpp - Arithmetic that builds IR -------------------------------===//

#include "swa/Dialect/SWA/Utils/Expr.h"

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::swa {

/// `element` in the shape of `like`.
static Type withShape(Type like, Type element) {
  auto shaped = dyn_cast<ShapedType>(like);
  return shaped ? shaped.clone(element) : element;
}

static int64_t widthOf(Type type) {
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.getNumElements() : 0;
}

static bool isFloat(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

Expr Expr::constant(ImplicitLocOpBuilder &builder, Type type, Expr literal) {
  Type element = getElementTypeOrSelf(type);
  const auto *integer = std::get_if<int64_t>(&literal.content);
  TypedAttr value;
  if (isa<FloatType>(element))
    value = builder.getFloatAttr(element,
                                 integer ? static_cast<double>(*integer)
                                         : std::get<double>(literal.content));
  else
    value = builder.getIntegerAttr(element, *integer);
  if (auto shaped = dyn_cast<ShapedType>(type))
    value = DenseElementsAttr::get(shaped, value);
  return {builder, arith::ConstantOp::create(builder, value)};
}

Expr Expr::to(Type element) const {
  Type from = getElementTypeOrSelf(get());
  Type type = withShape(getType(), element);
  if (from == element)
    return *this;
  if (from.isIndex() || element.isIndex())
    return {*builder, builder->createOrFold<arith::IndexCastOp>(type, get())};
  if (isa<FloatType>(from) && !isa<FloatType>(element))
    return {*builder, builder->createOrFold<arith::FPToSIOp>(type, get())};
  if (!isa<FloatType>(from) && isa<FloatType>(element))
    return {*builder, builder->createOrFold<arith::SIToFPOp>(type, get())};
  bool widens = from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (isa<FloatType>(element))
    return {*builder,
            widens ? builder->createOrFold<arith::ExtFOp>(type, get())
                   : builder->createOrFold<arith::TruncFOp>(type, get())};
  return {*builder, widens
                        ? builder->createOrFold<arith::ExtSIOp>(type, get())
                        : builder->createOrFold<arith::TruncIOp>(type, get())};
}

Expr Expr::broadcastTo(Type type) const {
  type = withShape(type, getElementTypeOrSelf(get()));
  if (widthOf(type) <= widthOf(getType()))
    return *this;
  if (isa<VectorType>(type))
    return {*builder, builder->createOrFold<vector::BroadcastOp>(type, get())};
  return {*builder, builder->createOrFold<BroadcastOp>(type, get())};
}

ImplicitLocOpBuilder &Expr::unify(ArrayRef<Expr> operands,
                                  SmallVectorImpl<Value> &values) {
  const Expr *widest = llvm::max_element(operands, [](Expr lhs, Expr rhs) {
    return rhs.builder &&
           (!lhs.builder || widthOf(lhs.getType()) < widthOf(rhs.getType()));
  });
  Type type = widest->getType();
  for (const Expr &operand : operands)
    values.push_back(operand.builder
                         ? operand.broadcastTo(type)
                         : constant(*widest->builder, type, operand));
  return *widest->builder;
}

template <typename IntegerOp, typename FloatOp>
Expr Expr::combine(Expr lhs, Expr rhs) {
  if (isFloat(lhs.builder ? lhs : rhs))
    return apply<FloatOp>(lhs, rhs);
  return apply<IntegerOp>(lhs, rhs);
}

template <auto IntegerPredicate, auto FloatPredicate>
Expr Expr::compare(Expr lhs, Expr rhs) {
  SmallVector<Value> values;
  ImplicitLocOpBuilder &b = unify({lhs, rhs}, values);
  if (isFloat(values[0]))
    return {
        b, b.createOrFold<arith::CmpFOp>(FloatPredicate, values[0], values[1])};
  return {
      b, b.createOrFold<arith::CmpIOp>(IntegerPredicate, values[0], values[1])};
}

Expr operator+(Expr lhs, Expr rhs) {
  return Expr::combine<arith::AddIOp, arith::AddFOp>(lhs, rhs);
}
Expr operator-(Expr lhs, Expr rhs) {
  return Expr::combine<arith::SubIOp, arith::SubFOp>(lhs, rhs);
}
Expr operator*(Expr lhs, Expr rhs) {
  return Expr::combine<arith::MulIOp, arith::MulFOp>(lhs, rhs);
}
Expr operator/(Expr lhs, Expr rhs) {
  return Expr::combine<arith::DivUIOp, arith::DivFOp>(lhs, rhs);
}
Expr operator%(Expr lhs, Expr rhs) {
  return Expr::apply<arith::RemUIOp>(lhs, rhs);
}
Expr operator>>(Expr lhs, Expr rhs) {
  return Expr::apply<arith::ShRUIOp>(lhs, rhs);
}
Expr operator<<(Expr lhs, Expr rhs) {
  return Expr::apply<arith::ShLIOp>(lhs, rhs);
}
Expr operator&(Expr lhs, Expr rhs) {
  return Expr::apply<arith::AndIOp>(lhs, rhs);
}
Expr operator|(Expr lhs, Expr rhs) {
  return Expr::apply<arith::OrIOp>(lhs, rhs);
}
Expr operator^(Expr lhs, Expr rhs) {
  return Expr::apply<arith::XOrIOp>(lhs, rhs);
}
Expr operator<(Expr lhs, Expr rhs) {
  return Expr::compare<arith::CmpIPredicate::slt, arith::CmpFPredicate::OLT>(
      lhs, rhs);
}
Expr operator<=(Expr lhs, Expr rhs) {
  return Expr::compare<arith::CmpIPredicate::sle, arith::CmpFPredicate::OLE>(
      lhs, rhs);
}
Expr equal(Expr lhs, Expr rhs) {
  return Expr::compare<arith::CmpIPredicate::eq, arith::CmpFPredicate::OEQ>(
      lhs, rhs);
}
Expr min(Expr lhs, Expr rhs) {
  return Expr::combine<arith::MinSIOp, arith::MinNumFOp>(lhs, rhs);
}
Expr max(Expr lhs, Expr rhs) {
  return Expr::combine<arith::MaxSIOp, arith::MaxNumFOp>(lhs, rhs);
}

Expr floorDiv(Expr lhs, Expr rhs) {
  // For a positive divisor, floor(x / d) is ~(~x / d) when x is negative.
  Expr sign = Expr::apply<arith::ShRSIOp>(
      lhs, getElementTypeOrSelf(lhs.get()).getIntOrFloatBitWidth() - 1);
  return ((lhs ^ sign) / rhs) ^ sign;
}

Expr select(Expr condition, Expr ifTrue, Expr ifFalse) {
  SmallVector<Value> values;
  ImplicitLocOpBuilder &b = Expr::unify({ifTrue, ifFalse}, values);
  for (Value &value : values)
    value = Expr(b, value).broadcastTo(condition.getType());
  return {
      b, b.createOrFold<arith::SelectOp>(
             condition.broadcastTo(values[0].getType()), values[0], values[1])};
}

} // namespace mlir::swa
