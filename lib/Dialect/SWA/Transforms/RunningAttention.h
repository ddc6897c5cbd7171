//===- RunningAttention.h - Attention, one key tile at a time ---*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_RUNNINGATTENTION_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_RUNNINGATTENTION_H

#include "KeySweep.h"

namespace mlir::swa {

/// Builds the arithmetic of a query tile, whichever keys it meets in whichever
/// order. A step over keys that a row does not see changes no bit of its state.
class RunningAttention {
public:
  /// The state is the running softmax and the weighted sum of values so far.
  enum : uint8_t { Max, Sum, Out };
  using State = KeySweep::State;

  /// Loads the queries.
  RunningAttention(const QueryTile &tile, const Views &views);

  /// The state before any key. Its `Out` is null, which a step takes as zero.
  State getEmptyState() const;

  /// Adds `keys`, of which each row sees its `visible` columns.
  State step(ArrayRef<Value> state, Value keys,
             function_ref<Value()> loadValues, ArrayRef<Interval<Expr>> visible,
             bool isAnchor, const SteadyMask &steady = {}) const;
  State step(ArrayRef<Value> state, KeySweep &sweep, const KeyTile &keys) const;

  /// Applies `v_scale`, after the last keys and before the anchors.
  State scaleValues(State state) const;

  /// Adds the sink logits, which may have been loaded already, and stores the
  /// op's results.
  void finish(ArrayRef<Value> state, Value sinkLogits = nullptr) const;
  /// The state as a segment for a `Merger`.
  SmallVector<Expr> getSegment(ArrayRef<Value> state) const;
  /// Stores that in a `slot` of `partials`, for `buildMergeGrid`.
  void storePartial(ArrayRef<Value> state, Value partials, Expr slot) const {
    storeSegment(getSegment(state), partials, slot, std::nullopt);
  }
  /// The same for any `segment`. Its header has room for a `note`, an f32.
  void storeSegment(ArrayRef<Expr> segment, Value partials, Expr slot,
                    std::optional<Expr> note) const;
  static constexpr int64_t kNoteColumn = 2;

private:
  ImplicitLocOpBuilder &b;
  mutable AttentionOpInterface op;
  const QueryTile &tile;
  const Views &views;
  Value queries;
  /// The scale is applied in the softmax, where it is free. That takes the
  /// maximum before scaling, so a scale that is not positive goes to the
  /// scores.
  double scoreFactor = 1, softmaxScale;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_RUNNINGATTENTION_H
