//===- Turns.cpp - Members that use a unit one after another --------------===//
//
// Members wait for the same keys, so they tend to want the same unit at the
// same time, and to leave the others idle. Turns spread them out. A member that
// overlaps its own softmax takes its turn at the tensor cores. One that does
// not takes it at the exponentials: the tensor cores serve warps in order
// anyway, but that unit shares its time among them and keeps them in step.
//
// Members that stack tiles wait for each other right after the exponentials, so
// a turn there would never end. They take theirs at the tensor cores too.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "swa/Dialect/WG/IR/Chains.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::swa;

static void makeTurn(Operation *first, Operation *last) {
  OpBuilder builder(first);
  wg::TakeTurnOp::create(builder, first->getLoc());
  builder.setInsertionPointAfter(last);
  wg::PassTurnOp::create(builder, last->getLoc());
}

/// The product of `run` whose result `op` needs. One that only adds to it does
/// not wait for it.
static wg::MmaOp findNeeded(Operation &op, ArrayRef<wg::MmaOp> run) {
  for (Value operand : op.getOperands()) {
    auto await = operand.getDefiningOp<wg::AwaitOp>();
    if (await && !wg::findNextInChain(await) &&
        llvm::is_contained(run, await.getFuture().getDefiningOp()))
      return await.getFuture().getDefiningOp<wg::MmaOp>();
  }
  return nullptr;
}

/// Makes a turn of each run of products that can all start before any has
/// ended. With `isBrief`, it lasts only until the first that is needed has
/// started, and a run with a single result takes none.
static void takeTurnsAtProducts(Block *block, bool isBrief) {
  auto hasResult = [](wg::MmaOp mma) {
    return !wg::findNextInChain(cast<wg::AwaitOp>(*mma->user_begin()));
  };
  SmallVector<wg::MmaOp> run;
  for (Operation &op : *block) {
    wg::MmaOp needed = findNeeded(op, run);
    if (needed || op.getNumRegions() > 0 ||
        op.hasTrait<OpTrait::IsTerminator>()) {
      if (llvm::count_if(run, hasResult) > (isBrief ? 1 : 0))
        makeTurn(run.front(), isBrief && needed ? needed : run.back());
      run.clear();
    }
    if (auto mma = dyn_cast<wg::MmaOp>(op))
      run.push_back(mma);
  }
}

/// The exponentials that turn the scores of `block` into weights.
static math::Exp2Op findWeights(Block *block) {
  if (block->getOps<wg::MmaOp>().empty())
    return nullptr;
  for (auto power : block->getOps<math::Exp2Op>())
    if (auto tile = dyn_cast<ShapedType>(power.getType());
        tile && tile.getDimSize(1) > 1)
      return power;
  return nullptr;
}

static void takeTurnAtWeights(math::Exp2Op weights) {
  // ptxas moves arithmetic past a turn, but not past a wait for a buffer.
  auto rest =
      llvm::make_range(weights->getIterator(), weights->getBlock()->end());
  auto wait = llvm::find_if(rest, llvm::IsaPred<wg::WaitOp>);
  auto exponents = weights.getOperand().getDefiningOp<math::FmaOp>();
  makeTurn(exponents && exponents->getBlock() == weights->getBlock()
               ? exponents.getOperation()
               : weights,
           wait == rest.end() ? weights : &*wait);
}

void swa::insertTurns(Block *role, bool overlaps, bool stacks) {
  SmallVector<math::Exp2Op> weights;
  role->walk([&](Block *block) {
    if (math::Exp2Op found = findWeights(block))
      weights.push_back(found);
  });
  if (overlaps || stacks || weights.empty())
    role->walk([&](Block *block) { takeTurnsAtProducts(block, stacks); });
  else
    llvm::for_each(weights, takeTurnAtWeights);
}
