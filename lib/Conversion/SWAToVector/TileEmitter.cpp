//===- TileEmitter.cpp - Which tiles get buffers, and in which order ------===//

#include "TileEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::swa;

std::pair<int64_t, int64_t> swa::getLines(Type type, Order order) {
  ArrayRef<int64_t> shape = cast<ShapedType>(type).getShape();
  return order == Order::Rows ? std::pair(shape[0], shape[1])
                              : std::pair(shape[1], shape[0]);
}

//===----------------------------------------------------------------------===//
// Orders
//===----------------------------------------------------------------------===//

std::optional<Order> TileEmitter::inferOrder(Value tile) {
  if (auto known = orders.find(tile); known != orders.end())
    return known->second;
  Operation *op = tile.getDefiningOp();
  std::optional<Order> order;
  if (isa<LoadOp, LoadRowsOp, ConcatOp, SliceOp>(op)) {
    order = Order::Rows;
  } else if (isa<BroadcastOp, arith::ConstantOp>(op) &&
             llvm::none_of(op->getOperandTypes(), llvm::IsaPred<TensorType>)) {
    order = std::nullopt;
  } else if (op->hasTrait<OpTrait::Elementwise>()) {
    for (Value operand : op->getOperands())
      if (isa<TensorType>(operand.getType()))
        order = std::max(order, inferOrder(operand));
  } else {
    order = Order::Columns;
  }
  return orders[tile] = order;
}

Order TileEmitter::getOrder(Value tile) {
  return inferOrder(tile).value_or(Order::Columns);
}

bool TileEmitter::isDeferred(Value tile, Order order) {
  Operation *op = tile.getDefiningOp();
  if (buffers.contains({tile, order}) || !isMemoryEffectFree(op) ||
      inferOrder(tile).value_or(order) != order)
    return false;
  // These cost no more than a load from a buffer would.
  if (isa<arith::ConstantOp, BroadcastOp, ColumnIndexOp, RowIndexOp, SliceOp>(
          op))
    return true;
  return tile.hasOneUse() && tile.user_begin()->getBlock() == op->getBlock();
}

//===----------------------------------------------------------------------===//
// Buffers
//===----------------------------------------------------------------------===//

Value TileEmitter::allocate(Type type, Order order, bool paired) {
  Type element = getElementTypeOrSelf(type);
  if (element.isInteger(1))
    element = b.getI8Type();
  auto [lines, length] = getLines(type, order);
  // Both sizes are padded, because `transpose` moves square blocks.
  int64_t group = paired ? 2 : 1;
  lines = pad(lines) / group;
  length = pad(length) * group;

  // A product walks down the lines. At a stride of many cache lines times a
  // power of two they would share a few sets of the L1 cache.
  constexpr int64_t kCacheLineBits = 512, kConflictingBits = 8 * kCacheLineBits;
  int64_t bits = element.getIntOrFloatBitWidth();
  if (length * bits % kConflictingBits == 0)
    length += kCacheLineBits / bits;
  return memref::AllocaOp::create(b, MemRefType::get({lines, length}, element));
}

void TileEmitter::bind(Value tile, Order order, Value buffer) {
  orders[tile] = order;
  buffers[{tile, order}] = buffer;
}

Value TileEmitter::getBuffer(Value tile, Order order) {
  if (Value known = buffers.lookup({tile, order}))
    return known;
  // All buffers of a tile are filled just before its op, so one that another
  // is made from must be requested first.
  Order natural = inferOrder(tile).value_or(order);
  Value source = natural == order ? nullptr : getBuffer(tile, natural);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(tile.getDefiningOp());
  Value buffer = allocate(tile.getType(), order);
  if (source)
    transpose(source, buffer, tile.getType(), order);
  else
    compute(tile, order, buffer);
  return buffers[{tile, order}] = buffer;
}

Value TileEmitter::getPairedBuffer(Value tile, Order order) {
  if (Value known = pairedBuffers.lookup({tile, order}))
    return known;
  if (!isDeferred(tile, order) || !isPointwise(tile.getDefiningOp()))
    getBuffer(tile, order);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(tile.getDefiningOp());
  Value buffer = allocate(tile.getType(), order, /*paired=*/true);
  auto [lines, length] = getLines(tile.getType(), order);
  emitLoop(lines / 2, 1, [&](Expr pair) {
    emitLoop(length, lanes, [&](Expr offset) {
      Value even = read(tile, order, {pair * 2, offset});
      Value odd = read(tile, order, {pair * 2 + 1, offset});
      storeVector(vector::InterleaveOp::create(b, even, odd), buffer,
                  {pair, offset * 2});
    });
  });
  return pairedBuffers[{tile, order}] = buffer;
}

void TileEmitter::write(Value tile, Order order, Value buffer) {
  if (isDeferred(tile, order))
    return compute(tile, order, buffer);
  forEachVector(tile.getType(), order, [&](Position at) {
    storeVector(read(tile, order, at), buffer, at);
  });
}

void TileEmitter::compute(Value tile, Order order, Value buffer) {
  Location user = b.getLoc();
  b.setLoc(tile.getLoc());
  llvm::TypeSwitch<Operation *>(tile.getDefiningOp())
      .Case([&](LoadOp load) { emitLoad(load, buffer); })
      .Case([&](LoadRowsOp load) { emitLoadRows(load, buffer); })
      .Case([&](TabulateOp table) { emitTabulate(table, buffer); })
      .Case([&](GatherOp gather) { emitGather(gather, buffer); })
      .Case([&](DotOp dot) { emitDot(dot, buffer); })
      .Case([&](ConcatOp concat) {
        int64_t firstRow = 0;
        for (Value part : concat.getParts()) {
          forEachVector(part.getType(), order, [&](Position at) {
            storeVector(read(part, order, at), buffer,
                        {at.line + firstRow, at.offset});
          });
          firstRow += getLines(part.getType(), order).first;
        }
      })
      .Default([&](Operation *op) {
        forEachVector(tile.getType(), order, [&](Position at) {
          storeVector(evaluate(op, order, at), buffer, at);
        });
      });
  b.setLoc(user);
}

/// Interleaving the upper half of a square block's lines with the lower half
/// rotates the bits of each element's number by one. log2(lanes) rounds of it
/// swap the number of the line with the number of the lane.
void TileEmitter::transpose(Value from, Value to, Type tile, Order toOrder) {
  Type element = getElementTypeOrSelf(to);
  int64_t half = lanes / 2;
  SmallVector<int64_t> masks[2];
  for (int64_t lane = 0; lane < lanes; ++lane)
    masks[lane / half].append({lane, lane + lanes});

  auto [lines, length] = getLines(tile, toOrder);
  emitLoop(length, lanes, [&](Expr offset) {
    emitLoop(lines, lanes, [&](Expr line) {
      SmallVector<Value> block;
      for (int64_t i = 0; i < lanes; ++i)
        block.push_back(loadVector(from, element, {offset + i, line}));
      for (int64_t done = 1; done < lanes; done *= 2) {
        SmallVector<Value> next;
        for (int64_t i = 0; i < lanes; ++i)
          next.push_back(vector::ShuffleOp::create(
              b, block[i / 2], block[i / 2 + half], masks[i % 2]));
        block = std::move(next);
      }
      for (int64_t i = 0; i < lanes; ++i)
        storeVector(block[i], to, {line + i, offset});
    });
  });
}

//===----------------------------------------------------------------------===//
// Vectors
//===----------------------------------------------------------------------===//

Expr TileEmitter::read(Value tile, Order order, Position at) {
  Operation *op = tile.getDefiningOp();
  if (isPointwise(op) && isDeferred(tile, order))
    return {b, evaluate(op, order, at)};
  return loadVector(getBuffer(tile, order), getElementTypeOrSelf(tile), at);
}

Expr TileEmitter::loadVector(Value buffer, Type element, Position at) {
  Value stored =
      vector::LoadOp::create(b, vectorOf(getElementTypeOrSelf(buffer)), buffer,
                             ValueRange{at.line.get(), at.offset.get()});
  return Expr(b, stored).to(element);
}

void TileEmitter::storeVector(Value vector, Value buffer, Position at) {
  vector = Expr(b, vector).to(getElementTypeOrSelf(buffer));
  vector::StoreOp::create(b, vector, buffer,
                          ValueRange{at.line.get(), at.offset.get()});
}

Expr TileEmitter::index(int64_t value) {
  return Expr::constant(b, b.getIndexType(), value);
}

Value TileEmitter::splat(Value scalar) {
  return vector::BroadcastOp::create(b, vectorOf(scalar.getType()), scalar);
}

Expr TileEmitter::countFrom(Expr offset) {
  auto steps = llvm::to_vector(llvm::seq(static_cast<int32_t>(lanes)));
  return offset.to(b.getI32Type()) +
         Expr(b, arith::ConstantOp::create(b, b.getI32VectorAttr(steps)));
}

void TileEmitter::emitLoop(Value begin, Value end, int64_t step,
                           function_ref<void(Expr)> body) {
  auto loop = scf::ForOp::create(b, begin, end, index(step));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(loop.getBody()->getTerminator());
  body({b, loop.getInductionVar()});
}

void TileEmitter::forEachVector(Type type, Order order,
                                function_ref<void(Position)> body) {
  auto [lines, length] = getLines(type, order);
  emitLoop(lines, 1, [&](Expr line) {
    emitLoop(length, lanes, [&](Expr offset) { body({line, offset}); });
  });
}
