//===- SWADialect.cpp - The dialect and its generated op classes ----------===//

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

#include "swa/Dialect/SWA/IR/AttentionInterface.cpp.inc"
#include "swa/Dialect/SWA/IR/SWADialect.cpp.inc"

/// The bounds of `swa.mask` have one column and the rows of its scores, so
/// their types are not written.
static ParseResult
parseRowBounds(OpAsmParser &parser, Type scores,
               ArrayRef<OpAsmParser::UnresolvedOperand> bounds,
               SmallVectorImpl<Type> &types) {
  auto tile = dyn_cast<RankedTensorType>(scores);
  if (!tile || tile.getRank() != 2)
    return parser.emitError(parser.getNameLoc())
           << "scores are " << scores << "; expected a 2-D tile";
  types.assign(bounds.size(), tile.clone({tile.getDimSize(0), 1},
                                         parser.getBuilder().getI32Type()));
  return success();
}

static void printRowBounds(OpAsmPrinter &, Operation *, Type, ValueRange,
                           TypeRange) {}

namespace mlir::swa {
/// The generated code reads `operandSegmentSizes` with this. Ops gain optional
/// operands only at their end, so an older file in generic form lists fewer.
template <size_t N>
static LogicalResult
convertFromAttribute(std::array<int32_t, N> &sizes, Attribute attr,
                     function_ref<InFlightDiagnostic()> emitError) {
  auto given = dyn_cast<DenseI32ArrayAttr>(attr);
  sizes.fill(0);
  return mlir::convertFromAttribute(
      MutableArrayRef<int32_t>(sizes).take_front(given ? given.size() : N),
      attr, emitError);
}
} // namespace mlir::swa

#define GET_OP_CLASSES
#include "swa/Dialect/SWA/IR/SWAOps.cpp.inc"

void SWADialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "swa/Dialect/SWA/IR/SWAOps.cpp.inc"
      >();
}

Operation *SWADialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
