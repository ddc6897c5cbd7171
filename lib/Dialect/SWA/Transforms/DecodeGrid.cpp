//===- DecodeGrid.cpp - Points that decode whole rows, or segments --------===//
//
// A point of the grid sweeps all keys of some rows, or some segments of them.
//
// The rows of a tree take the tiles with their paths one after another, while
// most of a GPU may be idle. So the rows are cut into *groups*, and each group
// repeats the sweep that leads up to its paths: the last segment, if there are
// segments. With 4 segments, and 6 rows in 3 groups:
//
//     share     0     1     2     3     4     5
//     segment   3     3     3     2     0     1
//     rows      4-5   0-1   2-3   0-5   0-5   0-5
//
//===----------------------------------------------------------------------===//

#include "DecodeGrid.h"
#include "MergeSegments.h"
#include "ScalarProgram.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;
using Keys = DecodeSweep::Keys;

/// About as many points as an H100 runs at once.
static constexpr int64_t kFullRound = 128;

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

static Expr findFaultyRows(ImplicitLocOpBuilder &b, const DecodeSweep &sweep) {
  return 0 < sweep.tabulate([&](const DecodeRows::Row &row) {
    return select(row.isFaulty, toI32(b, 1), 0);
  });
}

/// Sweeps the segments of each row in order, and merges them as it goes.
static Merger::State mergeAll(DecodeOp op, const QueryTile &tile,
                              DecodeSweep &sweep,
                              const RunningAttention &attention,
                              const Merger &merger) {
  ImplicitLocOpBuilder &b = tile.b;
  const DecodeRows &rows = sweep.rows;
  SegmentList list = rows.listSegments(sweep.firstPosition, sweep.lastPosition);
  // Rows that lie far apart each count the segments of their own band.
  int64_t mostSegments =
      countSegments(getWidestMask(op.getMask()), kMaxPosition,
                    tile.schedule.team * tile.schedule.countPositions());
  Expr fits = list.band <= mostSegments;
  sweep.sharedEnd = select(fits, sweep.sharedEnd, 0);

  auto step = [&](Expr index, ArrayRef<Value> merged) {
    auto getSegment = [&](Expr position) {
      SegmentList own = list;
      own.bandFirst = select(fits, list.bandFirst,
                             rows.listSegments(position, position).bandFirst);
      return own.getSegment(index);
    };
    Expr segment = getSegment(sweep.firstPosition);
    DecodeSweep::State state = sweep.sweep(
        attention,
        {rows.getKeys(segment),
         [&](Expr position) { return rows.getKeys(getSegment(position)); },
         tile.storedQueries.value_or(sweep.queries), equal(segment, 0)});
    return merger.add(merged, attention.getSegment(state));
  };
  return buildSteps(
      b,
      select(sweep.isAnyLive, list.leading + min(list.band, mostSegments), 0),
      merger.start(findFaultyRows(b, sweep),
                   tile.splat(tile.valueColumns, 0).get()),
      step);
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

  if (sweep.rows.segmentKeys) {
    Merger merger(b, sinkLogits ? Expr(b, sinkLogits)
                                : tile.splat(1, kMinusInfinity));
    Merger::State merged = mergeAll(op, tile, sweep, attention, merger);
    Expr out = Expr(b, merged[Merger::FirstValue]) * merger.getFactor(merged);
    tile.store(out.to(views.out.getElementType()), views.out);
    if (views.lse)
      tile.store(merger.getLse(merged), views.lse);
    return;
  }

  Keys all = sweep.rows.geometry.keys;
  DecodeSweep::State state = sweep.sweep(
      attention, {all, [&](Expr) { return all; },
                  tile.storedQueries.value_or(sweep.queries), sweep.isAnyLive});
  state[attention.Sum] =
      select(findFaultyRows(b, sweep), std::nan(""), {b, state[attention.Sum]});
  attention.finish(state, sinkLogits);
}

SlottedSegments::SlottedSegments(DecodeSweep &sweep)
    : list(sweep.rows.listSegments(sweep.firstPosition, sweep.lastPosition)),
      decode(sweep) {
  Expr slots = sweep.rows.countBandSlots();
  fits = (list.band <= slots) | (sweep.rows.slotsWrap ? 0 : 1);
  sweep.sharedEnd = select(fits, sweep.sharedEnd, 0);
  list.band = min(list.band, slots);
}

DecodeSweep::State SlottedSegments::sweep(const RunningAttention &attention,
                                          Expr segment,
                                          Interval<Expr> queries) const {
  const DecodeRows &rows = decode.rows;
  auto getOwnKeys = [&](Expr position) {
    if (!rows.slotsWrap)
      return rows.getKeys(segment);
    Expr slots = rows.countBandSlots();
    Expr laps = floorDiv(
        segment - rows.listSegments(position, position).bandFirst, slots);
    return rows.getKeys(select(fits | (segment < list.leading), segment,
                               segment - laps * slots));
  };
  return decode.sweep(attention, {rows.getKeys(segment), getOwnKeys, queries,
                                  equal(segment, 0)});
}

/// Sweeps the segments of `share`, into `partials`.
static void buildSegments(DecodeOp op, QueryTile tile, const Views &views,
                          const Share &share) {
  ImplicitLocOpBuilder &b = tile.b;
  DecodeSweep sweep(op, tile, views);
  const DecodeRows &rows = sweep.rows;
  int64_t keys = *rows.segmentKeys;
  SlottedSegments slotted(sweep);
  const SegmentList &list = slotted.list;
  Expr fits = slotted.fits, band = list.band, segments = band + list.leading;
  Expr laterGroups = toI32(b, 0);
  if (share.groupRows)
    laterGroups = select(
        fits, (sweep.queries.end - sweep.queries.begin - 1) / *share.groupRows,
        0);

  auto loop = scf::ForOp::create(
      b, share.first, select(sweep.isAnyLive, laterGroups + segments, 0),
      share.count);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  // Groups find their keys in the L2 cache, so they alternate with segments,
  // which keep memory busy. The band's first segment and the leading ones are
  // seldom full, and fill the gaps of the last round.
  Expr index(b, loop.getInductionVar());
  if (share.groupRows)
    index = select(equal(index & 1, 0), index / 2 - laterGroups,
                   segments - 1 - index / 2);
  Expr segment = index;
  if (rows.slotsWrap)
    segment = select(index < band,
                     list.bandFirst + select(index + 1 < band, index + 1, 0),
                     index - band);
  if (share.groupRows) {
    Expr last = max(sweep.lastPosition, 0) / keys;
    segment = select(index < 0, last, segment);
    tile.storedQueries = getGroup(
        sweep.queries, max(0 - index, 0),
        select(fits & equal(segment, last), *share.groupRows, kMaxPosition));
  }

  RunningAttention attention(tile, views);
  DecodeSweep::State state = slotted.sweep(
      attention, segment, tile.storedQueries.value_or(sweep.queries));
  attention.storePartial(state, op.getPartials(), rows.getSlot(segment));
}

DecodeGrid::DecodeGrid(ImplicitLocOpBuilder &b, DecodeOp op,
                       const Schedule &schedule, const Views &views)
    : b(b), op(op), schedule(schedule), views(views),
      positions(schedule.team * schedule.countPositions()),
      lanes(op.getQHeads() / schedule.heads *
            countTiles(op.getVDim(), schedule.valueTile)),
      batch(getBatch(b, op)),
      qLen(getSize(b, op.getQ(), op.getLengthDim(op.getQ()))),
      teams(countTiles(qLen, positions)), groups(toI32(b, 1)) {
  if (!op.getAncestors())
    return;
  Expr rows = max(min(qLen, positions), 1);
  Expr room = max(kFullRound / lanes / max(batch, 1) / max(teams, 1), 1);
  groupRows = (rows + room - 1) / room;
  groups = (rows + *groupRows - 1) / *groupRows;
}

GridOp DecodeGrid::createGrid(ValueRange sizes) {
  auto grid = GridOp::create(b, sizes, schedule.team, op.getScheduleAttr());
  b.setInsertionPointToStart(grid.getBody());
  return grid;
}

QueryTile DecodeGrid::getTile(GridOp grid, Expr sequence, Expr team,
                              Expr lane) {
  Expr zero = toI32(b, 0);
  return {
      b,
      op,
      schedule,
      {.sequence = readSequence(b, op, sequence),
       .first = matchPattern(teams.get(), m_One()) ? zero : team * positions,
       .lane = lane,
       .member = schedule.team == 1 ? zero : Expr(b, grid.getMember())}};
}

void DecodeGrid::buildForWholeSweeps() {
  OpBuilder::InsertionGuard guard(b);
  GridOp grid = createGrid({batch, groups, teams, toI32(b, lanes)});
  auto get = [&](unsigned dim) { return Expr(b, grid.getPoint()[dim]); };
  buildWhole(op, getTile(grid, get(0), get(2), get(3)), views,
             {get(1), groups, groupRows});
}

Expr DecodeGrid::countShares(Expr sequence) {
  int64_t keys = *getSegmentKeys(getWidestMask(op.getMask()));
  Expr position = max(readTable(b, op.getPositions(), {sequence, toI32(b, 0)}),
                      readTable(b, op.getPositions(), {sequence, qLen - 1}));
  return min(max(position, 0) / keys + 1,
             max(getSize(b, op.getPartials(), 2), 1)) +
         groups - 1;
}

Expr DecodeGrid::countShares(Interval<Expr> sequences) {
  auto count = [&](Expr sequence) -> SmallVector<Value> {
    return {countShares(sequence)};
  };
  return {
      b,
      reduceAll(b, sequences, toI32(b, 0).get(), std::plus(), count).front()};
}

void DecodeGrid::buildForSegments() {
  Expr points(b, ConcurrencyOp::create(b));
  // A lone sequence need not wait for its position to find its work. It has two
  // rounds of shares at most, for its cache may be much longer than it is.
  Expr isLone = equal(batch, 1);
  Expr loneShares = max(min(getSize(b, op.getPartials(), 2) + groups - 1,
                            countTiles(2 * kFullRound, lanes)),
                        1);
  auto unlessLone = [&](function_ref<Value()> build) -> Expr {
    return {
        b, scf::IfOp::create(
               b, isLone,
               [&](OpBuilder &, Location) {
                 scf::YieldOp::create(b, loneShares.get());
               },
               [&](OpBuilder &, Location) { scf::YieldOp::create(b, build()); })
               .getResult(0)};
  };

  OpBuilder::InsertionGuard guard(b);
  GridOp grid = createGrid(points.get());
  Expr point(b, grid.getPoint().front()), zero = toI32(b, 0);
  Expr allShares = unlessLone([&] { return countShares({zero, batch}).get(); });
  Expr pieces = allShares * teams * lanes;

  // A round passes on this point's place in the next, which runs the other way,
  // and the last sequence that it visited, with the range of its shares.
  enum : uint8_t { Number, Begin, End };
  auto buildRound = [&](OpBuilder &, Location, Value first,
                        ValueRange carried) {
    ValueRange visited = carried.drop_back();
    Expr place(b, carried.back()), piece = Expr(b, first) + place;
    Expr tiles = piece / lanes, share = tiles / teams;
    SmallVector<Value> found =
        scf::WhileOp::create(
            b, ValueRange(visited).getTypes(), visited,
            [&](OpBuilder &, Location, ValueRange at) {
              scf::ConditionOp::create(b,
                                       (Expr(b, at[End]) <= share) &
                                           (Expr(b, at[Number]) + 1 < batch),
                                       at);
            },
            [&](OpBuilder &, Location, ValueRange at) {
              Expr next = Expr(b, at[Number]) + 1;
              Expr shares = unlessLone([&] { return countShares(next).get(); });
              scf::YieldOp::create(
                  b, ValueRange{next, at[End], shares + Expr(b, at[End])});
            })
            .getResults();
    Expr begin(b, found[Begin]);
    buildSegments(
        op, getTile(grid, {b, found[Number]}, tiles % teams, piece % lanes),
        views,
        {select(piece < pieces, share - begin, kMaxPosition),
         Expr(b, found[End]) - begin, groupRows});
    found.push_back(points - 1 - place);
    scf::YieldOp::create(b, found);
  };
  scf::ForOp::create(b, zero, pieces, points,
                     ValueRange{toI32(b, -1), zero, zero, point}, buildRound);
}
