//===- OrderedGradients.cpp - One sweep for a wide band -------------------===//
//
// A team holds its keys and sweeps their queries, as it does for `dk` and `dv`
// alone. Each step also gives those keys' share of `dq`, which the team adds to
// `dq_sums` once the team before it has added its own. So every sum has the
// order of the keys.
//
// Teams start in that order too, and sweep downwards. A team's queries end no
// lower than those of the one before, so it follows that one a few steps
// behind: seldom kept waiting, and close enough to find `q`, `d_out` and
// `dq_sums` in the L2 cache.
//
//===----------------------------------------------------------------------===//

#include "KeyStep.h"
#include "ScalarProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
class OrderedProgram {
public:
  /// Of the `team`th team of `set`.
  OrderedProgram(const KeySet &set, const Schedule &schedule, Expr team,
                 Expr member)
      : b(set.pass.b), pass(set.pass), set(set), schedule(schedule), team(team),
        member(member), teamKeys(schedule.team * schedule.keyTile),
        positions(schedule.queryTile / schedule.heads),
        slabs(pass.op.getGroup() / schedule.heads) {}

  void build();

private:
  /// The tiles of queries that the `number`th team visits, counted from the
  /// sequence's first query.
  Span getTiles(Expr number) const;
  /// A step's tile, counted from the top, and its heads.
  struct Place {
    Expr depth, slab;
  };
  Place getNext(Place place, Expr tiles) const;
  /// The member's part of a step's share of `dq`, and its box.
  Expr multiplyPart(Value ds, Value k) const;
  RowBox getPartBox(RowBox queries) const;
  bool splitsQueries() const { return schedule.queryTile > schedule.keyTile; }

  ImplicitLocOpBuilder &b;
  const Backward &pass;
  const KeySet &set;
  const Schedule &schedule;
  Expr team, member;
  int64_t teamKeys, positions, slabs;
};
} // namespace

/// Like `buildSteps`, with two copies of `step`. Waiting for a turn, adding and
/// passing the turn on take longer than a step, and each copy gets a warp and a
/// buffer of its own for that.
static SmallVector<Value>
buildStepsInPairs(ImplicitLocOpBuilder &b, Expr count, ValueRange state,
                  function_ref<SmallVector<Value>(ArrayRef<Value>)> step) {
  return buildSteps(
      b, countTiles(count, 2), state, [&](Expr pair, ArrayRef<Value> state) {
        // After a branch, ptxas would no longer see that the rings move alike
        // in all lanes, and would spill their places. A loop has a latch to
        // join at.
        return buildSteps(
            b, min(count - pair * 2 - 1, 1), step(state),
            [&](Expr, ArrayRef<Value> state) { return step(state); });
      });
}

/// With a window, a team starts above the one before it. Were all heads of a
/// tile visited together, it would follow that many times further behind. So
/// each slab of heads takes a *stretch* of tiles at a time.
OrderedProgram::Place OrderedProgram::getNext(Place place, Expr tiles) const {
  constexpr int64_t kStretch = 32;
  int64_t stretch = set.geometry.mask.window ? kStretch : 1;
  Expr deeper = place.depth + 1, slab = place.slab + 1;
  Expr isThrough = equal(deeper % stretch, 0) | equal(deeper, tiles);
  Expr repeats = isThrough & (slab < slabs);
  return {select(repeats, place.depth / stretch * stretch, deeper),
          select(repeats, slab, select(isThrough, 0, place.slab))};
}

Span OrderedProgram::getTiles(Expr number) const {
  Expr low = max(number * teamKeys, set.keys.begin);
  Expr high = min((number + 1) * teamKeys, set.keys.end) - 1;
  Span readers{set.getReaders(low).begin, set.getReaders(high).end};
  Expr isSeen = (low <= high) & (readers.begin < readers.end);
  Expr start = set.sequence.qStart;
  return {select(isSeen, (readers.begin - start) / positions, 0),
          select(isSeen, countTiles(readers.end - start, positions), 0)};
}

Expr OrderedProgram::multiplyPart(Value ds, Value k) const {
  if (splitsQueries())
    return multiplyKeys(pass, takeColumns(b, ds, member, schedule.keyTile), k);
  return multiplyKeys(pass, ds, takeColumns(b, k, member, schedule.keyTile));
}

RowBox OrderedProgram::getPartBox(RowBox queries) const {
  if (splitsQueries()) {
    queries.positions /= schedule.team;
    queries.position = queries.position + member * queries.positions;
  } else {
    queries.column = member * schedule.keyTile;
  }
  return queries;
}

void OrderedProgram::build() {
  AttentionBackwardOp op = pass.op;
  int64_t height = schedule.keyTile;
  Expr first = team * teamKeys, ownFirst = first + member * height;
  RowBox box = set.getSeenKeyBox(first, teamKeys);
  Value k = pass.k.load(b, box, teamKeys, getColumns(op, DK));
  Value v = pass.v.load(b, box, teamKeys, getColumns(op, DV));
  KeyStep keys(set, schedule, ownFirst, takeRows(b, k, member, height),
               takeRows(b, v, member, height), /*sumsRows=*/true);
  // The teams that visit a tile are consecutive.
  Span tiles = getTiles(team);
  Expr untouched = getTiles(team - 1).end;

  auto step = [&](Expr tile, Expr slab, ArrayRef<Value> sums) {
    Expr position = set.sequence.qStart + tile * positions;
    KeyStep::Queries queries = keys.load(position, slab);
    KeyStep::Factors factors = keys.weigh(queries);
    // The other members' parts arrive during the first product, and `dq` leaves
    // during the last.
    Expr ds = stackTiles(b, schedule, factors.ds);
    Value dv = keys.add(DV, factors, queries, sums[DV]);
    Expr part = multiplyPart(ds, k);
    Value dk = keys.add(DK, factors, queries, sums[DK]);

    RowBox rows = set.getQueryBox(schedule, position, slab);
    pass.dqSums.accumulate(
        b, getPartBox(rows), part,
        {.turns = op.getTurns(),
         .counter = {set.sequence.index, rows.head, tile + 1},
         .number = team,
         .isFirst = untouched <= tile});
    return SmallVector<Value>{dk, dv};
  };

  // A step passes on both sums, and the place of the next one.
  auto stepAndMove = [&](ArrayRef<Value> state) {
    Place place{{b, state[2]}, {b, state[3]}};
    SmallVector<Value> next =
        step(tiles.end - 1 - place.depth, place.slab, state);
    place = getNext(place, tiles.end - tiles.begin);
    next.append({place.depth, place.slab});
    return next;
  };
  SmallVector<Value> sums = buildStepsInPairs(
      b, (tiles.end - tiles.begin) * slabs,
      {getEmptySum(pass, schedule, DK), getEmptySum(pass, schedule, DV),
       pass.getI32(0), pass.getI32(0)},
      stepAndMove);
  for (KeyGradient which : {DK, DV})
    set.store(which, ownFirst, keys.scale(which, sums[which]));
}

/// Zeroes the count of points, and the counter of each tile of queries.
static void buildClearingGrid(const Backward &pass, const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  Value turns = pass.op.getTurns();
  Expr tiles =
      countTiles(getSize(b, turns, 2) - 1, schedule.queryTile / schedule.heads);
  buildLaneGrid(b, getSize(b, turns, 0), getSize(b, turns, 1), tiles + 1,
                [&](Expr sequence, Expr head, Expr lane) {
                  storeElement(b, pass.getI32(0), turns,
                               {sequence, head, lane});
                });
}

/// The KV head, counted over all sequences, and the team that start `point`th.
///
/// A team must start some steps after the one before it or it waits, but not so
/// many that their queries leave the cache. So where teams have few steps,
/// several heads take turns. The last teams of a causal band have the fewest.
/// They come after all others of all heads, to fill the end of the grid.
static std::pair<Expr, Expr> findTeam(const Backward &pass,
                                      const Schedule &schedule, Expr heads,
                                      Expr teams, Expr point) {
  // Two and a half steps on each of an H100's multiprocessors.
  constexpr int64_t kLeadSteps = 330;
  AttentionBackwardOp op = pass.op;
  HeadMask<int64_t> mask = getWidestMask(op.getMask());
  Expr band = min(getSize(pass.b, op.getQ(), op.getLengthDim(op.getQ())),
                  mask.window.value_or(kUnbounded));
  Expr early = teams;
  if (mask.lookahead)
    early = teams - min(band / (schedule.team * schedule.keyTile), teams) / 2;
  Expr isLate = heads * early <= point;
  Expr count = select(isLate, teams - early, early);
  point = select(isLate, point - heads * early, point);

  Expr steps = min(band / schedule.queryTile, 4 * kLeadSteps) * op.getGroup();
  steps = max(select(isLate, steps / 4, steps), 1);
  Expr lanes = max(min((kLeadSteps + steps / 2) / steps, heads), 1);
  // The last group of heads takes those that would be left over.
  Expr lastFirst = (heads / lanes - 1) * lanes;
  Expr first = min(point / (count * lanes) * lanes, lastFirst);
  Expr group = select(first < lastFirst, lanes, heads - lastFirst);
  point = point - first * count;
  return {first + point % group, point / group + select(isLate, early, 0)};
}

void swa::buildOrderedGradients(const Backward &pass,
                                const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  buildClearingGrid(pass, schedule);

  Expr heads = getBatch(b, op) * op.getKvHeads();
  Expr teams = countTiles(getSize(b, op.getK(), op.getLengthDim(op.getK())),
                          schedule.team * schedule.keyTile);
  auto grid = GridOp::create(b, ValueRange{heads * teams}, schedule.team,
                             schedule.getAttr(b.getContext()), op.getTurns());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  auto [head, team] =
      findTeam(pass, schedule, heads, teams, {b, grid.getPoint().front()});
  KeySet set(pass, readSequence(b, op, head / op.getKvHeads()),
             head % op.getKvHeads());
  OrderedProgram(set, schedule, team, {b, grid.getMember()}).build();
}
