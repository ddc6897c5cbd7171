//===- QueryTile.cpp - The queries at a point of the grid -----------------===//
//
// The grid is (sequence, section, tile, lane). The lanes of a section are heads
// that run at the same time and share the L2 cache. Tiles run backwards in the
// last section, forwards in the one before it, and so on. Work grows with the
// position, so it then varies smoothly from point to point and ends with the
// lightest, which is what lets a static assignment balance it.
//
//===----------------------------------------------------------------------===//

#include "QueryTile.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

static Expr constant(ImplicitLocOpBuilder &b, int64_t value) {
  return Expr::constant(b, b.getI32Type(), value);
}

static Expr getSize(ImplicitLocOpBuilder &b, Value array, unsigned dim) {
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

/// The mask of `kvHead`, which is known only at run time.
static HeadMask<Expr> buildHeadMask(ImplicitLocOpBuilder &b, AttentionOp op,
                                    Expr kvHead) {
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

namespace {
/// Where a sequence lies in the arrays, and which of its tiles is meant.
struct Place {
  Expr sequence, queryBase, qLen, keyBase, kvLen, tile;
  /// Whether this is a sequence, and not the rows past the last packed one.
  Expr isReal;
};
} // namespace

/// Packed sequence `s` owns the slots from `cu_seqlens_q[s] / positions + s`
/// on. They are enough for its tiles, and a binary search finds the owner
/// without a table. The rows past the last sequence are one more, without keys.
static Place findPackedPlace(ImplicitLocOpBuilder &b, AttentionOp op, Expr slot,
                             int64_t positions) {
  Expr tokens = getSize(b, op.getQ(), 0), keys = getSize(b, op.getK(), 0);
  Expr batch = getSize(b, op.getCuSeqlensQ(), 0) - 1;
  auto getQueryBase = [&](Expr sequence) {
    return min(readPosition(b, op.getCuSeqlensQ(), sequence), tokens);
  };
  auto getFirstSlot = [&](Expr sequence) {
    return getQueryBase(sequence) / positions + sequence;
  };

  SmallVector<Value> range = {constant(b, 0), batch};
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
  Expr isReal = sequence < batch, next = min(sequence + 1, batch);
  Expr queryBase = getQueryBase(sequence);
  Expr keyBase = min(readPosition(b, op.getCuSeqlensK(), sequence), keys);
  Expr keyEnd = min(readPosition(b, op.getCuSeqlensK(), next), keys);
  return {.sequence = max(min(sequence, batch - 1), 0),
          .queryBase = queryBase,
          .qLen = select(isReal, getQueryBase(next), tokens) - queryBase,
          .keyBase = keyBase,
          .kvLen = max(keyEnd - keyBase, 0),
          .tile = max(slot - getFirstSlot(sequence), 0),
          .isReal = isReal};
}

/// How many KV heads run together. A narrow band is read by few tiles, and all
/// heads together read memory in the longest runs. A wide one is read by many,
/// and must stay cached between them.
static int64_t getSectionHeads(AttentionOp op) {
  constexpr int64_t kWideBand = 2048, kWideSectionHeads = 8;
  int64_t heads = op.getKvHeads();
  if (getWidestMask(op.getMask()).window.value_or(kUnbounded) <= kWideBand)
    return heads;
  int64_t sectionHeads = min(heads, kWideSectionHeads);
  while (heads % sectionHeads != 0)
    --sectionHeads;
  return sectionHeads;
}

void swa::buildQueryGrid(ImplicitLocOpBuilder &b, AttentionOp op,
                         const Schedule &schedule,
                         function_ref<void(const QueryTile &)> buildBody) {
  int64_t positions = schedule.team * (schedule.queryTile / schedule.heads);
  int64_t group = op.getQHeads() / op.getKvHeads();
  int64_t columnTiles = countTiles(op.getVDim(), schedule.valueTile);
  int64_t sections = op.getKvHeads() / getSectionHeads(op);
  int64_t lanes = op.getQHeads() / sections / schedule.heads * columnTiles;

  Expr qLen = getSize(b, op.getQ(), op.getLengthDim(op.getQ()));
  Expr batch = op.isPacked() ? constant(b, 1) : getSize(b, op.getQ(), 0);
  Expr tiles = op.isPacked()
                   ? qLen / positions + getSize(b, op.getCuSeqlensQ(), 0)
                   : countTiles(qLen, positions);
  auto grid = GridOp::create(
      b, ValueRange{batch, constant(b, sections), tiles, constant(b, lanes)},
      schedule.team, op.getScheduleAttr());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());

  ValueRange point = grid.getPoint();
  Expr sequence(b, point[0]), section(b, point[1]), tile(b, point[2]);
  Expr laterSections = (batch - sequence) * sections - section - 1;
  tile = select(equal(laterSections & 1, 0), tiles - 1 - tile, tile);
  Expr lane = section * lanes + Expr(b, point[3]);
  Expr qHead = lane / columnTiles * schedule.heads;

  Expr zero = constant(b, 0);
  Place place = op.isPacked()
                    ? findPackedPlace(b, op, tile, positions)
                    : Place{sequence,
                            zero,
                            qLen,
                            zero,
                            getSize(b, op.getK(), op.getLengthDim(op.getK())),
                            tile,
                            equal(zero, 0)};
  Expr firstQuery = place.tile * positions;
  if (op.isPacked())
    b.setInsertionPointToStart(
        scf::IfOp::create(b, firstQuery < place.qLen).thenBlock());

  Expr kvLen = place.kvLen, kvFirst = zero;
  if (op.getKvLen())
    kvLen = min(kvLen, readPosition(b, op.getKvLen(), place.sequence));
  if (op.getKvFirst())
    kvFirst = readPosition(b, op.getKvFirst(), place.sequence);
  Expr qStart = op.getQStart() ? readPosition(b, op.getQStart(), place.sequence,
                                              -kMaxPosition)
                               : kvLen - place.qLen;
  Expr anchors = zero;
  if (Value array = op.getKAnchor())
    anchors =
        select(place.isReal, getSize(b, array, op.getLengthDim(array)), 0);

  Expr kvHead = qHead / group;
  buildBody({.sequence = place.sequence,
             .queryBase = place.queryBase,
             .keyBase = place.keyBase,
             .qLen = place.qLen,
             .qStart = qStart,
             .firstQuery = firstQuery,
             .member = schedule.team == 1 ? zero : Expr(b, grid.getMember()),
             .qHead = qHead,
             .kvHead = kvHead,
             .column = lane % columnTiles * schedule.valueTile,
             .geometry = {buildHeadMask(b, op, kvHead), {kvFirst, kvLen}},
             .anchors = anchors});
}
