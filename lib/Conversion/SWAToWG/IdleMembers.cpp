//===- IdleMembers.cpp - Members that sit a point out ---------------------===//
//
// A member has nothing to do if another block runs it, or if none of its
// rows is stored. It leaves the tensor cores to the others, but still
// passes on every buffer and every turn.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::swa;

static bool holdsTiles(Operation &root) {
  return containsAny(root, [](Operation *op) {
    return llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) &&
           !isPure(op);
  });
}

/// The stores of `grid`, if they are all that it writes and lie in one block.
static SmallVector<StoreOp> findStores(GridOp grid) {
  SmallVector<StoreOp> stores;
  WalkResult result = grid.walk([&](Operation *op) {
    if (auto store = dyn_cast<StoreOp>(op))
      stores.push_back(store);
    else if (hasEffect<MemoryEffects::Write>(op))
      return WalkResult::interrupt();
    return WalkResult::advance();
  });
  if (result.wasInterrupted() || stores.empty() ||
      stores.front()->getParentOp()->getNumResults() > 0 ||
      !llvm::all_equal(llvm::map_range(
          stores, [](StoreOp store) { return store->getBlock(); })))
    return {};
  return stores;
}

/// Whether the member's own rows of `store` start before the end of the array,
/// and meet the store's bounds.
static Expr meetsArray(ImplicitLocOpBuilder &b, const RoleCopy &role,
                       StoreOp store) {
  auto getCopy = [&](Value value) {
    return Expr(b, role.copy.lookupOrDefault(value));
  };
  Expr isInside = Expr::constant(b, b.getI1Type(), 1);
  for (auto [dim, index] : llvm::enumerate(store.getIndices())) {
    if (!role.plan.varying.contains(index.getDefiningOp()))
      continue;
    Expr end =
        store.getDim() == dim
            ? getCopy(store.getEnd())
            : Expr(b, b.createOrFold<memref::DimOp>(store.getArray(), dim))
                  .to(b.getI32Type());
    isInside = isInside & (getCopy(index) < end);
    if (store.getDim() == dim)
      isInside = isInside & (getCopy(store.getBegin()) <
                             getCopy(index) + store.getBox()[dim]);
  }
  return isInside;
}

scf::IfOp swa::decideWork(const RoleCopy &role) {
  GridOp grid = role.grid;
  ImplicitLocOpBuilder b(grid.getLoc(), grid.getContext());
  b.setInsertionPointAfterValue(role.workers);
  Expr isWorking = role.isWorking(b, role.copy.lookup(grid.getMember()));

  if (SmallVector<StoreOp> stores = findStores(grid); !stores.empty()) {
    OpBuilder::InsertPoint top = b.saveInsertionPoint();
    Operation *last = role.copy.lookup(stores.back().getOperation());
    b.setInsertionPoint(last);
    Expr writes = Expr::constant(b, b.getI1Type(), 0);
    for (StoreOp store : stores)
      writes = writes | meetsArray(b, role, store);

    Operation *first = &*llvm::find_if(*last->getBlock(), [](Operation &op) {
      return isa<StoreOp>(op) || holdsTiles(op);
    });
    IRRewriter rewriter(b);
    if (succeeded(moveValueDefinitions(rewriter, writes.get(), first))) {
      b.setInsertionPoint(first);
      isWorking = isWorking & writes;
    } else {
      b.restoreInsertionPoint(top);
    }
  }
  return scf::IfOp::create(b, isWorking, /*withElseRegion=*/true);
}

void swa::addIdlePath(scf::IfOp branch) {
  Block *block = branch->getBlock();
  branch.thenBlock()->getOperations().splice(
      branch.thenBlock()->begin(), block->getOperations(),
      std::next(branch->getIterator()), block->getTerminator()->getIterator());

  OpBuilder builder(branch.elseYield());
  IRMapping idle;
  for (Operation &op : branch.thenBlock()->without_terminator())
    builder.clone(op, idle);
  dropTiles(branch.elseBlock());
}
