//===- Consumer.cpp - The program of the warpgroups that multiply ---------===//
//
// A received tile stays in shared memory for as long as only products and
// slices use it, also around the back edge of a loop. The block that holds a
// buffer waits for it before its first use and releases it after its last,
// unless it hands it on to a loop or to the loop's next step.
//
//===----------------------------------------------------------------------===//

#include "Roles.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;

static wg::BufferType getBufferType(Value value) {
  return dyn_cast<wg::BufferType>(value.getType());
}

namespace {
class ConsumerBuilder {
public:
  ConsumerBuilder(bool lhsInRegisters, bool usesWgmma)
      : lhsInRegisters(lhsInRegisters), usesWgmma(usesWgmma) {}

  /// Takes `tile` from `ring` instead of loading it.
  Value receive(Value tile, wg::RingOp ring);

  /// Rewrites the ops of `role`, once all its tiles are received.
  LogicalResult convertRole(Block *role) {
    role->walk([&](DotOp dot) {
      computedFactors.insert(dot.getLhsMutable().get().getType());
    });
    return convert(role);
  }

  /// Waits for and releases every buffer.
  LogicalResult synchronize();

private:
  LogicalResult convert(Block *block);
  LogicalResult convert(DotOp dot);
  LogicalResult convert(scf::ForOp loop);
  void convert(SliceOp slice);

  /// Makes `use` take its tile from registers.
  void read(OpOperand &use);

  /// Whether a left factor that a loop reuses is read into registers once.
  bool lhsInRegisters;
  bool usesWgmma;
  /// The types of the left factors that are in registers anyway.
  DenseSet<Type> computedFactors;
  /// The buffers that some block holds; not their slices.
  SmallVector<Value> buffers;
  DenseMap<std::pair<Value, Block *>, Value> reads;
};
} // namespace

Value ConsumerBuilder::receive(Value tile, wg::RingOp ring) {
  Operation *op = tile.getDefiningOp();
  ImplicitLocOpBuilder b(op->getLoc(), op);
  int64_t rows = cast<ShapedType>(tile.getType()).getDimSize(0);
  Value buffer = wg::ReceiveOp::create(b, ring.getType().getBuffer(rows), ring);
  tile.replaceAllUsesWith(buffer);
  buffers.push_back(buffer);
  return buffer;
}

void ConsumerBuilder::read(OpOperand &use) {
  Value buffer = use.get();
  if (!getBufferType(buffer))
    return;
  // In the buffer's own block, unless a branch there needs it alone.
  Block *block = buffer.getParentBlock();
  auto isArithmetic = [](Operation *user) {
    return !isa<DotOp, scf::ForOp, scf::YieldOp, wg::MmaOp>(user);
  };
  SmallVector<Operation *> users(buffer.getUsers());
  Operation *owner = use.getOwner();
  if (isa<scf::IfOp>(owner->getParentOp()) &&
      owner->getParentOp()->getBlock() == block && isArithmetic(owner) &&
      llvm::all_of(users, [&](Operation *user) {
        return !isArithmetic(user) || user->getBlock() == owner->getBlock();
      }))
    block = owner->getBlock();
  Value &tile = reads[{buffer, block}];
  if (!tile) {
    // Ahead of every use.
    Operation *first = nullptr;
    for (Operation *user : users)
      if (user = block->findAncestorOpInBlock(*user);
          user && (!first || user->isBeforeInBlock(first)))
        first = user;
    ImplicitLocOpBuilder b(buffer.getLoc(), first);
    tile = wg::ReadOp::create(b, buffer);
  }
  use.set(tile);
}

LogicalResult ConsumerBuilder::convert(Block *block) {
  for (Operation &op : llvm::make_early_inc_range(*block)) {
    if (auto dot = dyn_cast<DotOp>(op)) {
      if (failed(convert(dot)))
        return failure();
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      if (failed(convert(loop)))
        return failure();
    } else if (isa<SliceOp>(op) && getBufferType(op.getOperand(0))) {
      convert(cast<SliceOp>(op));
    } else if (!isa<scf::YieldOp>(op) || !isa<scf::ForOp>(op.getParentOp())) {
      if (isa<wg::WriteOp>(op))
        read(op.getOpOperand(0));
      else if (!isa<wg::WGDialect>(op.getDialect()))
        for (OpOperand &use : op.getOpOperands())
          read(use);
      for (Region &region : op.getRegions())
        if (!region.empty() && failed(convert(&region.front())))
          return failure();
    }
  }
  return success();
}

LogicalResult ConsumerBuilder::convert(DotOp dot) {
  if (!getBufferType(dot.getRhsMutable().get()))
    return dot.emitOpError()
           << "needs its right factor in shared memory; expected a load of "
           << "f16, bf16, f32 or widened fp8, with a multiple of 8 rows of a "
              "multiple of "
           << "32 bytes";
  if (dot.getTransposedLhs() && !getBufferType(dot.getLhsMutable().get()))
    return dot.emitOpError()
           << "transposes its left factor; expected a load or a stack";
  // ptxas 13.0 can overwrite a left factor of `wgmma` that waits in registers
  // with another one of the same shape.
  if (wg::BufferType lhs = getBufferType(dot.getLhsMutable().get());
      lhs && lhsInRegisters && !dot.getTransposedLhs() &&
      !(usesWgmma && computedFactors.contains(lhs.getTile())))
    read(dot.getLhsMutable());
  read(dot.getAccMutable());

  ImplicitLocOpBuilder b(dot.getLoc(), dot);
  Value acc =
      matchPattern(dot.getAcc(), m_AnyZeroFloat()) ? Value() : dot.getAcc();
  Value future =
      wg::MmaOp::create(b, wg::FutureType::get(b.getContext(), dot.getType()),
                        dot.getLhsMutable().get(), dot.getRhsMutable().get(),
                        acc, dot.getTransposed(), dot.getTransposedLhs());
  dot.replaceAllUsesWith(wg::AwaitOp::create(b, future).getTile());
  dot.erase();
  return success();
}

LogicalResult ConsumerBuilder::convert(scf::ForOp loop) {
  for (OpOperand &init : loop.getInitArgsMutable()) {
    if (!getBufferType(init.get()))
      continue;
    for (Value carried :
         std::array<Value, 2>{loop.getTiedLoopRegionIterArg(&init),
                              loop.getTiedLoopResult(&init)}) {
      carried.setType(init.get().getType());
      buffers.push_back(carried);
    }
  }
  if (failed(convert(loop.getBody())))
    return failure();
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    OpOperand *yielded = loop.getTiedLoopYieldedValue(carried);
    if (!getBufferType(carried))
      read(*yielded);
    else if (yielded->get().getType() != carried.getType())
      return loop.emitOpError()
             << "starts with a loaded tile; expected each step to yield one "
             << "that is loaded alike";
  }
  return success();
}

void ConsumerBuilder::convert(SliceOp slice) {
  ImplicitLocOpBuilder b(slice.getLoc(), slice);
  Value source = slice.getSourceMutable().get();
  slice->replaceAllUsesWith(wg::SliceOp::create(
      b,
      wg::BufferType::get(slice.getType(), getBufferType(source).getCapacity()),
      source, slice.getIndex(), slice.getStep(), slice.getColumns()));
  slice.erase();
}

/// Adds the uses of `buffer` and of its slices.
static void collectUses(Value buffer, SmallVectorImpl<OpOperand *> &uses) {
  for (OpOperand &use : buffer.getUses()) {
    if (auto slice = dyn_cast<wg::SliceOp>(use.getOwner()))
      collectUses(slice, uses);
    else
      uses.push_back(&use);
  }
}

/// Where to wait for `buffer`, whose readers in its own block are `readers`. A
/// member that only adds its part to a stack need not wait for the others'.
static Operation *findWaiter(Value buffer, ArrayRef<OpOperand *> uses,
                             ArrayRef<Operation *> readers) {
  auto receive = buffer.getDefiningOp<wg::ReceiveOp>();
  bool isStack =
      receive && receive.getRing().getDefiningOp<wg::RingOp>().getJoint() &&
      llvm::any_of(receive.getRing().getUsers(), [&](Operation *user) {
        return isa<wg::AcquireOp>(user) &&
               wg::getRole(user) == wg::getRole(receive);
      });
  return isStack && uses.size() == 1 ? uses.front()->getOwner()
                                     : readers.front();
}

LogicalResult ConsumerBuilder::synchronize() {
  for (Value buffer : buffers) {
    Block *block = buffer.getParentBlock();
    SmallVector<OpOperand *> uses;
    collectUses(buffer, uses);
    SmallVector<Operation *> readers, heirs;
    for (OpOperand *use : uses) {
      Operation *user = use->getOwner();
      if (isa<scf::ForOp, scf::YieldOp>(user))
        heirs.push_back(user);
      else if (auto mma = dyn_cast<wg::MmaOp>(user))
        llvm::append_range(readers,
                           ArrayRef{user, *mma.getFuture().user_begin()});
      else
        readers.push_back(user);
    }
    for (Operation *&reader : readers)
      reader = block->findAncestorOpInBlock(*reader);
    llvm::sort(readers, std::mem_fn(&Operation::isBeforeInBlock));

    if (!heirs.empty() &&
        (heirs.size() > 1 || heirs[0]->getBlock() != block ||
         (!readers.empty() && !readers.back()->isBeforeInBlock(heirs[0]))))
      return emitError(buffer.getLoc()) << "a loaded tile is used after a loop "
                                           "has taken it over; expected "
                                        << "the loop to be its last use";

    ImplicitLocOpBuilder b(buffer.getLoc(), buffer.getContext());
    b.setInsertionPointAfterValue(buffer);
    if (!readers.empty())
      b.setInsertionPoint(findWaiter(buffer, uses, readers));
    if (!readers.empty() || heirs.empty())
      wg::WaitOp::create(b, buffer);
    if (!readers.empty())
      b.setInsertionPointAfter(readers.back());
    if (heirs.empty())
      wg::ReleaseOp::create(b, buffer);
  }
  return success();
}

/// Writes the tile that `op` takes into `buffer`, or else into the next one of
/// `ring`. With a `guard` around `op`, the other members only pass that on.
static void handOver(const RoleCopy &role, Operation *op, wg::RingOp ring,
                     Value buffer, Operation *guard) {
  ImplicitLocOpBuilder b(op->getLoc(), guard ? guard : op);
  bool isFresh = !buffer;
  if (isFresh)
    buffer = wg::AcquireOp::create(b, ring);
  b.setInsertionPoint(op);
  Value tile = op->getOperand(0);
  Value member = role.copy.lookup(GridOp(role.grid).getMember());
  wg::WriteOp::create(b, tile,
                      ring.getJoint() && !guard ? getOwnRows(b, buffer, member)
                                                : fitColumns(b, buffer, tile));
  if (guard)
    b.setInsertionPointAfter(guard);
  if (isFresh)
    wg::PublishOp::create(b, buffer);
}

LogicalResult swa::buildConsumer(const RoleCopy &role) {
  ScheduleAttr schedule = GridOp(role.grid).getScheduleAttr();
  ConsumerBuilder builder(schedule &&
                              schedule.getQueryInRegisters().value_or(false),
                          role.plan.isHopper);
  if (!role.plan.hasProducers)
    addOwnCopies(role);
  scf::IfOp work;
  if (role.workers && role.plan.hasProducers && GridOp(role.grid).getTeam() > 1)
    work = decideWork(role);
  DenseMap<Value, Value> buffers;
  for (const Fill &fill : role.plan.fills)
    buffers[fill.tile] =
        builder.receive(role.copy.lookup(fill.tile), fill.ring);
  for (Drain drain : role.plan.drains) {
    Operation *store = role.copy.lookup(drain.store);
    handOver(role, store, drain.ring, buffers.lookup(drain.replaces),
             drain.guard ? store->getParentOp() : nullptr);
    store->erase();
  }
  for (Exchange exchange : role.plan.exchanges) {
    Operation *stack = role.copy.lookup(exchange.stack.getOperation());
    handOver(role, stack, exchange.ring, /*buffer=*/nullptr, /*guard=*/nullptr);
    builder.receive(stack->getResult(0), exchange.ring);
    stack->erase();
  }
  if (failed(builder.convertRole(role.block)))
    return failure();
  if (failed(builder.synchronize()))
    return failure();
  if (GridOp(role.grid).getTeam() == 1 || !role.plan.hasProducers)
    return success();
  if (schedule && schedule.getTakeTurns().value_or(false))
    insertTurns(role.block, schedule.getOverlap().value_or(false),
                !role.plan.exchanges.empty());
  if (work)
    addIdlePath(work);
  return success();
}
