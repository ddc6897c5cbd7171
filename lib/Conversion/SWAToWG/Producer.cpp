//===- Producer.cpp - The program of a warp that fills rings --------------===//

#include "Roles.h"

#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

static void copyLoads(ImplicitLocOpBuilder &b, ArrayRef<LoadOp> loads,
                      wg::RingOp ring) {
  Value buffer = wg::AcquireOp::create(b, ring);
  int64_t row = 0;
  for (LoadOp load : loads) {
    wg::CopyOp::create(b, load.getArray(), load.getIndices(), load.getBox(),
                       load.getBegin(), load.getEnd(), load.getDimAttr(),
                       buffer, row);
    row += load.getType().getDimSize(0);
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

namespace {
class ProducerBuilder {
public:
  ProducerBuilder(GridOp grid, const RingPlan &plan, const IRMapping &copy)
      : grid(grid), plan(plan), copy(copy) {}

  /// Adds this producer's part in `fill` for `ring`, which is one of its two.
  void build(Fill fill, wg::RingOp ring) {
    Operation *place = copy.lookup(fill.tile).getDefiningOp();
    ImplicitLocOpBuilder b(place->getLoc(), place);
    if (fill.narrowRing && ring == fill.ring)
      return forEachReader(b, fill, [&](ArrayRef<LoadOp>) { widen(b, fill); });

    // A member's buffer comes free just before its next tile is needed: too
    // late to wait for DRAM.
    if (fill.ring.getDealt() && fill.ring.getStages() == 1)
      forEachReader(b, fill, [&](ArrayRef<LoadOp> loads) {
        for (LoadOp load : loads)
          wg::PrefetchOp::create(b, load.getArray(), load.getIndices(),
                                 load.getBox());
      });
    forEachReader(b, fill,
                  [&](ArrayRef<LoadOp> loads) { copyLoads(b, loads, ring); });
  }

private:
  /// Calls `build` with the fill's loads: once, or for a dealt ring in a loop
  /// over the members that works out each one's indices.
  void forEachReader(ImplicitLocOpBuilder &b, Fill fill,
                     function_ref<void(ArrayRef<LoadOp>)> build) {
    auto getLoads = [&](const IRMapping &mapping) {
      return llvm::map_to_vector(fill.loads, [&](LoadOp load) {
        return mapping.lookup(load.getTile()).getDefiningOp<LoadOp>();
      });
    };
    if (!fill.ring.getDealt())
      return build(getLoads(copy));

    BackwardSliceOptions options;
    options.omitBlockArguments = true;
    options.omitUsesFromAbove = false;
    options.filter = [&](Operation *op) { return plan.varying.contains(op); };
    SetVector<Operation *> slice;
    for (LoadOp load : fill.loads) {
      (void)getBackwardSlice(load.getOperation(), &slice, options);
      slice.insert(load);
    }

    Expr zero = Expr::constant(b, b.getI32Type(), 0);
    auto loop = scf::ForOp::create(b, zero, zero + grid.getTeam(), zero + 1);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    IRMapping mapping = copy;
    mapping.map(grid.getMember(), loop.getInductionVar());
    for (Operation *op : slice)
      b.clone(*op, mapping);
    build(getLoads(mapping));
  }

  GridOp grid;
  const RingPlan &plan;
  const IRMapping &copy;
};
} // namespace

/// Erases the stores, and cuts each tile that a loop carries out of its cycle.
/// No scalar depends on a tile, so all tile arithmetic is then dead.
static void dropTiles(Block *role) {
  role->walk([](Operation *op) {
    if (isa<StoreOp>(op))
      return op->erase();
    if (op->getNumResults() != 1 || op->getNumRegions() != 0)
      return;
    if (auto tile = dyn_cast<RankedTensorType>(op->getResult(0).getType())) {
      ImplicitLocOpBuilder b(op->getLoc(), op);
      op->getResult(0).replaceAllUsesWith(Expr::constant(b, tile, 0));
      op->erase();
    }
  });
}

void swa::buildProducer(GridOp grid, const RingPlan &plan,
                        ArrayRef<wg::RingOp> rings, Block *role,
                        const IRMapping &copy) {
  ProducerBuilder builder(grid, plan, copy);
  for (const Fill &fill : plan.fills)
    for (wg::RingOp ring : {fill.narrowRing, fill.ring})
      if (llvm::is_contained(rings, ring))
        builder.build(fill, ring);
  dropTiles(role);
}
