//===- TileDecode.cpp - The tile program of decoding ----------------------===//
//
// A query tile holds a few rows of one sequence, each with the heads of one KV
// head. It sweeps a segment of keys in *passes*. The first pass takes the key
// tiles that are the same for all rows, once. Then each row in turn takes its
// own: those that hold its path through a tree, or all of them if the rows lie
// too far apart to share. Either way a row meets the same keys in the same
// columns in the same order, and a tile that it does not see changes no bit.
//
//===----------------------------------------------------------------------===//

#include "DecodeRows.h"
#include "RunningAttention.h"
#include "ScalarProgram.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"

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
using State = RunningAttention::State;

namespace {

using Keys = Interval<Expr>;

/// The rows of a pass, and what they sweep.
struct KeyPass {
  /// The query whose path the keys follow; -1 if they lie before every path.
  Expr query;
  /// The least and the greatest position. The rows see all that lies between
  /// the start of the one's band and the end of the other's.
  Expr first, last;
  /// Whole tiles, of which those that no row sees are skipped.
  Keys range;
  /// For each row of the tile, its position, or -1 if it takes no part.
  Expr rowPositions;
};

/// Builds the program of one query tile.
class DecodeProgram {
public:
  DecodeProgram(DecodeOp op, const QueryTile &tile, const Views &views);

  /// Sweeps all keys, and stores the results.
  void buildWhole();
  /// Sweeps every `step`th segment from the `first`, into `partials`.
  void buildSegments(Expr first, Expr step);

private:
  void summarizeRows();
  Expr tabulate(function_ref<Expr(const DecodeRows::Row &)> get);

  /// `range` and `getOwnRange` give the keys of the first pass and of a row's.
  State sweep(const RunningAttention &attention, Keys range,
              function_ref<Keys(Expr position)> getOwnRange, Expr withAnchors);
  State sweepPass(const RunningAttention &attention, const State &state,
                  const KeyPass &pass);
  State sweepAnchors(const RunningAttention &attention, State state,
                     Expr withAnchors);

  ImplicitLocOpBuilder &b;
  DecodeOp op;
  const QueryTile &tile;
  const Views &views;
  DecodeRows rows;
  /// How many queries the tile has room for, and has.
  int64_t room;
  Expr queries;
  /// Of the live rows: the least and the greatest position, and whether there
  /// is any.
  Expr firstPosition = 0, lastPosition = 0, isAnyLive = 0;
  /// The keys before this are swept once for all rows.
  Expr sharedEnd = 0;
};

} // namespace

DecodeProgram::DecodeProgram(DecodeOp op, const QueryTile &tile,
                             const Views &views)
    : b(tile.b), op(op), tile(tile), views(views),
      rows(b, op, tile.sequence, tile.kvHead),
      room(tile.schedule.queryTile / tile.schedule.heads),
      queries(min(tile.sequence.qLen - tile.firstQuery, room)) {
  summarizeRows();
}

void DecodeProgram::summarizeRows() {
  Expr none = toI32(b, kMaxPosition);
  SmallVector<Value> bounds = buildSteps(
      b, queries, {none, toI32(b, -1), none},
      [&](Expr index, ArrayRef<Value> carried) -> SmallVector<Value> {
        Expr query = tile.firstQuery + index;
        DecodeRows::Row row = rows.read(query);
        Expr committed = op.getCommitted() ? rows.readCommitted(query) : none;
        return {min({b, carried[0]}, select(row.isLive, row.position, none)),
                max({b, carried[1]}, row.position),
                min({b, carried[2]}, select(row.isLive, committed, none))};
      });
  lastPosition = {b, bounds[1]};
  isAnyLive = Expr(b, bounds[0]) < none;
  firstPosition = min({b, bounds[0]}, lastPosition);

  // Keys between two bands that do not touch may be NaN.
  Keys firstBand = rows.geometry.getBand(firstPosition);
  Expr touch = rows.geometry.getBand(lastPosition).begin <=
               max(firstBand.begin, firstBand.end);
  int64_t keyTile = tile.schedule.keyTile;
  sharedEnd = select(touch, max(Expr(b, bounds[2]), 0) / keyTile * keyTile, 0);
}

Expr DecodeProgram::tabulate(function_ref<Expr(const DecodeRows::Row &)> get) {
  auto table = TabulateOp::create(b, tile.getType(1, b.getI32Type()));
  buildRowProgram(b, table, [&](Expr row) -> SmallVector<Value> {
    Expr index = row / tile.schedule.heads;
    return {get(rows.read(select(index < room, tile.firstQuery + index, -1)))};
  });
  return {b, table};
}

void DecodeProgram::buildWhole() {
  RunningAttention attention(tile, views);
  Keys all = rows.geometry.keys;
  State state = sweep(attention, all, [&](Expr) { return all; }, isAnyLive);
  Expr isFaulty = tabulate([&](const DecodeRows::Row &row) {
    return select(row.isFaulty, toI32(b, 1), 0);
  });
  state[attention.Sum] =
      select(equal(isFaulty, 0), {b, state[attention.Sum]}, std::nan(""));
  attention.finish(state);
}

void DecodeProgram::buildSegments(Expr first, Expr step) {
  int64_t keys = *rows.segmentKeys;
  SegmentList list = rows.listSegments(firstPosition, lastPosition);
  // Rows whose segments wrap around the slots have different ones in a slot.
  Expr bandSlots = rows.countBandSlots();
  sharedEnd = select(list.band <= bandSlots, sharedEnd, 0);
  Expr band = min(list.band, bandSlots);

  auto loop = scf::ForOp::create(
      b, first, select(isAnyLive, band + list.leading, 0), step);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  // The band's first segment and the leading ones are seldom full. They come
  // last, where they fill the gaps of the last round.
  Expr index(b, loop.getInductionVar());
  Expr segment = select(index < band,
                        list.bandFirst + select(index + 1 < band, index + 1, 0),
                        index - band);
  auto getKeys = [&](Expr number) -> Keys {
    return {number * keys, number * keys + keys};
  };
  auto getOwnKeys = [&](Expr position) {
    Expr laps = floorDiv(
        segment - rows.listSegments(position, position).bandFirst, bandSlots);
    return getKeys(select(index < band, segment - laps * bandSlots, segment));
  };

  RunningAttention attention(tile, views);
  auto [out, lse] = attention.normalize(
      sweep(attention, getKeys(segment), getOwnKeys, equal(segment, 0)));
  Expr slot = rows.getSlot(segment);
  auto store = [&](Expr part, Expr column) {
    int64_t columns = cast<ShapedType>(part.getType()).getDimSize(1);
    StoreOp::create(b, part, op.getPartials(),
                    ValueRange{tile.sequence.index, tile.firstQuery, slot,
                               tile.qHead, column},
                    ArrayRef<int64_t>{1, room, 1, tile.schedule.heads, columns},
                    nullptr, nullptr, nullptr);
  };
  // The L2 cache would fetch the rest of a sector that is written in part.
  store(lse.broadcastTo(tile.getType(op.kPartialHeader, b.getF32Type())),
        toI32(b, 0));
  store(out, tile.column + op.kPartialHeader);
}

State DecodeProgram::sweep(const RunningAttention &attention, Keys range,
                           function_ref<Keys(Expr)> getOwnRange,
                           Expr withAnchors) {
  Expr rowPositions =
      tabulate([](const DecodeRows::Row &row) { return row.position; });
  Expr rowQueries = Expr(b, RowIndexOp::create(b, rowPositions.getType())) /
                        tile.schedule.heads +
                    tile.firstQuery;
  Expr ownPasses =
      matchPattern(queries.get(), m_One()) && !op.getAncestors()
          ? toI32(b, 0)
          : select(sharedEnd < min(range.end, lastPosition + 1), queries, 0);

  State state = attention.getEmptyState();
  state[attention.Out] = tile.splat(tile.schedule.valueTile, 0);
  state = buildSteps(
      b, ownPasses + 1, state, [&](Expr index, ArrayRef<Value> carried) {
        Expr isShared = equal(index, 0);
        Expr query = tile.firstQuery + max(index - 1, 0);
        Expr position = rows.read(query).position;
        Keys own = getOwnRange(position);
        Expr takesPart = equal(rowQueries, query) | isShared;
        State next = sweepPass(
            attention, State(carried),
            {.query = select(isShared, -1, query),
             .first = select(isShared, firstPosition, position),
             .last = select(isShared, lastPosition, position),
             .range = {select(isShared, range.begin, max(own.begin, sharedEnd)),
                       select(isShared, min(range.end, sharedEnd), own.end)},
             .rowPositions = select(takesPart, rowPositions, -1)});
        // A weight of zero does not stop a NaN from another branch.
        if (op.getAncestors())
          next[attention.Out] = select(takesPart, {b, next[attention.Out]},
                                       {b, carried[attention.Out]});
        return next;
      });
  return sweepAnchors(attention, attention.scaleValues(state), withAnchors);
}

State DecodeProgram::sweepPass(const RunningAttention &attention,
                               const State &state, const KeyPass &pass) {
  const MaskGeometry<Expr> &geometry = rows.geometry;
  int64_t keyTile = tile.schedule.keyTile;
  Expr sinkEnd = geometry.getSinkTokens(pass.last).end;
  Keys band{geometry.getBand(pass.first).begin,
            geometry.getBand(pass.last).end};
  Expr sinkTiles =
      countTiles(min(sinkEnd, pass.range.end) - pass.range.begin, keyTile);
  Expr bandBegin = max(band.begin / keyTile * keyTile,
                       pass.range.begin + sinkTiles * keyTile);
  Expr bandTiles =
      countTiles(min(band.end, pass.range.end) - bandBegin, keyTile);

  SmallVector<Keys, 2> rowKeys = {geometry.getBand(pass.rowPositions)};
  if (getWidestMask(op.getMask()).sinkTokens > 0)
    rowKeys.push_back(geometry.getSinkTokens(pass.rowPositions));

  return buildSteps(
      b, sinkTiles + bandTiles, state,
      [&](Expr index, ArrayRef<Value> carried) {
        Expr begin =
            index * keyTile + select(index < sinkTiles, pass.range.begin,
                                     bandBegin - sinkTiles * keyTile);
        auto getKey = [&](Expr row) -> Cache::Key {
          Expr key = begin + row;
          return {rows.follow(pass.query, key),
                  (key < sinkEnd) | ((band.begin <= key) & (key < band.end))};
        };
        auto load = [&](const RowArray &array, Cache::Holds holds, Expr column,
                        int64_t columns) -> Value {
          return Cache(b, op)
              .load(array, holds, tile.sequence.index, tile.kvHead, column,
                    keyTile, columns, getKey)
              .to(views.q.getElementType());
        };
        auto visible = llvm::map_to_vector(rowKeys, [&](Keys keys) {
          return Keys{keys.begin - begin, keys.end - begin};
        });
        return attention.step(
            carried,
            load(views.k, Cache::Holds::Keys, 0, padHeadSize(op.getDim())),
            [&] {
              return load(views.v, Cache::Holds::Values, tile.column,
                          tile.schedule.valueTile);
            },
            visible, /*isAnchor=*/false);
      });
}

State DecodeProgram::sweepAnchors(const RunningAttention &attention,
                                  State state, Expr withAnchors) {
  if (!views.kAnchor)
    return state;
  QueryTile anchored = tile;
  anchored.sequence.anchors = select(withAnchors, tile.sequence.anchors, 0);
  Expr isLive = tabulate([&](const DecodeRows::Row &row) {
    return select(row.isLive, toI32(b, 1), 0);
  });
  KeySweep sweep(anchored, views);
  return sweep.overAnchors(state, [&](ArrayRef<Value> carried, KeyTile keys) {
    keys.visible.front().end = keys.visible.front().end * isLive;
    return attention.step(carried, sweep, keys);
  });
}

/// The grid is (sequence, share of the segments, query tile, lane). A share is
/// usually one segment. It is more where that keeps the grid small for a cache
/// that is much longer than its sequences.
static void buildSweepGrid(ImplicitLocOpBuilder &b, DecodeOp op,
                           const Schedule &schedule, const Views &views) {
  // Enough for one sequence to fill an H100 twice.
  constexpr int64_t kPointsPerSequence = 256;
  int64_t positions = schedule.queryTile / schedule.heads;
  int64_t lanes = op.getQHeads() / schedule.heads *
                  countTiles(op.getVDim(), schedule.valueTile);
  Expr shares = op.getPartials() ? min(getSize(b, op.getPartials(), 2),
                                       countTiles(kPointsPerSequence, lanes))
                                 : toI32(b, 1);
  Expr queryTiles =
      countTiles(getSize(b, op.getQ(), op.getLengthDim(op.getQ())), positions);
  auto grid = GridOp::create(
      b, ValueRange{getBatch(b, op), shares, queryTiles, toI32(b, lanes)},
      /*team=*/1, op.getScheduleAttr());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());

  ValueRange point = grid.getPoint();
  QueryTile tile(b, op, schedule,
                 {.sequence = readSequence(b, op, {b, point[0]}),
                  .first = matchPattern(queryTiles.get(), m_One())
                               ? toI32(b, 0)
                               : Expr(b, point[2]) * positions,
                  .lane = {b, point[3]},
                  .member = toI32(b, 0)});
  DecodeProgram program(op, tile, views);
  if (op.getPartials())
    program.buildSegments({b, point[1]}, shares);
  else
    program.buildWhole();
}

static LogicalResult tileDecode(DecodeOp op) {
  // Segments must hold whole tiles.
  constexpr int64_t kLargestKeyTile = 256;
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, *schedule)))
    return failure();
  if (schedule->team != 1 || kLargestKeyTile % schedule->keyTile != 0)
    return op.emitOpError()
           << "has 'team' " << schedule->team << " and 'key_tile' "
           << schedule->keyTile << "; expected 1 and a power of two";

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  buildSweepGrid(b, op, *schedule, views);
  if (op.getPartials())
    buildMergeGrid(b, op, views);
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
