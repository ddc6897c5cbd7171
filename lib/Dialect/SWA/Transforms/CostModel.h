//===- CostModel.h - What the cost models share -----------------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_COSTMODEL_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_COSTMODEL_H

#include "swa/Dialect/SWA/Transforms/Schedule.h"

namespace mlir::swa {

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
