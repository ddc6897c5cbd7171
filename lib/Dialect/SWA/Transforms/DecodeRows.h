//===- DecodeRows.h - What each row of a decoding step sees -----*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODEROWS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODEROWS_H

#include "Cache.h"
#include "SequenceGrid.h"

namespace mlir::swa {

/// The segments of a row, or of several: `leading` from 0 on, then `band` from
/// `bandFirst` on.
struct SegmentList {
  Expr getSegment(Expr index) const {
    return select(index < leading, index, index - leading + bandFirst);
  }

  Expr leading, bandFirst, band;
};

/// The rows of one sequence under the mask of one KV head. Positions and keys
/// count from `kv_first`, so that left padding changes no bit.
class DecodeRows {
public:
  DecodeRows(ImplicitLocOpBuilder &b, DecodeOp op, const Sequence &sequence,
             Expr kvHead);

  struct Row {
    /// -1 if the row sees no key of the cache.
    Expr position;
    /// A live row is computed. A faulty one gives NaN, and any other is
    /// padding.
    Expr isLive, isFaulty;
  };
  /// A query past the last one is padding.
  Row read(Expr query) const;

  /// The keys before the path of `query`. The op must have a tree.
  Expr readCommitted(Expr query) const;
  /// The logical key in the cache that `query` has as its `key`.
  Cache::Key follow(Expr query, Cache::Key key) const;

  /// The segments of live rows at the positions from `first` to `last`.
  SegmentList listSegments(Expr first, Expr last) const;
  Interval<Expr> getKeys(Expr segment) const {
    return {segment * *segmentKeys, (segment + 1) * *segmentKeys};
  }
  /// Where `partials` holds `segment`, and its room for segments of the band.
  Expr getSlot(Expr segment) const;
  Expr countBandSlots() const;

  MaskGeometry<Expr> geometry;
  std::optional<int64_t> segmentKeys;
  int64_t leadingSegments = 0;
  /// Whether the band of some head moves on. If not, segment `n` is in slot
  /// `n`.
  bool slotsWrap = false;

private:
  ImplicitLocOpBuilder &b;
  mutable DecodeOp op;
  Sequence sequence;
  /// Positions from here on have no slot.
  Expr limit;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODEROWS_H
