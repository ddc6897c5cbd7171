//===- BufferizableOpInterfaceImpl.cpp - swa.attention to memrefs ---------===//

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Tensors/Interfaces.h"

#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using mlir::swa::AttentionOp;

namespace {
struct AttentionModel
    : DstBufferizableOpInterfaceExternalModel<AttentionModel, AttentionOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<AttentionOp>(op).isDpsInit(&operand);
  }

  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    SmallVector<Value> operands = op->getOperands();
    for (Value &operand : operands) {
      if (!isa<TensorType>(operand.getType()))
        continue;
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    auto onBuffers =
        AttentionOp::create(rewriter, op->getLoc(), TypeRange(), operands,
                            cast<AttentionOp>(op).getProperties(),
                            op->getDiscardableAttrDictionary().getValue());
    replaceOpWithBufferizedValues(rewriter, op, onBuffers.getDpsInits());
    return success();
  }
};
} // namespace

void mlir::swa::registerBufferizableOpInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, SWADialect *) {
    AttentionOp::attachInterface<AttentionModel>(*context);
  });
}
