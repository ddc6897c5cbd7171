//===- Schedule.h - Complete schedules, and choosing them -------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_TRANSFORMS_SCHEDULE_H
#define SWA_DIALECT_SWA_TRANSFORMS_SCHEDULE_H

#include "swa/Dialect/SWA/Utils/Chip.h"
#include "swa/Dialect/SWA/Utils/Sweep.h"

namespace mlir::swa {

/// A `#swa.schedule` with every field set.
struct Schedule {
  int64_t queryTile, heads, team, keyTile, edgeTile, valueTile;
  int64_t stages, queryStages;
  bool stagger, overlap, takeTurns, queryInRegisters, inPlace;
  bool producers = true;
  int64_t blocks = 1;
  bool widener = false;
  int64_t prefetch = 0;
  bool runs = false;

  /// The schedule of `op`, or its attribute `attr`, which must be complete.
  static FailureOr<Schedule> of(Operation *op, ScheduleAttr attr);
  static FailureOr<Schedule> of(AttentionOpInterface op) {
    return of(op, op.getScheduleAttr());
  }

  /// Replaces the fields that `pinned` sets. `pinned` may be null.
  void pin(ScheduleAttr pinned);

  ScheduleAttr getAttr(MLIRContext *context) const;

  /// The warpgroups that run the producers.
  int64_t countHelpers() const { return widener ? 2 : 1; }

  /// The positions of a query tile.
  int64_t countPositions() const { return queryTile / heads; }

  SweepShape getSweepShape(const HeadMask<int64_t> &mask) const {
    return SweepShape::get(mask, team, countPositions(), keyTile, edgeTile,
                           stagger);
  }
};

/// Replaces each schedule with one for each of `choices` of `field`, unless
/// that is pinned.
template <typename T>
void vary(std::vector<Schedule> &schedules, T Schedule::*field,
          std::optional<T> pinned, ArrayRef<T> choices) {
  std::vector<Schedule> varied;
  for (Schedule schedule : schedules)
    for (T choice : pinned ? ArrayRef(*pinned) : choices) {
      schedule.*field = choice;
      varied.push_back(schedule);
    }
  schedules = std::move(varied);
}

/// The columns of a tile that holds a head of `size`; the rest are zeros.
inline int64_t padHeadSize(int64_t size) { return countTiles(size, 32) * 32; }

/// Of an element of the keys.
int64_t getKeyBits(AttentionOpInterface op);
/// Whether the keys and values are fp8.
inline bool isWidened(AttentionOpInterface op) { return getKeyBits(op) == 8; }

/// Whether neighbouring heads of the keys or values share lines of the L2
/// cache.
bool sharesLines(AttentionOpInterface op);

/// The columns of the queries and keys of `op` under `schedule`, unless they
/// are trimmed.
int64_t padKeyColumns(AttentionOpInterface op, const Schedule &schedule);

/// The columns of all tiles of `op`, if they can leave out some of the zeros
/// that fill its heads up to `valueTile`. Their buffers keep that width.
std::optional<int64_t> trimColumns(AttentionOpInterface op, int64_t valueTile);

/// Completes the schedule of `op` for the CPU.
Schedule chooseForCPU(AttentionOpInterface op);

/// Checks that Hopper has the tile that the schedule of `op` pins.
LogicalResult checkForGPU(AttentionOpInterface op);

/// Completes the schedule of `op` with the cost model of `chip`, or reports
/// that nothing with the pinned fields fits.
FailureOr<Schedule> chooseForGPU(AttentionOp op, const Chip &chip);

/// The same for decoding. A pinned schedule that does not fit is refused later.
Schedule chooseForCPU(DecodeOp op);
FailureOr<Schedule> chooseForGPU(DecodeOp op, const Chip &chip);

/// The `expected_queries` to give an op that will see `queries` (batch times
/// length) with `qHeads` heads: one of a few classes of sizes too small to fill
/// a GPU, or none for all larger ones. One kernel serves a whole class.
/// `isUneven` says that late queries see many more keys than early ones.
std::optional<int64_t> roundExpectedQueries(int64_t queries, int64_t qHeads,
                                            bool isUneven);

/// The same for decoding, which has one class: rows so few that their
/// `partials` cost less than finding `runs` does.
std::optional<int64_t> roundDecodedQueries(int64_t queries, int64_t qHeads);

/// And for the backward pass, whose one class has few rows or few keys.
std::optional<int64_t> roundBackwardQueries(int64_t queries, int64_t qHeads,
                                            int64_t kvHeads);

/// Whether `op` expects a size in one of the classes for its kind. The backward
/// pass also goes by static sizes.
bool isSmall(AttentionOpInterface op);

/// On Hopper, the value columns of a sweep that keeps a second copy of its
/// sums.
inline constexpr int64_t kMergedColumns = 128;

/// Whether Hopper has the registers for `runs` over heads of this `size`.
inline bool allowsRuns(int64_t size, bool isTree) {
  return size <= kMergedColumns && !isTree;
}

/// Whether each point of `op` merges its segments itself.
bool mergesInRegisters(DecodeOp op);

/// The columns of the fewest equal tiles, of up to `most`, that hold `size`.
inline int64_t splitHeadSize(int64_t size, int64_t most) {
  return padHeadSize(countTiles(size, countTiles(size, most)));
}

/// The `segments` to give the `partials` of an op with `rows` (length times
/// group) for each of `units` (batch times KV heads), where a row sees up to
/// `keys`, and its mask would allow `bandKeys`; 0 if it does better without.
int64_t countSweepSegments(int64_t units, int64_t rows, int64_t keys,
                           int64_t bandKeys);

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_TRANSFORMS_SCHEDULE_H
