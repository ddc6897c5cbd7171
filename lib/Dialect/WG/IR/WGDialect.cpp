//===- WGDialect.cpp - The dialect, its types and its attributes ----------===//

#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::wg;

#include "swa/Dialect/WG/IR/WGDialect.cpp.inc"
#include "swa/Dialect/WG/IR/WGEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "swa/Dialect/WG/IR/WGAttrs.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "swa/Dialect/WG/IR/WGTypes.cpp.inc"

void WGDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "swa/Dialect/WG/IR/WGAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "swa/Dialect/WG/IR/WGTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "swa/Dialect/WG/IR/WGOps.cpp.inc"
      >();
}

LogicalResult RingType::verify(function_ref<InFlightDiagnostic()> emitError,
                               RankedTensorType tile) {
  constexpr int64_t kMaxSide = 1024;
  if (tile.getRank() != 2 || !isa<FloatType>(tile.getElementType()) ||
      !llvm::is_contained({8u, 16u, 32u}, tile.getElementTypeBitWidth()) ||
      llvm::any_of(tile.getShape(),
                   [](int64_t side) { return side < 1 || side > kMaxSide; }))
    return emitError() << "a buffer holds " << tile << "; expected a 2-D tile "
                       << "of 8-, 16- or 32-bit floats with sides up to "
                       << kMaxSide;
  if (tile.getDimSize(0) % 8 != 0 ||
      !fitsRow(tile.getElementType(), tile.getDimSize(1)))
    return emitError()
           << "a buffer holds " << tile << "; expected a multiple "
           << "of 8 rows, each a multiple of 32 bytes, or of 32 f32";
  return success();
}

LogicalResult BufferType::verify(function_ref<InFlightDiagnostic()> emitError,
                                 RankedTensorType tile, int64_t capacity) {
  if (failed(RingType::verify(emitError, tile)))
    return failure();
  if (capacity < tile.getDimSize(0) || capacity % 8 != 0)
    return emitError() << "a buffer has " << capacity << " rows; expected a "
                       << "multiple of 8 that holds " << tile;
  return success();
}
