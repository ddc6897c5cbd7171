//===- SoftmaxOps.cpp - The running softmax -------------------------------===//

#include "swa/Dialect/SWA/IR/SWA.h"

#include <cmath>

using namespace mlir;
using namespace mlir::swa;

static LogicalResult verifyState(Operation *op, ShapedType max, ShapedType sum,
                                 double scale) {
  if (max.getDimSize(1) != 1 || max.getDimSize(0) != sum.getDimSize(0))
    return op->emitOpError()
           << "'max' is " << max << "; expected one column "
           << "and the " << sum.getDimSize(0) << " rows of 'sum'";
  if (scale <= 0 || !std::isnormal(static_cast<float>(scale)))
    return op->emitOpError() << "'scale' is " << scale
                             << "; expected a positive number in f32's range";
  return success();
}

LogicalResult SoftmaxStepOp::verify() {
  ShapedType scores = getScores().getType(), sum = getSum().getType();
  if (scores.getDimSize(0) != sum.getDimSize(0) || sum.getDimSize(1) == 0 ||
      scores.getDimSize(1) % sum.getDimSize(1) != 0)
    return emitOpError() << "'sum' is " << sum << "; expected the rows of "
                         << scores << " and a divisor of its columns";
  return verifyState(*this, getMax().getType(), sum,
                     getScale().convertToDouble());
}

void SoftmaxStepOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getWeights(), "weights");
  setName(getRescale(), "rescale");
  setName(getNewMax(), "max");
  setName(getNewSum(), "sum");
}

LogicalResult SoftmaxFinishOp::verify() {
  return verifyState(*this, getMax().getType(), getSum().getType(),
                     getScale().convertToDouble());
}

void SoftmaxFinishOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getFactor(), "factor");
  setName(getLse(), "lse");
}
