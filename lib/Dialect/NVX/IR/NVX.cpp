//===- NVX.cpp - The nvx dialect ------------------------------------------===//

#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::nvx;

#include "swa/Dialect/NVX/IR/NVXDialect.cpp.inc"

#define GET_OP_CLASSES
#include "swa/Dialect/NVX/IR/NVXOps.cpp.inc"

void NVXDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "swa/Dialect/NVX/IR/NVXOps.cpp.inc"
      >();
}

LogicalResult WgmmaOp::verify() {
  int64_t sums = getType().getNumElements();
  if (sums % 4 != 0 || sums > 128)
    return emitOpError() << "has " << sums << " sums per thread; expected a "
                         << "multiple of 4 up to 128";
  if (getAMMajor() && isa<VectorType>(getA().getType()))
    return emitOpError() << "has 'a_m_major'; expected a descriptor for 'a'";
  return success();
}
