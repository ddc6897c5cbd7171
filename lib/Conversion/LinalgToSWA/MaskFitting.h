//===- MaskFitting.h - From the keys of each row to a mask ------*- C++ -*-===//

#ifndef SWA_LIB_CONVERSION_LINALGTOSWA_MASKFITTING_H
#define SWA_LIB_CONVERSION_LINALGTOSWA_MASKFITTING_H

#include "swa/Dialect/SWA/IR/SWA.h"

#include "llvm/ADT/BitVector.h"

namespace mlir::swa {

struct FittedMask {
  MaskAttr mask;
  int64_t qStart;
};

/// Finds a mask of causality, a window, a lookahead and sink tokens that shows
/// each query exactly the keys of its entry of `rows`, which is not empty.
std::optional<FittedMask> fitMask(MLIRContext *context,
                                  ArrayRef<llvm::BitVector> rows);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_LINALGTOSWA_MASKFITTING_H
