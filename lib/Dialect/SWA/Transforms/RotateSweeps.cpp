//===- RotateSweeps.cpp - Delay a step's last product into the next -------===//
//
//     o = dot(p0, v0, c0)                 for (p, v, c = p0, v0, c0) {
//     for (o) {                             s = dot(q, k)
//       s = dot(q, k)                       o = dot(p, v, c)
//       p, r = softmax(s)          =>       p, r = softmax(s)
//       yield dot(p, v, o * r)              yield p, v, o * r
//     }                                   }
//                                         o = dot(p, v, c)
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

namespace mlir::swa {
#define GEN_PASS_DEF_ROTATESWEEPSPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

/// The product in `block` that defines `value` and has no other use.
static DotOp getSoleProduct(Value value, Block *block) {
  auto dot = value.getDefiningOp<DotOp>();
  return dot && dot->hasOneUse() && dot->getBlock() == block ? dot : nullptr;
}

/// Delays the product that `loop` carries at `index`, if it can be.
static LogicalResult rotate(RewriterBase &rewriter, scf::ForOp loop,
                            unsigned index) {
  DotOp initial = getSoleProduct(loop.getInitArgs()[index], loop->getBlock());
  DotOp last = getSoleProduct(loop.getYieldedValues()[index], loop.getBody());
  if (!initial || !last || initial.getProperties() != last.getProperties() ||
      initial->getOperandTypes() != last->getOperandTypes())
    return failure();
  DotOp first = *loop.getOps<DotOp>().begin();
  if (first == last ||
      llvm::any_of(loop.getRegionIterArg(index).getUsers(), [&](Operation *op) {
        return !first->isBeforeInBlock(
            loop.getBody()->findAncestorOpInBlock(*op));
      }))
    return failure();

  // The product's slot carries its addend; two new slots carry its factors.
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, {initial.getLhs(), initial.getRhs()},
      /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
        return SmallVector<Value>{last.getLhs(), last.getRhs()};
      }));
  rewriter.replaceOp(initial, initial.getAcc());
  rewriter.setInsertionPointAfter(first);
  auto multiply = [&](ValueRange carried) {
    auto dot = cast<DotOp>(rewriter.clone(*last));
    dot->setOperands(
        {carried.drop_back().back(), carried.back(), carried[index]});
    rewriter.replaceAllUsesExcept(carried[index], dot, dot);
  };
  multiply(loop.getRegionIterArgs());
  rewriter.setInsertionPointAfter(loop);
  multiply(loop.getResults());
  rewriter.replaceOp(last, last.getAcc());
  return success();
}

namespace {
struct RotateSweeps : swa::impl::RotateSweepsPassBase<RotateSweeps> {
  void runOnOperation() override {
    IRRewriter rewriter(&getContext());
    getOperation()->walk([&](scf::ForOp loop) {
      auto grid = loop->getParentOfType<GridOp>();
      ScheduleAttr schedule = grid ? grid.getScheduleAttr() : nullptr;
      if (!schedule || !schedule.getOverlap().value_or(false))
        return;
      for (unsigned index = 0; index < loop.getNumResults(); ++index)
        if (succeeded(rotate(rewriter, loop, index)))
          return;
    });
  }
};
} // namespace
