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

/// The slabs of the group's heads that `set` sums over. A part takes whole
/// ones, so that no two parts add to the same rows of `dq_sums`.
static Span getSlabs(const KeySet &set, const Schedule &schedule) {
  Expr all = set.pass.getI32(set.pass.op.getGroup() / schedule.heads);
  auto [index, count] = set.part.value_or(KeySet::Part{0, 1});
  return {all * index / count, (all * index + all) / count};
}

namespace {
class OrderedProgram {
public:
  /// Of the `team`th team of `set`, which `slides` if its queries end above
  /// those of the one before.
  OrderedProgram(const KeySet &set, const Schedule &schedule, Expr team,
                 Expr slides, Expr member)
      : b(set.pass.b), pass(set.pass), set(set), schedule(schedule), team(team),
        slides(slides), member(member),
        teamKeys(schedule.team * schedule.keyTile),
        positions(schedule.queryTile / schedule.heads),
        slabs(getSlabs(set, schedule)) {}

  void build();

private:
  /// The tiles of queries that the `number`th team visits, counted from the
  /// sequence's first query.
  Span getTiles(Expr number) const;
  /// A step's tile, counted from the top, and its slab, from the first.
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
  Expr team, slides, member;
  int64_t teamKeys, positions;
  Span slabs;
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

/// Under a window, a team starts above the one before it and has as many tiles.
/// Were all heads of a tile visited together, it would follow that many times
/// further behind, so it takes one slab of heads after another. A team that
/// starts where the one before does has fewer tiles, and would catch up with it
/// in each slab. It takes one tile after another.
OrderedProgram::Place OrderedProgram::getNext(Place place, Expr tiles) const {
  Expr deeper = place.depth + 1, slab = place.slab + 1;
  Expr wraps = select(slides, equal(deeper, tiles),
                      equal(slab, slabs.end - slabs.begin));
  return {
      select(slides, select(wraps, 0, deeper),
             select(wraps, deeper, place.depth)),
      select(slides, select(wraps, slab, place.slab), select(wraps, 0, slab))};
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
    // during the last. Long steps are faster with one more product for the
    // wait.
    Expr ds = stackTiles(b, schedule.team, factors.ds);
    Value dv = keys.add(DV, factors, queries, sums[DV]), dk;
    if (splitsQueries())
      dk = keys.add(DK, factors, queries, sums[DK]);
    Expr part = multiplyPart(ds, k);
    if (!splitsQueries())
      dk = keys.add(DK, factors, queries, sums[DK]);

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
        step(tiles.end - 1 - place.depth, slabs.begin + place.slab, state);
    place = getNext(place, tiles.end - tiles.begin);
    next.append({place.depth, place.slab});
    return next;
  };
  SmallVector<Value> sums = buildStepsInPairs(
      b, (tiles.end - tiles.begin) * (slabs.end - slabs.begin),
      {getEmptySum(pass, schedule, DK), getEmptySum(pass, schedule, DV),
       pass.getI32(0), pass.getI32(0)},
      stepAndMove);
  for (KeyGradient which : {DK, DV})
    set.store(which, ownFirst, keys.scale(which, sums[which]));
}

/// Zeroes the count of points, and the counter of each tile of queries.
void swa::buildTurnReset(const Backward &pass, const Schedule &schedule) {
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

namespace {
/// The order in which teams start. A *chain* is the teams of one part of a KV
/// head of a sequence.
///
/// A team must start some steps after the one before it or it waits, but not so
/// many that their queries leave the cache. So where teams have few steps,
/// several chains take turns. The teams of all chains go in three *phases*:
/// those that slide, those that the last query cuts short, and the shorter half
/// of these, which fills the end of the grid.
struct TeamOrder {
  TeamOrder(const Backward &pass, const Schedule &schedule);

  /// The chain and the team that start `point`th.
  std::pair<Expr, Expr> find(Expr point) const;

  Expr parts = 1, chains = 0, teams = 0;
  /// The first teams of the later phases, and the steps of a sliding one.
  Expr firstCut = 0, firstShort = 0, steps = 0;
  /// The steps of all multiprocessors between the starts of two teams, by
  /// measurement on an H100.
  static constexpr int64_t kLeadSteps = 3 * kMultiprocessors;
};
} // namespace

TeamOrder::TeamOrder(const Backward &pass, const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  HeadMask<int64_t> mask = getWidestMask(op.getMask());
  int64_t teamKeys = schedule.team * schedule.keyTile;
  if (op.getBandSums())
    parts = max(getSize(b, op.getBandSums(), 0), 1);
  chains = getBatch(b, op) * op.getKvHeads() * parts;
  teams =
      countTiles(getSize(b, op.getK(), op.getLengthDim(op.getK())), teamKeys);

  Expr band = min(getSize(b, op.getQ(), op.getLengthDim(op.getQ())),
                  mask.window.value_or(kUnbounded));
  Expr cut = min(countTiles(band, teamKeys), teams);
  firstCut = mask.window ? teams - cut : pass.getI32(0);
  firstShort = mask.lookahead ? teams - cut / 2 : teams;
  steps =
      min(band / schedule.queryTile, 64 * kLeadSteps) * op.getGroup() / parts;
}

std::pair<Expr, Expr> TeamOrder::find(Expr point) const {
  Expr isSliding = point < chains * firstCut;
  Expr isShort = chains * firstShort <= point;
  Expr begin = select(isSliding, 0, select(isShort, firstShort, firstCut));
  Expr count =
      select(isSliding, firstCut, select(isShort, teams, firstShort)) - begin;
  point = point - chains * begin;

  Expr own = max(select(isShort, steps / 4, steps), 1);
  Expr most = max((kLeadSteps + own / 2) / own, 1);
  // Groups are about equal, and the last takes the few that are left over.
  Expr lanes = max(chains / max((chains + most - 1) / most, 1), 1);
  Expr lastFirst = (chains / lanes - 1) * lanes;
  Expr first = min(point / (count * lanes) * lanes, lastFirst);
  Expr group = select(first < lastFirst, lanes, chains - lastFirst);
  point = point - first * count;
  return {first + point % group, begin + point / group};
}

void swa::buildOrderedGradients(const Backward &pass,
                                const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  TeamOrder order(pass, schedule);
  auto grid =
      GridOp::create(b, ValueRange{order.chains * order.teams}, schedule.team,
                     schedule.getAttr(b.getContext()), op.getTurns());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  auto [chain, team] = order.find({b, grid.getPoint().front()});
  Expr head = chain / order.parts;
  KeySet set(pass, readSequence(b, op, head / op.getKvHeads()),
             head % op.getKvHeads());
  if (op.getBandSums())
    set.part = {chain % order.parts, order.parts};
  OrderedProgram(set, schedule, team, team < order.firstCut,
                 {b, grid.getMember()})
      .build();
}
