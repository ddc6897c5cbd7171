//===- Element.cpp - Following one element through tensor ops -------------===//

#include "Element.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;
using linalg::LinalgOp;

bool Element::dependsOn(AffineExpr variable) const {
  auto dim = dyn_cast<AffineDimExpr>(variable);
  return dim && llvm::any_of(at, [&](AffineExpr index) {
           return index.isFunctionOfDim(dim.getPosition());
         });
}

/// `scalar`, as an op in `body` sees it at the iteration `loops`.
static Element seeFrom(Block *body, ArrayRef<AffineExpr> loops, Value scalar) {
  return {scalar, llvm::to_vector(scalar.getParentBlock() == body
                                      ? loops
                                      : ArrayRef<AffineExpr>())};
}

Element Element::getOperand(unsigned number) const {
  Operation *op = value.getDefiningOp();
  return seeFrom(op->getBlock(), at, op->getOperand(number));
}

//===----------------------------------------------------------------------===//
// Indices
//===----------------------------------------------------------------------===//

AffineExpr Tracer::addVariable(int64_t extent) {
  if (extent == 1)
    return getAffineConstantExpr(0, context);
  extents.push_back(extent);
  return getAffineDimExpr(extents.size() - 1, context);
}

int64_t Tracer::getExtent(AffineExpr variable) const {
  auto dim = dyn_cast<AffineDimExpr>(variable);
  return dim ? extents[dim.getPosition()] : 1;
}

std::pair<AffineExpr, AffineExpr> Tracer::divide(AffineExpr dividend,
                                                 int64_t divisor) const {
  AffineExpr whole = getAffineConstantExpr(0, context), rest = whole;
  SmallVector<AffineExpr> terms = {dividend};
  while (!terms.empty()) {
    AffineExpr term = terms.pop_back_val();
    auto binary = dyn_cast<AffineBinaryOpExpr>(term);
    if (term.getKind() == AffineExprKind::Add)
      terms.append({binary.getRHS(), binary.getLHS()});
    else if (term.isMultipleOf(divisor))
      whole = whole + term.floorDiv(divisor);
    else if (term.getKind() == AffineExprKind::Mul &&
             binary.getLHS().getKind() == AffineExprKind::Add)
      terms.append(
          {cast<AffineBinaryOpExpr>(binary.getLHS()).getRHS() * binary.getRHS(),
           cast<AffineBinaryOpExpr>(binary.getLHS()).getLHS() *
               binary.getRHS()});
    else
      rest = rest + term;
  }

  SmallVector<std::optional<int64_t>> least(extents.size(), 0), most;
  for (int64_t extent : extents)
    most.emplace_back(extent - 1);
  auto bound = [&](bool isUpper) {
    return getBoundForAffineExpr(rest, extents.size(), 0, least, most, isUpper);
  };
  if (bound(false).value_or(-1) >= 0 && bound(true).value_or(divisor) < divisor)
    return {whole, rest};
  return {whole + rest.floorDiv(divisor), rest % divisor};
}

SmallVector<AffineExpr> Tracer::delinearize(AffineExpr linear,
                                            ArrayRef<int64_t> shape) const {
  SmallVector<AffineExpr> indices(shape.size(), linear);
  for (int64_t dim = std::ssize(shape) - 1; dim > 0; --dim)
    std::tie(indices[dim - 1], indices[dim]) = divide(indices[dim], shape[dim]);
  return indices;
}

/// The number of the element at `indices`. A dimension of size one adds
/// nothing, whatever its index is called.
static AffineExpr linearize(MLIRContext *context, ArrayRef<AffineExpr> indices,
                            ArrayRef<int64_t> shape) {
  SmallVector<AffineExpr> terms;
  int64_t stride = 1;
  for (auto [index, size] : llvm::reverse(llvm::zip_equal(indices, shape))) {
    if (size != 1)
      terms.push_back(index * stride);
    stride *= size;
  }
  AffineExpr linear = getAffineConstantExpr(0, context);
  for (AffineExpr term : llvm::reverse(terms))
    linear = linear + term;
  return linear;
}

//===----------------------------------------------------------------------===//
// Steps
//===----------------------------------------------------------------------===//

static bool hasElements(Value tensor) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  return type && type.hasStaticShape() && type.getNumElements() > 0;
}

/// The linalg op that makes `tensor`, if all its loops are known.
static LinalgOp getProducer(Value tensor) {
  auto op = tensor.getDefiningOp<LinalgOp>();
  return op && op.hasPureTensorSemantics() && !op.hasDynamicShape() ? op
                                                                    : nullptr;
}

/// The iteration of `op` that writes `element`. Its reduction loops are at
/// `variable`.
static std::optional<SmallVector<AffineExpr>>
findIteration(LinalgOp op, const Element &element, AffineExpr variable) {
  SmallVector<AffineExpr> loops(op.getNumLoops());
  AffineMap map =
      op.getIndexingMapMatchingResult(cast<OpResult>(element.value));
  ArrayRef<int64_t> shape =
      cast<ShapedType>(element.value.getType()).getShape();
  for (auto [result, index, size] :
       llvm::zip_equal(map.getResults(), element.at, shape)) {
    auto loop = dyn_cast<AffineDimExpr>(result);
    if (loop && !loops[loop.getPosition()])
      loops[loop.getPosition()] = index;
    else if (loop || size != 1)
      return std::nullopt;
  }
  for (auto [loop, kind] : llvm::zip_equal(loops, op.getIteratorTypesArray())) {
    bool isReduction = kind == utils::IteratorType::reduction;
    if (isReduction == static_cast<bool>(loop))
      return std::nullopt;
    if (isReduction)
      loop = variable;
  }
  return loops;
}

static Value getYielded(LinalgOp op, Value result) {
  return op.getBlock()->getTerminator()->getOperand(
      cast<OpResult>(result).getResultNumber());
}

std::optional<Element> Tracer::step(const Element &element) const {
  auto [value, at] = element;
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto op = dyn_cast<LinalgOp>(argument.getOwner()->getParentOp());
    if (!op || at.size() != op.getNumLoops())
      return std::nullopt;
    OpOperand *operand = op.getMatchingOpOperand(argument);
    // In a reduction, the output holds what earlier iterations left.
    if (op.isDpsInit(operand) && op.getNumReductionLoops() != 0)
      return std::nullopt;
    Element source{operand->get(), {}};
    for (auto [index, size] :
         llvm::zip_equal(op.getMatchingIndexingMap(operand).getResults(),
                         op.getShape(operand)))
      source.at.push_back(size == 1 ? getAffineConstantExpr(0, context)
                                    : index.replaceDims(at));
    return source;
  }
  if (!hasElements(value))
    return std::nullopt;

  Operation *op = value.getDefiningOp();
  if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp, tensor::CastOp>(op) &&
      hasElements(op->getOperand(0))) {
    Value source = op->getOperand(0);
    AffineExpr linear =
        linearize(context, at, cast<ShapedType>(value.getType()).getShape());
    return Element{
        source,
        delinearize(linear, cast<ShapedType>(source.getType()).getShape())};
  }
  if (LinalgOp producer = getProducer(value);
      producer && producer.getNumReductionLoops() == 0)
    if (auto loops = findIteration(producer, element, nullptr))
      return seeFrom(producer.getBlock(), *loops, getYielded(producer, value));
  return std::nullopt;
}

Element Tracer::follow(Element element) const {
  while (std::optional<Element> source = step(element))
    element = std::move(*source);
  return element;
}

Element Tracer::followRounded(Element element) const {
  auto isWide = [](Type type) { return type.getIntOrFloatBitWidth() >= 16; };
  while (true) {
    element = follow(std::move(element));
    Operation *op = element.getOp<arith::ExtFOp, arith::TruncFOp>();
    if (!op || !isWide(op->getOperand(0).getType()) ||
        !isWide(op->getResult(0).getType()))
      return element;
    element = element.getOperand(0);
  }
}

std::optional<int64_t>
Tracer::getReductionExtent(const Element &element) const {
  LinalgOp op = getProducer(element.value);
  if (!op || op.getNumReductionLoops() != 1)
    return std::nullopt;
  SmallVector<unsigned> loop;
  op.getReductionDims(loop);
  return op.getStaticLoopRanges()[loop[0]];
}

std::optional<Reduction> Tracer::getReduction(const Element &element,
                                              AffineExpr variable) const {
  if (getReductionExtent(element) != getExtent(variable) ||
      element.dependsOn(variable))
    return std::nullopt;
  LinalgOp op = getProducer(element.value);
  auto loops = findIteration(op, element, variable);
  Operation *combiner = getYielded(op, element.value).getDefiningOp();
  if (!loops || !combiner || combiner->getNumOperands() != 2)
    return std::nullopt;

  OpOperand *init =
      op.getDpsInitOperand(cast<OpResult>(element.value).getResultNumber());
  Value soFar = op.getMatchingBlockArgument(init);
  for (unsigned side : {0, 1})
    if (combiner->getOperand(side) == soFar)
      return Reduction{
          combiner,
          {init->get(), element.at},
          seeFrom(op.getBlock(), *loops, combiner->getOperand(1 - side))};
  return std::nullopt;
}

std::optional<double> Tracer::getConstant(const Element &element) const {
  Element source = follow(element);
  APFloat value(0.0);
  bool losesInfo = false;
  if (source.getOp<arith::ExtFOp, arith::TruncFOp>()) {
    std::optional<double> operand = getConstant(source.getOperand(0));
    if (!operand)
      return std::nullopt;
    value = APFloat(*operand);
    value.convert(cast<FloatType>(source.value.getType()).getFloatSemantics(),
                  APFloat::rmNearestTiesToEven, &losesInfo);
  } else if (!matchPattern(source.value, m_ConstantFloat(&value))) {
    return std::nullopt;
  }
  value.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven,
                &losesInfo);
  return value.convertToDouble();
}
