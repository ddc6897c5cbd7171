//===- TileProgram.cpp - The plain parts of tile programs -----------------===//

#include "TileProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

SmallVector<Value>
swa::buildSteps(ImplicitLocOpBuilder &b, Expr count, ValueRange state,
                function_ref<SmallVector<Value>(Expr, ArrayRef<Value>)> step) {
  Expr zero = Expr::constant(b, b.getI32Type(), 0);
  return scf::ForOp::create(
             b, zero, zero + count, zero + 1, state,
             [&](OpBuilder &, Location, Value index, ValueRange carried) {
               scf::YieldOp::create(b,
                                    step({b, index}, llvm::to_vector(carried)));
             })
      .getResults();
}

SmallVector<Value> swa::amend(ImplicitLocOpBuilder &b, Value due,
                              ValueRange tiles,
                              function_ref<SmallVector<Value>()> ifDue) {
  return scf::IfOp::create(
             b, due,
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, ifDue()); },
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, tiles); })
      .getResults();
}

Expr swa::multiplyTransposed(ImplicitLocOpBuilder &b, Value lhs, Value rhs) {
  Expr zeros = Expr::constant(
      b,
      RankedTensorType::get({countRows(lhs), countRows(rhs)}, b.getF32Type()),
      0);
  return {b, DotOp::create(b, lhs, rhs, zeros, /*transposed=*/true)};
}

Expr swa::multiplyAdd(ImplicitLocOpBuilder &b, Value lhs, Value rhs,
                      Value acc) {
  return {b, DotOp::create(b, lhs, rhs, acc, /*transposed=*/false)};
}

Expr swa::reduce(ImplicitLocOpBuilder &b, Combiner combiner, Value tile,
                 int64_t columns) {
  Type type = RankedTensorType::get({countRows(tile), columns}, b.getF32Type());
  return {b, ReduceOp::create(b, type, combiner, tile)};
}

Expr swa::takeRows(ImplicitLocOpBuilder &b, Value tile, Expr index,
                   int64_t size) {
  auto type = cast<ShapedType>(tile.getType());
  return {b, b.createOrFold<SliceOp>(type.clone({size, countColumns(tile)}),
                                     tile, index, size)};
}

Expr swa::takeColumns(ImplicitLocOpBuilder &b, Value tile, Expr index,
                      int64_t size) {
  auto type = cast<ShapedType>(tile.getType());
  return {b, b.createOrFold<SliceOp>(type.clone({countRows(tile), size}), tile,
                                     index, size, /*columns=*/true)};
}

Expr swa::concatenate(ImplicitLocOpBuilder &b, ValueRange parts) {
  int64_t rows = llvm::sum_of(llvm::map_range(parts, countRows));
  Type type = cast<ShapedType>(parts.front().getType())
                  .clone({rows, countColumns(parts.front())});
  return {b, b.createOrFold<ConcatOp>(type, parts)};
}

Expr swa::stackTiles(ImplicitLocOpBuilder &b, int64_t team, Value own) {
  Type type = cast<ShapedType>(own.getType())
                  .clone({team * countRows(own), countColumns(own)});
  return {b, StackOp::create(b, type, own)};
}
