//===- Producer.cpp - The program of a warp that moves data ---------------===//

#include "Roles.h"

#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

static void copyLoads(ImplicitLocOpBuilder &b, ArrayRef<Operation *> loads,
                      wg::RingOp ring) {
  Value buffer = wg::AcquireOp::create(b, ring);
  int64_t row = 0;
  for (Operation *op : loads) {
    int64_t rows = cast<ShapedType>(op->getResult(0).getType()).getDimSize(0);
    if (auto load = dyn_cast<LoadOp>(op)) {
      wg::CopyOp::create(b, load.getArray(), load.getIndices(), load.getBox(),
                         load.getBegin(), load.getEnd(), load.getDimAttr(),
                         buffer, row);
    } else {
      auto scattered = cast<LoadRowsOp>(op);
      auto copy = wg::CopyRowsOp::create(
          b, scattered.getArray(), scattered.getHead(), scattered.getColumn(),
          rows, buffer, row, scattered.getNontemporal());
      IRMapping mapping;
      scattered.getRegion().cloneInto(&copy.getRegion(), mapping);
    }
    row += rows;
  }
  wg::PublishOp::create(b, buffer);
}

static void widen(ImplicitLocOpBuilder &b, Fill fill) {
  int64_t rows = cast<ShapedType>(fill.tile.getType()).getDimSize(0);
  Value narrow = wg::ReceiveOp::create(
      b, fill.narrowRing.getType().getBuffer(rows), fill.narrowRing);
  Value buffer = wg::AcquireOp::create(b, fill.ring);
  wg::WaitOp::create(b, narrow);
  wg::ConvertOp::create(b, narrow, buffer);
  wg::PublishOp::create(b, buffer);
  wg::ReleaseOp::create(b, narrow);
}

void swa::forEachMember(ImplicitLocOpBuilder &b, const RoleCopy &role,
                        bool isDealt, ArrayRef<Operation *> ops,
                        function_ref<void(ArrayRef<Operation *>)> build) {
  auto getCopies = [&](const IRMapping &mapping) {
    return llvm::map_to_vector(
        ops, [&](Operation *op) { return mapping.lookup(op); });
  };
  if (!isDealt)
    return build(getCopies(role.copy));

  BackwardSliceOptions options;
  options.omitBlockArguments = true;
  options.omitUsesFromAbove = false;
  options.filter = [&](Operation *op) {
    return role.plan.varying.contains(op) || llvm::is_contained(ops, op);
  };
  SetVector<Operation *> slice;
  for (Operation *op : ops) {
    (void)getBackwardSlice(op, &slice, options);
    slice.insert(op);
  }

  GridOp grid = role.grid;
  Expr zero = Expr::constant(b, b.getI32Type(), 0);
  auto loop = scf::ForOp::create(b, zero, zero + grid.getTeam(), zero + 1);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  IRMapping mapping = role.copy;
  mapping.map(grid.getMember(), loop.getInductionVar());
  for (Operation *op : slice)
    b.clone(*op, mapping);
  build(getCopies(mapping));
}

/// Adds the part in `fill` of whoever fills `ring`, which is one of its two.
static void buildFill(const RoleCopy &role, Fill fill, wg::RingOp ring) {
  Operation *place = role.copy.lookup(fill.tile).getDefiningOp();
  ImplicitLocOpBuilder b(place->getLoc(), place);
  auto withLoads = [&](function_ref<void(ArrayRef<Operation *>)> build) {
    forEachMember(b, role, fill.ring.getDealt(), fill.loads, build);
  };
  if (fill.narrowRing && ring == fill.ring)
    return withLoads([&](ArrayRef<Operation *>) { widen(b, fill); });

  withLoads([&](ArrayRef<Operation *> loads) { copyLoads(b, loads, ring); });
}

void swa::dropTiles(Block *block) {
  auto drop = [](Value tile, Operation *before) {
    ImplicitLocOpBuilder b(tile.getLoc(), before);
    tile.replaceAllUsesWith(Expr::constant(b, tile.getType(), 0));
  };
  block->walk([&](scf::ForOp loop) {
    for (auto [carried, result] :
         llvm::zip_equal(loop.getRegionIterArgs(), loop.getResults()))
      if (isa<RankedTensorType>(result.getType())) {
        drop(carried, loop);
        drop(result, loop);
      }
  });
  block->walk([&](Operation *op) {
    if (isa<AccumulateOp, StoreOp, wg::WriteOp, scf::ParallelOp>(op) &&
        op->getNumResults() == 0)
      return op->erase();
    if (op->getNumResults() != 1 || isa<RegionBranchOpInterface>(op))
      return;
    Type type = op->getResult(0).getType();
    if (isa<RankedTensorType>(type) || isa<AnyOp>(op)) {
      drop(op->getResult(0), op);
      op->erase();
    }
  });
  block->walk([](wg::MmaOp mma) { mma.erase(); });
}

void swa::buildProducer(const RoleCopy &role, ArrayRef<wg::RingOp> rings) {
  for (const Fill &fill : role.plan.fills)
    for (wg::RingOp ring : {fill.narrowRing, fill.ring})
      if (llvm::is_contained(rings, ring))
        buildFill(role, fill, ring);
  dropTiles(role.block);
}

void swa::addOwnCopies(const RoleCopy &role) {
  for (const Fill &fill : role.plan.fills) {
    Operation *place = role.copy.lookup(fill.tile).getDefiningOp();
    ImplicitLocOpBuilder b(place->getLoc(), place);
    auto getCopy = [&](Operation *load) { return role.copy.lookup(load); };
    copyLoads(b, llvm::map_to_vector(fill.loads, getCopy), fill.ring);
  }
}

/// Receives the next buffer of `ring` for as long as `use` needs it.
static void withBuffer(ImplicitLocOpBuilder &b, wg::RingOp ring,
                       function_ref<void(Value)> use) {
  Value buffer = wg::ReceiveOp::create(b, ring.getType().getBuffer(), ring);
  wg::WaitOp::create(b, buffer);
  {
    OpBuilder::InsertionGuard guard(b);
    use(buffer);
  }
  wg::ReleaseOp::create(b, buffer);
}

static void copyOut(ImplicitLocOpBuilder &b, Value buffer, Operation *op) {
  auto store = cast<StoreOp>(op);
  wg::StoreOp::create(b, fitColumns(b, buffer, store.getTile()),
                      store.getArray(), store.getIndices(), store.getBox(),
                      store.getBegin(), store.getEnd(), store.getDimAttr());
}

/// The member for which `forEachMember` has made `op`.
static Value getMember(Operation *op) {
  return cast<scf::ForOp>(op->getParentOp()).getInductionVar();
}

static void buildAccumulate(ImplicitLocOpBuilder &b, const RoleCopy &role,
                            Drain drain) {
  auto sum = cast<AccumulateOp>(role.copy.lookup(drain.store));
  scf::IfOp::create(b, Expr(b, sum.getFirst()) ^ 1, [&](OpBuilder &, Location) {
    wg::WaitForOp::create(b, sum.getTurns(), sum.getCounter(), sum.getTurn());
    scf::YieldOp::create(b);
  });
  forEachMember(
      b, role, /*isDealt=*/true, drain.store, [&](ArrayRef<Operation *> ops) {
        auto own = cast<AccumulateOp>(ops.front());
        withBuffer(b, drain.ring, [&](Value buffer) {
          auto branch =
              scf::IfOp::create(b, sum.getFirst(), /*withElseRegion=*/true);
          for (bool adds : {false, true}) {
            b.setInsertionPoint(adds ? branch.elseYield() : branch.thenYield());
            wg::StoreOp::create(b, buffer, own.getArray(), own.getIndices(),
                                own.getBox(), nullptr, nullptr, nullptr, adds);
          }
        });
      });
  wg::SignalOp::create(b, sum.getTurns(), sum.getCounter(),
                       Expr(b, sum.getTurn()) + 1);
}

static void buildDrain(const RoleCopy &role, Drain drain) {
  Operation *place = role.copy.lookup(drain.store);
  ImplicitLocOpBuilder b(place->getLoc(), place);
  if (isa<AccumulateOp>(place))
    return buildAccumulate(b, role, drain);

  if (drain.guard) {
    // Whichever member it is, the storer does the same, if the team has it.
    GridOp grid = role.grid;
    Operation *test = drain.guard.getCondition().getDefiningOp();
    Expr writer(b, role.copy.lookupOrDefault(test->getOperand(
                       test->getOperand(0) == grid.getMember() ? 1 : 0)));
    withBuffer(b, drain.ring, [&](Value buffer) {
      Expr exists = (0 <= writer) & (writer < grid.getTeam());
      b.setInsertionPoint(scf::IfOp::create(b, exists).thenYield());
      copyOut(b, buffer, place);
    });
    b.setInsertionPoint(place->getParentOp());
    place->getParentOp()->setOperand(0, Expr::constant(b, b.getI1Type(), 1));
    return;
  }
  if (drain.ring.getJoint())
    return withBuffer(b, drain.ring, [&](Value buffer) {
      forEachMember(b, role, /*isDealt=*/true, drain.store,
                    [&](ArrayRef<Operation *> ops) {
                      copyOut(b, getOwnRows(b, buffer, getMember(ops.front())),
                              ops.front());
                    });
    });
  forEachMember(
      b, role, drain.ring.getDealt(), drain.store,
      [&](ArrayRef<Operation *> ops) {
        withBuffer(b, drain.ring, [&](Value buffer) {
          if (role.workers && GridOp(role.grid).getTeam() > 1)
            b.setInsertionPoint(
                scf::IfOp::create(b, role.isWorking(b, getMember(ops.front())))
                    .thenYield());
          copyOut(b, buffer, ops.front());
        });
      });
}

void swa::buildStorer(const RoleCopy &role, ArrayRef<Drain> drains) {
  for (Drain drain : drains)
    buildDrain(role, drain);
  dropTiles(role.block);
}
