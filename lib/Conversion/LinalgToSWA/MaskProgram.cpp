//===- MaskProgram.cpp - Evaluating a mask at compile time ----------------===//

#include "MaskProgram.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

static unsigned getWidth(Type type) {
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

MaskProgram::Weight MaskProgram::weigh(const APFloat &value) {
  if (value.isZero())
    return Zero;
  return value.isNegInfinity() ? MinusInfinity : Other;
}

template <typename Function, typename... Slots>
MaskProgram::Slot MaskProgram::addStep(const Function &function,
                                       Slots... operands) {
  Slot slot = values.size();
  values.emplace_back(tracer.getExtent(key));
  steps.emplace_back([=, this] {
    for (size_t column = 0; column < values[slot].size(); ++column)
      values[slot][column] = function(values[operands][column]...);
  });
  return slot;
}

FailureOr<MaskProgram::Slot> MaskProgram::compileIndex(AffineExpr index) {
  if (index == query)
    return addStep([this] { return currentRow; });
  if (index == key) {
    std::vector<int64_t> &keys = values.emplace_back(tracer.getExtent(key));
    std::iota(keys.begin(), keys.end(), 0);
    return values.size() - 1;
  }
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return addStep([value = constant.getValue()] { return value; });
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary)
    return failure();

  FailureOr<Slot> lhs = compileIndex(binary.getLHS());
  FailureOr<Slot> rhs = compileIndex(binary.getRHS());
  if (failed(lhs) || failed(rhs))
    return failure();
  if (index.getKind() == AffineExprKind::Add)
    return addStep(std::plus(), *lhs, *rhs);
  if (index.getKind() == AffineExprKind::Mul)
    return addStep(std::multiplies(), *lhs, *rhs);
  auto divisor = dyn_cast<AffineConstantExpr>(binary.getRHS());
  if (!divisor || divisor.getValue() < 1)
    return failure();
  if (index.getKind() == AffineExprKind::FloorDiv)
    return addStep(llvm::divideFloorSigned<int64_t, int64_t>, *lhs, *rhs);
  if (index.getKind() == AffineExprKind::Mod)
    return addStep(llvm::mod<int64_t, int64_t>, *lhs, *rhs);
  return failure();
}

/// Reads element `number` of a dense constant, as the bits that it stores.
static std::function<APInt(int64_t)> getReader(ElementsAttr constant) {
  if (auto integers = dyn_cast<DenseIntElementsAttr>(constant))
    return [integers](int64_t number) { return *(integers.begin() + number); };

  ArrayRef<char> bytes;
  if (auto floats = dyn_cast<DenseFPElementsAttr>(constant))
    bytes = floats.getRawData();
  else if (auto resource = dyn_cast<DenseResourceElementsAttr>(constant))
    bytes = resource.getData();
  unsigned width = getWidth(constant.getElementType());
  unsigned size = llvm::divideCeil(width, 8);
  if (std::ssize(bytes) != constant.getNumElements() * size)
    return nullptr;
  return [=](int64_t number) {
    APInt bits(8 * size, 0);
    llvm::LoadIntFromMemory(
        bits, reinterpret_cast<const uint8_t *>(bytes.data()) + number * size,
        size);
    return bits.trunc(width);
  };
}

FailureOr<MaskProgram::Slot>
MaskProgram::compileConstant(const Element &element, Attribute value) {
  if (auto splat = dyn_cast<SplatElementsAttr>(value))
    value = splat.getSplatValue<Attribute>();
  if (auto integer = dyn_cast<IntegerAttr>(value))
    return addStep([bits = integer.getValue().getSExtValue()] { return bits; });
  if (auto real = dyn_cast<FloatAttr>(value))
    return addStep([weight = weigh(real.getValue())] { return weight; });

  auto table = dyn_cast<ElementsAttr>(value);
  std::function<APInt(int64_t)> read = table ? getReader(table) : nullptr;
  if (!read)
    return failure();
  FailureOr<Slot> number =
      compileIndex(linearize(value.getContext(), element.at,
                             computeStrides(table.getShapedType().getShape())));
  if (failed(number))
    return failure();
  // An indexing map may point outside its operand, which no step may follow.
  int64_t last = table.getNumElements() - 1;
  auto real = dyn_cast<FloatType>(table.getElementType());
  const llvm::fltSemantics *format = real ? &real.getFloatSemantics() : nullptr;
  return addStep(
      [=](int64_t at) -> int64_t {
        APInt bits = read(std::clamp<int64_t>(at, 0, last));
        return format ? weigh(APFloat(*format, bits)) : bits.getSExtValue();
      },
      *number);
}

FailureOr<MaskProgram::Slot>
MaskProgram::compileArithmetic(Operation *op, ArrayRef<Slot> operands) {
  unsigned width = getWidth(op->getResult(0).getType());
  unsigned from = getWidth(op->getOperand(0).getType());
  auto unary = [&](auto function) {
    return addStep(
        [=](int64_t x) { return llvm::SignExtend64(function(x), width); },
        operands[0]);
  };
  // Unsigned, so that it wraps as the op does.
  auto binary = [&](auto function) {
    return addStep(
        [=](uint64_t x, uint64_t y) {
          return llvm::SignExtend64(function(x, y), width);
        },
        operands[0], operands[1]);
  };
  auto larger = [](int64_t x, int64_t y) { return std::max(x, y); };

  return llvm::TypeSwitch<Operation *, FailureOr<Slot>>(op)
      .Case([&](arith::AddIOp) { return binary(std::plus()); })
      .Case([&](arith::SubIOp) { return binary(std::minus()); })
      .Case([&](arith::MulIOp) { return binary(std::multiplies()); })
      .Case([&](arith::AndIOp) { return binary(std::bit_and()); })
      .Case([&](arith::OrIOp) { return binary(std::bit_or()); })
      .Case([&](arith::XOrIOp) { return binary(std::bit_xor()); })
      .Case([&](arith::MaxSIOp) { return binary(larger); })
      .Case([&](arith::MinSIOp) {
        return binary([](int64_t x, int64_t y) { return std::min(x, y); });
      })
      .Case([&](arith::CmpIOp compare) {
        return binary([from, predicate = compare.getPredicate()](int64_t x,
                                                                 int64_t y) {
          return arith::applyCmpPredicate(predicate,
                                          APInt(from, x, /*isSigned=*/true),
                                          APInt(from, y, /*isSigned=*/true));
        });
      })
      .Case([&](math::AbsIOp) { return unary(llvm::AbsoluteValue<int64_t>); })
      .Case<arith::ExtSIOp, arith::TruncIOp, arith::IndexCastOp>(
          [&](auto) { return unary(std::identity()); })
      .Case([&](arith::ExtUIOp) {
        return unary([from](int64_t x) { return x & llvm::maxUIntN(from); });
      })
      .Case([&](arith::SelectOp) {
        return addStep(
            [](int64_t pick, int64_t x, int64_t y) { return pick ? x : y; },
            operands[0], operands[1], operands[2]);
      })
      .Case([&](arith::AddFOp) {
        return addStep(larger, operands[0], operands[1]);
      })
      .Default(failure());
}

FailureOr<MaskProgram::Slot> MaskProgram::compile(const Element &given) {
  Element element = tracer.followRounded(given);
  for (const auto &[known, slot] : compiled)
    if (known == element)
      return slot;
  Operation *op = element.value.getDefiningOp();
  Type type = getElementTypeOrSelf(element.value);
  if (!op || !type.isIntOrIndexOrFloat() || getWidth(type) > 64)
    return failure();

  FailureOr<Slot> slot = failure();
  if (Attribute value; matchPattern(op, m_Constant(&value))) {
    slot = compileConstant(element, value);
  } else if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    slot = compileIndex(element.at[index.getDim()]);
  } else if (type == element.value.getType() &&
             op->hasTrait<OpTrait::Elementwise>()) {
    SmallVector<Slot> operands;
    for (unsigned number : llvm::seq(op->getNumOperands())) {
      FailureOr<Slot> operand = compile(element.getOperand(number));
      if (failed(operand))
        return failure();
      operands.push_back(*operand);
    }
    slot = compileArithmetic(op, operands);
  }
  if (succeeded(slot))
    compiled.emplace_back(element, *slot);
  return slot;
}

LogicalResult MaskProgram::addCondition(const Element &condition,
                                        bool hidesIf) {
  FailureOr<Slot> slot = compile(condition);
  if (failed(slot))
    return failure();
  hiders.push_back(addStep(
      [=](int64_t holds) {
        return (holds != 0) == hidesIf ? MinusInfinity : Zero;
      },
      *slot));
  sources.emplace_back(tracer.followRounded(condition), hidesIf);
  return success();
}

LogicalResult MaskProgram::addBias(const Element &bias) {
  FailureOr<Slot> slot = compile(bias);
  if (failed(slot))
    return failure();
  hiders.push_back(*slot);
  sources.emplace_back(tracer.followRounded(bias), true);
  return success();
}

FailureOr<llvm::BitVector> MaskProgram::evaluate(int64_t row) {
  currentRow = row;
  for (const std::function<void()> &step : steps)
    step();
  llvm::BitVector visible(tracer.getExtent(key), true);
  for (Slot hider : hiders)
    for (auto [column, weight] : llvm::enumerate(values[hider])) {
      if (weight == Other)
        return failure();
      if (weight == MinusInfinity)
        visible.reset(column);
    }
  return visible;
}
