//===- AttentionMatch.cpp - Reading a product as attention ----------------===//

#include "AttentionMatch.h"

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

static ArrayRef<int64_t> getShape(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

AttentionMatch::AttentionMatch(Value product, HeadSplit split, int64_t keys)
    : split(split), tracer(product.getContext()),
      b(tracer.addVariable(split.batch)), g(tracer.addVariable(split.kvHeads)),
      r(tracer.addVariable(split.group)),
      i(tracer.addVariable(getShape(product).take_back(2).front())),
      e(tracer.addVariable(getShape(product).back())),
      j(tracer.addVariable(keys)), mask(tracer, i, j), product(product) {}

template <typename... OpTys>
std::optional<Element> AttentionMatch::getTerm(const Element &element,
                                               AffineExpr variable,
                                               double init) const {
  std::optional<Reduction> reduction =
      tracer.getReduction(tracer.followRounded(element), variable);
  if (!reduction || !isa<OpTys...>(reduction->combiner) ||
      tracer.getConstant(reduction->init) != init)
    return std::nullopt;
  return tracer.followRounded(reduction->term);
}

std::optional<std::array<Element, 2>>
AttentionMatch::getFactors(const Element &element, AffineExpr variable) const {
  std::optional<Element> term = getTerm<arith::AddFOp>(element, variable, 0);
  if (!term || !term->getOp<arith::MulFOp>())
    return std::nullopt;
  return std::array{term->getOperand(0), term->getOperand(1)};
}

std::optional<std::pair<Element, double>>
AttentionMatch::peelFactor(const Element &element) const {
  if (element.getOp<arith::MulFOp>())
    for (unsigned side : {0, 1})
      if (auto factor = tracer.getConstant(element.getOperand(side)))
        return std::pair(element.getOperand(1 - side), *factor);
  if (element.getOp<arith::DivFOp>())
    if (auto divisor = tracer.getConstant(element.getOperand(1)))
      return std::pair(element.getOperand(0), 1 / *divisor);
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// The softmax
//===----------------------------------------------------------------------===//

std::optional<Element>
AttentionMatch::matchSoftmax(const Element &weight) const {
  if (auto softmax = weight.value.getDefiningOp<linalg::SoftmaxOp>()) {
    Element row = weight;
    size_t dim = softmax.getDimension();
    row.at.erase(row.at.begin() + dim);
    if (weight.at[dim] != j || row.dependsOn(j) ||
        getShape(weight.value)[dim] != tracer.getExtent(j))
      return std::nullopt;
    return tracer.followRounded({softmax.getInput(), weight.at});
  }

  if (!weight.getOp<arith::DivFOp>())
    return std::nullopt;
  Element power = tracer.followRounded(weight.getOperand(0));
  if (!power.getOp<math::ExpOp>() ||
      getTerm<arith::AddFOp>(weight.getOperand(1), j, 0) != power)
    return std::nullopt;
  Element exponent = tracer.followRounded(power.getOperand(0));
  if (!exponent.getOp<arith::SubFOp>())
    return exponent;
  Element score = tracer.followRounded(exponent.getOperand(0));
  if (getTerm<arith::MaximumFOp, arith::MaxNumFOp>(exponent.getOperand(1), j,
                                                   kMinusInfinity) != score)
    return std::nullopt;
  return score;
}

/// PyTorch's own attention puts zeros where all the scores of a row are hidden.
std::optional<Element>
AttentionMatch::matchGuardedSoftmax(const Element &weight) {
  if (!weight.getOp<arith::SelectOp>())
    return matchSoftmax(weight);
  std::optional<Element> score =
      matchSoftmax(tracer.followRounded(weight.getOperand(2)));
  std::optional<Reduction> all =
      tracer.getReduction(tracer.follow(weight.getOperand(0)), j);
  if (!score || tracer.getConstant(weight.getOperand(1)) != 0 || !all ||
      !isa<arith::AndIOp>(all->combiner) ||
      !matchPattern(tracer.follow(all->init).value, m_One()))
    return std::nullopt;
  Element isHidden = tracer.follow(all->term);
  auto compare =
      cast_if_present<arith::CmpFOp>(isHidden.getOp<arith::CmpFOp>());
  if (!compare || compare.getPredicate() != arith::CmpFPredicate::OEQ ||
      tracer.followRounded(isHidden.getOperand(0)) != score ||
      tracer.getConstant(isHidden.getOperand(1)) != kMinusInfinity)
    return std::nullopt;
  guardsEmptyRows = true;
  return score;
}

//===----------------------------------------------------------------------===//
// The scores
//===----------------------------------------------------------------------===//

FailureOr<Element> AttentionMatch::peelMask(const Element &score) {
  constexpr StringLiteral kUnknown =
      "the mask is not a function of constants, the query's index and the "
      "key's index";
  if (score.getOp<arith::AddFOp>()) {
    for (unsigned side : {1, 0})
      if (succeeded(mask.addBias(score.getOperand(side))))
        return score.getOperand(1 - side);
    return fail(kUnknown);
  }
  for (unsigned side : {1, 2}) {
    if (tracer.getConstant(score.getOperand(side)) != kMinusInfinity)
      continue;
    if (failed(mask.addCondition(score.getOperand(0), /*hidesIf=*/side == 1)))
      return fail(kUnknown);
    return score.getOperand(3 - side);
  }
  return fail("the mask replaces scores by something other than -inf");
}

/// Peels layers from the outside. `scale` is the product of the factors so far.
LogicalResult AttentionMatch::matchScores(Element score) {
  while (true) {
    score = tracer.followRounded(score);
    if (auto peeled = peelFactor(score)) {
      score = peeled->first;
      scale *= peeled->second;
    } else if (score.getOp<math::TanhOp>() && !softcap && scale > 0) {
      score = score.getOperand(0);
      softcap = scale;
    } else if (score.getOp<arith::AddFOp, arith::SelectOp>()) {
      if (softcap || scale <= 0)
        return fail("hidden scores do not reach the softmax as -inf");
      FailureOr<Element> unmasked = peelMask(score);
      if (failed(unmasked))
        return failure();
      score = *unmasked;
    } else {
      return matchProduct(score);
    }
  }
}

LogicalResult AttentionMatch::matchProduct(const Element &score) {
  std::optional<std::array<Element, 2>> factors;
  if (std::optional<int64_t> dim = tracer.getReductionExtent(score)) {
    d = tracer.addVariable(*dim);
    factors = getFactors(score, d);
  }
  if (!factors)
    return fail("the scores are not a scaled, masked matrix product");
  auto [queries, keys] = *factors;
  if (tracer.followRounded(queries).dependsOn(j) &&
      !tracer.followRounded(keys).dependsOn(j))
    std::swap(queries, keys);
  return failure(failed(matchOperand(queries, {b, g * split.group + r, i, d},
                                     &scale, q)) ||
                 failed(matchOperand(keys, {b, g, j, d}, &scale, k)));
}

LogicalResult AttentionMatch::matchOperand(Element element,
                                           ArrayRef<AffineExpr> at,
                                           double *factor, Operand &operand) {
  bool isQuery = &operand == &q;
  operand.at.assign(at);
  operand.shape = {split.batch, split.kvHeads * (isQuery ? split.group : 1),
                   tracer.getExtent(at[2]), tracer.getExtent(at[3])};
  auto isLaidOut = [&](const Element &tensor) {
    return getShape(tensor.value) == ArrayRef(operand.shape) &&
           llvm::equal(tensor.at, at, [&](AffineExpr lhs, AffineExpr rhs) {
             return tracer.areEqual(lhs, rhs);
           });
  };

  // Arithmetic counts only once a tensor is found behind it.
  double pending = 1;
  bool hasChanged = false;
  while (true) {
    if (isa<RankedTensorType>(element.value.getType())) {
      if (factor)
        *factor *= std::exchange(pending, 1);
      if (std::exchange(hasChanged, false))
        operand.laidOut = nullptr;
      operand.source = element;
      if (isLaidOut(element))
        operand.laidOut = element.value;
    }
    if (std::optional<Element> source = tracer.step(element)) {
      element = *source;
      continue;
    }
    hasChanged = true;
    if (auto peeled = peelFactor(element); peeled && factor) {
      element = peeled->first;
      pending *= peeled->second;
    } else if (element.getOp<arith::ExtFOp>()) {
      element = element.getOperand(0);
    } else {
      break;
    }
  }

  if (!operand.source.value)
    return fail("a product computes its own operands");
  SmallVector<AffineExpr> foreign = {i, r, &operand == &k ? e : d};
  if (isQuery)
    foreign = {j, e};
  for (AffineExpr variable : foreign)
    if (variable && operand.source.dependsOn(variable))
      return fail("the products do not contract as attention's do");
  return success();
}

LogicalResult AttentionMatch::run() {
  Element out{product,
              tracer.delinearize((b * split.kvHeads + g) * split.group + r,
                                 getShape(product).drop_back(2))};
  out.at.append({i, e});
  if (auto factors = getFactors(out, j))
    for (unsigned side : {0, 1})
      if (std::optional<Element> score =
              matchGuardedSoftmax(tracer.followRounded((*factors)[side])))
        return failure(failed(matchScores(*score)) ||
                       failed(matchOperand((*factors)[1 - side], {b, g, j, e},
                                           /*factor=*/nullptr, v)));
  return fail("the weights are not a softmax over the keys");
}
