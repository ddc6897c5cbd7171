//===- Segments.h - How decoding cuts the keys of a row ---------*- C++ -*-===//
//
// A sum in floating point depends on its order. So that a row's bits do not
// depend on what else is decoded, its keys are cut at fixed positions, counted
// from `kv_first`: into tiles, and those into segments, whose size follows from
// the mask alone. Segments are summed apart, and then merged in order:
// by the point that has swept them all, or else through a scratch array.
//
// A row lists the *leading* segments, where sink tokens and anchors are, and
// those of its band. With segments of 256 keys, 4 sink tokens, a window of 2048
// and position 5000:
//
//     segment   0   11 12 13 14 15 16 17 18 19
//     slot      0    2  3  4  5  6  7  8  9  1      of 10 in the scratch array
//
// The band's segments go around the slots after the leading ones, so scratch
// does not grow with the position.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_DIALECT_SWA_UTILS_SEGMENTS_H
#define SWA_DIALECT_SWA_UTILS_SEGMENTS_H

#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

#include "llvm/Support/Error.h"

namespace mlir::swa {

/// Short segments spread one sequence's window over an H100; long ones leave
/// less to merge.
inline constexpr int64_t kShortSegment = 256, kLongSegment = 512;

/// The most keys in a band under the causal `mask`; `kUnbounded` if any number.
inline int64_t getBandKeys(const HeadMask<int64_t> &mask) {
  return min(mask.window.value_or(kUnbounded), mask.chunk.value_or(kUnbounded));
}

/// The keys of a segment under the widest mask of an op. None if a row sees so
/// few that merging would cost more than sweeping them in one go.
std::optional<int64_t> getSegmentKeys(const HeadMask<int64_t> &mask);

/// How many segments of scratch serve `rows` consecutive positions below
/// `capacity`; 0 if no scratch is needed.
int64_t countSegments(const HeadMask<int64_t> &mask, int64_t capacity,
                      int64_t rows);

/// Whether segments are better run side by side than one after another, for so
/// many `sweeps`, each of `rows` that see up to `capacity` keys. With
/// `hasRuns`, most of a large batch is merged on the way.
bool spreadsSegments(const HeadMask<int64_t> &mask, int64_t capacity,
                     int64_t sweeps, int64_t rows, bool hasRuns);

/// The fewest slots of a ring that holds what `rows` consecutive rows see.
template <typename Int>
Int getLeastRing(const HeadMask<int64_t> &mask, Int rows) {
  return rows + (mask.sinkTokens + getBandKeys(mask) - 1);
}

/// Says so if a ring of `slots` is smaller than that.
llvm::Error checkRing(const HeadMask<int64_t> &mask, int64_t slots,
                      int64_t rows);

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_SEGMENTS_H
