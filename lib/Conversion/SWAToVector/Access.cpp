//===- Access.cpp - Moving tiles between arrays and buffers ---------------===//

#include "TileEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

namespace mlir::swa {

/// Copies the rows of a box from an array to a buffer of rows, or back. It
/// touches nothing outside the array or the bounds of the access.
class RowCopier {
public:
  template <typename AccessOp>
  RowCopier(TileEmitter &emitter, AccessOp op, Value buffer)
      : RowCopier(emitter, op, op.getIndices(), op.getBox(), buffer) {
    if (std::optional<uint64_t> dim = op.getDim())
      narrow(*dim, emitter.toIndex(op.getBegin()) - corner[*dim],
             emitter.toIndex(op.getEnd()) - corner[*dim]);
  }

  template <typename AccessOp>
  RowCopier(TileEmitter &emitter, AccessOp op, ValueRange indices,
            ArrayRef<int64_t> box, Value buffer)
      : emitter(emitter), b(emitter.b), array(op.getArray()), buffer(buffer),
        box(box), isLoad(!std::is_same_v<AccessOp, StoreOp>),
        columns(op.getTile().getType().getDimSize(1)) {
    for (auto [dim, first] : llvm::enumerate(indices)) {
      corner.push_back(emitter.toIndex(first));
      begins.push_back(emitter.index(0));
      ends.emplace_back(b, b.createOrFold<memref::DimOp>(array, dim));
    }
    // From here on, ranges count from the corner and lie inside the box.
    for (auto [dim, size] : llvm::enumerate(box)) {
      begins[dim] = begins[dim] - corner[dim];
      ends[dim] = ends[dim] - corner[dim];
      narrow(dim, 0, size);
    }
  }

  /// Whether the whole box lies inside.
  Expr isWhollyInside();

  /// The rows of the tile that the box covers.
  int64_t getRows() const { return llvm::product_of(getRowDims()); }

  /// Copies what lies inside. The box is the buffer's `part`th.
  void copy(Expr part) { copyRows(0, part); }
  void copy() { copy(emitter.index(0)); }

private:
  ArrayRef<int64_t> getRowDims() const {
    return columns == 1 ? box : box.drop_back();
  }
  void narrow(size_t dim, Expr begin, Expr end) {
    begins[dim] = max(begins[dim], begin);
    ends[dim] = min(ends[dim], end);
  }
  void copyRows(size_t dim, Expr row);
  void copyElements(Expr row, Expr column, bool isVector);

  TileEmitter &emitter;
  ImplicitLocOpBuilder &b;
  TypedValue<MemRefType> array;
  Value buffer;
  ArrayRef<int64_t> box;
  bool isLoad;
  int64_t columns;
  SmallVector<Expr> corner, begins, ends;
  /// The place in the box of the loops that are open.
  SmallVector<Expr> place;
};

} // namespace mlir::swa

Expr RowCopier::isWhollyInside() {
  Expr inside = Expr::constant(b, b.getI1Type(), 1);
  for (auto [begin, end, size] : llvm::zip_equal(begins, ends, box))
    inside = equal(end - begin, size) & inside;
  return inside;
}

void RowCopier::copyRows(size_t dim, Expr row) {
  if (dim < getRowDims().size()) {
    emitter.emitLoop(begins[dim], ends[dim], 1, [&](Expr step) {
      place.push_back(step);
      copyRows(dim + 1, row * box[dim] + step);
      place.pop_back();
    });
    return;
  }
  if (columns == 1)
    return copyElements(row, emitter.index(0), /*isVector=*/false);

  // Whole vectors, then single elements. Masked moves would be shorter, but
  // only AVX-512 has them for elements narrower than f32.
  Expr begin = begins.back(), end = ends.back();
  if (array.getType().isLastDimUnitStride()) {
    Expr tail = begin + (max(end - begin, 0) & -emitter.lanes);
    emitter.emitLoop(begin, tail, emitter.lanes, [&](Expr column) {
      copyElements(row, column, /*isVector=*/true);
    });
    begin = tail;
  }
  emitter.emitLoop(begin, end, 1, [&](Expr column) {
    copyElements(row, column, /*isVector=*/false);
  });
}

void RowCopier::copyElements(Expr row, Expr column, bool isVector) {
  SmallVector<Value> inArray, inBuffer = {row, column};
  for (auto [dim, first] : llvm::enumerate(corner))
    inArray.push_back((dim < place.size() ? place[dim] : column) + first);
  std::pair<Value, ValueRange> from{array, inArray}, to{buffer, inBuffer};
  if (!isLoad)
    std::swap(from, to);

  if (!isVector) {
    Value element = memref::LoadOp::create(b, from.first, from.second);
    memref::StoreOp::create(b, element, to.first, to.second);
    return;
  }
  Value elements =
      vector::LoadOp::create(b, emitter.vectorOf(getElementTypeOrSelf(array)),
                             from.first, from.second);
  vector::StoreOp::create(b, elements, to.first, to.second);
}

void TileEmitter::emitLoad(LoadOp load, Value buffer) {
  RankedTensorType tile = load.getType();
  RowCopier copier(*this, load, buffer);
  Value zero = arith::ConstantOp::create(
      b, b.getZeroAttr(vectorOf(tile.getElementType())));
  // The rows that pad the tile are cleared too. They become idle lanes, where
  // a subnormal left in the buffer would slow some CPUs a hundredfold.
  Value end = index(pad(tile.getDimSize(0)));
  Value begin = select(copier.isWhollyInside(), index(copier.getRows()), 0);
  emitLoop(begin, end, 1, [&](Expr row) {
    emitLoop(tile.getDimSize(1), lanes,
             [&](Expr column) { storeVector(zero, buffer, {row, column}); });
  });
  copier.copy();
}

void TileEmitter::emitLoadRows(LoadRowsOp load, Value buffer) {
  RankedTensorType tile = load.getType();
  std::array<int64_t, 4> box = {1, 1, 1, tile.getDimSize(1)};
  auto element = cast<FloatType>(tile.getElementType());
  auto fill = [&](Expr row, Expr isNaN) {
    // All ones is a NaN in every float type.
    Type bits = b.getIntegerType(element.getWidth());
    Value filler = arith::BitcastOp::create(
        b, vectorOf(element),
        splat(select(isNaN, Expr::constant(b, bits, -1), 0)));
    emitLoop(tile.getDimSize(1), lanes,
             [&](Expr column) { storeVector(filler, buffer, {row, column}); });
  };
  emitLoop(pad(tile.getDimSize(0)), 1, [&](Expr row) {
    Expr last = index(tile.getDimSize(0) - 1);
    SmallVector<Value> place =
        inlineRowProgram(b, load, min(row, last).to(b.getI32Type()));
    Expr isWanted = Expr(b, place[0]) & (row <= last), isInside = isWanted;
    for (auto [dim, at] : llvm::enumerate(ArrayRef(place).slice(1, 2)))
      isInside = isInside & (0 <= toIndex(at)) &
                 (toIndex(at) <
                  Expr(b, b.createOrFold<memref::DimOp>(load.getArray(), dim)));
    Value page = select(isInside, {b, place[1]}, -1);
    RowCopier copier(*this, load,
                     {page, place[2], load.getHead(), load.getColumn()}, box,
                     buffer);
    scf::IfOp::create(b, copier.isWhollyInside() ^ 1,
                      [&](OpBuilder &, Location) {
                        fill(row, isWanted ^ isInside);
                        scf::YieldOp::create(b);
                      });
    copier.copy(row);
  });
}

void TileEmitter::emitTabulate(TabulateOp table, Value buffer) {
  emitLoop(table.getType().getDimSize(0), 1, [&](Expr row) {
    Value value = inlineRowProgram(b, table, row.to(b.getI32Type())).front();
    memref::StoreOp::create(b, value, buffer, ValueRange{index(0), row});
  });
}

void TileEmitter::emitStore(StoreOp store) {
  RowCopier(*this, store, getBuffer(store.getTile(), Order::Rows)).copy();
}

void TileEmitter::emitGather(GatherOp gather, Value buffer) {
  SmallVector<Value> indices(gather.getIndices());
  for (Value &value : indices)
    if (isa<TensorType>(value.getType()))
      value = getBuffer(value, Order::Columns);
  auto [lines, length] = getLines(gather.getType(), Order::Columns);
  emitLoop(lines, 1, [&](Expr line) {
    emitLoop(length, 1, [&](Expr offset) {
      SmallVector<Value> entry;
      for (auto [value, type] :
           llvm::zip_equal(indices, gather.getIndices().getTypes())) {
        auto tile = dyn_cast<ShapedType>(type);
        Value own = tile && tile.getDimSize(1) > 1 ? line : index(0);
        entry.push_back(toIndex(
            tile ? memref::LoadOp::create(b, value, ValueRange{own, offset})
                 : value));
      }
      memref::StoreOp::create(
          b, memref::LoadOp::create(b, gather.getArray(), entry), buffer,
          ValueRange{line, offset});
    });
  });
}
