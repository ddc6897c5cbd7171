//===- CostModel.h - What the cost models share -----------------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_COSTMODEL_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_COSTMODEL_H

#include "swa/Dialect/SWA/Transforms/Schedule.h"

namespace mlir::swa {

/// What a team visits far from the ends of a sequence.
struct SweepWork {
  /// Tiles, keys that each member multiplies and masks, and keys loaded.
  double steps, keys, maskedKeys, loadedKeys;
};
SweepWork getWork(const Schedule &s, const HeadMask<int64_t> &mask,
                  std::optional<int64_t> expectedQueries, bool hasAnchors);

/// The columns of a stage for tiles of two arrays, which alternate in one ring
/// if they are equally wide.
inline int64_t countStageColumns(int64_t first, int64_t second) {
  return first == second ? first : first + countBufferColumns(second);
}

/// `pinned`, or if that is null a schedule that pins nothing.
inline ScheduleAttr getPinned(MLIRContext *context, ScheduleAttr pinned) {
  return pinned ? pinned
                : ScheduleAttr::get(context, {}, {}, {}, {}, {}, {}, {}, {}, {},
                                    {}, {}, {}, {}, {}, {}, {}, {}, {});
}

/// Reports that no schedule with the fields of `pinned` fits `chip`.
inline InFlightDiagnostic refuseUnfit(Operation *op, ScheduleAttr pinned,
                                      const Chip &chip) {
  return op->emitOpError() << "pins " << pinned
                           << "; expected tiles and stages that fit in the "
                           << chip.sharedBytes << " bytes of shared memory of "
                           << chip.name;
}

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_COSTMODEL_H
