//===- BackwardSchedule.h - Schedules of the backward pass ------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_TRANSFORMS_BACKWARDSCHEDULE_H
#define SWA_DIALECT_SWA_TRANSFORMS_BACKWARDSCHEDULE_H

#include "swa/Dialect/SWA/Transforms/Schedule.h"

namespace mlir::swa {

/// Of a row of `row_stats`.
inline constexpr int64_t kStatsBytes = 2 * AttentionBackwardOp::kRowStats;

inline bool isSingle(Sweeps sweeps) {
  return sweeps == Sweeps::Sliding || sweeps == Sweeps::Ordered;
}

struct BackwardSchedule {
  /// The sweep for `dq`, in which fields mean what they do going forward.
  Schedule queries;
  /// The sweep for `dk` and `dv`. A member's own tiles are `keyTile` keys and
  /// values, which `queryStages` and `inPlace` then speak of. A step
  /// takes `queryTile` queries; with `stagger`, each member takes its own.
  Schedule keys;
  Sweeps sweeps = Sweeps::Two;

  /// The schedules of `op`, which must be complete.
  static FailureOr<BackwardSchedule> of(AttentionBackwardOp op);

  /// Whether it is a single sweep that `op` can check.
  bool takesSamples(AttentionBackwardOp op) const {
    return op.getSamples() && isSingle(sweeps);
  }
};

/// Complete the schedules of `op`, keeping the fields that they pin.
BackwardSchedule chooseBackwardForCPU(AttentionBackwardOp op);
FailureOr<BackwardSchedule> chooseBackwardForGPU(AttentionBackwardOp op,
                                                 const Chip &chip);

/// The sweeps that `op` pins. If it pins nothing for its keys, the fastest.
Sweeps chooseSweeps(AttentionBackwardOp op, const Chip &chip);
/// Whether that choice would heed `expected_queries`.
bool dependsOnSize(AttentionBackwardOp op, const Chip &chip);
/// The schedule of the keys for any `sweeps` but `two`.
Schedule getKeySchedule(AttentionBackwardOp op, Sweeps sweeps,
                        const Chip &chip);
/// Checks that `op` can be summed by `sweeps`, with that schedule.
LogicalResult checkSweeps(AttentionBackwardOp op, Sweeps sweeps,
                          const Schedule &keys);

/// On Hopper, the columns of the buffers for rows of `size`. Wider ones than it
/// needs let tiles leave out 16 columns of zeros, and take fewer copies.
int64_t chooseBufferColumns(AttentionBackwardOp op, int64_t size);

/// Whether a row's statistics can be addends of the products of keys and of
/// values. Otherwise they take tiles of their own.
bool foldsShift(AttentionBackwardOp op);
inline bool foldsDelta(AttentionBackwardOp op) { return !op.getVScale(); }

/// Whether the statistics get a grid of their own, since `out` would take the
/// shared memory that the sweep for `dq` needs. That grid's schedule follows.
bool makesStatisticsApart(AttentionBackwardOp op);
Schedule getStatisticsSchedule(AttentionBackwardOp op, Schedule queries);

/// The schedule of the grid that turns `dq_sums` into `dq`.
Schedule getQuerySumSchedule(AttentionBackwardOp op, Schedule queries);

/// Those of the grid that fills `samples`, and of the keys in the two sweeps
/// that redo some heads of a single sweep.
Schedule getSampleSchedule(AttentionBackwardOp op, Schedule queries);
Schedule getRedoSchedule(AttentionBackwardOp op, Schedule keys);

/// That of the grid that turns `band_sums` into `dk` and `dv`, `valueTile`
/// columns at a time.
Schedule getBandSumSchedule(AttentionBackwardOp op, Schedule keys);

/// Whether `dk` and `dv` take a sweep each: their columns together exceed
/// `valueTile`.
bool sumsApart(AttentionBackwardOp op, const Schedule &keys);

/// The schedule of a sweep for `dv` alone. It loads no values, and spends their
/// memory on longer steps.
Schedule getValueSweepSchedule(AttentionBackwardOp op, Schedule keys);

/// The schedule for sink tokens and anchors, in no more memory than `keys`
/// takes. With `stagger` its members share their keys, and else their queries.
Schedule getSharedKeySchedule(AttentionBackwardOp op, Schedule keys,
                              bool isAnchor);

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_TRANSFORMS_BACKWARDSCHEDULE_H
