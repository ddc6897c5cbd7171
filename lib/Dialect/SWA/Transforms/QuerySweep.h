//===- QuerySweep.h - The loop of a key tile over its queries ---*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYSWEEP_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYSWEEP_H

#include "KeyStep.h"

namespace mlir::swa {

using QueryStep =
    function_ref<SmallVector<Value>(const KeyStep::Queries &, ArrayRef<Value>)>;

/// The tiles of queries that a member visits.
struct QueryTiles {
  /// How many, and the position of the lowest one.
  Expr count, begin;
  /// They are visited downwards, leaving this many of the top for the end.
  Expr deferred;
};

/// Those of `member` of the team whose keys of the band start at `first`.
QueryTiles getBandTiles(const KeySet &set, const Schedule &schedule, Expr first,
                        Expr member);

/// Passes `sums` through a `step` for each of `tiles`. The member's `keys`
/// start at `first`.
SmallVector<Value> sweepQueries(const KeySet &set, const Schedule &schedule,
                                const KeyStep &keys, Expr first,
                                const QueryTiles &tiles, ValueRange sums,
                                QueryStep step);

/// `sums` of the keys from `first` on, with zeros for those that nobody sees.
SmallVector<Value> clearUnseen(const KeySet &set, Expr first, ValueRange sums);

/// What each sweep over the queries sums.
SmallVector<KeyGradients, 2> splitGradients(const Backward &pass,
                                            const Schedule &schedule);

/// Loads a member's keys and sweeps their queries. Returns one f32 tile
/// for each of `wanted`.
SmallVector<Value> sumKeyGradients(const KeySet &set, const Schedule &schedule,
                                   Expr first, const QueryTiles &tiles,
                                   KeyGradients wanted);

/// Builds a sweep in which two members share the keys from `first` on, and
/// store their `dv` and their `dk`.
void buildPairedSweep(const KeySet &set, const Schedule &schedule, Expr first,
                      Expr member);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYSWEEP_H
