//===- DecodeGrid.h - How points share the sweeps of decoding ---*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODEGRID_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODEGRID_H

#include "DecodeSweep.h"

namespace mlir::swa {

/// Builds the grid of an op. Its work is (sequence, share, query tiles of a
/// team, lane), in that order.
class DecodeGrid {
public:
  DecodeGrid(ImplicitLocOpBuilder &b, DecodeOp op, const Schedule &schedule,
             const Views &views);

  /// Each point takes one piece of work, and a share is a group of rows.
  void buildForWholeSweeps();
  /// A sequence has about as many shares as sweeps, which only the device
  /// knows. Each point takes its turn of all pieces, so that short and long
  /// sequences together load the points evenly.
  void buildForSegments();
  /// The same shares, of which each point takes a run.
  void buildForRuns();

private:
  GridOp createGrid(ValueRange sizes);
  QueryTile getTile(GridOp grid, Expr sequence, Expr team, Expr lane);
  /// Any positive number would give the same results.
  Expr countShares(Expr sequence);
  Expr countShares(Interval<Expr> sequences);
  /// The sequence that has the `share`th of all shares, and its first share.
  std::pair<Expr, Expr> findSequence(Expr share);

  ImplicitLocOpBuilder &b;
  DecodeOp op;
  const Schedule &schedule;
  const Views &views;
  /// The positions of a team, and the points that share them.
  int64_t positions, lanes;
  Expr batch, qLen, teams, groups;
  std::optional<Expr> groupRows;
};

/// The segments that the rows of a sweep leave in `partials`.
class SlottedSegments {
public:
  /// Stops the rows of `sweep` from sharing keys, if their bands lie so far
  /// apart that they have different segments in one slot.
  explicit SlottedSegments(DecodeSweep &sweep);

  /// Sweeps `segment` for `queries`, or what each row has in its slot.
  DecodeSweep::State sweep(const RunningAttention &attention, Expr segment,
                           Interval<Expr> queries) const;

  /// Its `band` is cut to the slots.
  SegmentList list;
  /// Whether all rows have the same segment in each slot.
  Expr fits = 0;

private:
  const DecodeSweep &decode;
};

/// How many segments of a row's `list` the first slot of its `partials` holds,
/// after `buildForRuns`.
Expr countMergedSegments(ImplicitLocOpBuilder &b, DecodeOp op, Expr sequence,
                         Expr query, Expr kvHead, const SegmentList &list);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODEGRID_H
