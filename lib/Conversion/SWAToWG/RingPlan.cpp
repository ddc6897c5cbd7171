//===- RingPlan.cpp - Which tiles go through which ring -------------------===//
//
// Tiles of one width that the whole team reads in passing share a ring, so keys
// and values alternate in it and any number of stages is useful. A tile gets a
// ring of its own if it would hold up that queue: because each member has a
// different one, or because it stays while others pass.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::swa;

/// Stages where the grid has no schedule, and of tiles waiting to be widened.
static constexpr int64_t kDefaultStages = 2;

/// Stages that are enough for tiles that have been widened.
static constexpr int64_t kWidenedStages = 4;

/// The 16-bit elements in a sector of global memory.
static constexpr int64_t kSectorColumns = 16;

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
  std::optional<int64_t> writer = findRunner(store, grid);
  return fill.hasOwnRing && !fill.ring.getZeroed() &&
         !(guard && (fill.ring.getDealt() || !writer)) &&
         fill.tile.getType() == tile.clone({rows, tile.getDimSize(1)}) &&
         fill.tile.getParentBlock() == block &&
         allReaders(fill.tile, [&](Operation *reader) {
           return block->findAncestorOpInBlock(*reader)->isBeforeInBlock(
                      place) &&
                  (!guard || findRunner(reader, grid) == writer);
         });
}

/// The branch around `op` that lets just one member make it, if `op` is a store
/// to a box that is the same for all.
static scf::IfOp findGuard(Operation *op, GridOp grid,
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

FailureOr<RingPlan> RingPlan::create(ImplicitLocOpBuilder &b, GridOp grid,
                                     const Chip &chip) {
  RingPlan plan;
  if (grid.getTeam() > 1)
    addVarying(grid.getMember(), plan.varying);
  // These may differ even between the warps of a member.
  DenseSet<Operation *> divergent;
  grid.walk([&](AnyOp any) { addVarying(any, divergent); });
  bool takesTurns = grid.getScheduleAttr() &&
                    grid.getScheduleAttr().getTakeTurns().value_or(false);
  if (failed(checkUniformPaths(grid, plan.varying, takesTurns)) ||
      failed(checkUniformPaths(grid, divergent, /*checksProducts=*/true)))
    return failure();
  plan.varying.insert_range(divergent);

  int64_t stages = kDefaultStages, ownStages = kDefaultStages;
  if (ScheduleAttr schedule = grid.getScheduleAttr()) {
    stages = schedule.getStages().value_or(stages);
    ownStages = schedule.getQueryStages().value_or(ownStages);
    plan.hasProducers = schedule.getProducers().value_or(true);
    plan.blocks = schedule.getBlocks().value_or(1);
  }
  bool keepsOwnInRegisters = ownStages == 0, multipliesF32 = false;
  ownStages = std::max<int64_t>(ownStages, 1);
  grid.walk([&](DotOp dot) {
    multipliesF32 |= dot.getRhs().getType().getElementType().isF32();
  });
  plan.isHopper = chip.isHopper() && plan.hasProducers && !multipliesF32;
  auto wantsBuffer = [&](Operation *op) {
    auto load = dyn_cast<LoadOp>(op);
    if (!load || !needsNoBuffer(load))
      return true;
    if (keepsOwnInRegisters)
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
  };

  auto createRing = [&](ShapedType tile, int64_t stages, bool dealt,
                        bool zeroed) {
    auto type = wg::RingType::get(b.getContext(), cast<RankedTensorType>(tile));
    return plan.rings.emplace_back(
        wg::RingOp::create(b, type, stages, dealt, zeroed));
  };
  // Finding and widening rows is more work than one warp has time for, so keys
  // and values then have a ring each.
  bool findsRows = contains<LoadRowsOp>(grid);
  // A shared ring's buffers grow to its tallest tile.
  DenseMap<std::tuple<int64_t, Type, int>, wg::RingOp> sharedRings;
  auto getSharedRing = [&](ShapedType tile, int64_t stages, bool isKeys) {
    wg::RingOp &ring =
        sharedRings[{tile.getDimSize(1), tile.getElementType(), isKeys}];
    if (!ring)
      ring = createRing(tile, stages, /*dealt=*/false, /*zeroed=*/false);
    if (ring.getType().getTile().getDimSize(0) < tile.getDimSize(0))
      ring.getRing().setType(
          wg::RingType::get(b.getContext(), cast<RankedTensorType>(tile)));
    return ring;
  };

  grid.walk([&](Operation *load) {
    std::optional<Fill> fill = findFill(load);
    if (!fill || (fill->tile == load->getResult(0) && !wantsBuffer(load)))
      return;
    auto tile = cast<ShapedType>(fill->tile.getType());
    bool dealt = llvm::any_of(fill->loads, [&](Operation *part) {
      return plan.varying.contains(part);
    });
    bool padded = llvm::any_of(fill->loads, [](Operation *part) {
      auto boxed = dyn_cast<LoadOp>(part);
      return boxed &&
             wg::countRows(boxed.getBox()) < boxed.getType().getDimSize(0);
    });
    bool ownRing = dealt || padded || stays(fill->tile);
    bool isKeys = findsRows && isTransposed(fill->tile);
    Type narrow = getTileType(load).getElementType();
    bool widens = narrow != tile.getElementType();
    // Only copies hide the latency of memory, and a narrow buffer is half a
    // wide one.
    int64_t wideStages = widens ? std::min(stages, kWidenedStages) : stages;
    fill->hasOwnRing = ownRing;
    // The tiles of a sweep need the deeper ring even if each member has its
    // own.
    bool isSwept = isa<scf::ForOp>(load->getParentOp()) && !stays(fill->tile);
    fill->ring = ownRing ? createRing(tile, isSwept ? wideStages : ownStages,
                                      dealt, padded)
                         : getSharedRing(tile, wideStages, isKeys);
    if (widens)
      fill->narrowRing =
          ownRing ? createRing(tile.clone(narrow), kDefaultStages,
                               /*dealt=*/false, padded)
                  : getSharedRing(tile.clone(narrow),
                                  kDefaultStages + 2 * (stages - wideStages),
                                  isKeys);
    plan.fills.push_back(*fill);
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

  if (!plan.hasProducers &&
      (takesTurns || llvm::any_of(plan.fills, [](const Fill &fill) {
         return fill.narrowRing;
       })))
    return grid.emitOpError() << "has no 'producers' in its schedule; expected "
                              << "them for fp8 and for 'take_turns'";
  // Only the copy engine repays a trip of the results through shared memory.
  if (!plan.isHopper) {
    if (failed(planCooperation(b, grid, plan)))
      return failure();
    return plan;
  }

  ScheduleAttr schedule = grid.getScheduleAttr();
  if (schedule) {
    // A widener cannot also copy into its rings, as it would have to for
    // anchors.
    SmallPtrSet<Operation *, 2> widened;
    for (const Fill &fill : plan.fills)
      if (fill.narrowRing)
        widened.insert(fill.ring);
    plan.hasWidener = schedule.getWidener().value_or(false) &&
                      !widened.empty() &&
                      llvm::all_of(plan.fills, [&](const Fill &fill) {
                        return fill.narrowRing || !widened.contains(fill.ring);
                      });
    plan.prefetchedSteps = schedule.getPrefetch().value_or(0);
  }
  bool inPlace = schedule && schedule.getInPlace().value_or(false);
  grid.walk([&](StoreOp store) {
    RankedTensorType tile = store.getTile().getType();
    if (!wg::isCopyable(store.getArray().getType(), store.getBox()) ||
        tile.getElementTypeBitWidth() != 16 || tile.getDimSize(1) == 1 ||
        tile.getDimSize(0) % 8 != 0)
      return;
    scf::IfOp guard = findGuard(store, grid, plan.varying);
    const Fill *fill = llvm::find_if(plan.fills, [&](const Fill &fill) {
      return inPlace && canReplace(store, guard, fill, grid) &&
             llvm::none_of(plan.drains, [&](const Drain &drain) {
               return drain.replaces == fill.tile;
             });
    });
    if (fill != plan.fills.end()) {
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

    auto ring =
        wg::RingOp::create(b, wg::RingType::get(b.getContext(), tile),
                           /*stages=*/1, /*dealt=*/!guard,
                           /*zeroed=*/false, /*joint=*/guard != nullptr);
    plan.isJoint |= ring.getJoint();
    plan.drains.push_back({store, ring, nullptr, guard});
  });
  if (failed(planCooperation(b, grid, plan)))
    return failure();
  return plan;
}
