//===- HeadMasks.h - The mask of a head known only at run time --*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_UTILS_HEADMASKS_H
#define SWA_DIALECT_SWA_UTILS_HEADMASKS_H

#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

namespace mlir::swa {

/// `pick` chooses the head's entry of a field: among one for each KV head, or
/// the only one if no field of `mask` is a list.
HeadMask<Expr> pickHeadMask(MaskAttr mask,
                            function_ref<Expr(ArrayRef<int64_t>)> pick);

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_HEADMASKS_H
