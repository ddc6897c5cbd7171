//===- ScalarProgram.h - Scalar code inside tile programs -------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_SCALARPROGRAM_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_SCALARPROGRAM_H

#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

#include "mlir/IR/BuiltinTypes.h"

namespace mlir::swa {

/// `value` as an `i32`, if it is a literal.
inline Expr toI32(ImplicitLocOpBuilder &b, Expr value) {
  return Expr::constant(b, b.getI32Type(), 0) + value;
}

/// Accesses one element of a memref. Indices are `i32`.
Expr loadElement(ImplicitLocOpBuilder &b, Value array, ArrayRef<Expr> indices);
void storeElement(ImplicitLocOpBuilder &b, Expr element, Value array,
                  ArrayRef<Expr> indices);

/// The neighbouring f32 that a lane reads at once.
inline constexpr int64_t kLaneColumns = 4;
/// Appends `count` neighbours in a row of f32 to `values`. They start at
/// `indices`, on a multiple of that many columns.
void readRun(ImplicitLocOpBuilder &b, Value array, SmallVector<Expr> indices,
             int64_t count, SmallVectorImpl<Expr> &values);

/// An entry of a table of integers, clamped to `[-2, kMaxPosition]`; -1 if the
/// table has no such entry.
Expr readTable(ImplicitLocOpBuilder &b, Value table, ArrayRef<Expr> indices);

/// Builds `body` so that it runs only if `condition` holds.
void buildGuarded(ImplicitLocOpBuilder &b, Expr condition,
                  function_ref<void()> body);

/// Folds each `i32` that `get` returns for the `indices` into its one of
/// `inits`. `combine` adds, or takes the minimum. On a GPU, the lanes of a warp
/// share the indices.
SmallVector<Value> reduceAll(ImplicitLocOpBuilder &b, Interval<Expr> indices,
                             ValueRange inits,
                             function_ref<Expr(Expr, Expr)> combine,
                             function_ref<SmallVector<Value>(Expr index)> get);

/// Fills the region of `op`, a `swa.tabulate` or a `swa.load_rows`.
void buildRowProgram(ImplicitLocOpBuilder &b, Operation *op,
                     function_ref<SmallVector<Value>(Expr row)> buildBody);

/// Creates a grid that runs a scalar program `lanes` times for each query of
/// each sequence. Neighbouring lanes should access neighbouring memory.
/// `blocks` is that of its schedule.
void buildLaneGrid(
    ImplicitLocOpBuilder &b, Expr batch, Expr queries, Expr lanes,
    function_ref<void(Expr sequence, Expr query, Expr lane)> buildBody,
    std::optional<int64_t> blocks = std::nullopt);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_SCALARPROGRAM_H
