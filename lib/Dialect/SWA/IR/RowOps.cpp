//===- RowOps.cpp - Tiles made from a scalar program of each row ----------===//

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::swa;

static LogicalResult verifyRowProgram(Operation *op, TypeRange yielded) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != 1 ||
      !body.getArgument(0).getType().isSignlessInteger(32))
    return op->emitOpError() << "expected a body that takes the row, an i32";
  if (body.empty() || !isa<YieldOp>(body.back()) ||
      body.back().getOperandTypes() != yielded)
    return op->emitOpError()
           << "expected a body that yields (" << yielded << ")";

  WalkResult result = body.walk([](Operation *inner) -> WalkResult {
    bool onlyReads = inner->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
                     isMemoryEffectFree(inner) ||
                     hasSingleEffect<MemoryEffects::Read>(inner);
    if (onlyReads &&
        llvm::none_of(inner->getOperandTypes(), llvm::IsaPred<TensorType>) &&
        llvm::none_of(inner->getResultTypes(), llvm::IsaPred<TensorType>))
      return success();
    return inner->emitOpError() << "is in the program of a row; expected only "
                                << "scalar arithmetic and reads there";
  });
  return failure(result.wasInterrupted());
}

LogicalResult swa::verifyRowLoad(Operation *op, MemRefType array,
                                 ShapedType tile) {
  if (tile.getElementType() != array.getElementType())
    return op->emitOpError() << "tile holds " << tile.getElementType()
                             << "; expected " << array.getElementType();
  if (array.isDynamicDim(3) || array.getDimSize(3) % 8 != 0)
    return op->emitOpError() << "reads " << array << "; expected a static last "
                             << "dimension that is a multiple of 8";
  Builder b(op->getContext());
  Type i32 = b.getI32Type();
  SmallVector<Type> yielded = {b.getI1Type(), i32, i32};
  Block &body = op->getRegion(0).front();
  if (!body.empty() && body.back().getNumOperands() > yielded.size())
    yielded.push_back(i32);
  return verifyRowProgram(op, yielded);
}

SmallVector<Value> swa::inlineRowProgram(OpBuilder &b, Operation *op,
                                         Value row) {
  Block &body = op->getRegion(0).front();
  IRMapping mapping;
  mapping.map(body.getArgument(0), row);
  for (Operation &inner : body.without_terminator())
    b.clone(inner, mapping);
  return llvm::map_to_vector(body.back().getOperands(), [&](Value value) {
    return mapping.lookupOrDefault(value);
  });
}

LogicalResult TabulateOp::verifyRegions() {
  if (getType().getDimSize(1) != 1)
    return emitOpError() << "result is " << getType()
                         << "; expected one column";
  return verifyRowProgram(*this, getType().getElementType());
}

LogicalResult LoadRowsOp::verifyRegions() {
  return verifyRowLoad(*this, getArray().getType(), getType());
}
