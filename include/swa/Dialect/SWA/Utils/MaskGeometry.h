//===- MaskGeometry.h - Which keys a query sees -----------------*- C++ -*-===//
//
// A row's visible keys are two disjoint intervals: its sink tokens and its
// band. With a window of 4 and 2 sink tokens, `s` and `b` below:
//
//     key        0 1 2 3 4 5 6 7 8
//     position 1 s s
//     position 3 s s b b
//     position 6 s s . b b b b
//     position 8 s s . . . b b b b
//
// A key that is both in the window and a sink token counts as a sink token.
// All four bounds grow with the position. So the keys that some row of a tile
// sees run from the first row's `begin` to the last row's `end`, and the keys
// that every row sees from the last row's `begin` to the first row's `end`.
//
// `Int` is `int64_t`, or `Expr` to build the same formulas as IR.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_DIALECT_SWA_UTILS_MASKGEOMETRY_H
#define SWA_DIALECT_SWA_UTILS_MASKGEOMETRY_H

#include "swa/Dialect/SWA/IR/SWA.h"

#include <optional>

namespace mlir::swa {

// What `Expr` offers, for plain integers.
inline int64_t min(int64_t lhs, int64_t rhs) { return std::min(lhs, rhs); }
inline int64_t max(int64_t lhs, int64_t rhs) { return std::max(lhs, rhs); }
inline int64_t floorDiv(int64_t lhs, int64_t rhs) {
  return llvm::divideFloorSigned(lhs, rhs);
}
inline int64_t select(bool condition, int64_t ifTrue, int64_t ifFalse) {
  return condition ? ifTrue : ifFalse;
}

/// How many tiles of `size` cover `count`; none if that is negative.
template <typename Int>
Int countTiles(Int count, int64_t size) {
  return max(count + (size - 1), 0) / size;
}

/// The keys from `begin` up to `end`; none if `end <= begin`.
template <typename Int>
struct Interval {
  Int begin, end;
};

/// A bound of this size excludes no key at any supported position.
inline constexpr int64_t kUnbounded = 4 * kMaxPosition;

/// The mask of one KV head. Bounds are at most `kUnbounded`.
template <typename Int>
struct HeadMask {
  bool causal;
  std::optional<Int> window;
  /// Zero if `causal`.
  std::optional<Int> lookahead;
  std::optional<int64_t> chunk;
  Int sinkTokens;
};

/// The mask of `kvHead`. A bound is absent only if no head has it.
HeadMask<int64_t> getHeadMask(MaskAttr mask, int64_t kvHead);

/// The least mask that shows whatever `mask` shows to some head.
HeadMask<int64_t> getWidestMask(MaskAttr mask);

/// A head's mask over the keys of one sequence.
template <typename Int>
struct MaskGeometry {
  HeadMask<Int> mask;
  /// The keys that exist: `kv_first` and `kv_len`.
  Interval<Int> keys;
  /// If several sweeps share the keys, those that this one takes.
  struct Segment {
    Interval<Int> band;
    Int sinkEnd;
  };
  std::optional<Segment> segment = std::nullopt;

  Interval<Int> getSinkTokens(Int position) const {
    Int end = getAllSinkTokens().end;
    if (segment)
      end = min(end, segment->sinkEnd);
    return {keys.begin, mask.causal ? min(end, position + 1) : end};
  }

  Interval<Int> getBand(Int position) const {
    Interval<Int> band = getAllBandKeys();
    if (mask.window)
      band.begin = max(band.begin, position + 1 - *mask.window);
    if (mask.lookahead)
      band.end = min(band.end, position + 1 + *mask.lookahead);
    if (segment)
      band = {max(band.begin, segment->band.begin),
              min(band.end, segment->band.end)};
    return clipToChunk(band, position);
  }

  /// The keys that can be sink tokens, and those that can be in a band.
  Interval<Int> getAllSinkTokens() const {
    return {keys.begin, min(keys.begin + mask.sinkTokens, keys.end)};
  }
  Interval<Int> getAllBandKeys() const {
    return {keys.begin + mask.sinkTokens, keys.end};
  }

  /// The transposes: those of `positions` that see `key`, one of the keys
  /// above. Both bounds grow with the key.
  Interval<Int> getSinkTokenReaders(Int key, Interval<Int> positions) const {
    return {mask.causal ? max(positions.begin, key) : positions.begin,
            positions.end};
  }
  Interval<Int> getBandReaders(Int key, Interval<Int> positions) const {
    if (mask.lookahead)
      positions.begin = max(positions.begin, key - *mask.lookahead);
    if (mask.window)
      positions.end = min(positions.end, key + *mask.window);
    return clipToChunk(positions, key);
  }

  /// The part of `range` that lies in the chunk of `index`.
  Interval<Int> clipToChunk(Interval<Int> range, Int index) const {
    if (!mask.chunk)
      return range;
    Int begin =
        keys.begin + floorDiv(index - keys.begin, *mask.chunk) * *mask.chunk;
    return {max(range.begin, begin), min(range.end, begin + *mask.chunk)};
  }

  /// Of the keys that the queries from `first` to `last` see, the unbroken runs
  /// that hold the sink tokens and the band. They are one run if they touch.
  /// Whatever lies outside them may be NaN.
  struct SeenKeys {
    Interval<Int> aroundSinkTokens, aroundBand;
  };
  SeenKeys getSeenKeys(Int first, Int last) const {
    if (segment)
      return MaskGeometry{mask, keys}.getSeenKeys(first, last);
    Int sinkEnd = getSinkTokens(last).end;
    Interval<Int> band{getBand(first).begin, getBand(last).end};
    auto touch = band.begin <= sinkEnd;
    return {{keys.begin, select(touch, max(sinkEnd, band.end), sinkEnd)},
            {select(touch, keys.begin, band.begin), band.end}};
  }
};

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_MASKGEOMETRY_H
