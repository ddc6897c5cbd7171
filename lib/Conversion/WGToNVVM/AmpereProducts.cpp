//===- AmpereProducts.cpp - Products to ldmatrix and mma.sync -------------===//
//
// A warp multiplies its 16 rows of each *slab* of 64, and reads all of the
// right factor to do so. Reading 16 x 8 of it takes shared memory longer than
// multiplying takes the tensor cores, so a tile of two slabs, which uses each
// read twice, is the faster one where it fits in the registers.
//
// An `mma.sync` has ended when its sums are used, so a future is just the sums.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

/// The bytes of a row of the left factor that one instruction takes.
static constexpr int64_t kStepBytes = 2 * kChunkBytes;

/// The registers of one operand of an instruction.
using Registers = SmallVector<Value, 4>;

static Registers unpack(ImplicitLocOpBuilder &b, Value aggregate) {
  auto fields = dyn_cast<LLVM::LLVMStructType>(aggregate.getType());
  if (!fields)
    return vector::ToElementsOp::create(b, aggregate).getElements();
  return llvm::map_to_vector<4>(
      llvm::seq(std::ssize(fields.getBody())), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(b, aggregate, index);
      });
}

static Registers loadMatrices(ImplicitLocOpBuilder &b, Value pointer,
                              int64_t count, NVVM::MMALayout layout) {
  auto type = LLVM::LLVMStructType::getLiteral(
      b.getContext(), SmallVector<Type>(count, b.getI32Type()));
  return unpack(b, NVVM::LdMatrixOp::create(
                       b, type, pointer, count, layout,
                       NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
                       NVVM::LdStMatrixEltType::B16));
}

static Registers loadPair(ImplicitLocOpBuilder &b, Value pointer) {
  return unpack(b, LLVM::LoadOp::create(b, VectorType::get(2, b.getF32Type()),
                                        pointer, /*alignment=*/8));
}

static ShapedType getTile(Value factor) {
  auto buffer = dyn_cast<wg::BufferType>(factor.getType());
  return buffer ? buffer.getTile() : cast<ShapedType>(factor.getType());
}

namespace {
/// Reads a tile, from a buffer or from registers, a step at a time.
class LeftFactor {
public:
  LeftFactor(const Lowering &l, Value factor);

  int64_t getSteps() const {
    return tile.getDimSize(1) * tile.getElementTypeBitWidth() / 8 / kStepBytes;
  }
  int64_t getSlabs() const { return tile.getDimSize(0) / kWarpgroupRows; }

  /// Four registers, in the order of a tile of one slab.
  Registers get(int64_t step, int64_t slab) const;

  /// Where that order puts register `index` in the whole tile.
  int64_t getPlace(int64_t step, int64_t slab, int64_t index) const {
    // A block of columns takes two registers of a slab, or all four in f32.
    int64_t run = isF32 ? 4 : 2;
    return ((4 * step + index) / run * getSlabs() + slab) * run + index % run;
  }

private:
  ImplicitLocOpBuilder &b;
  ShapedType tile;
  bool isF32;
  std::optional<LaneAddresses> addresses;
  Registers registers;
};

/// Reads a buffer as operands of 8 columns, two at a time where there are two.
class RightFactor {
public:
  RightFactor(const Lowering &l, wg::MmaOp op);

  /// Two registers for each of `blocks` blocks of columns from `column` on.
  Registers get(int64_t step, int64_t column, int64_t blocks) const;

private:
  static LaneAddresses getAddresses(const Lowering &l, wg::MmaOp op);

  ImplicitLocOpBuilder &b;
  bool isF32, isTransposed;
  LaneAddresses addresses;
};
} // namespace

LeftFactor::LeftFactor(const Lowering &l, Value factor)
    : b(l.b), tile(getTile(factor)), isF32(tile.getElementType().isF32()) {
  Expr lane = l.kernel.getLane(b);
  if (!isa<wg::BufferType>(factor.getType()))
    registers =
        unpack(b, isF32 ? l.get(factor) : toRegisters(b, l.get(factor)));
  else if (isF32)
    addresses.emplace(l, factor, l.kernel.getRow(b), l.kernel.getColumn(b) * 4);
  else
    addresses.emplace(l, factor, l.kernel.getWarpRow(b) + lane % 16,
                      lane / 16 * kChunkBytes);
}

Registers LeftFactor::get(int64_t step, int64_t slab) const {
  if (!addresses)
    return llvm::map_to_vector<4>(llvm::seq(4), [&](int64_t index) {
      return registers[getPlace(step, slab, index)];
    });
  auto locate = [&](int64_t row) {
    return addresses->at(getRowOffset(2 * slab + row), step * kStepBytes);
  };
  if (!isF32)
    return loadMatrices(b, locate(0), 4, NVVM::MMALayout::row);
  Registers pairs = loadPair(b, locate(0));
  pairs.append(loadPair(b, locate(1)));
  return pairs;
}

// A TF32 instruction gives lane `t` of a quad the terms `t` and `t + 4`. Both
// factors give it `2t` and `2t + 1` instead, which is how sums are held.

LaneAddresses RightFactor::getAddresses(const Lowering &l, wg::MmaOp op) {
  Expr lane = l.kernel.getLane(l.b);
  Value buffer = op.getRhs();
  if (getTile(buffer).getElementType().isF32())
    return op.getTransposed()
               ? LaneAddresses(l, buffer, lane / 4, lane % 4 * 8)
               : LaneAddresses(l, buffer, lane % 4 * 2, lane / 4 * 4);
  return op.getTransposed()
             ? LaneAddresses(l, buffer, lane % 8 + lane / 16 * 8,
                             lane / 8 % 2 * kChunkBytes)
             : LaneAddresses(l, buffer, lane % 16, lane / 16 * kChunkBytes);
}

RightFactor::RightFactor(const Lowering &l, wg::MmaOp op)
    : b(l.b), isF32(getTile(op.getRhs()).getElementType().isF32()),
      isTransposed(op.getTransposed()), addresses(getAddresses(l, op)) {}

Registers RightFactor::get(int64_t step, int64_t column, int64_t blocks) const {
  if (!isF32)
    return isTransposed
               ? loadMatrices(b, addresses.at(column, step * kStepBytes),
                              2 * blocks, NVVM::MMALayout::row)
               : loadMatrices(b, addresses.at(16 * step, 2 * column),
                              2 * blocks, NVVM::MMALayout::col);
  Registers terms;
  for (int64_t first = column; first < column + 8 * blocks; first += 8) {
    if (isTransposed)
      terms.append(loadPair(b, addresses.at(first, step * kStepBytes)));
    else
      for (int64_t row : {8 * step, 8 * step + 1})
        terms.push_back(LLVM::LoadOp::create(b, b.getF32Type(),
                                             addresses.at(row, 4 * first)));
  }
  return terms;
}

/// One instruction: `sums + lhs * rhs` for 16 rows and 8 columns.
static Registers multiply(ImplicitLocOpBuilder &b, NVVM::MMATypes type,
                          Registers lhs, Registers rhs, ValueRange sums) {
  if (type == NVVM::MMATypes::f16)
    for (Value &pair : llvm::concat<Value>(lhs, rhs))
      pair =
          LLVM::BitcastOp::create(b, VectorType::get(2, b.getF16Type()), pair);
  auto result = LLVM::LLVMStructType::getLiteral(
      b.getContext(), llvm::to_vector(sums.getTypes()));
  int64_t terms = type == NVVM::MMATypes::tf32 ? 8 : 16;
  return unpack(b,
                NVVM::MmaOp::create(
                    b, result, lhs, rhs, sums, ArrayRef<int64_t>{16, 8, terms},
                    std::nullopt, std::nullopt, std::array{type, type},
                    std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

namespace {
/// Numbers in f32 as sums of two TF32 terms, which have 22 of their 24 digits.
struct Split {
  Split(ImplicitLocOpBuilder &b, ValueRange numbers) {
    // The tensor cores ignore the 13 lowest bits. The high term is cut, since
    // rounding could overflow, and adding half a unit rounds the low one.
    constexpr int64_t kUnit = 1 << 13;
    auto getBits = [&](Value number) -> Expr {
      return {b, arith::BitcastOp::create(b, b.getI32Type(), number)};
    };
    for (Value number : numbers) {
      high.push_back(getBits(number) & -kUnit);
      Expr cut(b, arith::BitcastOp::create(b, b.getF32Type(), high.back()));
      low.push_back(getBits(Expr(b, number) - cut) + kUnit / 2);
    }
  }

  Registers high, low;
};
} // namespace

/// The tensor cores round their sums towards zero, which would add up over a
/// long row. So each step starts from zero, and is added outside them.
static Registers multiplyF32(ImplicitLocOpBuilder &b, const Split &lhs,
                             const Split &rhs, ValueRange sums) {
  constexpr NVVM::MMATypes kType = NVVM::MMATypes::tf32;
  Registers step(4, Expr::constant(b, b.getF32Type(), 0));
  step = multiply(b, kType, lhs.low, rhs.high, step);
  step = multiply(b, kType, lhs.high, rhs.low, step);
  step = multiply(b, kType, lhs.high, rhs.high, step);
  for (auto [term, sum] : llvm::zip_equal(step, sums))
    term = Expr(b, sum) + Expr(b, term);
  return step;
}

static Replacement lowerMma(const Lowering &l, wg::MmaOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Type element = getTile(op.getRhs()).getElementType();
  VectorType fragment = getFragmentType(op.getType().getTile());
  int64_t columns = op.getType().getTile().getDimSize(1);
  LeftFactor lhs(l, op.getLhs());
  RightFactor rhs(l, op);
  Registers sums = op.getAcc()
                       ? unpack(b, l.get(op.getAcc()))
                       : Registers(fragment.getNumElements(),
                                   Expr::constant(b, b.getF32Type(), 0));

  for (int64_t step : llvm::seq(lhs.getSteps())) {
    SmallVector<Registers, 2> left;
    SmallVector<Split, 2> splitLeft;
    for (int64_t slab : llvm::seq(lhs.getSlabs())) {
      const Registers &own = left.emplace_back(lhs.get(step, slab));
      if (element.isF32())
        splitLeft.emplace_back(b, ValueRange{own[0], own[2], own[1], own[3]});
    }
    Registers pair;
    for (int64_t block : llvm::seq(columns / 8)) {
      if (block % 2 == 0)
        pair = rhs.get(step, 8 * block, min(columns / 8 - block, 2));
      Registers right(ArrayRef(pair).slice(block % 2 * 2, 2));
      for (int64_t slab : llvm::seq(lhs.getSlabs())) {
        auto four =
            MutableArrayRef(sums).slice(4 * (block * lhs.getSlabs() + slab), 4);
        llvm::copy(element.isF32()
                       ? multiplyF32(b, splitLeft[slab], Split(b, right), four)
                       : multiply(b,
                                  element.isF16() ? NVVM::MMATypes::f16
                                                  : NVVM::MMATypes::bf16,
                                  left[slab], right, four),
                   four.begin());
      }
    }
  }
  return {vector::FromElementsOp::create(b, fragment, sums)};
}

static Replacement lowerAwait(const Lowering &l, wg::AwaitOp op) {
  return {l.get(op.getFuture())};
}

static Replacement lowerRead(const Lowering &l, wg::ReadOp op) {
  LeftFactor factor(l, op.getBuffer());
  Registers registers(4 * factor.getSteps() * factor.getSlabs());
  for (int64_t step : llvm::seq(factor.getSteps()))
    for (int64_t slab : llvm::seq(factor.getSlabs()))
      for (auto [index, value] : llvm::enumerate(factor.get(step, slab)))
        registers[factor.getPlace(step, slab, index)] = value;
  return {fromRegisters(l.b, l.getFragment(op), registers)};
}

void swa::writeByLanes(const Lowering &l, wg::WriteOp op) {
  ImplicitLocOpBuilder &b = l.b;

  RankedTensorType tile = op.getTile().getType();
  int64_t bytes = tile.getElementTypeBitWidth() / 8;
  LaneAddresses addresses(l, op.getBuffer(), l.kernel.getRow(b),
                          l.kernel.getColumn(b) * bytes);
  for (int64_t index = 0; index < getFragmentType(tile).getNumElements();
       index += 2) {
    FragmentElement element(tile, index);
    LLVM::StoreOp::create(
        b, extractRun(b, l.get(op.getTile()), index, 2),
        addresses.at(getRowOffset(element.row), element.column * bytes),
        2 * bytes);
  }
}

void swa::addAmpereProductPatterns(KernelPatterns &patterns) {
  patterns.add(lowerMma, lowerAwait, lowerRead);
}
