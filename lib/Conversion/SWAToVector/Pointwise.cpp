//===- Pointwise.cpp - Ops that make one vector at a time -----------------===//

#include "TileEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::swa;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

static bool dividesByVariable(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
             arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op) &&
         !matchPattern(op->getOperand(1), m_Constant());
}

bool TileEmitter::isPointwise(Operation *op) {
  return op->hasTrait<OpTrait::Elementwise>() ||
         isa<arith::ConstantOp, BroadcastOp, ColumnIndexOp, MaskOp, ReduceOp,
             RowIndexOp, SliceOp>(op);
}

Value TileEmitter::evaluate(Operation *op, Order order, Position at) {
  Type element = getElementTypeOrSelf(op->getResult(0));
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](arith::ConstantOp constant) {
        auto value = cast<SplatElementsAttr>(constant.getValue());
        return arith::ConstantOp::create(b,
                                         value.resizeSplat(vectorOf(element)));
      })
      .Case([&](BroadcastOp broadcast) -> Value {
        Value source = broadcast.getSource();
        if (!isa<TensorType>(source.getType()))
          return splat(source);
        return loadVector(getBuffer(source, order), element,
                          {index(0), at.offset});
      })
      .Case([&](SliceOp slice) {
        Expr first = toIndex(slice.getIndex()) * slice.getStep();
        return loadVector(getBuffer(slice.getSource(), order), element,
                          slice.getColumns()
                              ? Position{at.line, first + at.offset}
                              : Position{first + at.line, at.offset});
      })
      .Case([&](RowIndexOp) { return countFrom(at.offset); })
      .Case([&](ColumnIndexOp) { return splat(at.line.to(b.getI32Type())); })
      .Case([&](MaskOp mask) { return evaluateMask(mask, at); })
      .Case([&](ReduceOp reduce) { return evaluateReduce(reduce, at); })
      .Default([&](Operation *) { return evaluateElementwise(op, order, at); });
}

Value TileEmitter::evaluateElementwise(Operation *op, Order order,
                                       Position at) {
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(isa<TensorType>(operand.getType())
                           ? read(operand, order, at).get()
                           : operand);

  // The lanes past the end of a line hold anything, and must not trap.
  Type tile = op->getResult(0).getType();
  int64_t length = getLines(tile, order).second;
  if (length % lanes != 0 && dividesByVariable(op))
    operands[1] = select(countFrom(at.offset) < length, {b, operands[1]}, 1);

  Operation *clone = b.clone(*op);
  clone->setOperands(operands);
  clone->getResult(0).setType(vectorOf(getElementTypeOrSelf(tile)));
  return clone->getResult(0);
}

Value TileEmitter::evaluateMask(MaskOp mask, Position at) {
  auto bound = [&](Value bounds) {
    return loadVector(getBuffer(bounds, Order::Columns), b.getI32Type(),
                      {index(0), at.offset});
  };
  Expr column = at.line.to(b.getI32Type());
  Expr scores = read(mask.getScores(), Order::Columns, at);
  Expr result = Expr::constant(b, scores.getType(), -kInfinity);
  for (auto [begin, end] : llvm::zip_equal(mask.getBegins(), mask.getEnds())) {
    Expr hasBegun = bound(begin) <= column;
    result = select(hasBegun & (column < bound(end)), scores, result);
  }
  return result;
}

Value TileEmitter::evaluateReduce(ReduceOp reduce, Position at) {
  bool isMax = reduce.getCombiner() != Combiner::Add;
  Value identity =
      Expr::constant(b, vectorOf(b.getF32Type()), isMax ? -kInfinity : 0);
  Value end = index(reduce.getSource().getType().getDimSize(1));
  Value step = index(reduce.getType().getDimSize(1));
  auto loop = scf::ForOp::create(b, at.line, end, step, identity);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  Expr total(b, loop.getRegionIterArg(0));
  Expr next = read(reduce.getSource(), Order::Columns,
                   {{b, loop.getInductionVar()}, at.offset});
  // On x86 this selection is one instruction, and `arith.maxnumf` is three.
  total = isMax ? select(total < next, next, total) : total + next;
  scf::YieldOp::create(b, total.get());
  return loop.getResult(0);
}

Value TileEmitter::emitAny(AnyOp any) {
  Value tile = any.getSource();
  Order order = getOrder(tile);
  auto [lines, length] = getLines(tile.getType(), order);
  Value found = Expr::constant(b, vectorOf(b.getI1Type()), 0);
  scf::LoopNest nest = scf::buildLoopNest(
      b, b.getLoc(), SmallVector<Value>{index(0), index(0)},
      SmallVector<Value>{index(lines), index(length)},
      SmallVector<Value>{index(1), index(lanes)}, found,
      [&](OpBuilder &, Location, ValueRange at, ValueRange soFar) {
        Position position{{b, at[0]}, {b, at[1]}};
        Expr inside = countFrom(position.offset) < length;
        return scf::ValueVector{Expr(b, soFar[0]) |
                                select(inside, read(tile, order, position), 0)};
      });
  return vector::ReductionOp::create(b, vector::CombiningKind::OR,
                                     nest.results[0]);
}
