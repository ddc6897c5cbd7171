//===- Turns.cpp - Members that use a unit one after another --------------===//
//
// Members wait for the same keys, so they tend to want the same unit at the
// same time, and to leave the others idle. Turns spread them out. A member that
// overlaps its own softmax takes its turn at the tensor cores. One that does
// not takes it at the exponentials: the tensor cores serve warps in order
// anyway, but that unit shares its time among them and keeps them in step.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::swa;

static void makeTurn(Operation *first, Operation *last) {
  OpBuilder builder(first);
  wg::TakeTurnOp::create(builder, first->getLoc());
  builder.setInsertionPointAfter(last);
  wg::PassTurnOp::create(builder, last->getLoc());
}

/// Makes a turn of each run of products that can all start before any has
/// ended.
static void takeTurnsAtProducts(Block *block) {
  SmallVector<wg::MmaOp> run;
  auto needsRun = [&](Operation &op) {
    return op.getNumRegions() > 0 || op.hasTrait<OpTrait::IsTerminator>() ||
           llvm::any_of(op.getOperands(), [&](Value operand) {
             auto await = operand.getDefiningOp<wg::AwaitOp>();
             return await &&
                    llvm::is_contained(run, await.getFuture().getDefiningOp());
           });
  };
  for (Operation &op : *block) {
    if (!run.empty() && needsRun(op)) {
      makeTurn(run.front(), run.back());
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

void swa::insertTurns(Block *role, bool overlaps) {
  SmallVector<math::Exp2Op> weights;
  role->walk([&](Block *block) {
    if (math::Exp2Op found = findWeights(block))
      weights.push_back(found);
  });
  if (overlaps || weights.empty())
    role->walk(takeTurnsAtProducts);
  else
    llvm::for_each(weights, takeTurnAtWeights);
}
