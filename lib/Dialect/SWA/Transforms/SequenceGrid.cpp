//===- SequenceGrid.cpp - Grids over the queries or the keys --------------===//
//
// The grid is (section, tile, unit, lane), where a *unit* is a KV head of a
// sequence. The units of a section run at the same time and share the L2 cache.
// Work grows with a query's position, so tiles of queries run backwards in the
// last section, forwards in the one before it, and so on; tiles of keys the
// other way. Work then varies smoothly from point to point and ends with the
// lightest, which is what lets a static assignment balance it.
//
//===----------------------------------------------------------------------===//

#include "SequenceGrid.h"

#include "Cache.h"
#include "ScalarProgram.h"

#include "swa/Dialect/SWA/Transforms/Schedule.h"
#include "swa/Dialect/SWA/Utils/HeadMasks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;

static Expr constant(ImplicitLocOpBuilder &b, int64_t value) {
  return Expr::constant(b, b.getI32Type(), value);
}

Expr swa::getSize(ImplicitLocOpBuilder &b, Value array, unsigned dim) {
  return Expr(b, b.createOrFold<memref::DimOp>(array, dim)).to(b.getI32Type());
}

Expr swa::readEntry(ImplicitLocOpBuilder &b, Value operand, Expr index) {
  auto list = dyn_cast<MemRefType>(operand.getType());
  if (!list)
    return {b, operand};
  if (list.getDimSize(0) == 1)
    index = constant(b, 0);
  return {b,
          memref::LoadOp::create(b, operand, index.to(b.getIndexType()).get())};
}

/// Reads a position. Nobody has checked one that lives on the device, so it is
/// clamped: a wrong one must not lead outside the arrays.
static Expr readPosition(ImplicitLocOpBuilder &b, Value operand, Expr index,
                         int64_t least = 0) {
  Expr entry = readEntry(b, operand, index);
  if (entry.getType().isIndex())
    entry = entry.to(b.getI64Type());
  return max(min(entry, kMaxPosition), least).to(b.getI32Type());
}

/// `getEntry(index)`, for an index below `count` that is known only at run
/// time.
static Expr lookUp(ImplicitLocOpBuilder &b, Expr index, int64_t count,
                   function_ref<int64_t(int64_t)> getEntry) {
  Expr entry = constant(b, getEntry(0));
  for (int64_t i = 1; i < count; ++i)
    if (getEntry(i) != getEntry(i - 1))
      entry = select(index < i, entry, getEntry(i));
  return entry;
}

HeadMask<Expr> swa::buildHeadMask(ImplicitLocOpBuilder &b,
                                  AttentionOpInterface op, Expr kvHead) {
  return pickHeadMask(op.getMask(), [&](ArrayRef<int64_t> entries) {
    return lookUp(b, kvHead, std::ssize(entries),
                  [&](int64_t head) { return entries[head]; });
  });
}

Expr swa::getBatch(ImplicitLocOpBuilder &b, AttentionOpInterface op) {
  return op.isPacked() ? getSize(b, op.getCuSeqlensQ(), 0) - 1
                       : getSize(b, op.getQ(), 0);
}

static Expr getLength(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                      Value array) {
  return getSize(b, array, op.getLengthDim(array));
}

Sequence swa::readSequence(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                           Expr number) {
  Expr zero = constant(b, 0), batch = getBatch(b, op);
  Expr isReal =
      op.isPacked() ? (-1 < number) & (number < batch) : equal(zero, 0);
  auto getSpan = [&](Expr length, Value offsets) -> std::pair<Expr, Expr> {
    if (!offsets)
      return {zero, length};
    auto getBound = [&](Expr index) {
      return min(readPosition(b, offsets, index), length);
    };
    Expr base = select(number < 0, 0, getBound(max(number, 0)));
    Expr end = select(number < batch, getBound(min(number + 1, batch)), length);
    return {base, max(end - base, 0)};
  };
  auto [queryBase, qLen] =
      getSpan(getLength(b, op, op.getQ()), op.getCuSeqlensQ());
  Expr slots = Cache(b, op).countSlots();
  auto [keyBase, storedKeys] =
      getSpan(op.getPageTable() ? constant(b, kMaxPosition) : slots,
              op.getCuSeqlensK());
  if (op.getPageTable()) {
    keyBase = zero;
    storedKeys = op.getKvLen() ? slots : min(storedKeys, slots);
  }

  Expr index = op.isPacked() ? max(min(number, batch - 1), 0) : number;
  Interval<Expr> keys{zero, select(isReal, storedKeys, 0)};
  if (op.getKvLen())
    keys.end = min(keys.end, readPosition(b, op.getKvLen(), index));
  if (op.getKvFirst())
    keys.begin = readPosition(b, op.getKvFirst(), index);
  return {.index = index,
          .queryBase = queryBase,
          .keyBase = keyBase,
          .qLen = qLen,
          .qStart = op.getQStart()
                        ? readPosition(b, op.getQStart(), index, -kMaxPosition)
                        : keys.end - qLen,
          .storedKeys = storedKeys,
          .keys = keys,
          .anchors = op.getKAnchor()
                         ? select(isReal, getLength(b, op, op.getKAnchor()), 0)
                         : zero};
}

/// Packed sequence `s` owns the slots from `offsets[s] / positions + s + 1` on.
/// They are enough for its tiles, and a binary search finds the owner without a
/// table. Returns the sequence, which is -1 before the first, and its tile.
static std::pair<Expr, Expr> findOwner(ImplicitLocOpBuilder &b, Value offsets,
                                       Expr tokens, Expr slot,
                                       int64_t positions) {
  auto getFirstSlot = [&](Expr sequence) {
    Expr offset = min(readPosition(b, offsets, max(sequence, 0)), tokens);
    return select(sequence < 0, 0, offset / positions + sequence + 1);
  };
  SmallVector<Value> range = {constant(b, -1), getSize(b, offsets, 0) - 1};
  auto search = scf::WhileOp::create(
      b, ValueRange(range).getTypes(), range,
      [&](OpBuilder &, Location, ValueRange range) {
        scf::ConditionOp::create(b, Expr(b, range[0]) < Expr(b, range[1]),
                                 range);
      },
      [&](OpBuilder &, Location, ValueRange range) {
        Expr low(b, range[0]), high(b, range[1]);
        Expr middle = (low + high + 1) / 2;
        Expr reached = getFirstSlot(middle) <= slot;
        scf::YieldOp::create(b, ValueRange{select(reached, middle, low),
                                           select(reached, high, middle - 1)});
      });

  Expr sequence(b, search.getResult(0));
  return {sequence, max(slot - getFirstSlot(sequence), 0)};
}

bool swa::hasUnevenHeads(AttentionOpInterface op) {
  return !llvm::all_equal(op.getMask().getWindow());
}

bool swa::hasUnevenWork(AttentionOpInterface op) {
  constexpr int64_t kNarrowBand = 256;
  HeadMask<int64_t> mask = getWidestMask(op.getMask());
  return mask.lookahead &&
         mask.window.value_or(kUnbounded) + *mask.lookahead > kNarrowBand;
}

/// How many KV heads can run together. All of them read memory in the longest
/// runs, but a band must stay cached for all the tiles that read it.
static int64_t countCachedHeads(AttentionOpInterface op, Axis axis) {
  constexpr int64_t kCacheBytes = 16 << 20, kOpenBand = 4096;
  int64_t bandBytes =
      min(getWidestMask(op.getMask()).window.value_or(kOpenBand), kOpenBand) *
      2 * (op.getDim() + op.getVDim()) *
      (axis == Axis::Keys ? op.getGroup() : 1);
  int64_t heads =
      std::clamp<int64_t>(kCacheBytes / bandBytes, 1, op.getKvHeads());
  while (op.getKvHeads() % heads != 0)
    --heads;
  return heads;
}

namespace {
struct Sections {
  Expr count, units;
  /// How many units the first section lacks.
  Expr missing;
};
} // namespace

/// Cuts `units`, each of so many `points`, into sections.
static Sections cutSections(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                            const GridShape &shape, Expr units, Expr points) {
  // If work rose and fell about once a round, the same blocks would get the
  // most of it each time. A section therefore lasts two rounds of an H100, or
  // four if they are of keys, whose points are few and long.
  int64_t leastPoints = (shape.axis == Axis::Keys ? 528 : 264) *
                        shape.schedule.getBlocks().value_or(1);
  Expr zero = constant(b, 0);
  int64_t heads = hasUnevenHeads(op) ? 1 : countCachedHeads(op, shape.axis);
  if (isSmall(op))
    return {zero + 1, units, zero};
  if (!hasUnevenWork(op) && !hasUnevenHeads(op))
    return {units / heads, zero + heads, zero};

  auto divideUp = [](Expr count, Expr size) {
    return (count + size - 1) / size;
  };
  Expr least = max(divideUp(zero + leastPoints, max(points, 1)), heads);
  Expr size = max(divideUp(units, max(units / least, 1)), 1);
  Expr count = divideUp(units, size);
  return {count, size, count * size - units};
}

/// The sequence and the KV head of `unit`. Heads with wider windows come first,
/// each with all its sequences.
static std::pair<Expr, Expr> locateUnit(ImplicitLocOpBuilder &b,
                                        AttentionOpInterface op, Expr unit,
                                        Expr batch) {
  int64_t heads = op.getKvHeads();
  if (!hasUnevenHeads(op))
    return {unit / heads, unit % heads};
  auto order = llvm::to_vector(llvm::seq(heads));
  llvm::sort(order, [windows = op.getMask().getWindow()](int64_t x, int64_t y) {
    return std::pair(-windows[x], x) < std::pair(-windows[y], y);
  });
  return {unit % batch,
          lookUp(b, unit / batch, heads, [&](int64_t i) { return order[i]; })};
}

void swa::buildSequenceGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                            const GridShape &shape,
                            function_ref<void(const GridPoint &)> buildBody) {
  bool isKeys = shape.axis == Axis::Keys;
  Value offsets = isKeys ? op.getCuSeqlensK() : op.getCuSeqlensQ();
  Expr length = getLength(b, op, isKeys ? op.getK() : op.getQ());
  Expr batch = offsets ? constant(b, 1) : getBatch(b, op);
  Expr tiles = offsets ? length / shape.positions + getSize(b, offsets, 0) + 1
                       : countTiles(length, shape.positions);
  Expr segments = toI32(b, shape.sharing.segments);
  Expr lanes = segments * shape.lanesPerKvHead;
  Sections sections =
      cutSections(b, op, shape, batch * op.getKvHeads(), tiles * lanes);
  auto grid = GridOp::create(
      b, ValueRange{sections.count, tiles, sections.units, lanes}, shape.team,
      shape.schedule, shape.sharing.counter);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  auto goOnIf = [&](Expr condition) {
    b.setInsertionPointToStart(scf::IfOp::create(b, condition).thenBlock());
  };

  ValueRange point = grid.getPoint();
  Expr section(b, point[0]), tile(b, point[1]);
  Expr laterSections = sections.count - section - 1;
  tile =
      select(equal(laterSections & 1, isKeys ? 1 : 0), tiles - 1 - tile, tile);
  Expr unit = section * sections.units + Expr(b, point[2]) - sections.missing;
  if (!matchPattern(sections.missing.get(), m_Zero()))
    goOnIf(0 <= unit);
  auto [number, kvHead] = locateUnit(b, op, unit, batch);
  if (offsets)
    std::tie(number, tile) =
        findOwner(b, offsets, length, tile, shape.positions);
  Sequence sequence = readSequence(b, op, number);
  Expr first = tile * shape.positions;
  if (offsets)
    goOnIf(first < (isKeys ? sequence.storedKeys : sequence.qLen));
  Expr lane =
      matchPattern(lanes.get(), m_One()) ? constant(b, 0) : Expr(b, point[3]);
  buildBody(
      {.sequence = sequence,
       .first = first,
       .lane = kvHead * shape.lanesPerKvHead + lane / segments,
       .member = shape.team == 1 ? constant(b, 0) : Expr(b, grid.getMember()),
       .segment = lane % segments});
}

void swa::buildCounterReset(ImplicitLocOpBuilder &b, Value counter) {
  if (!counter)
    return;
  Expr one = constant(b, 1);
  buildLaneGrid(b, one, one, one, [&](Expr, Expr, Expr lane) {
    storeElement(b, constant(b, 0), counter, lane);
  });
}
