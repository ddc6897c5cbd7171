//===- TileProgram.h - The plain parts of tile programs ---------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_TILEPROGRAM_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_TILEPROGRAM_H

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

namespace mlir::swa {

inline int64_t countRows(Value tile) {
  return cast<ShapedType>(tile.getType()).getDimSize(0);
}
inline int64_t countColumns(Value tile) {
  return cast<ShapedType>(tile.getType()).getDimSize(1);
}

/// A loop of `count` steps that passes tiles from each to the next.
SmallVector<Value>
buildSteps(ImplicitLocOpBuilder &b, Expr count, ValueRange state,
           function_ref<SmallVector<Value>(Expr, ArrayRef<Value>)> step);

/// `ifDue()` where `due` holds, and else `tiles`.
SmallVector<Value> amend(ImplicitLocOpBuilder &b, Value due, ValueRange tiles,
                         function_ref<SmallVector<Value>()> ifDue);

/// `lhs * rhs^T`, and `acc + lhs * rhs`.
Expr multiplyTransposed(ImplicitLocOpBuilder &b, Value lhs, Value rhs);
Expr multiplyAdd(ImplicitLocOpBuilder &b, Value lhs, Value rhs, Value acc);

/// A reduction to so many columns needs no exchange between threads.
inline constexpr int64_t kThreadColumns = 8;
Expr reduce(ImplicitLocOpBuilder &b, Combiner combiner, Value tile,
            int64_t columns = 1);

/// The `index`th part of `tile`, which has `size` rows, or columns.
Expr takeRows(ImplicitLocOpBuilder &b, Value tile, Expr index, int64_t size);
Expr takeColumns(ImplicitLocOpBuilder &b, Value tile, Expr index, int64_t size);

/// The rows of all `parts`.
Expr concatenate(ImplicitLocOpBuilder &b, ValueRange parts);

/// The tiles of all members of a `team`, given each one's own.
Expr stackTiles(ImplicitLocOpBuilder &b, int64_t team, Value own);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_TILEPROGRAM_H
