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

/// Whether the ring has no room for `late` until `early` is released.
static bool isInTheWay(ReceiveOp early, ReceiveOp late) {
  Value ring = late.getRing();
  if (!early || early.getRing() != ring ||
      early->getBlock() != late->getBlock() || !early->isBeforeInBlock(late))
    return false;
  uint64_t held = llvm::count_if(
      llvm::make_range(early->getIterator(), late->getIterator()),
      [&](Operation &op) {
        return llvm::is_contained(op.getOperands(), ring);
      });
  return held >= ring.getDefiningOp<RingOp>().getStages();
}

/// Whether `op` waits for a buffer that needs one of `releases` to come first.
static bool needsRoom(Operation *op, ArrayRef<ReleaseOp> releases) {
  auto wait = dyn_cast<WaitOp>(op);
  auto late = wait ? wait.getBuffer().getDefiningOp<ReceiveOp>() : nullptr;
  return late && llvm::any_of(releases, [&](ReleaseOp release) {
           return isInTheWay(release.getBuffer().getDefiningOp<ReceiveOp>(),
                             late);
         });
}

/// Moves the releases after `await` on to the end of the product that adds to
/// its result. The two then follow each other with no wait in between.
static void chain(AwaitOp await) {
  AwaitOp last = findNextInChain(await);
  if (!last)
    return;
  SmallVector<ReleaseOp> releases;
  for (Operation &op :
       llvm::make_range(await->getIterator(), last->getIterator())) {
    if (needsRoom(&op, releases))
      return;
    if (auto release = dyn_cast<ReleaseOp>(op))
      releases.push_back(release);
  }
  for (ReleaseOp release : releases)
    release->moveAfter(last);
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
  SmallVector<ReleaseOp> releases;
  Operation *next = await->getNextNode();
  for (; next; next = next->getNextNode()) {
    if (auto release = dyn_cast<ReleaseOp>(next))
      releases.push_back(release);
    else if (mustFollow(next, await) || needsRoom(next, releases))
      break;
  }
  Block *block = await->getBlock();
  Block::iterator place = next ? next->getIterator() : block->end();
  await->moveBefore(block, place);
  for (ReleaseOp release : releases)
    release->moveBefore(block, place);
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
