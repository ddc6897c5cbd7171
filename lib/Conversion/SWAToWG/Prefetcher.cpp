//===- Prefetcher.cpp - A producer that fetches the first tiles ahead -----===//
//
// Memory is idle while one kernel ends and the next one finds its first tiles.
// The prefetcher runs the start of the program without waiting for the previous
// kernel, and only prefetches. The tables that it reads may be stale, and then
// it fetches tiles in vain.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

static void prefetch(ImplicitLocOpBuilder &b, Operation *op) {
  auto start = [&](Value array, ValueRange indices, ArrayRef<int64_t> box) {
    if (wg::isCopyable(cast<MemRefType>(array.getType()), box))
      wg::PrefetchOp::create(b, array, indices, box);
  };
  if (auto load = dyn_cast<LoadOp>(op))
    return start(load.getArray(), load.getIndices(), load.getBox());

  // Rows are taken to follow the first of their chunk.
  auto load = cast<LoadRowsOp>(op);
  OpBuilder::InsertionGuard guard(b);
  Expr zero = Expr::constant(b, b.getI32Type(), 0);
  auto loop = scf::ForOp::create(b, zero, zero + load.getType().getDimSize(0),
                                 zero + wg::kChunkRows);
  b.setInsertionPointToStart(loop.getBody());
  SmallVector<Value> place = inlineRowProgram(b, load, loop.getInductionVar());
  b.setInsertionPoint(scf::IfOp::create(b, place[0]).thenYield());
  start(load.getArray(), {place[1], place[2], load.getHead(), load.getColumn()},
        {1, wg::kChunkRows, 1, load.getType().getDimSize(1)});
}

void swa::buildPrefetcher(const RoleCopy &role) {
  // The innermost loop around a load takes the plan's steps, and those around
  // it one.
  llvm::MapVector<scf::ForOp, int64_t> limits;
  auto rounds = cast<scf::ForOp>(role.block->getParentOp());
  limits[rounds] = 1;
  for (const Fill &fill : role.plan.fills) {
    Operation *place = role.copy.lookup(fill.tile).getDefiningOp();
    auto loop = place->getParentOfType<scf::ForOp>();
    if (loop != rounds && role.plan.prefetchedSteps == 0)
      continue;
    ImplicitLocOpBuilder b(place->getLoc(), place);
    forEachMember(b, role, wg::RingOp(fill.ring).getDealt(), fill.loads,
                  [&](ArrayRef<Operation *> loads) {
                    for (Operation *load : loads)
                      prefetch(b, load);
                  });
    limits.try_emplace(loop, role.plan.prefetchedSteps);
    while ((loop = loop->getParentOfType<scf::ForOp>()))
      limits[loop] = 1;
  }

  for (auto [loop, limit] : limits) {
    ImplicitLocOpBuilder b(loop.getLoc(), loop);
    Expr end = Expr(b, loop.getStep()) * limit + Expr(b, loop.getLowerBound());
    loop.setUpperBound(min(end, {b, loop.getUpperBound()}));
  }
  dropTiles(role.block);
}
