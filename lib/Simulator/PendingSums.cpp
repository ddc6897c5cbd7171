//===- PendingSums.cpp - Registers that a wgmma still owns ----------------===//
//
// Beside each value that may be the result of a `wgmma` flows a ticket: the
// number of that instruction's commit group, or 0 if the value came from
// elsewhere. A pin needs that group to be complete. Any other reader needs
// ticket 0, because without a pin the compiler may move it above the wait.
//
//===----------------------------------------------------------------------===//

#include "ModelCall.h"
#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::swa::sim;

/// Whether `use` hands the sums to the next `wgmma`, which needs no wait.
static bool isAccumulation(OpOperand &use) {
  auto product = dyn_cast<nvx::WgmmaOp>(use.getOwner());
  return product && use.get() == product.getAcc();
}

/// Whether `op` is the pin that opens a chain of products. It emits nothing, so
/// the sums may still be in flight from the chain before.
static bool opensChain(Operation *op) {
  return isa<nvx::PinOp>(op) && !op->use_empty() &&
         llvm::all_of(op->getUses(), isAccumulation);
}

/// The block argument that `use` is passed to, if any.
static BlockArgument getForwarded(OpOperand &use) {
  if (auto branch = dyn_cast<BranchOpInterface>(use.getOwner()))
    return branch.getSuccessorBlockArgument(use.getOperandNumber())
        .value_or(nullptr);
  return nullptr;
}

static LogicalResult checkRead(const KernelContext &kernel, Operation *reader,
                               Value ticket) {
  ModelCall call(kernel, reader);
  auto slot = call.pass<uint32_t>(ticket);
  return call.emit([slot, isPin = isa<nvx::PinOp>(reader)](Thread &thread) {
    if (thread[slot] > thread.warp.products.completed)
      thread.fail("reads registers that a 'wgmma' still owns");
    if (thread[slot] != 0 && !isPin)
      thread.fail("reads the sums of a 'wgmma' with no 'nvx.pin' after the "
                  "wait");
  });
}

LogicalResult mlir::swa::sim::checkUsesOfSums(const KernelContext &kernel,
                                              Region &body) {
  OpBuilder builder(body);
  Type ticketType = builder.getI32Type();
  llvm::MapVector<Value, Value> tickets;
  for (nvx::WgmmaOp product : body.getOps<nvx::WgmmaOp>()) {
    if (llvm::all_of(product->getUses(), isAccumulation))
      continue;
    ModelCall call(kernel, product);
    auto slot = call.receive<uint32_t>(ticketType);
    FailureOr<SmallVector<Value>> ticket = call.emit([slot](Thread &thread) {
      thread[slot] = thread.warp.products.getOpenGroup().tick;
    });
    if (failed(ticket))
      return failure();
    tickets[product] = ticket->front();
  }

  // `tickets` grows as block arguments are reached.
  SmallVector<BlockArgument> merges;
  for (size_t next = 0; next < tickets.size(); ++next) {
    auto [sums, ticket] = tickets.begin()[next];
    SmallPtrSet<Operation *, 4> readers;
    for (OpOperand &use : sums.getUses()) {
      Operation *user = use.getOwner();
      if (BlockArgument argument = getForwarded(use)) {
        if (tickets.contains(argument))
          continue;
        merges.push_back(argument);
        tickets[argument] =
            argument.getOwner()->addArgument(ticketType, argument.getLoc());
      } else if (!isAccumulation(use) && !opensChain(user) &&
                 readers.insert(user).second &&
                 failed(checkRead(kernel, user, ticket))) {
        return failure();
      }
    }
  }

  Value noTicket =
      LLVM::ConstantOp::create(builder, body.getLoc(), ticketType, 0);
  for (BlockArgument argument : merges) {
    for (BlockOperand &edge : argument.getOwner()->getUses()) {
      SuccessorOperands operands =
          cast<BranchOpInterface>(edge.getOwner())
              .getSuccessorOperands(edge.getOperandNumber());
      Value ticket = tickets.lookup(operands[argument.getArgNumber()]);
      operands.append(ticket ? ticket : noTicket);
    }
  }
  return success();
}
