//===- KeyGradients.cpp - The grids for dk and dv -------------------------===//

#include "QuerySweep.h"

using namespace mlir;
using namespace mlir::swa;

/// Creates a grid over the band's keys, `keys` of them to a point. Its body
/// writes every row of `dk` or `dv`; those of sink tokens as zeros.
static void
buildBandGrid(const Backward &pass, const Schedule &schedule, int64_t keys,
              function_ref<void(const KeySet &, const GridPoint &)> buildBody) {
  AttentionBackwardOp op = pass.op;
  Value parts = op.getBandSums();
  // Blocks that share a multiprocessor even out a plain band by themselves, and
  // have no registers to spare for a counter.
  bool isPlain = !op.isPacked() && !op.getKvLen() && !op.getKvFirst() &&
                 !op.getMask().getChunk() && !hasUnevenHeads(op);
  Value counter = schedule.blocks > 1 && isPlain ? Value() : op.getCounter();
  GridShape shape{.axis = Axis::Keys,
                  .positions = keys,
                  .lanesPerKvHead = 1,
                  .team = schedule.team,
                  .schedule = schedule.getAttr(pass.op.getContext()),
                  .sharing = {parts ? getSize(pass.b, parts, 0) : 1, counter}};
  buildSequenceGrid(pass.b, pass.op, shape, [&](const GridPoint &point) {
    KeySet set(pass, point.sequence, point.lane);
    if (parts)
      set.part = {point.segment, shape.sharing.segments};
    buildBody(set, point);
  });
}

namespace {
/// A tile of keys in an array that has a partial sum for each of `count` chunks
/// of the queries.
struct ChunkSums {
  const RowArray &array;
  Expr count;
  int64_t rows, columns;
  function_ref<RowBox(Expr chunk, KeyGradient which)> getBox;
};
} // namespace

/// Adds the chunks of `dk` and of `dv` in order, `perStep` in flight at a time.
static SmallVector<Value> addChunks(const Backward &pass,
                                    const ChunkSums &chunks, int64_t perStep) {
  ImplicitLocOpBuilder &b = pass.b;
  auto step = [&](Expr index, ArrayRef<Value> carried) {
    SmallVector<Expr> terms;
    for (int64_t chunk = 0; chunk < perStep; ++chunk)
      for (KeyGradient which : {DK, DV})
        terms.push_back(
            chunks.array.load(b, chunks.getBox(index * perStep + chunk, which),
                              chunks.rows, chunks.columns));
    SmallVector<Value> sums(carried);
    for (auto [number, term] : llvm::enumerate(terms))
      sums[number % 2] = Expr(b, sums[number % 2]) + term;
    return sums;
  };
  Value zeros = pass.getZeros(chunks.rows, chunks.columns);
  return llvm::map_to_vector(
      buildSteps(b, countTiles(chunks.count, perStep), {zeros, zeros}, step),
      [&](Value sum) -> Value {
        return Expr(b, sum).to(pass.q.getElementType());
      });
}

void swa::buildBandSums(const Backward &pass, const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  Schedule own = getBandSumSchedule(op, schedule);
  int64_t width = max(op.getDim(), op.getVDim());
  // Every row has been written, so packed sequences need not be told apart.
  auto grid = GridOp::create(
      b,
      ValueRange{op.isPacked() ? pass.getI32(1) : getBatch(b, op),
                 countTiles(getSize(b, op.getK(), op.getLengthDim(op.getK())),
                            own.keyTile),
                 pass.getI32(op.getKvHeads()),
                 pass.getI32(countTiles(width, own.valueTile))},
      /*team=*/1, own.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  auto get = [&](unsigned dim) { return Expr(b, grid.getPoint()[dim]); };
  RowBox box{.outer = {get(0)},
             .position = get(1) * own.keyTile,
             .positions = own.keyTile,
             .head = get(2),
             .column = get(3) * own.valueTile};
  auto getPartBox = [&](Expr part, KeyGradient which) {
    RowBox partial = box;
    partial.outer = {part, get(0)};
    partial.head = getSumsHead(box.head, which);
    return partial;
  };
  SmallVector<Value> sums =
      addChunks(pass,
                {pass.bandSums, getSize(b, op.getBandSums(), 0), own.keyTile,
                 own.valueTile, getPartBox},
                /*perStep=*/1);
  pass.dk.store(b, box, sums[DK]);
  pass.dv.store(b, box, sums[DV]);
}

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
  struct Point {
    Sequence sequence;
    /// Which of the `parts` it is; the KV head; the first of its keys.
    Expr part, kvHead, first;
  };
  void buildGrid(Expr parts, function_ref<void(const Point &)> buildBody);
  RowBox getSumsBox(const Point &point, Expr chunk, KeyGradient which) const;

  ImplicitLocOpBuilder &b;
  AttentionBackwardOp op;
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
      schedule(getSharedKeySchedule(op, schedule)), kind(kind),
      chunks(getSize(b, op.getKeySums(), 1)),
      slots{pass.getI32(0), pass.getI32(op.getSinkTokens())} {
  if (kind == KeyKind::Anchors)
    slots = {slots.end, getSize(b, op.getKeySums(), 2)};
}

void SharedKeys::buildGrid(Expr parts,
                           function_ref<void(const Point &)> buildBody) {
  auto grid = GridOp::create(
      b,
      ValueRange{getBatch(b, op), parts, pass.getI32(op.getKvHeads()),
                 countTiles(slots.end - slots.begin, schedule.keyTile)},
      /*team=*/1, schedule.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  ValueRange point = grid.getPoint();
  buildBody({readSequence(b, op, {b, point[0]}),
             {b, point[1]},
             {b, point[2]},
             Expr(b, point[3]) * schedule.keyTile});
}

RowBox SharedKeys::getSumsBox(const Point &point, Expr chunk,
                              KeyGradient which) const {
  return {.outer = {point.sequence.index, chunk},
          .position = slots.begin + point.first,
          .positions = schedule.keyTile,
          .head = getSumsHead(point.kvHead, which),
          .within = slots};
}

void SharedKeys::buildChunkGrid(KeyGradients wanted) {
  buildGrid(chunks, [&](const Point &point) {
    const Sequence &sequence = point.sequence;
    int64_t positions = schedule.queryTile / schedule.heads;
    Expr tiles = (countTiles(sequence.qLen, positions) + chunks - 1) / chunks;
    auto getBound = [&](Expr chunk) {
      return sequence.qStart +
             min(min(chunk * tiles, countTiles(sequence.qLen, positions)) *
                     positions,
                 sequence.qLen);
    };
    KeySet set(pass, kind, sequence, point.kvHead,
               {getBound(point.part), getBound(point.part + 1)});
    SmallVector<Value> sums = sumKeyGradients(
        set, schedule, set.keys.begin + point.first, pass.getI32(0), wanted);
    for (auto [which, sum] : llvm::zip_equal(wanted, sums))
      pass.keySums.store(b, getSumsBox(point, point.part, which), sum);
  });
  // It needs nothing of the band's grid, so it can fill that one's last round.
  cast<GridOp>(*std::prev(b.getInsertionPoint())).setIndependent(true);
}

void SharedKeys::buildSumGrid() {
  // There is little to add, so latency rules: narrow tiles make many points,
  // and each step has the loads of several chunks in flight.
  constexpr int64_t kColumns = 8, kChunksPerStep = 8;
  int64_t columns = max(op.getDim(), op.getVDim());
  buildGrid(pass.getI32(columns / kColumns), [&](const Point &point) {
    Expr column = point.part * kColumns;
    auto getChunkBox = [&](Expr chunk, KeyGradient which) {
      RowBox box = getSumsBox(point, chunk, which);
      box.column = column;
      return box;
    };
    SmallVector<Value> sums = addChunks(
        pass, {pass.keySums, chunks, schedule.keyTile, kColumns, getChunkBox},
        kChunksPerStep);

    const Sequence &sequence = point.sequence;
    bool isAnchor = kind == KeyKind::Anchors;
    Span keys = KeySet(pass, kind, sequence, point.kvHead, {0, 0}).keys;
    if (!isAnchor)
      keys = {sequence.keyBase + keys.begin, sequence.keyBase + keys.end};
    RowBox box{.outer = {sequence.index},
               .position = keys.begin + point.first,
               .positions = schedule.keyTile,
               .head = point.kvHead,
               .column = column,
               .within = keys};
    (isAnchor ? pass.dkAnchor : pass.dk).store(b, box, sums[DK]);
    (isAnchor ? pass.dvAnchor : pass.dv).store(b, box, sums[DV]);
  });
}

/// What each sweep over the queries sums.
static SmallVector<KeyGradients, 2> splitGradients(const Backward &pass,
                                                   const Schedule &schedule) {
  static constexpr KeyGradient kBoth[] = {DV, DK}, kAsLoaded[] = {DK, DV};
  if (sumsApart(pass.op, schedule))
    return {kBoth[0], kBoth[1]};
  // Consumers that refill their own buffers free the queries' first. Each copy
  // then has the time of one product to land.
  return {schedule.producers ? kBoth : kAsLoaded};
}

void swa::buildKeyGradients(const Backward &pass, const Schedule &schedule) {
  for (KeyGradients wanted : splitGradients(pass, schedule)) {
    Schedule own = llvm::is_contained(wanted, DK)
                       ? schedule
                       : getValueSweepSchedule(pass.op, schedule);
    buildBandGrid(pass, own, own.team * own.keyTile,
                  [&](const KeySet &set, const GridPoint &point) {
                    SmallVector<Value> sums = sumKeyGradients(
                        set, own, point.first, point.member, wanted);
                    for (auto [which, sum] : llvm::zip_equal(wanted, sums))
                      set.store(which, point.first + point.member * own.keyTile,
                                {pass.b, sum});
                  });
  }
}

void swa::buildPairedGradients(const Backward &pass, const Schedule &schedule) {
  buildBandGrid(pass, schedule, schedule.keyTile,
                [&](const KeySet &set, const GridPoint &point) {
                  buildPairedSweep(set, schedule, point.first, point.member);
                });
}

void swa::buildSharedKeyGradients(const Backward &pass,
                                  const Schedule &schedule) {
  for (auto [kind, exists] :
       {std::pair{KeyKind::SinkTokens, pass.op.getSinkTokens() > 0},
        {KeyKind::Anchors, pass.op.getKAnchor() != nullptr}}) {
    if (!exists)
      continue;
    SharedKeys keys(pass, schedule, kind);
    for (KeyGradients wanted : splitGradients(pass, schedule))
      keys.buildChunkGrid(wanted);
    keys.buildSumGrid();
  }
}
