//===- RowCopies.h - Rows of a `wg.copy_rows`, lane by lane -----*- C++ -*-===//

#ifndef SWA_LIB_CONVERSION_WGTONVVM_ROWCOPIES_H
#define SWA_LIB_CONVERSION_WGTONVVM_ROWCOPIES_H

#include "Kernel.h"

namespace mlir::swa {

/// The row of one lane.
struct LaneRow {
  Expr row, page, slot;
  /// How many rows from this one on are known to be like it.
  Expr run;
  /// Whether the tile has the row, wants it, and finds it in the array.
  Expr exists, isWanted, isInside;
};

/// Runs the program of `row`, if that `exists`.
LaneRow findRow(const Lowering &l, wg::CopyRowsOp op, Expr row, Expr exists);

/// Has the lane write a row that no copy brings: zeros, NaN, or what is in the
/// array.
void writeRow(const Lowering &l, wg::CopyRowsOp op, const LaneRow &own);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_WGTONVVM_ROWCOPIES_H
