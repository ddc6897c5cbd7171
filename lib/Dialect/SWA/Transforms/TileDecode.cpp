//===- TileDecode.cpp - The tile program of decoding ----------------------===//
//
// A point of the grid sweeps all keys of some rows, or some segments of them.
//
// The rows of a tree take the tiles with their paths one after another, while
// most of a GPU may be idle. So the rows are cut into *groups*, and each group
// repeats the sweep that leads up to its paths: the last segment, if there are
// segments. With 4 segments, and 6 rows in 3 groups:
//
//     share     0     1     2     3     4     5
//     segment   0     1     2     3     3     3
//     rows      0-5   0-5   0-5   0-1   2-3   4-5
//
//===----------------------------------------------------------------------===//

#include "DecodeSweep.h"
#include "MergeSegments.h"
#include "ScalarProgram.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::swa {
#define GEN_PASS_DEF_TILEDECODEPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;
using Keys = DecodeSweep::Keys;

namespace {
/// A point's part in the sweeps of its query tiles: every `count`th from the
/// `first` on.
struct Share {
  Expr first, count;
  /// Only for a tree.
  std::optional<Expr> groupRows;
};
} // namespace

/// The `group`th `rows` of `queries`.
static Interval<Expr> getGroup(Interval<Expr> queries, Expr group, Expr rows) {
  Expr begin = queries.begin + group * rows;
  return {begin, min(begin + rows, queries.end)};
}

/// Sweeps all keys, and stores the results.
static void buildWhole(DecodeOp op, QueryTile tile, const Views &views,
                       const Share &share) {
  ImplicitLocOpBuilder &b = tile.b;
  // Read this early, the logits arrive while the first keys do.
  Value sinkLogits = op.getSinkLogits() ? tile.loadSinkLogits() : Value();
  DecodeSweep sweep(op, tile, views);
  if (share.groupRows)
    tile.storedQueries = getGroup(sweep.queries, share.first, *share.groupRows);

  RunningAttention attention(tile, views);
  Keys all = sweep.rows.geometry.keys;
  DecodeSweep::State state = sweep.sweep(
      attention, {all, [&](Expr) { return all; },
                  tile.storedQueries.value_or(sweep.queries), sweep.isAnyLive});
  Expr isFaulty = sweep.tabulate([&](const DecodeRows::Row &row) {
    return select(row.isFaulty, toI32(b, 1), 0);
  });
  state[attention.Sum] =
      select(equal(isFaulty, 0), {b, state[attention.Sum]}, std::nan(""));
  attention.finish(state, sinkLogits);
}

/// Sweeps the segments of `share`, into `partials`.
static void buildSegments(DecodeOp op, QueryTile tile, const Views &views,
                          const Share &share) {
  ImplicitLocOpBuilder &b = tile.b;
  DecodeSweep sweep(op, tile, views);
  const DecodeRows &rows = sweep.rows;
  int64_t keys = *rows.segmentKeys;
  SegmentList list = rows.listSegments(sweep.firstPosition, sweep.lastPosition);
  // Rows whose segments wrap around the slots have different ones in a slot.
  Expr bandSlots = rows.countBandSlots();
  Expr fits = rows.slotsWrap ? list.band <= bandSlots
                             : Expr::constant(b, b.getI1Type(), 1);
  sweep.sharedEnd = select(fits, sweep.sharedEnd, 0);
  Expr band = min(list.band, bandSlots), segments = band + list.leading;
  Expr sweeps = segments;
  if (share.groupRows) {
    Expr later =
        (sweep.queries.end - sweep.queries.begin - 1) / *share.groupRows;
    sweeps = segments + select(fits, later, 0);
  }

  auto loop = scf::ForOp::create(
      b, share.first, select(sweep.isAnyLive, sweeps, 0), share.count);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  // The band's first segment and the leading ones are seldom full. They come
  // last, where they fill the gaps of the last round.
  Expr index(b, loop.getInductionVar()), segment = index;
  if (rows.slotsWrap)
    segment = select(index < band,
                     list.bandFirst + select(index + 1 < band, index + 1, 0),
                     index - band);
  if (share.groupRows) {
    Expr last = max(sweep.lastPosition, 0) / keys;
    segment = select(index < segments, segment, last);
    tile.storedQueries = getGroup(
        sweep.queries, max(index + 1 - segments, 0),
        select(fits & equal(segment, last), *share.groupRows, kMaxPosition));
  }

  auto getKeys = [&](Expr number) -> Keys {
    return {number * keys, number * keys + keys};
  };
  auto getOwnKeys = [&](Expr position) {
    if (!rows.slotsWrap)
      return getKeys(segment);
    Expr laps = floorDiv(
        segment - rows.listSegments(position, position).bandFirst, bandSlots);
    return getKeys(
        select(fits | (band <= index), segment, segment - laps * bandSlots));
  };
  RunningAttention attention(tile, views);
  DecodeSweep::State state =
      sweep.sweep(attention, {getKeys(segment), getOwnKeys,
                              tile.storedQueries.value_or(sweep.queries),
                              equal(segment, 0)});
  attention.storePartial(state, op.getPartials(), rows.getSlot(segment));
}

/// The grid is (sequence, share, query tiles of a team, lane). A share is
/// usually one sweep. It is more where that keeps the grid small for a cache
/// that is much longer than its sequences.
static void buildSweepGrid(ImplicitLocOpBuilder &b, DecodeOp op,
                           const Schedule &schedule, const Views &views) {
  // About enough points to fill an H100 once, and twice.
  constexpr int64_t kPointsOfGroups = 128, kPointsPerSequence = 256;
  int64_t positions = schedule.team * schedule.countPositions();
  int64_t lanes = op.getQHeads() / schedule.heads *
                  countTiles(op.getVDim(), schedule.valueTile);
  Expr batch = getBatch(b, op);
  Expr qLen = getSize(b, op.getQ(), op.getLengthDim(op.getQ()));
  Expr teams = countTiles(qLen, positions);

  std::optional<Expr> groupRows;
  Expr shares = toI32(b, 1);
  if (op.getAncestors()) {
    Expr rows = max(min(qLen, positions), 1);
    Expr room = max(kPointsOfGroups / lanes / max(batch, 1) / max(teams, 1), 1);
    groupRows = (rows + room - 1) / room;
    shares = (rows + *groupRows - 1) / *groupRows;
  }
  if (op.getPartials())
    shares = min(getSize(b, op.getPartials(), 2) + shares - 1,
                 countTiles(kPointsPerSequence, lanes));

  auto grid =
      GridOp::create(b, ValueRange{batch, shares, teams, toI32(b, lanes)},
                     schedule.team, op.getScheduleAttr());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  ValueRange point = grid.getPoint();
  QueryTile tile(
      b, op, schedule,
      {.sequence = readSequence(b, op, {b, point[0]}),
       .first = matchPattern(teams.get(), m_One())
                    ? toI32(b, 0)
                    : Expr(b, point[2]) * positions,
       .lane = {b, point[3]},
       .member = schedule.team == 1 ? toI32(b, 0) : Expr(b, grid.getMember())});
  (op.getPartials() ? buildSegments : buildWhole)(
      op, tile, views, {{b, point[1]}, shares, groupRows});
}

/// A row's segments depend only on its position and its mask, and so do the
/// bits of their sum.
static RowPartials findPartials(ImplicitLocOpBuilder &b, DecodeOp op,
                                Expr sequence, Expr query, Expr kvHead) {
  DecodeRows rows(b, op, readSequence(b, op, sequence), kvHead);
  DecodeRows::Row row = rows.read(query);
  SegmentList list = rows.listSegments(row.position, row.position);
  RowPartials partials{select(row.isLive, list.leading + list.band, 0),
                       [](Expr index) { return index; }, row.isFaulty};
  if (rows.slotsWrap)
    partials.getSlot = [leading = list.leading, kept = rows.leadingSegments,
                        first = rows.getSlot(list.bandFirst),
                        lap = rows.countBandSlots()](Expr index) {
      Expr slot = first - leading + index;
      return select(index < leading, index,
                    select(slot < lap + kept, slot, slot - lap));
    };
  return partials;
}

static LogicalResult tileDecode(DecodeOp op) {
  // Segments must hold whole tiles.
  constexpr int64_t kLargestKeyTile = 256;
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, *schedule)))
    return failure();
  if (kLargestKeyTile % schedule->keyTile != 0)
    return op.emitOpError() << "has 'key_tile' " << schedule->keyTile
                            << "; expected a power of two";

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  buildSweepGrid(b, op, *schedule, views);
  if (op.getPartials())
    buildMergeGrid(
        b, op, views, op.getPartials(),
        countSegments(getWidestMask(op.getMask()), kMaxPosition, /*rows=*/1),
        [&](Expr sequence, Expr query, Expr kvHead) {
          return findPartials(b, op, sequence, query, kvHead);
        });
  op.erase();
  return success();
}

namespace {
struct TileDecode : swa::impl::TileDecodePassBase<TileDecode> {
  void runOnOperation() override {
    getOperation()->walk([&](DecodeOp op) {
      if (failed(tileDecode(op)))
        signalPassFailure();
    });
  }
};
} // namespace
