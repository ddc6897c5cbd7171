//===- ReplaceOps.cpp - Which ops become calls, stay, or are refused ------===//

#include "ModelCall.h"
#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::swa::sim;

static LogicalResult refuse(Operation *op, StringRef qualifier = "") {
  return op->emitOpError() << "is not modelled by the simulator" << qualifier;
}

static LogicalResult replaceByCall(Operation *op, ModelCall &call,
                                   Semantics semantics) {
  if (!semantics)
    return refuse(op, " in this form");
  FailureOr<SmallVector<Value>> results = call.emit(std::move(semantics));
  if (failed(results))
    return failure();
  if (!results->empty())
    op->replaceAllUsesWith(*results);
  op->erase();
  return success();
}

/// Division by zero would end this process, where a GPU gives some value.
static LogicalResult checkDivisor(const KernelContext &kernel, Operation *op) {
  Value divisor = op->getOperand(1);
  if (matchPattern(divisor, m_NonZero()))
    return success();
  ModelCall call(kernel, op);
  auto first = call.pass<char>(divisor);
  size_t bytes = call.getBytes(divisor.getType());
  size_t width = call.getBytes(getElementTypeOrSelf(divisor));
  return call.emit([=](Thread &thread) {
    for (size_t offset = 0; offset < bytes; offset += width)
      if (StringRef(&thread[first] + offset, width).count('\0') == width)
        thread.fail("divides by zero");
  });
}

LogicalResult mlir::swa::sim::modelOp(const KernelContext &kernel,
                                      Operation *op) {
  using namespace NVVM;
  ModelCall call(kernel, op);
  if (std::optional<Semantics> semantics = findSemantics(op, call))
    return replaceByCall(op, call, std::move(*semantics));
  return llvm::TypeSwitch<Operation *, LogicalResult>(op)
      // These change nothing while launches run one after another, and blocks
      // have no cluster.
      .Case<nvx::PinOp, PrefetchOp, GriddepcontrolOp, FenceMbarrierInitOp>(
          [&](Operation *) {
            op->replaceAllUsesWith(
                op->getOperands().take_front(op->getNumResults()));
            op->erase();
            return success();
          })
      .Case<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp,
            LLVM::SDivOp, LLVM::UDivOp, LLVM::SRemOp, LLVM::URemOp>(
          [&](Operation *) { return checkDivisor(kernel, op); })
      .Case<LLVM::AllocaOp, LLVM::AssumeOp>(
          [](Operation *) { return success(); })
      .Default([](Operation *other) {
        bool isHostArithmetic = (isMemoryEffectFree(other) ||
                                 other->hasTrait<OpTrait::IsTerminator>()) &&
                                !isa<NVVMDialect>(other->getDialect()) &&
                                !isa<LLVM::InlineAsmOp>(other);
        return isHostArithmetic ? success() : refuse(other);
      });
}
