//===- AssignRoles.cpp - Lower a grid to producers and consumers ----------===//

#include "Roles.h"

#include "swa/Conversion/GPU/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::swa {
#define GEN_PASS_DEF_ASSIGNROLESPASS
#include "swa/Conversion/GPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

/// A producer for each ring lets each run ahead by itself. One that widens fp8
/// must not also load it, so those rings are dealt out apart. Where keys and
/// values are widened into a ring each, their producers do nothing else.
static SmallVector<SmallVector<wg::RingOp>> dealRings(const RingPlan &plan,
                                                      size_t producers) {
  constexpr size_t kWideners = 2;
  SetVector<wg::RingOp> narrow, widened;
  for (const Fill &fill : plan.fills)
    if (fill.narrowRing) {
      narrow.insert(fill.narrowRing);
      widened.insert(fill.ring);
    }

  SmallVector<SmallVector<wg::RingOp>> ringsOfProducer;
  auto deal = [&](size_t most, function_ref<bool(wg::RingOp)> isDealt) {
    size_t first = ringsOfProducer.size(), count = 0;
    for (wg::RingOp ring : llvm::make_filter_range(plan.rings, isDealt)) {
      if (count < most)
        ringsOfProducer.emplace_back();
      ringsOfProducer[first + count++ % most].push_back(ring);
    }
  };
  bool widensApart = plan.hasWidener || widened.size() >= kWideners;
  auto isApart = [&](wg::RingOp ring) {
    return (widensApart ? widened : narrow).contains(ring);
  };
  deal(widensApart && !plan.hasWidener ? kWideners : 1, isApart);
  // The widener has warps of its own.
  deal(producers - (plan.hasWidener ? 0 : ringsOfProducer.size()),
       std::not_fn(isApart));
  return ringsOfProducer;
}

/// One storer is enough, except that each `swa.accumulate` waits long for
/// memory.
static SmallVector<SmallVector<Drain>> dealDrains(const RingPlan &plan) {
  constexpr size_t kMaxStorers = 2;
  SmallVector<SmallVector<Drain>> drainsOfStorer;
  size_t sums = 0;
  for (Drain drain : plan.drains) {
    size_t storer = isa<AccumulateOp>(drain.store) ? sums++ % kMaxStorers : 0;
    if (storer == drainsOfStorer.size())
      drainsOfStorer.emplace_back();
    drainsOfStorer[storer].push_back(drain);
  }
  return drainsOfStorer;
}

/// Whether the first copies of `grid` can be found before the previous kernel
/// has ended, without reading memory.
static bool gainsFromPrefetch(GridOp grid, const RingPlan &plan) {
  return plan.isHopper && !grid.getCounter() && !plan.fills.empty() &&
         !contains<memref::LoadOp, LoadRowsOp>(grid);
}

/// The producer that is the last to finish a point, and so knows best when the
/// block is about to be free: that of the last load in a sweep.
static size_t chooseDrawer(const RingPlan &plan,
                           ArrayRef<SmallVector<wg::RingOp>> ringsOfProducer) {
  wg::RingOp last;
  for (const Fill &fill : plan.fills)
    if (!last || fill.loads.front()->getParentOfType<scf::ForOp>())
      last = fill.narrowRing ? fill.narrowRing : fill.ring;
  for (auto [number, rings] : llvm::enumerate(ringsOfProducer))
    if (llvm::is_contained(rings, last))
      return number;
  return 0;
}

/// Has a wide tile leave in two halves, if it needs a buffer of its own. Both
/// use the same one, which leaves room for a stage more.
static void halveWideStores(GridOp grid) {
  ScheduleAttr schedule = grid.getScheduleAttr();
  if (!schedule || schedule.getInPlace().value_or(false))
    return;
  grid.walk([](StoreOp store) {
    RankedTensorType tile = store.getTile().getType();
    int64_t columns = countStoredColumns(tile.getDimSize(1));
    if (columns >= tile.getDimSize(1) || tile.getElementTypeBitWidth() != 16)
      return;
    ImplicitLocOpBuilder b(store.getLoc(), store);
    SmallVector<int64_t> box(store.getBox());
    box.back() = columns;
    for (int64_t half : {0, 1}) {
      Expr index = Expr::constant(b, b.getI32Type(), half);
      SmallVector<Value> corner(store.getIndices());
      corner.back() = Expr(b, corner.back()) + index * columns;
      Value part =
          SliceOp::create(b, tile.clone({tile.getDimSize(0), columns}),
                          store.getTile(), index, columns, /*columns=*/true);
      StoreOp::create(b, part, store.getArray(), corner, box, store.getBegin(),
                      store.getEnd(), store.getDimAttr());
    }
    store.erase();
  });
}

static LogicalResult assignRoles(GridOp grid, const Chip &chip) {
  if (!isa<gpu::GPUFuncOp>(grid->getParentOp()))
    return grid.emitOpError() << "is not in a kernel; expected "
                              << "'swa-outline-grids' to have run";
  ImplicitLocOpBuilder b(grid.getLoc(), grid);
  if (chip.isHopper())
    halveWideStores(grid);
  FailureOr<RingPlan> plan = RingPlan::create(b, grid, chip);
  if (failed(plan))
    return failure();

  auto drainsOfStorer = dealDrains(*plan);
  size_t storers = drainsOfStorer.size();
  // Prefetches that the schedule asks for take a warp from the loads, unless
  // fp8 needs them all. Points that are drawn cannot be foreseen.
  bool mustPrefetch =
      plan->prefetchedSteps > 0 && !grid.getCounter() &&
      (plan->hasWidener ||
       llvm::none_of(plan->fills, std::mem_fn(&Fill::narrowRing)));
  size_t loaders = wg::RolesOp::kMaxProducers - storers;
  auto ringsOfProducer = dealRings(*plan, mustPrefetch ? loaders - 1 : loaders);
  if (!plan->hasProducers)
    ringsOfProducer.clear();
  else if (ringsOfProducer.size() + storers == 0)
    ringsOfProducer.emplace_back();
  bool hasSpareWarp =
      ringsOfProducer.size() < loaders + (plan->hasWidener ? 1 : 0);
  size_t prefetchers =
      mustPrefetch || (hasSpareWarp && gainsFromPrefetch(grid, *plan)) ? 1 : 0;

  auto roles =
      wg::RolesOp::create(b, grid.getTeam(), plan->blocks, plan->hasWidener,
                          ringsOfProducer.size() + prefetchers + storers);
  Region &drawer =
      plan->hasProducers
          ? roles.getProducers()[chooseDrawer(*plan, ringsOfProducer)]
          : roles.getConsumer();
  auto copyInto = [&](Region &region) -> RoleCopy {
    b.createBlock(&region);
    Value member = wg::isConsumer(&region)
                       ? wg::MemberOp::create(b).getMember()
                       : Expr::constant(b, b.getI32Type(), 0).get();
    if (!grid.getCounter())
      return copyIntoLoop(b, grid, *plan, member);
    return copyIntoDrawingLoop(b, grid, *plan, member, &region == &drawer);
  };
  // The producer with the fewest rings has registers to spare.
  auto leastBusy = llvm::min_element(
      ringsOfProducer, [](auto &x, auto &y) { return x.size() < y.size(); });
  for (auto [region, rings] :
       llvm::zip(roles.getProducers(), ringsOfProducer)) {
    RoleCopy role = copyInto(region);
    if (plan->isHopper && !plan->hasWidener && &rings == leastBusy)
      prefetchColumns(role);
    buildProducer(role, rings);
  }
  if (prefetchers > 0)
    buildPrefetcher(copyInto(roles.getProducers()[ringsOfProducer.size()]));
  for (auto [region, drains] :
       llvm::zip_equal(roles.getProducers().take_back(storers), drainsOfStorer))
    buildStorer(copyInto(region), drains);
  if (failed(buildConsumer(copyInto(roles.getConsumer()))))
    return failure();
  grid.erase();

  // Remove what each role does not need, through the loops too.
  RewritePatternSet patterns(b.getContext());
  scf::ForOp::getCanonicalizationPatterns(patterns, b.getContext());
  scf::IfOp::getCanonicalizationPatterns(patterns, b.getContext());
  return applyPatternsGreedily(roles->getParentOp(), std::move(patterns));
}

namespace {
struct AssignRoles : swa::impl::AssignRolesPassBase<AssignRoles> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> target = Chip::get(chip, getOperation()->getLoc());
    if (failed(target))
      return signalPassFailure();
    SmallVector<GridOp> grids;
    getOperation()->walk([&](GridOp grid) { grids.push_back(grid); });
    if (llvm::any_of(
            grids, [&](GridOp op) { return failed(assignRoles(op, *target)); }))
      signalPassFailure();
  }
};
} // namespace
