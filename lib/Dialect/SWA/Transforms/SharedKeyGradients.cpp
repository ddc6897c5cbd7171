//===- SharedKeyGradients.cpp - dk and dv of keys that all rows see -------===//
//
// Sink tokens and anchors are few, and each sums over every query. So the
// queries are cut into chunks, which run side by side, and a grid adds
// their sums.
//
//===----------------------------------------------------------------------===//

#include "QuerySweep.h"
#include "ScalarProgram.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
/// The sink tokens or the anchors, and their place in `key_sums`.
class SharedKeys {
public:
  SharedKeys(const Backward &pass, const Schedule &schedule, KeyKind kind);

  /// Sums `wanted` over each chunk of queries.
  void buildChunkGrid(KeyGradients wanted);
  /// Adds the chunks, in order.
  void buildSumGrid();

private:
  /// The sums of one lane, from `column` on.
  SmallVector<Value> addChunks(Expr sequence, Expr slot, Expr head,
                               Expr column) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionBackwardOp op;
  const Backward &pass;
  Schedule schedule;
  KeyKind kind;
  Expr chunks;
  /// The rows of `key_sums` that they take.
  Span slots;
};
} // namespace

SharedKeys::SharedKeys(const Backward &pass, const Schedule &schedule,
                       KeyKind kind)
    : b(pass.b), op(pass.op), pass(pass),
      schedule(getSharedKeySchedule(op, schedule, kind == KeyKind::Anchors)),
      kind(kind), chunks(getSize(b, op.getKeySums(), 1)),
      slots{pass.getI32(0), pass.getI32(op.getSinkTokens())} {
  if (kind == KeyKind::Anchors)
    slots = {slots.end, getSize(b, op.getKeySums(), 2)};
}

void SharedKeys::buildChunkGrid(KeyGradients wanted) {
  // Staggered members take a chunk each, and others a tile of keys.
  int64_t teamChunks = schedule.stagger ? schedule.team : 1;
  int64_t teamKeys = schedule.keyTile * schedule.team / teamChunks;
  auto grid =
      GridOp::create(b,
                     ValueRange{getBatch(b, op), countTiles(chunks, teamChunks),
                                pass.getI32(op.getKvHeads()),
                                countTiles(slots.end - slots.begin, teamKeys)},
                     schedule.team, schedule.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  auto get = [&](unsigned dim) { return Expr(b, grid.getPoint()[dim]); };
  Expr chunk = get(1) * teamChunks, kvHead = get(2);
  pass.skipUnlessDue(kvHead);
  Sequence sequence = readSequence(b, op, get(0));
  Expr teamFirst = get(3) * teamKeys, first = teamFirst;
  if (Expr member(b, grid.getMember()); schedule.stagger)
    chunk = chunk + member;
  else if (schedule.team > 1)
    first = first + member * schedule.keyTile;

  // All chunks take as many steps, so the last ones may be empty.
  int64_t positions = schedule.queryTile / schedule.heads;
  Expr tiles = (countTiles(sequence.qLen, positions) + chunks - 1) / chunks;
  auto getBound = [&](Expr chunk) {
    return sequence.qStart + min(chunk * tiles * positions, sequence.qLen);
  };
  KeySet set(pass, kind, sequence, kvHead,
             {getBound(chunk), getBound(chunk + 1)});
  QueryTiles visited{
      select(set.keys.begin + teamFirst < set.keys.end, tiles, 0),
      set.positions.begin, pass.getI32(0)};
  SmallVector<Value> sums =
      sumKeyGradients(set, schedule, set.keys.begin + first, visited, wanted);
  for (auto [which, sum] : llvm::zip_equal(wanted, sums))
    pass.keySums.store(b,
                       {.outer = {sequence.index, chunk},
                        .position = slots.begin + first,
                        .positions = schedule.keyTile,
                        .head = getSumsHead(kvHead, which),
                        .within = slots},
                       sum);
}

SmallVector<Value> SharedKeys::addChunks(Expr sequence, Expr slot, Expr head,
                                         Expr column) const {
  // There is little to add, so a lane reads several before it waits for any.
  constexpr int64_t kBatch = 8;
  auto addBatch = [&](Expr batch, ArrayRef<Value> carried) {
    SmallVector<Expr> terms;
    for (int64_t i : llvm::seq(kBatch))
      readRun(
          b, op.getKeySums(),
          {sequence, min(batch * kBatch + i, chunks - 1), slot, head, column},
          kLaneColumns, terms);
    SmallVector<Value> sums(carried);
    for (auto [number, term] : llvm::enumerate(terms)) {
      Value &sum = sums[number % kLaneColumns];
      sum = Expr(b, sum) +
            select(batch * kBatch + number / kLaneColumns < chunks, term, 0);
    }
    return sums;
  };
  Value zero = Expr::constant(b, b.getF32Type(), 0);
  return buildSteps(b, countTiles(chunks, kBatch),
                    SmallVector<Value>(kLaneColumns, zero), addBatch);
}

void SharedKeys::buildSumGrid() {
  bool isAnchor = kind == KeyKind::Anchors;
  int64_t keyLanes = op.getDim() / kLaneColumns;
  int64_t headLanes = keyLanes + op.getVDim() / kLaneColumns;
  auto buildLane = [&](Expr number, Expr key, Expr lane) {
    Sequence sequence = readSequence(b, op, number);
    Expr kvHead = lane / headLanes, isValue = keyLanes <= lane % headLanes;
    Expr column =
        (lane % headLanes - select(isValue, pass.getI32(keyLanes), 0)) *
        kLaneColumns;
    SmallVector<Value> sums = addChunks(
        sequence.index, slots.begin + key,
        select(isValue, getSumsHead(kvHead, DV), getSumsHead(kvHead, DK)),
        column);

    KeySet set(pass, kind, sequence, kvHead, {0, 0});
    RowBox box = set.getKeyBox(set.keys.begin + key, 1);
    box.column = column;
    auto store = [&](Expr isOwn, const RowArray &array) {
      buildGuarded(b, isOwn & (set.keys.begin + key < set.keys.end),
                   [&] { array.storeElements(b, box, sums); });
    };
    store(isValue ^ 1, isAnchor ? pass.dkAnchor : pass.dk);
    store(isValue, isAnchor ? pass.dvAnchor : pass.dv);
  };
  constexpr int64_t kBlocks = 4;
  buildLaneGrid(b, getBatch(b, op), slots.end - slots.begin,
                op.getKvHeads() * headLanes, buildLane, kBlocks);
}

static SmallVector<KeyKind, 2> listKinds(AttentionBackwardOp op) {
  SmallVector<KeyKind, 2> kinds;
  if (op.getSinkTokens() > 0)
    kinds.push_back(KeyKind::SinkTokens);
  if (op.getKAnchor())
    kinds.push_back(KeyKind::Anchors);
  return kinds;
}

void swa::buildSharedKeyChunks(const Backward &pass, const Schedule &schedule) {
  for (KeyKind kind : listKinds(pass.op))
    for (KeyGradients wanted : splitGradients(pass, schedule))
      SharedKeys(pass, schedule, kind).buildChunkGrid(wanted);
}

void swa::buildSharedKeySums(const Backward &pass, const Schedule &schedule) {
  for (KeyKind kind : listKinds(pass.op))
    SharedKeys(pass, schedule, kind).buildSumGrid();
}
