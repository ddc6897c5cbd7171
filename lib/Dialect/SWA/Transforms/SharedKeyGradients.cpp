//===- SharedKeyGradients.cpp - dk and dv of keys that all rows see -------===//
//
// Sink tokens and anchors are few, and each sums over every query. So the
// queries are cut into chunks, a member takes each, and a grid adds their sums.
//
//===----------------------------------------------------------------------===//

#include "KeyGradients.h"
#include "QuerySweep.h"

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
  struct Point {
    Sequence sequence;
    /// Which of the `parts` it is; the KV head; the first of its keys.
    Expr part, kvHead, first;
  };
  void buildGrid(Expr parts, int64_t team,
                 function_ref<void(const Point &)> buildBody);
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

void SharedKeys::buildGrid(Expr parts, int64_t team,
                           function_ref<void(const Point &)> buildBody) {
  auto grid = GridOp::create(
      b,
      ValueRange{getBatch(b, op), countTiles(parts, team),
                 pass.getI32(op.getKvHeads()),
                 countTiles(slots.end - slots.begin, schedule.keyTile)},
      team, schedule.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  ValueRange point = grid.getPoint();
  buildBody({readSequence(b, op, {b, point[0]}),
             team == 1 ? Expr(b, point[1])
                       : Expr(b, point[1]) * team + Expr(b, grid.getMember()),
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
  buildGrid(chunks, schedule.team, [&](const Point &point) {
    // All members take as many steps, so the last chunks may be empty.
    const Sequence &sequence = point.sequence;
    int64_t positions = schedule.queryTile / schedule.heads;
    Expr tiles = (countTiles(sequence.qLen, positions) + chunks - 1) / chunks;
    auto getBound = [&](Expr chunk) {
      return sequence.qStart + min(chunk * tiles * positions, sequence.qLen);
    };
    KeySet set(pass, kind, sequence, point.kvHead,
               {getBound(point.part), getBound(point.part + 1)});
    Expr first = set.keys.begin + point.first;
    QueryTiles visited{select(first < set.keys.end, tiles, 0),
                       set.positions.begin, pass.getI32(0)};
    SmallVector<Value> sums =
        sumKeyGradients(set, schedule, first, visited, wanted);
    for (auto [which, sum] : llvm::zip_equal(wanted, sums))
      pass.keySums.store(b, getSumsBox(point, point.part, which), sum);
  });
}

void SharedKeys::buildSumGrid() {
  // There is little to add, so latency rules: narrow tiles make many points,
  // and each step has the loads of several chunks in flight.
  constexpr int64_t kColumns = 8, kChunksPerStep = 8;
  int64_t columns = max(op.getDim(), op.getVDim());
  buildGrid(
      pass.getI32(columns / kColumns), /*team=*/1, [&](const Point &point) {
        Expr column = point.part * kColumns;
        auto getChunkBox = [&](Expr chunk, KeyGradient which) {
          RowBox box = getSumsBox(point, chunk, which);
          box.column = column;
          return box;
        };
        SmallVector<Value> sums = addChunks(
            pass,
            {pass.keySums, chunks, schedule.keyTile, kColumns, getChunkBox},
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
