//===- MergeSegments.h - From partial results to results --------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_MERGESEGMENTS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_MERGESEGMENTS_H

#include "RowArray.h"

namespace mlir::swa {

/// Merges the segments of a row, one after another. Scalars and tiles take the
/// same operations, and so get the same bits.
class Merger {
public:
  /// What a segment holds, and the state after some: the sum of the weights and
  /// the weighted values, all over `2^Shift`.
  enum : uint8_t { Shift, Total, FirstValue };
  using State = SmallVector<Value>;

  /// `logit` is the sink logit in f32, or minus infinity.
  Merger(ImplicitLocOpBuilder &b, Expr logit);

  /// The state before any segment, whose values are `zeros`.
  /// The logit's `weight` is zero if a segment holds it already.
  State start(Expr isFaulty, ValueRange zeros, Expr weight = 1) const;
  /// A segment without keys changes nothing.
  State add(ArrayRef<Value> state, ArrayRef<Expr> segment) const;
  /// The factor that makes results of the values.
  Expr getFactor(ArrayRef<Value> state) const;
  Expr getLse(ArrayRef<Value> state) const;

private:
  ImplicitLocOpBuilder &b;
  Expr logit, logitShift;
};

/// Where `RunningAttention::storePartial` has left the segments of a row.
struct RowPartials {
  Expr count;
  std::function<Expr(Expr index)> getSlot;
  /// Whether the row's results are NaN.
  Expr isFaulty;
  /// Whether the first slot has been merged with the sink logit.
  bool holdsLogit = false;
};

/// Creates the grid that merges each row's `partials`, in order, into the
/// results of `op`. A row has up to about `segments` of them.
void buildMergeGrid(
    ImplicitLocOpBuilder &b, AttentionOpInterface op, const Views &views,
    Value partials, int64_t segments,
    function_ref<RowPartials(Expr sequence, Expr query, Expr kvHead)> find);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_MERGESEGMENTS_H
