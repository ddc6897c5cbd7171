//===- SequenceGrid.cpp - Grids over the queries or the keys --------------===//
//
// The grid is (sequence, section, tile, lane). The lanes of a section are heads
// that run at the same time and share the L2 cache. Work grows with a query's
// position, so tiles of queries run backwards in the last section, forwards in
// the one before it, and so on; tiles of keys the other way. Work then varies
// smoothly from point to point and ends with the lightest, which is what lets a
// static assignment balance it.
//
//===----------------------------------------------------------------------===//

#include "SequenceGrid.h"

#include "Cache.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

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

HeadMask<Expr> swa::buildHeadMask(ImplicitLocOpBuilder &b,
                                  AttentionOpInterface op, Expr kvHead) {
  auto choose = [&](auto field) {
    auto entry = [&](int64_t head) {
      return field(getHeadMask(op.getMask(), head));
    };
    Expr chosen = constant(b, entry(0));
    for (int64_t head = 1; head < op.getKvHeads(); ++head)
      if (entry(head) != entry(head - 1))
        chosen = select(kvHead < head, chosen, entry(head));
    return chosen;
  };
  HeadMask<int64_t> widest = getWidestMask(op.getMask());
  HeadMask<Expr> mask{widest.causal, std::nullopt, std::nullopt, widest.chunk,
                      choose([](auto mask) { return mask.sinkTokens; })};
  if (widest.window)
    mask.window = choose([](auto mask) { return *mask.window; });
  if (widest.lookahead)
    mask.lookahead = choose([](auto mask) { return *mask.lookahead; });
  return mask;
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

/// How many KV heads run together. A narrow band is read by few tiles, and all
/// heads together read memory in the longest runs. A wide one is read by many,
/// and must stay cached between them. With fewer heads still, work would rise
/// and fall about once a round, and the same blocks would get the most of it.
static int64_t getSectionHeads(AttentionOpInterface op) {
  constexpr int64_t kWideBand = 2048, kWideSectionHeads = 8;
  int64_t heads = op.getKvHeads();
  if (getWidestMask(op.getMask()).window.value_or(kUnbounded) <= kWideBand)
    return heads;
  int64_t sectionHeads = min(heads, kWideSectionHeads);
  while (heads % sectionHeads != 0)
    --sectionHeads;
  return sectionHeads;
}

void swa::buildSequenceGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                            const GridShape &shape,
                            function_ref<void(const GridPoint &)> buildBody) {
  bool isKeys = shape.axis == Axis::Keys;
  Value offsets = isKeys ? op.getCuSeqlensK() : op.getCuSeqlensQ();
  Expr length = getLength(b, op, isKeys ? op.getK() : op.getQ());
  int64_t sectionHeads = getSectionHeads(op);
  int64_t sections = op.getKvHeads() / sectionHeads;
  int64_t lanes = sectionHeads * shape.lanesPerKvHead;

  Expr batch = offsets ? constant(b, 1) : getBatch(b, op);
  Expr tiles = offsets ? length / shape.positions + getSize(b, offsets, 0) + 1
                       : countTiles(length, shape.positions);
  auto grid = GridOp::create(
      b, ValueRange{batch, constant(b, sections), tiles, constant(b, lanes)},
      shape.team, shape.schedule);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());

  ValueRange point = grid.getPoint();
  Expr number(b, point[0]), section(b, point[1]), tile(b, point[2]);
  Expr laterSections = (batch - number) * sections - section - 1;
  tile =
      select(equal(laterSections & 1, isKeys ? 1 : 0), tiles - 1 - tile, tile);
  if (offsets)
    std::tie(number, tile) =
        findOwner(b, offsets, length, tile, shape.positions);
  Sequence sequence = readSequence(b, op, number);
  Expr first = tile * shape.positions;
  if (offsets)
    b.setInsertionPointToStart(
        scf::IfOp::create(b, first <
                                 (isKeys ? sequence.storedKeys : sequence.qLen))
            .thenBlock());
  buildBody(
      {.sequence = sequence,
       .first = first,
       .lane = section * lanes + Expr(b, point[3]),
       .member = shape.team == 1 ? constant(b, 0) : Expr(b, grid.getMember())});
}
