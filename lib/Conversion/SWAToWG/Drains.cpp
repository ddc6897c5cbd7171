//===- Drains.cpp - The rings through which tiles leave -------------------===//

#include "Roles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::swa;

/// The only member that runs `op`, if a branch on `member == constant` says so.
static std::optional<int64_t> findRunner(Operation *op, GridOp grid) {
  auto branch = op->getParentOfType<scf::IfOp>();
  auto test =
      branch ? branch.getCondition().getDefiningOp<arith::CmpIOp>() : nullptr;
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq ||
      test.getLhs() != grid.getMember())
    return std::nullopt;
  std::optional<int64_t> member = getConstantIntValue(test.getRhs());
  if (!member || branch.getThenRegion().isAncestor(op->getParentRegion()))
    return member;
  return grid.getTeam() == 2 ? std::optional(1 - *member) : std::nullopt;
}

/// Whether only products read `tile`, all of which pass `test`.
static bool allReaders(Value tile, function_ref<bool(Operation *)> test) {
  return llvm::all_of(tile.getUsers(), [&](Operation *user) {
    return isa<SliceOp>(user) ? allReaders(user->getResult(0), test)
                              : isa<DotOp>(user) && test(user);
  });
}

/// Whether `store` can take over the buffer of `fill`: the whole of one that is
/// dealt, or this member's rows of one that the team holds. Behind a `guard`,
/// the whole of one that no other member reads.
static bool canReplace(StoreOp store, scf::IfOp guard, Fill fill, GridOp grid) {
  ShapedType tile = store.getTile().getType();
  Operation *place = guard ? guard.getOperation() : store.getOperation();
  Block *block = place->getBlock();
  int64_t rows =
      tile.getDimSize(0) * (guard || fill.ring.getDealt()
                                ? 1
                                : static_cast<int64_t>(grid.getTeam()));
  // A member's own buffer may be wider than the tile, by whole panels.
  int64_t columns = cast<ShapedType>(fill.tile.getType()).getDimSize(1);
  if ((!fill.ring.getDealt() && grid.getTeam() > 1) || guard ||
      !takesWholePanels(tile.getDimSize(1), columns))
    columns = tile.getDimSize(1);
  std::optional<int64_t> writer = findRunner(store, grid);
  return fill.hasOwnRing && !fill.ring.getZeroed() &&
         !(guard && (fill.ring.getDealt() || !writer)) &&
         fill.tile.getType() == tile.clone({rows, columns}) &&
         fill.tile.getParentBlock() == block &&
         allReaders(fill.tile, [&](Operation *reader) {
           return block->findAncestorOpInBlock(*reader)->isBeforeInBlock(
                      place) &&
                  (!guard || findRunner(reader, grid) == writer);
         });
}

scf::IfOp swa::findGuard(Operation *op, GridOp grid,
                         const DenseSet<Operation *> &varying) {
  auto guard = dyn_cast<scf::IfOp>(op->getParentOp());
  if (!isa<StoreOp>(op) || !guard || op->getBlock() != guard.thenBlock() ||
      !varying.contains(guard) || varying.contains(op))
    return nullptr;
  auto test = guard.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!test || test.getPredicate() != arith::CmpIPredicate::eq)
    return nullptr;
  auto isUniform = [&](Value value) {
    return value != grid.getMember() &&
           !varying.contains(value.getDefiningOp());
  };
  return llvm::is_contained(test.getOperands(), grid.getMember()) &&
                 llvm::any_of(test.getOperands(), isUniform)
             ? guard
             : nullptr;
}

static void addDrain(ImplicitLocOpBuilder &b, GridOp grid, StoreOp store,
                     RingPlan &plan) {
  RankedTensorType tile = store.getTile().getType();
  ScheduleAttr schedule = grid.getScheduleAttr();
  bool inPlace = schedule && schedule.getInPlace().value_or(false);
  scf::IfOp guard = findGuard(store, grid, plan.varying);
  // The narrowest, as a wider one may be the only one that suits another store.
  auto getColumns = [](const Fill &fill) {
    return cast<ShapedType>(fill.tile.getType()).getDimSize(1);
  };
  auto isTaken = [&](const Fill &fill) {
    return llvm::any_of(plan.drains, [&](const Drain &drain) {
      return drain.replaces == fill.tile;
    });
  };
  const Fill *fill = nullptr;
  for (const Fill &other : plan.fills)
    if (inPlace && canReplace(store, guard, other, grid) && !isTaken(other) &&
        (!fill || getColumns(other) < getColumns(*fill)))
      fill = &other;
  if (fill) {
    wg::RingOp ring = fill->ring;
    ring.setJoint(!ring.getDealt() && grid.getTeam() > 1);
    plan.isJoint |= ring.getJoint();
    return plan.drains.push_back({store, ring, fill->tile, guard});
  }
  // The halves of a tile follow each other through one ring.
  if (auto half = store.getTile().getDefiningOp<SliceOp>(); half && !guard)
    for (Drain drain : plan.drains)
      if (auto other = drain.store->getOperand(0).getDefiningOp<SliceOp>();
          other && other.getSource() == half.getSource() &&
          other.getType() == tile && !drain.replaces && !drain.guard)
        return plan.drains.push_back({store, drain.ring, nullptr, nullptr});

  auto ring = wg::RingOp::create(b, wg::RingType::get(b.getContext(), tile),
                                 /*stages=*/1, /*dealt=*/!guard,
                                 /*zeroed=*/false, /*joint=*/guard != nullptr);
  plan.isJoint |= ring.getJoint();
  plan.drains.push_back({store, ring, nullptr, guard});
}

void swa::planDrains(ImplicitLocOpBuilder &b, GridOp grid, RingPlan &plan) {
  grid.walk([&](StoreOp store) {
    RankedTensorType tile = store.getTile().getType();
    if (wg::isCopyable(store.getArray().getType(), store.getBox()) &&
        tile.getElementTypeBitWidth() == 16 && tile.getDimSize(1) > 1 &&
        tile.getDimSize(0) % 8 == 0)
      addDrain(b, grid, store, plan);
  });
}
