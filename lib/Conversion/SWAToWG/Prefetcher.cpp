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

  // Rows are taken to follow the first of their chunk. Each read of a table is
  // a trip to the L2 cache, so several chunks make theirs together.
  constexpr int64_t kChunksTogether = 4;
  auto load = cast<LoadRowsOp>(op);
  int64_t rows = load.getType().getDimSize(0);
  bool readsTables =
      !llvm::all_of(load.getRegion().getOps(), [](Operation &inner) {
        return isMemoryEffectFree(&inner);
      });
  int64_t stepRows = wg::kChunkRows * (readsTables ? kChunksTogether : 1);

  OpBuilder::InsertionGuard guard(b);
  Expr zero = Expr::constant(b, b.getI32Type(), 0);
  auto loop = scf::ForOp::create(b, zero, zero + rows, zero + stepRows);
  b.setInsertionPointToStart(loop.getBody());
  SmallVector<SmallVector<Value>> places;
  for (int64_t row = 0; row < std::min(stepRows, rows); row += wg::kChunkRows)
    places.push_back(inlineRowProgram(
        b, load, min(Expr(b, loop.getInductionVar()) + row, rows - 1)));
  for (ArrayRef<Value> place : places) {
    auto branch = scf::IfOp::create(b, place[0]);
    b.setInsertionPoint(branch.thenYield());
    start(load.getArray(),
          {place[1], place[2], load.getHead(), load.getColumn()},
          {1, wg::kChunkRows, 1, load.getType().getDimSize(1)});
    b.setInsertionPointAfter(branch);
  }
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

void swa::prefetchColumns(const RoleCopy &role) {
  GridOp(role.grid).walk([&](LoadOp load) {
    if (load.getType().getDimSize(1) != 1 ||
        load.getType().getDimSize(0) != kWarpgroupRows ||
        wg::isCopyable(load.getArray().getType(), load.getBox()))
      return;
    ImplicitLocOpBuilder b(load.getLoc(),
                           role.copy.lookup(load.getOperation()));
    forEachMember(b, role, role.plan.varying.contains(load),
                  load.getOperation(), [&](ArrayRef<Operation *> loads) {
                    auto own = cast<LoadOp>(loads.front());
                    wg::PrefetchOp::create(b, own.getArray(), own.getIndices(),
                                           own.getBox());
                  });
  });
}
