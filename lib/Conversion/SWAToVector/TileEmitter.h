//===- TileEmitter.h - Buffers and vector loops for tiles -------*- C++ -*-===//
//
// A tile lives in a buffer of *lines*, each a whole number of vectors long.
// With four lanes, a tile of three rows and two columns is one of:
//
//     Order::Rows          Order::Columns       Columns, paired
//     a0 a1 .  .           a0 b0 c0 .           a0 a1 b0 b1 c0 c1 .  .
//     b0 b1 .  .           a1 b1 c1 .
//     c0 c1 .  .
//
// Arrays are read and written by rows. Everything else is computed by columns,
// so that a lane follows one row from the first product to the last: maxima
// and sums need no shuffles, and one value per row is simply a vector. A
// product reads its right operand one number at a time, in either order, so
// keys and values are never transposed. Only queries and results are, once.
//
// Code is emitted on demand, working back from stores and terminators. A
// buffer does not change while its tile is in scope, so a pure op may be
// computed later than it is written, inside the loop of its only user.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_SWATOVECTOR_TILEEMITTER_H
#define SWA_LIB_CONVERSION_SWATOVECTOR_TILEEMITTER_H

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

namespace mlir::swa {

/// What the lines of a buffer are.
enum class Order : uint8_t { Rows, Columns };

/// Emits at the builder's insertion point. The ops on tiles stay as they are,
/// for the caller to erase.
class TileEmitter {
public:
  TileEmitter(ImplicitLocOpBuilder &builder, int64_t lanes, int64_t registers)
      : b(builder), lanes(lanes), registers(registers) {}

  /// The order in which `tile` is made.
  Order getOrder(Value tile);

  /// A buffer with room for a tile of `type`.
  Value allocate(Type type, Order order, bool paired = false);

  /// Declares that `buffer` holds `tile`.
  void bind(Value tile, Order order, Value buffer);

  /// Fills `buffer` with `tile`.
  void write(Value tile, Order order, Value buffer);

  void emitStore(StoreOp store);
  Value emitAny(AnyOp any);

private:
  /// Where a vector starts in a buffer.
  struct Position {
    Expr line;
    Expr offset;
  };

  //===-- Buffers (TileEmitter.cpp) ---------------------------------------===//

  /// `std::nullopt` for a tile that is as easily made in either order.
  std::optional<Order> inferOrder(Value tile);

  /// Whether `tile` is computed in `order` where it is used.
  bool isDeferred(Value tile, Order order);

  /// The buffer of `tile`, which is filled once, where `tile` is defined.
  Value getBuffer(Value tile, Order order);
  /// Likewise, with each two lines interleaved into one.
  Value getPairedBuffer(Value tile, Order order);

  /// Fills `buffer` by running the op that defines `tile`.
  void compute(Value tile, Order order, Value buffer);
  void transpose(Value from, Value to, Type tile, Order toOrder);

  /// One vector of `tile`.
  Expr read(Value tile, Order order, Position at);
  Expr loadVector(Value buffer, Type element, Position at);
  void storeVector(Value vector, Value buffer, Position at);

  //===-- Ops that make one vector at a time (Pointwise.cpp) --------------===//

  static bool isPointwise(Operation *op);
  Value evaluate(Operation *op, Order order, Position at);
  Value evaluateElementwise(Operation *op, Order order, Position at);
  Value evaluateMask(MaskOp mask, Position at);
  Value evaluateReduce(ReduceOp reduce, Position at);

  //===-- Ops that make a whole tile (Access.cpp, Dot.cpp) ----------------===//

  void emitLoad(LoadOp load, Value buffer);
  void emitLoadRows(LoadRowsOp load, Value buffer);
  void emitTabulate(TabulateOp table, Value buffer);
  void emitGather(GatherOp gather, Value buffer);
  void emitDot(DotOp dot, Value buffer);

  //===-- Loops -----------------------------------------------------------===//

  Expr index(int64_t value);
  /// An integer of the program, as an index.
  Expr toIndex(Value value) { return Expr(b, value).to(b.getIndexType()); }
  Value splat(Value scalar);
  /// `offset`, `offset + 1` and so on, as a vector of i32.
  Expr countFrom(Expr offset);
  VectorType vectorOf(Type element) const {
    return VectorType::get(lanes, element);
  }
  /// `count`, rounded up to whole vectors.
  int64_t pad(int64_t count) const {
    return llvm::divideCeilSigned(count, lanes) * lanes;
  }

  void emitLoop(Value begin, Value end, int64_t step,
                function_ref<void(Expr)> body);
  void emitLoop(int64_t end, int64_t step, function_ref<void(Expr)> body) {
    emitLoop(index(0), index(end), step, body);
  }
  /// Visits each vector of a tile of `type`.
  void forEachVector(Type type, Order order, function_ref<void(Position)> body);

  friend class RowCopier;

  ImplicitLocOpBuilder &b;
  int64_t lanes;
  int64_t registers;

  using Key = std::pair<Value, Order>;
  DenseMap<Key, Value> buffers, pairedBuffers;
  DenseMap<Value, std::optional<Order>> orders;
};

/// The number of lines of a tile of `type`, and their length, without padding.
std::pair<int64_t, int64_t> getLines(Type type, Order order);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_SWATOVECTOR_TILEEMITTER_H
