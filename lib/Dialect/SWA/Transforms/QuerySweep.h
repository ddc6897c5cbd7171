//===- QuerySweep.h - The loop of a key tile over its queries ---*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYSWEEP_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYSWEEP_H

#include "KeyStep.h"

namespace mlir::swa {

using QueryStep =
    function_ref<SmallVector<Value>(const KeyStep::Queries &, ArrayRef<Value>)>;

/// Passes `sums` through a `step` for each tile of queries of `keys`, which are
/// those of `member` of the team whose keys start at `first`.
SmallVector<Value> sweepQueries(const KeySet &set, const Schedule &schedule,
                                const KeyStep &keys, Expr first, Expr member,
                                ValueRange sums, QueryStep step);

/// `sums` of the keys from `first` on, with zeros for those that nobody sees.
SmallVector<Value> clearUnseen(const KeySet &set, Expr first, ValueRange sums);

/// Loads such a member's keys and sweeps their queries. Returns one f32 tile
/// for each of `wanted`.
SmallVector<Value> sumKeyGradients(const KeySet &set, const Schedule &schedule,
                                   Expr first, Expr member,
                                   KeyGradients wanted);

/// Builds a sweep in which two members share the keys from `first` on, and
/// store their `dv` and their `dk`.
void buildPairedSweep(const KeySet &set, const Schedule &schedule, Expr first,
                      Expr member);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYSWEEP_H
