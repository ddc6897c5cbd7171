//===- Dot.cpp - Products, a block of registers at a time -----------------===//
//
// A block is a few vectors of rows by a few columns. Each step along the inner
// dimension loads one vector of `lhs` for each vector of rows, broadcasts one
// number of `rhs` for each column, and adds every product of the two to a sum
// in a register. For bf16, each "number" is a pair of neighbours along the
// inner dimension, which one instruction multiplies and adds.
//
//===----------------------------------------------------------------------===//

#include "TileEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;

void TileEmitter::emitDot(DotOp dot, Value buffer) {
  ShapedType lhsType =
      transposeIf(dot.getTransposedLhs(), dot.getLhs().getType());
  bool paired = lhsType.getElementType().isBF16();
  int64_t group = paired ? 2 : 1;
  auto operandType = VectorType::get(lanes * group, lhsType.getElementType());

  Order lhsOrder = dot.getTransposedLhs() ? Order::Rows : Order::Columns;
  Value lhs = paired ? getPairedBuffer(dot.getLhs(), lhsOrder)
                     : getBuffer(dot.getLhs(), lhsOrder);
  Order rhsOrder = getOrder(dot.getRhs());
  bool linesAreSteps = (rhsOrder == Order::Columns) == dot.getTransposed();
  Value rhs = paired && linesAreSteps ? getPairedBuffer(dot.getRhs(), rhsOrder)
                                      : getBuffer(dot.getRhs(), rhsOrder);

  auto broadcastRhs = [&](Expr step, Expr column) -> Value {
    SmallVector<Value, 2> at = {linesAreSteps ? step : column,
                                (linesAreSteps ? column : step) * group};
    if (!paired)
      return splat(memref::LoadOp::create(b, rhs, at));
    Value pair = vector::LoadOp::create(
        b, VectorType::get(2, lhsType.getElementType()), rhs, at);
    Value word = vector::ExtractOp::create(
        b,
        vector::BitCastOp::create(b, VectorType::get(1, b.getI32Type()), pair),
        0);
    return vector::BitCastOp::create(b, operandType, splat(word));
  };
  auto multiplyAdd = [&](Value left, Value right, Value sum) -> Value {
    if (paired)
      return x86vector::DotBF16Op::create(b, sum, left, right);
    return vector::FMAOp::create(b, left, right, sum);
  };

  // Sums start at zero and join `acc` at the end. Over a long sweep, that
  // rounds far less than one chain through every tile.
  auto emitBlock = [&](Expr row, int64_t vectors, Expr column,
                       int64_t columns) {
    SmallVector<Value> sums(
        vectors * columns,
        arith::ConstantOp::create(b, b.getZeroAttr(vectorOf(b.getF32Type()))));
    Value begin = index(0), end = index(lhsType.getDimSize(1) / group);
    auto loop = scf::ForOp::create(b, begin, end, index(1), sums);
    b.setInsertionPointToStart(loop.getBody());
    Expr step(b, loop.getInductionVar());
    SmallVector<Value> lefts;
    for (int64_t i = 0; i < vectors; ++i)
      lefts.push_back(vector::LoadOp::create(
          b, operandType, lhs,
          ValueRange{step.get(), ((row + i * lanes) * group).get()}));
    for (int64_t j = 0; j < columns; ++j) {
      Value right = broadcastRhs(step, column + j);
      for (int64_t i = 0, n = j * vectors; i < vectors; ++i, ++n)
        sums[n] = multiplyAdd(lefts[i], right, loop.getRegionIterArg(n));
    }
    scf::YieldOp::create(b, sums);

    b.setInsertionPointAfter(loop);
    for (int64_t n = 0; n < vectors * columns; ++n) {
      Position at{column + n / vectors, row + n % vectors * lanes};
      Expr sum(b, loop.getResult(n));
      if (!matchPattern(dot.getAcc(), m_AnyZeroFloat()))
        sum = read(dot.getAcc(), Order::Columns, at) + sum;
      storeVector(sum, buffer, at);
    }
  };

  // A loop over the whole blocks of `size`, then one block for the rest.
  auto forEachBlock = [&](int64_t total, int64_t size,
                          function_ref<void(Expr, int64_t)> body) {
    int64_t rest = total % size;
    if (total != rest)
      emitLoop(total - rest, size, [&](Expr first) { body(first, size); });
    if (rest != 0)
      body(index(total - rest), rest);
  };
  // Three quarters of the registers hold sums: 4 x 6 of 32, or 2 x 6 of 16.
  // Eight columns are enough to hide the latency of a single vector's sums.
  constexpr int64_t kMaxColumns = 8;
  forEachBlock(pad(lhsType.getDimSize(0)), registers / 8 * lanes,
               [&](Expr row, int64_t rows) {
                 int64_t vectors = rows / lanes;
                 forEachBlock(
                     dot.getType().getDimSize(1),
                     std::min(registers * 3 / 4 / vectors, kMaxColumns),
                     [&](Expr column, int64_t columns) {
                       emitBlock(row, vectors, column, columns);
                     });
               });
}
