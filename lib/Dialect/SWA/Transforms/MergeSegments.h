//===- MergeSegments.h - From partial results to results --------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_MERGESEGMENTS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_MERGESEGMENTS_H

#include "RowArray.h"

namespace mlir::swa {

/// Where `RunningAttention::storePartial` has left the segments of a row.
struct RowPartials {
  Expr count;
  std::function<Expr(Expr index)> getSlot;
  /// Whether the row's results are NaN.
  Expr isFaulty;
};

/// Creates the grid that merges each row's `partials`, in order, into the
/// results of `op`. A row has up to about `segments` of them.
void buildMergeGrid(
    ImplicitLocOpBuilder &b, AttentionOpInterface op, const Views &views,
    Value partials, int64_t segments,
    function_ref<RowPartials(Expr sequence, Expr query, Expr kvHead)> find);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_MERGESEGMENTS_H
