//===- Fills.cpp - The rings through which tiles arrive -------------------===//
//
// Tiles of one width that the whole team reads in passing share a ring, so keys
// and values alternate in it and any number of stages is useful. A tile gets a
// ring of its own if it would hold up that queue: because each member has a
// different one, or because it stays while others pass.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::swa;

/// Stages where the grid has no schedule, and of tiles waiting to be widened.
static constexpr int64_t kDefaultStages = 2;

/// Stages that are enough for tiles that have been widened.
static constexpr int64_t kWidenedStages = 4;

static ShapedType getTileType(Operation *load) {
  return cast<ShapedType>(load->getResult(0).getType());
}

/// Whether `part` is loaded, and in a shape that a buffer can hold.
static bool fitsBuffer(Value part) {
  Operation *load = part.getDefiningOp();
  if (!isa_and_present<LoadOp, LoadRowsOp>(load))
    return false;
  ShapedType tile = getTileType(load);
  SmallVector<int64_t> box = {1, 1, 1, tile.getDimSize(1)};
  if (auto boxed = dyn_cast<LoadOp>(load))
    box.assign(boxed.getBox());
  return wg::fitsBuffer(cast<MemRefType>(load->getOperand(0).getType()), box) &&
         tile.getDimSize(0) % 8 == 0 && tile.getDimSize(1) > 1;
}

/// The tile that `load`, if it is one, becomes before any consumer has to
/// touch it.
static std::optional<Fill> findFill(Operation *load) {
  if (load->getNumResults() != 1 || !fitsBuffer(load->getResult(0)))
    return std::nullopt;
  Fill fill{load->getResult(0), {load}, nullptr, nullptr, false};
  auto getSoleUser = [&]() -> Operation * {
    return fill.tile.hasOneUse() ? *fill.tile.user_begin() : nullptr;
  };

  if (auto concat = dyn_cast_if_present<ConcatOp>(getSoleUser());
      concat && llvm::all_of(concat.getParts(), [&](Value part) {
        return fitsBuffer(part) && part.hasOneUse() &&
               part.getParentBlock() == concat->getBlock();
      })) {
    if (concat.getParts().front() != fill.tile)
      return std::nullopt;
    fill.tile = concat;
    fill.loads = llvm::map_to_vector<3>(
        concat.getParts(), [](Value part) { return part.getDefiningOp(); });
  }
  if (getTileType(load).getElementTypeBitWidth() >= 16)
    return fill;
  auto widen = dyn_cast_if_present<arith::ExtFOp>(getSoleUser());
  if (!widen || widen->getBlock() != load->getBlock() ||
      cast<ShapedType>(widen.getType()).getElementTypeBitWidth() != 16)
    return std::nullopt;
  fill.tile = widen;
  return fill;
}

/// Whether `tile` is a left factor, or is read in a loop below its own block.
static bool stays(Value tile) {
  return llvm::any_of(tile.getUsers(), [&](Operation *user) {
    auto dot = dyn_cast<DotOp>(user);
    auto loop = user->getParentOfType<LoopLikeOpInterface>();
    return (loop && loop.isDefinedOutsideOfLoop(tile)) ||
           (dot && dot.getLhs() == tile) ||
           (isa<SliceOp>(user) && stays(user->getResult(0)));
  });
}

/// Whether `tile` could be in registers: it is no right factor, not even in
/// part or in a loop's next step.
static bool needsNoBuffer(Value tile) {
  return llvm::none_of(tile.getUsers(), [&](Operation *user) {
    auto dot = dyn_cast<DotOp>(user);
    return dot ? dot.getRhs() == tile || dot.getTransposedLhs()
               : isa<SliceOp, scf::ForOp, scf::YieldOp>(user);
  });
}

/// Whether `tile` is the transposed factor of a product, as keys are.
static bool isTransposed(Value tile) {
  return llvm::any_of(tile.getUsers(), [](Operation *user) {
    auto dot = dyn_cast<DotOp>(user);
    return dot ? dot.getTransposed()
               : isa<SliceOp>(user) && isTransposed(user->getResult(0));
  });
}

namespace {
class FillPlanner {
public:
  FillPlanner(ImplicitLocOpBuilder &b, GridOp grid, RingPlan &plan);
  void run();

private:
  bool wantsBuffer(Operation *op);
  /// Gives `fill` its rings, and adds it to the plan.
  void add(Fill fill);
  wg::RingOp createRing(ShapedType tile, int64_t stages, bool dealt,
                        bool zeroed);
  /// A shared ring's buffers grow to its tallest tile.
  wg::RingOp getSharedRing(ShapedType tile, int64_t stages, bool isKeys);

  ImplicitLocOpBuilder &b;
  GridOp grid;
  RingPlan &plan;
  /// For the team's tiles, and for each member's own.
  int64_t teamStages = kDefaultStages, ownStages = kDefaultStages;
  /// Finding and widening rows is more work than one warp has time for, so keys
  /// and values then have a ring each.
  bool findsRows;
  DenseMap<std::tuple<int64_t, Type, int>, wg::RingOp> sharedRings;
};
} // namespace

FillPlanner::FillPlanner(ImplicitLocOpBuilder &b, GridOp grid, RingPlan &plan)
    : b(b), grid(grid), plan(plan), findsRows(contains<LoadRowsOp>(grid)) {
  if (ScheduleAttr schedule = grid.getScheduleAttr()) {
    teamStages = schedule.getStages().value_or(teamStages);
    ownStages = schedule.getQueryStages().value_or(ownStages);
  }
}

bool FillPlanner::wantsBuffer(Operation *op) {
  auto load = dyn_cast<LoadOp>(op);
  if (!load || !needsNoBuffer(load))
    return true;
  if (ownStages == 0)
    return false;
  // Without the copy engine, a sector for each row does not repay a ring.
  if (!plan.isHopper && load.getType().getDimSize(1) <= kSectorColumns &&
      llvm::none_of(load->getUsers(), llvm::IsaPred<DotOp>))
    return false;
  // A few f32 are as well read straight into registers. A schedule says that
  // there are many, and how deep their ring is.
  return !load.getType().getElementType().isF32() ||
         llvm::any_of(load->getUsers(), llvm::IsaPred<DotOp>) ||
         (plan.isHopper && grid.getScheduleAttr() &&
          wg::isCopyable(load.getArray().getType(), load.getBox()));
}

wg::RingOp FillPlanner::createRing(ShapedType tile, int64_t stages, bool dealt,
                                   bool zeroed) {
  auto type = wg::RingType::get(b.getContext(), cast<RankedTensorType>(tile));
  return plan.rings.emplace_back(
      wg::RingOp::create(b, type, stages, dealt, zeroed));
}

wg::RingOp FillPlanner::getSharedRing(ShapedType tile, int64_t stages,
                                      bool isKeys) {
  wg::RingOp &ring =
      sharedRings[{tile.getDimSize(1), tile.getElementType(), isKeys}];
  if (!ring)
    ring = createRing(tile, stages, /*dealt=*/false, /*zeroed=*/false);
  if (ring.getType().getTile().getDimSize(0) < tile.getDimSize(0))
    ring.getRing().setType(
        wg::RingType::get(b.getContext(), cast<RankedTensorType>(tile)));
  return ring;
}

void FillPlanner::add(Fill fill) {
  auto tile = cast<ShapedType>(fill.tile.getType());
  bool dealt = llvm::any_of(
      fill.loads, [&](Operation *part) { return plan.varying.contains(part); });
  bool padded = llvm::any_of(fill.loads, [](Operation *part) {
    auto boxed = dyn_cast<LoadOp>(part);
    return boxed &&
           wg::countRows(boxed.getBox()) < boxed.getType().getDimSize(0);
  });
  bool ownRing = dealt || padded || stays(fill.tile);
  bool isKeys = findsRows && isTransposed(fill.tile);
  Type narrow = getTileType(fill.loads.front()).getElementType();
  bool widens = narrow != tile.getElementType();
  // Only copies hide the latency of memory, and a narrow buffer is half a
  // wide one.
  int64_t wideStages =
      widens ? std::min(teamStages, kWidenedStages) : teamStages;
  fill.hasOwnRing = ownRing;
  // The tiles of a sweep need the deeper ring even if each member has its
  // own.
  bool isSwept =
      isa<scf::ForOp>(fill.loads.front()->getParentOp()) && !stays(fill.tile);
  fill.ring = ownRing ? createRing(tile,
                                   isSwept ? wideStages
                                           : std::max<int64_t>(ownStages, 1),
                                   dealt, padded)
                      : getSharedRing(tile, wideStages, isKeys);
  if (widens)
    fill.narrowRing =
        ownRing ? createRing(tile.clone(narrow), kDefaultStages,
                             /*dealt=*/false, padded)
                : getSharedRing(tile.clone(narrow),
                                kDefaultStages + 2 * (teamStages - wideStages),
                                isKeys);
  plan.fills.push_back(fill);
}

void FillPlanner::run() {
  grid.walk([&](Operation *load) {
    std::optional<Fill> fill = findFill(load);
    if (fill && (fill->tile != load->getResult(0) || wantsBuffer(load)))
      add(*fill);
  });

  // Two rings that would have been one share its stages.
  for (auto [key, keys] : sharedRings) {
    auto [columns, element, isKeys] = key;
    wg::RingOp values = sharedRings.lookup({columns, element, false});
    if (!isKeys || !values)
      continue;
    keys.setStages(std::max<uint64_t>(keys.getStages() / 2, 1));
    values.setStages(llvm::divideCeil(values.getStages(), 2));
  }
}

void swa::planFills(ImplicitLocOpBuilder &b, GridOp grid, RingPlan &plan) {
  FillPlanner(b, grid, plan).run();
}
