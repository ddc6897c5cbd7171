//===- RowArray.cpp - Arrays with a row per position and head -------------===//

#include "RowArray.h"

#include "ScalarProgram.h"
#include "TileProgram.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

static int64_t getRank(Value array) {
  return cast<MemRefType>(array.getType()).getRank();
}

static Value swapDims(ImplicitLocOpBuilder &b, Value array, int64_t first) {
  auto order = llvm::to_vector(llvm::seq(getRank(array)));
  std::swap(order[first], order[first + 1]);
  return memref::TransposeOp::create(
      b, array,
      AffineMapAttr::get(AffineMap::getPermutationMap(order, b.getContext())));
}

RowArray RowArray::likeQ(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                         Value array) {
  return RowArray(array && op.getLengthDim(array) == 2 ? swapDims(b, array, 1)
                                                       : array);
}

RowArray RowArray::likeLse(ImplicitLocOpBuilder &b, Value array) {
  return RowArray(array ? swapDims(b, array, getRank(array) - 2) : array,
                  /*hasColumns=*/false);
}

Type RowArray::getElementType() const { return getElementTypeOrSelf(view); }

int64_t RowArray::getPositionDim() const {
  return getRank(view) - (hasColumns ? 3 : 2);
}

std::pair<SmallVector<Value>, SmallVector<int64_t>>
RowArray::locate(ImplicitLocOpBuilder &b, const RowBox &box,
                 int64_t columns) const {
  int64_t positionDim = getPositionDim();
  SmallVector<Expr> corner(ArrayRef(box.outer).take_front(positionDim));
  SmallVector<int64_t> sizes(positionDim, 1);
  corner.append({box.position, box.head});
  sizes.append({box.positions, box.heads});
  if (hasColumns) {
    corner.push_back(box.column);
    sizes.push_back(columns);
  }
  // Adding this makes a literal a value.
  Expr zero = Expr::constant(b, b.getI32Type(), 0);
  SmallVector<Value> indices = llvm::map_to_vector(
      corner, [&](Expr index) -> Value { return zero + index; });
  return {indices, sizes};
}

template <typename OpTy, typename First>
OpTy RowArray::access(ImplicitLocOpBuilder &b, First first, const RowBox &box,
                      int64_t columns) const {
  auto [indices, sizes] = locate(b, box, columns);
  if (!box.within)
    return OpTy::create(b, first, view, indices, sizes, nullptr, nullptr,
                        nullptr);
  return OpTy::create(b, first, view, indices, sizes, box.within->begin.get(),
                      box.within->end.get(),
                      b.getI64IntegerAttr(getPositionDim()));
}

Expr RowArray::load(ImplicitLocOpBuilder &b, const RowBox &box, int64_t rows,
                    int64_t columns) const {
  Type type = RankedTensorType::get({rows, columns}, getElementType());
  return {b, access<LoadOp>(b, type, box, columns)};
}

Expr RowArray::gather(ImplicitLocOpBuilder &b, Expr sequence, Expr positions,
                      Expr head, int64_t columns) const {
  auto rows = cast<ShapedType>(positions.getType());
  ShapedType tile = rows.clone({countRows(positions), columns});
  Expr column(b, ColumnIndexOp::create(b, tile));
  int64_t width = cast<MemRefType>(view.getType()).getShape().back();
  SmallVector<Value> indices(getPositionDim(), sequence);
  indices.append(
      {positions, head, width < columns ? min(column, width - 1) : column});
  return {b, GatherOp::create(b, tile.clone(getElementType()), view, indices)};
}

void RowArray::store(ImplicitLocOpBuilder &b, const RowBox &box,
                     Value tile) const {
  access<StoreOp>(b, tile, box, countColumns(tile));
}

void RowArray::storeElements(ImplicitLocOpBuilder &b, const RowBox &box,
                             ValueRange elements) const {
  SmallVector<Expr> indices = llvm::map_to_vector(
      locate(b, box, 1).first, [&](Value index) { return Expr(b, index); });
  Expr first = indices.back();
  for (auto [offset, element] : llvm::enumerate(elements)) {
    indices.back() = first + offset;
    storeElement(b, Expr(b, element).to(getElementType()), view, indices);
  }
}

void RowArray::accumulate(ImplicitLocOpBuilder &b, const RowBox &box,
                          Value tile, const Turn &turn) const {
  auto [indices, sizes] = locate(b, box, countColumns(tile));
  AccumulateOp::create(b, tile, view, indices, sizes, turn.number, turn.turns,
                       turn.counter, turn.isFirst);
}

Views::Views(ImplicitLocOpBuilder &b, AttentionOpInterface op)
    : q(RowArray::likeQ(b, op, op.getQ())),
      k(RowArray::likeQ(b, op, op.getK())),
      v(RowArray::likeQ(b, op, op.getV())),
      kAnchor(RowArray::likeQ(b, op, op.getKAnchor())),
      vAnchor(RowArray::likeQ(b, op, op.getVAnchor())),
      out(RowArray::likeQ(b, op, op.getOut())),
      lse(RowArray::likeLse(b, op.getLse())) {}
