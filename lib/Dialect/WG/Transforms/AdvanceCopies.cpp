//===- AdvanceCopies.cpp - Start the consumers' own copies early ----------===//
//
// A ring of `stages` buffers has room for a fill once the buffer `stages` fills
// earlier has been released. With two stages, where keys and values alternate:
//
//     before                        after
//                                   fill K[0], fill V[0]
//     for i:                        for i:
//       fill K[i], use, release       use K[i], release, fill K[i + 1]
//       fill V[i], use, release       use V[i], release, fill V[i + 1]
//
// First each innermost loop hands its fills to the step before, and then every
// fill rises as far as it has room. Each warp has released a buffer before it
// asks for it again, and all run the same program, so no order can deadlock.
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/WG/IR/WG.h"
#include "swa/Dialect/WG/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::wg {
#define GEN_PASS_DEF_ADVANCECOPIESPASS
#include "swa/Dialect/WG/Transforms/Passes.h.inc"
} // namespace mlir::wg

using namespace mlir;
using namespace mlir::wg;
using swa::Expr;

namespace {
/// The ops of one block that fill a buffer of a ring.
struct Fill {
  /// From `wg.acquire` to `wg.publish`, or one branch around those.
  SmallVector<Operation *> ops;
  /// The op of the block that frees the buffer again.
  Operation *release = nullptr;
  /// The op that takes the buffer, if it is in the block.
  Operation *receive = nullptr;
  /// An op that the fill need not rise above.
  Operation *ceiling = nullptr;
};

/// Each ring's fills in a block, in order.
using Fills = llvm::MapVector<Value, SmallVector<Fill>>;
} // namespace

static int64_t getStages(Value ring) {
  return static_cast<int64_t>(ring.getDefiningOp<RingOp>().getStages());
}

/// `op`, if it is an `OpTy` on a ring that copies fill, and not the members.
template <typename OpTy>
static OpTy matchCopied(Operation &op) {
  auto match = dyn_cast<OpTy>(op);
  return match && !match.getRing().template getDefiningOp<RingOp>().getJoint()
             ? match
             : nullptr;
}

/// Whether `op` is or holds a fill of `ring`, or without `ring` of any.
static bool holdsFill(Operation *op, Value ring = nullptr) {
  return op
      ->walk([&](Operation *inner) {
        bool isPart = isa<AcquireOp, CopyOp, CopyRowsOp, PublishOp>(inner);
        if (!isPart || !ring)
          return isPart ? WalkResult::interrupt() : WalkResult::advance();
        auto publish = dyn_cast<PublishOp>(inner);
        auto acquire =
            publish ? publish.getBuffer().getDefiningOp<AcquireOp>() : nullptr;
        return acquire && acquire.getRing() == ring ? WalkResult::interrupt()
                                                    : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Whether `op` only computes scalars, perhaps from tables in memory.
static bool isScalarWork(Operation *op) {
  std::optional<SmallVector<MemoryEffects::EffectInstance>> effects =
      getEffectsRecursively(op);
  return effects &&
         llvm::all_of(*effects,
                      [](const MemoryEffects::EffectInstance &effect) {
                        return isa<MemoryEffects::Read>(effect.getEffect());
                      }) &&
         llvm::none_of(op->getResultTypes(),
                       llvm::IsaPred<TensorType, BufferType>);
}

/// Whether some op of `users`, in the block of `value`, uses it.
static bool feeds(Value value, const SetVector<Operation *> &users) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    return users.contains(value.getParentBlock()->findAncestorOpInBlock(*user));
  });
}

static bool feeds(ValueRange values, const SetVector<Operation *> &users) {
  return llvm::any_of(values, [&](Value value) { return feeds(value, users); });
}

/// Moves `fill` up, with the scalars that it needs, but not above `release`.
static void raise(const Fill &fill, Value ring, Operation *release) {
  SetVector<Operation *> moved(llvm::from_range, fill.ops);
  Operation *place = nullptr;
  for (Operation *op = fill.ops.back()->getPrevNode(); op;
       op = op->getPrevNode()) {
    if (moved.contains(op))
      continue;
    bool isNeeded = feeds(op->getResults(), moved);
    if (op == release || op == fill.ceiling || holdsFill(op, ring) ||
        (isNeeded && !isScalarWork(op)))
      break;
    if (isNeeded)
      moved.insert(op);
    // Fills that rise to one place keep their order.
    else if (!isScalarWork(op) && (isa<scf::ForOp>(op) || !holdsFill(op)))
      place = op;
  }
  if (!place)
    return;
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           place->getIterator(), std::next(fill.ops.back()->getIterator()))))
    if (moved.contains(&op))
      op.moveBefore(place);
}

/// The ops of `fill` and all that they need of the body of `loop`, in order;
/// none if they cannot run a step early.
static SmallVector<Operation *> getSlice(const Fill &fill, scf::ForOp loop) {
  SetVector<Operation *> slice(llvm::from_range, fill.ops);
  SmallVector<Operation *> ordered;
  for (Operation &op : llvm::reverse(*loop.getBody())) {
    if (!slice.contains(&op) && !feeds(op.getResults(), slice))
      continue;
    if (slice.insert(&op) && !isScalarWork(&op))
      return {};
    ordered.push_back(&op);
  }
  if (feeds(loop.getRegionIterArgs(), slice))
    return {};
  return llvm::to_vector(llvm::reverse(ordered));
}

/// Repeats `slice` where `exists` holds. What is safe to compute anyway stays
/// ahead of the branch, where the fills that `shared` maps for can share it.
static Operation *cloneIf(ImplicitLocOpBuilder &b, Value exists,
                          ArrayRef<Operation *> slice, IRMapping &shared) {
  SmallVector<Operation *> guarded;
  for (Operation *op : slice) {
    auto isGuarded = [&](Value operand) {
      return llvm::is_contained(guarded, operand.getDefiningOp());
    };
    if (!isPure(op) || op->getNumRegions() > 0 ||
        llvm::any_of(op->getOperands(), isGuarded))
      guarded.push_back(op);
    else if (!shared.contains(op))
      b.clone(*op, shared);
  }
  auto branch = scf::IfOp::create(b, exists);
  OpBuilder inside(branch.thenYield());
  IRMapping own = shared;
  for (Operation *op : guarded)
    inside.clone(*op, own);
  return branch;
}

/// Has each step of `loop` start the fills of the next one, as many as their
/// ring holds. Those of the first step join `outerFills`.
static void rotate(scf::ForOp loop, Fills &fills, Fills &outerFills) {
  ImplicitLocOpBuilder before(loop.getLoc(), loop);
  ImplicitLocOpBuilder atEnd(loop.getLoc(), loop.getBody()->getTerminator());
  Expr next = Expr(atEnd, loop.getInductionVar()) + Expr(atEnd, loop.getStep());
  auto precedesEnd = [&](ImplicitLocOpBuilder &b, Value index) -> Value {
    return arith::CmpIOp::create(b,
                                 loop.getUnsignedCmp()
                                     ? arith::CmpIPredicate::ult
                                     : arith::CmpIPredicate::slt,
                                 index, loop.getUpperBound());
  };
  Value hasFirst = precedesEnd(before, loop.getLowerBound());
  Value hasNext = precedesEnd(atEnd, next);
  IRMapping inFirst, inNext;
  inFirst.map(loop.getInductionVar(), loop.getLowerBound());
  inNext.map(loop.getInductionVar(), next.get());

  for (auto &[ring, ofRing] : fills) {
    for (int64_t index :
         llvm::seq(std::min<int64_t>(std::ssize(ofRing), getStages(ring)))) {
      SmallVector<Operation *> slice = getSlice(ofRing[index], loop);
      if (slice.empty())
        break;
      outerFills[ring].push_back(
          {{cloneIf(before, hasFirst, slice, inFirst)}, loop});
      // To be a whole step ahead is enough, and leaves the warps some slack.
      ofRing.push_back({.ops = {cloneIf(atEnd, hasNext, slice, inNext)},
                        .ceiling = ofRing[index].receive});
      for (Operation *op : llvm::reverse(std::exchange(ofRing[index].ops, {})))
        op->erase();
    }
  }
}

/// The fill that starts with `acquire`, if the block also ends it.
static std::optional<Fill> findFill(AcquireOp acquire) {
  Fill fill{{acquire}};
  for (Operation *user : acquire->getUsers()) {
    if (user->getBlock() != acquire->getBlock() || !holdsFill(user))
      return std::nullopt;
    fill.ops.push_back(user);
  }
  llvm::sort(fill.ops, std::mem_fn(&Operation::isBeforeInBlock));
  if (!isa<PublishOp>(fill.ops.back()))
    return std::nullopt;
  return fill;
}

static Operation *findRelease(ReceiveOp receive) {
  for (Operation *user : receive->getUsers())
    if (isa<ReleaseOp>(user) && user->getBlock() == receive->getBlock())
      return user;
  return nullptr;
}

/// Whether each buffer is filled, received and released within one block, and
/// received before its ring's next one is filled or a nested block fills one.
static bool isSimple(Block &block) {
  DenseSet<Value> unreceived;
  SmallVector<ReceiveOp> received;
  for (Operation &op : block) {
    if (auto acquire = matchCopied<AcquireOp>(op)) {
      if (!findFill(acquire) || !unreceived.insert(acquire.getRing()).second)
        return false;
    } else if (auto receive = matchCopied<ReceiveOp>(op)) {
      if (!findRelease(receive) || !unreceived.erase(receive.getRing()))
        return false;
      received.push_back(receive);
    }
    if (op.getNumRegions() == 0)
      continue;
    auto isHeld = [&](ReceiveOp receive) {
      return op.isBeforeInBlock(findRelease(receive)) &&
             holdsFill(&op, receive.getRing());
    };
    if (llvm::any_of(received, isHeld) ||
        llvm::any_of(unreceived,
                     [&](Value ring) { return holdsFill(&op, ring); }))
      return false;
    for (Region &region : op.getRegions())
      if (!llvm::all_of(region, isSimple))
        return false;
  }
  return unreceived.empty();
}

static void advance(Block &block, Fills &outerFills) {
  Fills fills;
  bool isInnermost = true;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto acquire = matchCopied<AcquireOp>(op)) {
      fills[acquire.getRing()].push_back(*findFill(acquire));
    } else if (auto receive = matchCopied<ReceiveOp>(op)) {
      Fill &fill = fills[receive.getRing()].back();
      fill.receive = receive;
      fill.release = findRelease(receive);
    }
    isInnermost &=
        op.getNumRegions() == 0 || isa<CopyRowsOp>(op) || !holdsFill(&op);
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        advance(nested, fills);
  }
  // To look ahead from point to point costs more registers and instructions
  // than it saves, where another block hides the wait.
  if (auto loop = dyn_cast<scf::ForOp>(block.getParentOp());
      loop && isInnermost && !fills.empty())
    rotate(loop, fills, outerFills);

  for (auto &[ring, ofRing] : fills)
    for (auto [index, fill] : llvm::enumerate(ofRing))
      if (int64_t earlier = static_cast<int64_t>(index) - getStages(ring);
          !fill.ops.empty())
        raise(fill, ring, earlier < 0 ? nullptr : ofRing[earlier].release);
}

namespace {
struct AdvanceCopies : wg::impl::AdvanceCopiesPassBase<AdvanceCopies> {
  void runOnOperation() override {
    getOperation()->walk([](RolesOp roles) {
      Fills none;
      Block &consumer = roles.getConsumer().front();
      if (roles.getProducers().empty() && isSimple(consumer))
        advance(consumer, none);
    });
  }
};
} // namespace
