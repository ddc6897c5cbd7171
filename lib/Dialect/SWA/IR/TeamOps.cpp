//===- TeamOps.cpp - Ops in which members or points cooperate -------------===//

#include "swa/Dialect/SWA/IR/SWA.h"

using namespace mlir;
using namespace mlir::swa;

LogicalResult StackOp::verify() {
  auto grid = (*this)->getParentOfType<GridOp>();
  if (!grid)
    return emitOpError() << "is not in a grid";
  ShapedType part = getPart().getType();
  ShapedType all =
      part.clone({part.getDimSize(0) * static_cast<int64_t>(grid.getTeam()),
                  part.getDimSize(1)});
  if (getType() != all)
    return emitOpError() << "result is " << getType() << "; expected " << all
                         << " for a team of " << grid.getTeam();
  return success();
}

LogicalResult swa::verifyCounter(Operation *op, MemRefType turns,
                                 ValueRange counter) {
  if (std::ssize(counter) != turns.getRank())
    return op->emitOpError()
           << "has " << counter.size() << " indices for its counter; expected "
           << turns.getRank();
  return success();
}

LogicalResult AccumulateOp::verify() {
  if (failed(verifyCounter(*this, getTurns().getType(), getCounter())))
    return failure();
  return verifyBox(*this, getArray().getType(), getIndices(), getBox(),
                   getTile().getType(), nullptr, nullptr, std::nullopt);
}
