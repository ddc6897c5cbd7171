//===- AmpereSchedule.h - Schedules for the Ampere lowering -----*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_AMPERESCHEDULE_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_AMPERESCHEDULE_H

#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"

namespace mlir::swa {

/// Whether `op` takes that lowering: on any chip but Hopper, in f32, or because
/// it rules out `producers`.
bool takesAmpereSchedule(AttentionOpInterface op, const Chip &chip);

/// Complete the schedule of `op`, or report that nothing with the pinned fields
/// fits. `overlap`, `take_turns` and `in_place` come out false.
FailureOr<Schedule> chooseForAmpere(AttentionOp op, const Chip &chip);
FailureOr<Schedule> chooseForAmpere(DecodeOp op, const Chip &chip);
FailureOr<BackwardSchedule> chooseForAmpere(AttentionBackwardOp op,
                                            const Chip &chip);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_AMPERESCHEDULE_H
