//===- AssignRoles.cpp - Lower a grid to producers and consumers ----------===//

#include "Roles.h"

#include "swa/Conversion/GPU/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::swa {
#define GEN_PASS_DEF_ASSIGNROLESPASS
#include "swa/Conversion/GPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

namespace {
/// Divides by a size many times. The GPU has no such instruction, and its usual
/// sequence is a long chain at the start of each point.
class Divisor {
public:
  Divisor(ImplicitLocOpBuilder &b, Value size)
      : b(b), size(b, size), reciprocal(-1 / max(this->size, 1)) {}

  /// The quotient and the remainder of a number that is not negative.
  std::pair<Expr, Expr> divide(Expr number) const {
    if (matchPattern(size.get(), m_Constant()))
      return {number / size, number % size};
    // The reciprocal is rounded down, so this is at most one too small.
    Expr quotient(
        b, arith::MulUIExtendedOp::create(b, number, reciprocal).getHigh());
    Expr rest = number - quotient * size, isShort = size <= rest;
    return {select(isShort, quotient + 1, quotient),
            select(isShort, rest - size, rest)};
  }

private:
  ImplicitLocOpBuilder &b;
  Expr size, reciprocal;
};
} // namespace

static Expr countPoints(ImplicitLocOpBuilder &b, GridOp grid) {
  Expr points = Expr::constant(b, b.getI32Type(), 1);
  for (Value size : grid.getSizes())
    points = points * max(Expr(b, size), 0);
  return points;
}

static std::vector<Divisor> getDivisors(ImplicitLocOpBuilder &b, GridOp grid) {
  std::vector<Divisor> sizes;
  for (Value size : grid.getSizes())
    sizes.emplace_back(b, size);
  return sizes;
}

/// Copies the body of `grid` for the `point`th of its points.
static IRMapping copyPoint(ImplicitLocOpBuilder &b, GridOp grid,
                           ArrayRef<Divisor> sizes, Expr point, Value member) {
  IRMapping copy;
  copy.map(grid.getMember(), member);
  for (size_t dim = grid.getSizes().size(); dim-- > 0;) {
    Expr index = point;
    if (llvm::all_of(grid.getSizes().take_front(dim), isOneInteger))
      point = Expr::constant(b, b.getI32Type(), 0);
    else
      std::tie(point, index) = sizes[dim].divide(point);
    copy.map(grid.getPoint()[dim], index);
  }
  for (Operation &op : *grid.getBody())
    b.clone(op, copy);
  return copy;
}

/// Copies the body of `grid` into a loop that draws each point from a counter.
/// Points then start in order, and only in blocks that are running, so one can
/// wait for an earlier one however few blocks the GPU has room for.
static RoleCopy copyIntoDrawingLoop(ImplicitLocOpBuilder &b, GridOp grid,
                                    const RingPlan &plan, Value member) {
  Expr points = countPoints(b, grid);
  std::vector<Divisor> sizes = getDivisors(b, grid);
  // An empty grid may have no counter.
  b.setInsertionPoint(scf::IfOp::create(b, 0 < points).thenYield());
  // Drawing at the end of the body gives its branches a place to join. If they
  // met only at the loop's head, ptxas would take the whole loop for divergent.
  auto draw = [&]() -> Value { return wg::DrawOp::create(b, plan.turns); };
  auto loop = scf::WhileOp::create(
      b, b.getI32Type(), draw(),
      [&](OpBuilder &, Location, ValueRange point) {
        scf::ConditionOp::create(b, Expr(b, point.front()) < points, point);
      },
      [&](OpBuilder &, Location, ValueRange) {
        scf::YieldOp::create(b, draw());
      });
  Block *body = loop.getAfterBody();
  b.setInsertionPointToStart(body);
  return {grid, plan, body,
          copyPoint(b, grid, sizes, {b, body->getArgument(0)}, member),
          nullptr};
}

/// Copies the body of `grid` into a loop over this block's points.

///
/// The blocks take the points in rounds, and every other round backwards. Where
/// work shrinks from point to point, a block that was lucky in one round is
/// then unlucky in the next, so no counter is needed to balance them.
///
/// If the last round would leave half the blocks or more without a point,
/// several blocks share each of its points, and each runs some of the members.
/// Members that fill the rings together cannot sit a point out.
static RoleCopy copyIntoLoop(ImplicitLocOpBuilder &b, GridOp grid,
                             const RingPlan &plan, Value member) {
  Type i32 = b.getI32Type();
  Expr block = Expr(b, gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(i32);
  Expr blocks = Expr(b, gpu::GridDimOp::create(b, gpu::Dimension::x)).to(i32);
  auto getPlace = [&](Expr round) {
    return select(equal(round & 1, 0), block, blocks - 1 - block);
  };

  Expr zero = Expr::constant(b, i32, 0), points = countPoints(b, grid);
  Expr fullRounds = points / blocks, rest = points % blocks;
  Expr lastPlace = getPlace(fullRounds);
  // Trying each number of sharers divides only by constants, which is quicker.
  Expr lastOffset = lastPlace, lastWorkers = zero - 1;
  int64_t mostSharers = plan.isJoint || !plan.hasProducers
                            ? 1
                            : static_cast<int64_t>(grid.getTeam());
  for (int64_t sharers = 2; sharers <= mostSharers; ++sharers) {
    int64_t everyNth = 0;
    for (int64_t bit = 0; bit < static_cast<int64_t>(grid.getTeam());
         bit += sharers)
      everyNth |= 1 << bit;
    Expr fits = rest * sharers <= blocks;
    lastOffset = select(fits, lastPlace / sharers, lastOffset);
    lastWorkers = select(fits, everyNth << lastPlace % sharers, lastWorkers);
  }
  std::vector<Divisor> sizes = getDivisors(b, grid);
  Expr rounds = select(lastOffset < rest, fullRounds + 1, fullRounds);

  auto loop = scf::ForOp::create(b, zero, rounds, zero + 1);
  b.setInsertionPointToStart(loop.getBody());
  Expr round(b, loop.getInductionVar());
  Expr isLast = equal(round, fullRounds);
  Expr workers = select(isLast, lastWorkers, -1);
  Expr point = round * blocks + select(isLast, lastOffset, getPlace(round));

  return {grid, plan, loop.getBody(), copyPoint(b, grid, sizes, point, member),
          plan.isJoint ? Value() : workers.get()};
}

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
  auto dependsOnMemory = [](Operation *op) {
    return isa<memref::LoadOp, LoadRowsOp>(op) ? WalkResult::interrupt()
                                               : WalkResult::advance();
  };
  return plan.isHopper && !plan.turns && !plan.fills.empty() &&
         !grid.walk(dependsOnMemory).wasInterrupted();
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
    if (columns == tile.getDimSize(1) || tile.getElementTypeBitWidth() != 16)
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
      plan->prefetchedSteps > 0 && !plan->turns &&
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
  auto copyInto = [&](Region &region) -> RoleCopy {
    b.createBlock(&region);
    Value member = wg::isConsumer(&region)
                       ? wg::MemberOp::create(b).getMember()
                       : Expr::constant(b, b.getI32Type(), 0).get();
    return (plan->turns ? copyIntoDrawingLoop : copyIntoLoop)(b, grid, *plan,
                                                              member);
  };
  for (auto [region, rings] : llvm::zip(roles.getProducers(), ringsOfProducer))
    buildProducer(copyInto(region), rings);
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
