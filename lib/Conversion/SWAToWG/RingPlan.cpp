//===- RingPlan.cpp - Which tiles go through which ring -------------------===//

#include "Roles.h"

using namespace mlir;
using namespace mlir::swa;

static bool isTile(Value value) { return isa<TensorType>(value.getType()); }

/// Adds the ops whose scalars depend on `value`. An op with regions counts as a
/// whole, with all that it holds.
static void addVarying(Value value, DenseSet<Operation *> &varying) {
  for (Operation *user : value.getUsers()) {
    if (auto load = user->getParentOfType<LoadRowsOp>())
      user = load;
    if (user->hasTrait<OpTrait::IsTerminator>())
      user = user->getParentOp();
    if (!varying.insert(user).second)
      continue;
    for (Value result : user->getResults())
      if (!isTile(result))
        addVarying(result, varying);
  }
}

/// Roles agree on the order of the buffers and of the turns only if all members
/// take the same path. Without turns, a member may still skip products.
static LogicalResult checkUniformPaths(GridOp grid,
                                       const DenseSet<Operation *> &varying,
                                       bool checksProducts) {
  WalkResult result = grid.walk([&](Operation *op) -> WalkResult {
    if (!isa<AccumulateOp, LoadOp, LoadRowsOp, StackOp, StoreOp>(op) &&
        !(checksProducts && isa<DotOp>(op)))
      return success();
    Operation *guard = findGuard(op, grid, varying);
    for (Operation *parent = op->getParentOp(); parent != grid;
         parent = parent->getParentOp())
      if (varying.contains(parent) && parent != guard)
        return op->emitOpError()
               << "is inside '" << parent->getName()
               << "', which depends on the member or on a tile; expected "
               << "one path for the whole team";
    return success();
  });
  return failure(result.wasInterrupted());
}

/// Plans the rings of the ops in which members or points cooperate.
static LogicalResult planCooperation(ImplicitLocOpBuilder &b, GridOp grid,
                                     RingPlan &plan) {
  auto createRing = [&](RankedTensorType tile, int64_t stages, bool joint) {
    return wg::RingOp::create(b, wg::RingType::get(b.getContext(), tile),
                              stages,
                              /*dealt=*/!joint, /*zeroed=*/false, joint);
  };
  DenseMap<Type, wg::RingOp> exchangeRings;
  WalkResult result = grid.walk([&](Operation *op) -> WalkResult {
    if (!isa<AccumulateOp, StackOp>(op))
      return success();
    auto tile = cast<RankedTensorType>(op->getOperand(0).getType());
    if (tile.getDimSize(0) != kWarpgroupRows ||
        !wg::fitsRow(tile.getElementType(), tile.getDimSize(1)))
      return op->emitOpError()
             << "passes on " << tile << "; expected " << kWarpgroupRows
             << " rows that a buffer can hold";
    plan.isJoint = true;
    if (auto stack = dyn_cast<StackOp>(op)) {
      wg::RingOp &ring = exchangeRings[stack.getType()];
      if (!ring)
        ring = createRing(stack.getType(), /*stages=*/1, /*joint=*/true);
      // A stack for the next step is written while the last one is read.
      if (llvm::any_of(stack->getUsers(), llvm::IsaPred<scf::YieldOp>))
        ring.setStages(2);
      plan.exchanges.push_back({stack, ring});
      return success();
    }

    auto sum = cast<AccumulateOp>(op);
    if (!plan.isHopper)
      return op->emitOpError() << "needs the Hopper lowering";
    if (!wg::isCopyable(sum.getArray().getType(), sum.getBox()))
      return op->emitOpError()
             << "adds to " << sum.getArray().getType()
             << "; expected an array that the copy engine can address";
    SmallVector<Value> uniform = {sum.getTurn(), sum.getFirst()};
    llvm::append_range(uniform, sum.getCounter());
    if (grid.getTeam() > 1 && llvm::any_of(uniform, [&](Value value) {
          return value == grid.getMember() ||
                 plan.varying.contains(value.getDefiningOp());
        }))
      return op->emitOpError()
             << "has a turn that depends on the member; expected "
             << "one for the whole team";
    if (!grid.getCounter())
      return op->emitOpError() << "expected its grid to have a 'counter'";
    plan.drains.push_back(
        {op, createRing(tile, 1, /*joint=*/false), nullptr, nullptr});
    return success();
  });
  return failure(result.wasInterrupted());
}

/// A widener cannot also copy into its rings, as it would have to for anchors.
static bool suitsWidener(ArrayRef<Fill> fills) {
  SmallPtrSet<Operation *, 2> widened;
  for (const Fill &fill : fills)
    if (fill.narrowRing)
      widened.insert(fill.ring);
  return !widened.empty() && llvm::all_of(fills, [&](const Fill &fill) {
    return fill.narrowRing || !widened.contains(fill.ring);
  });
}

FailureOr<RingPlan> RingPlan::create(ImplicitLocOpBuilder &b, GridOp grid,
                                     const Chip &chip) {
  RingPlan plan;
  if (grid.getTeam() > 1)
    addVarying(grid.getMember(), plan.varying);
  // These may differ even between the warps of a member.
  DenseSet<Operation *> divergent;
  grid.walk([&](AnyOp any) { addVarying(any, divergent); });
  ScheduleAttr schedule = grid.getScheduleAttr();
  bool takesTurns = schedule && schedule.getTakeTurns().value_or(false);
  if (failed(checkUniformPaths(grid, plan.varying, takesTurns)) ||
      failed(checkUniformPaths(grid, divergent, /*checksProducts=*/true)))
    return failure();
  plan.varying.insert_range(divergent);

  if (schedule) {
    plan.hasProducers = schedule.getProducers().value_or(true);
    plan.blocks = schedule.getBlocks().value_or(1);
  }
  bool multipliesF32 = containsAny(grid, [](Operation *op) {
    auto dot = dyn_cast<DotOp>(op);
    return dot && dot.getRhs().getType().getElementType().isF32();
  });
  plan.isHopper = chip.isHopper() && plan.hasProducers && !multipliesF32;

  planFills(b, grid, plan);
  if (!plan.hasProducers &&
      (takesTurns || llvm::any_of(plan.fills, [](const Fill &fill) {
         return fill.narrowRing;
       })))
    return grid.emitOpError() << "has no 'producers' in its schedule; expected "
                              << "them for fp8 and for 'take_turns'";
  plan.hasWidener = schedule && schedule.getWidener().value_or(false) &&
                    suitsWidener(plan.fills);
  if (plan.isHopper && schedule)
    plan.prefetchedSteps = schedule.getPrefetch().value_or(0);
  // Only the copy engine repays a trip of the results through shared memory.
  if (plan.isHopper)
    planDrains(b, grid, plan);
  if (failed(planCooperation(b, grid, plan)))
    return failure();
  return plan;
}
