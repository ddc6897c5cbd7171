//===- OverlapProducts.cpp - Await each product as late as possible -------===//

#include "swa/Dialect/WG/IR/Chains.h"
#include "swa/Dialect/WG/IR/WG.h"
#include "swa/Dialect/WG/Transforms/Passes.h"

#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

namespace mlir::wg {
#define GEN_PASS_DEF_OVERLAPPRODUCTSPASS
#include "swa/Dialect/WG/Transforms/Passes.h.inc"
} // namespace mlir::wg

using namespace mlir;
using namespace mlir::wg;

/// Moves the releases after `await` on to the end of the product that adds to
/// its result. The two then follow each other with no wait in between.
static void chain(AwaitOp await) {
  AwaitOp last = findNextInChain(await);
  if (!last)
    return;
  for (Operation &op : llvm::make_early_inc_range(
           llvm::make_range(await->getIterator(), last->getIterator())))
    if (isa<ReleaseOp>(op))
      op.moveAfter(last);
}

/// Whether `op` must come after `await`. Its registers aside, a product may be
/// in flight across a branch of plain arithmetic.
static bool mustFollow(Operation *op, AwaitOp await) {
  if (auto next = dyn_cast<AwaitOp>(op))
    return !findNextInChain(next);
  return isa<LoopLikeOpInterface>(op) ||
         op->hasTrait<OpTrait::IsTerminator>() ||
         (op->getNumRegions() > 0 && !isMemoryEffectFree(op)) ||
         llvm::any_of(await->getUsers(),
                      [&](Operation *user) { return op->isAncestor(user); });
}

static void delay(AwaitOp await) {
  // A release may give back a buffer that the product reads.
  SmallVector<Operation *> moved = {await};
  Operation *next = await->getNextNode();
  for (; next; next = next->getNextNode()) {
    if (isa<ReleaseOp>(next))
      moved.push_back(next);
    else if (mustFollow(next, await))
      break;
  }
  Block *block = await->getBlock();
  for (Operation *op : moved)
    op->moveBefore(block, next ? next->getIterator() : block->end());
}

/// ptxas hoists an await above the arithmetic that was meant to overlap the
/// product, but not above a wait for a barrier. So an await that follows work
/// on an earlier product, with no such wait since, first waits once more for a
/// buffer that is long full.
static void holdBack(AwaitOp await) {
  auto mma = await.getFuture().getDefiningOp<MmaOp>();
  bool followsWork = false;
  for (Operation &op :
       llvm::make_range(mma->getIterator(), await->getIterator())) {
    if (isa<AcquireOp, WaitOp, WriteOp>(op))
      followsWork = false;
    else if (isMemoryEffectFree(&op))
      followsWork |= llvm::any_of(op.getOperands(), [](Value operand) {
        return operand.getDefiningOp<AwaitOp>() != nullptr;
      });
  }
  if (!followsWork)
    return;
  OpBuilder builder(await);
  WaitOp::create(builder, await.getLoc(), mma.getRhs());
}

namespace {
struct OverlapProducts : wg::impl::OverlapProductsPassBase<OverlapProducts> {
  void runOnOperation() override {
    getOperation()->walk([](RolesOp roles) {
      // There, a late release would hold up the next copy.
      if (roles.getProducers().empty())
        return;
      SmallVector<AwaitOp> awaits;
      roles.walk([&](AwaitOp await) { awaits.push_back(await); });
      llvm::for_each(awaits, chain);
      // An await stops at the next one, so the later ones go first.
      llvm::for_each(llvm::reverse(awaits), delay);
      for (AwaitOp await : awaits)
        if (!findNextInChain(await))
          holdBack(await);
    });
  }
};
} // namespace
