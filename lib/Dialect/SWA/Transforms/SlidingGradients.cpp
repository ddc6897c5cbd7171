//===- SlidingGradients.cpp - One sweep for a narrow band -----------------===//
//
// The team's keys cover the whole band, so a step completes `dq` of its queries
// and no sum leaves the chip. The team slides along the diagonal, a *block* of
// positions at a time. Tile `i` of the keys stays with member `i % team` from
// block `i` on, for `team` blocks. With three members:
//
//     block       0   1   2   3   4   5
//     member 0    0   0   0*  3   3   3*      * `dk` and `dv` are complete
//     member 1        1   1   1*  4   4
//     member 2            2   2   2*  5
//
// A point of the grid takes a run of blocks. It starts `team - 1` blocks early,
// for the first shares of the tiles that it completes.
//
// The members take turns at `dq`, and at the statistics of the next step, so
// that `d_out` is read only once.
//
//===----------------------------------------------------------------------===//

#include "KeyStep.h"
#include "ScalarProgram.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
class SlidingProgram {
public:
  SlidingProgram(const KeySet &set, const Schedule &schedule, Expr member)
      : b(set.pass.b), op(set.pass.op), pass(set.pass), set(set),
        schedule(schedule), member(member), height(schedule.keyTile),
        lookahead(*getWidestMask(op.getMask()).lookahead) {}

  /// Builds the `run`th of `runs`.
  void build(Expr run, Expr runs);

private:
  /// What passes from step to step beside `dk` and `dv`: the next step's
  /// `d_out`, the stack with its statistics, and the member that made those.
  enum : uint8_t { DOut = 2, Statistics, Maker };
  using State = SmallVector<Value>;

  /// Adds `block` to `state`, and stores what is complete if the run `isOwner`.
  State buildBlock(Expr block, Expr isOwner, ArrayRef<Value> state);
  /// The arrays of a step that its statistics are made of.
  struct Upcoming {
    RowBox box;
    RowStatistics rows;
    Expr dOut, out;
  };
  Upcoming load(Expr position, Expr slab) const;
  /// The state before such a step.
  State prepare(const Upcoming &next, Expr maker, Value dk, Value dv) const;
  /// The first key that `holder` has in `block`.
  Expr getFirstKey(Expr block, Expr holder) const;
  /// The member that holds `tile`, which may be negative.
  Expr getHolder(Expr tile) const {
    return tile - floorDiv(tile, schedule.team) * schedule.team;
  }
  /// The rows of `array` for all members' keys.
  Value loadTeam(const RowArray &array, Expr block, int64_t columns) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionBackwardOp op;
  const Backward &pass;
  const KeySet &set;
  const Schedule &schedule;
  Expr member;
  int64_t height, lookahead;
};
} // namespace

Expr SlidingProgram::getFirstKey(Expr block, Expr holder) const {
  return (block - getHolder(block - holder)) * height;
}

Value SlidingProgram::loadTeam(const RowArray &array, Expr block,
                               int64_t columns) const {
  SmallVector<Value> parts;
  for (int64_t holder = 0; holder < schedule.team; ++holder)
    parts.push_back(
        array.load(b, set.getSeenKeyBox(getFirstKey(block, holder), height),
                   height, columns));
  return concatenate(b, parts);
}

SlidingProgram::Upcoming SlidingProgram::load(Expr position, Expr slab) const {
  RowBox box = set.getQueryBox(schedule, position, slab);
  int64_t rows = schedule.queryTile, columns = getColumns(op, DV);
  Upcoming next{box, RowStatistics(pass, box, rows),
                pass.dOut.load(b, box, rows, columns),
                pass.out.load(b, box, rows, columns)};
  next.box.within = {pass.getI32(0), set.sequence.qLen};
  return next;
}

SlidingProgram::State SlidingProgram::prepare(const Upcoming &next, Expr maker,
                                              Value dk, Value dv) const {
  Value none = pass.getZeros(schedule.queryTile, AttentionBackwardOp::kRowStats)
                   .to(b.getBF16Type());
  State own = amend(b, equal(member, maker), none, [&]() -> State {
    Value stats = next.rows.make(next.dOut, next.out);
    // Two runs may store the same rows, alike.
    if (op.getSinkLogits())
      pass.rowStats.store(b, next.box, stats);
    return {stats};
  });
  return {dk, dv, next.dOut, stackTiles(b, schedule.team, own.front()), maker};
}

SlidingProgram::State SlidingProgram::buildBlock(Expr block, Expr isOwner,
                                                 ArrayRef<Value> state) {
  Value k = loadTeam(pass.k, block, getColumns(op, DK));
  Value v = loadTeam(pass.v, block, getColumns(op, DV));
  KeyStep keys(set, schedule, getFirstKey(block, member),
               takeRows(b, k, member, height), takeRows(b, v, member, height),
               /*sumsRows=*/true);

  // The block's tiles of queries, but for those outside the sequence.
  int64_t positions = schedule.queryTile / schedule.heads;
  int64_t slabs = op.getGroup() / schedule.heads;
  Expr start = block * height - lookahead;
  auto clamp = [&](Expr position) {
    return min(max(position - start, 0), height);
  };
  Span tiles{clamp(set.positions.begin) / positions,
             countTiles(clamp(set.positions.end), positions)};
  // Without queries no key is seen, and any may be NaN.
  tiles.end = select(0 < set.sequence.qLen, tiles.end, tiles.begin);

  auto step = [&](Expr index, ArrayRef<Value> state) {
    Expr position = start + (tiles.begin + index / slabs) * positions;
    Expr slab = index % slabs, isLast = equal(slab, slabs - 1);
    RowBox box = set.getQueryBox(schedule, position, slab);
    KeyStep::Queries queries{
        position,
        takeRows(b, state[Statistics], {b, state[Maker]}, schedule.queryTile),
        pass.q.load(b, box, schedule.queryTile, getColumns(op, DK)),
        {b, state[DOut]}};
    // With `index + 1` made here, the step's last branch would join at the
    // loop's head, and ptxas would take the whole loop for divergent.
    Upcoming upcoming = load(select(isLast, position + positions, position),
                             select(isLast, 0, slab + 1));
    // The turns start with a member that has no `dk` to store.
    Expr holder = getHolder(block - index);
    box.within = {pass.getI32(0), select(isOwner, set.sequence.qLen, 0)};

    KeyStep::Factors factors = keys.weigh(queries);
    Value dv = keys.add(DV, factors, queries, state[DV]);
    Value dk = keys.add(DK, factors, queries, state[DK]);
    Expr ds = stackTiles(b, schedule.team, factors.ds);
    // It is neither busy with the last step's `dq`, nor about to make this
    // one's.
    Expr maker = getHolder(block - index - 1);
    State next = prepare(upcoming, maker, dk, dv);
    buildGuarded(b, equal(member, holder), [&] {
      pass.dq.store(b, box,
                    keys.scale(DK, multiplyKeys(pass, ds, k))
                        .to(pass.q.getElementType()));
    });
    return next;
  };
  State next = buildSteps(b, (tiles.end - tiles.begin) * slabs, state, step);

  Expr oldest = block - (schedule.team - 1), holder = getHolder(oldest);
  buildGuarded(b, isOwner & (0 <= oldest), [&] {
    buildGuarded(b, equal(member, holder), [&] {
      for (KeyGradient which : {DK, DV})
        set.store(which, oldest * height, keys.scale(which, next[which]));
    });
  });
  llvm::copy(amend(b, equal(member, holder), {next[DK], next[DV]},
                   [&]() -> State {
                     return {getEmptySum(pass, schedule, DK),
                             getEmptySum(pass, schedule, DV)};
                   }),
             next.begin());
  return next;
}

void SlidingProgram::build(Expr run, Expr runs) {
  // The blocks that have a query or complete a key. No query is past the keys.
  int64_t early = schedule.team - 1;
  Span all{min(floorDiv(set.positions.begin + lookahead, height), 0),
           countTiles(set.sequence.storedKeys, height) + early};
  Expr length = (all.end - all.begin + runs - 1) / runs;
  Expr begin = all.begin + run * length, end = min(begin + length, all.end);
  Expr from = max(begin - early, all.begin);
  int64_t positions = schedule.queryTile / schedule.heads;
  Expr firstTile = floorDiv(set.positions.begin + lookahead, positions);
  Upcoming first = load(max(from * height, firstTile * positions) - lookahead,
                        pass.getI32(0));
  buildSteps(b, select(begin < end, end - from, 0),
             prepare(first, pass.getI32(0), getEmptySum(pass, schedule, DK),
                     getEmptySum(pass, schedule, DV)),
             [&](Expr index, ArrayRef<Value> state) {
               return buildBlock(from + index, begin <= from + index, state);
             });
}

/// Into how many runs to cut each of `heads`. More runs fill the last round of
/// points better, but each repeats some blocks.
static Expr countRuns(const Backward &pass, const Schedule &schedule,
                      Expr heads) {
  constexpr int64_t kTries = 4;
  AttentionBackwardOp op = pass.op;
  Expr blocks = countTiles(
      getSize(pass.b, op.getK(), op.getLengthDim(op.getK())), schedule.keyTile);
  Expr best = pass.getI32(1), least = pass.getI32(kUnbounded);
  for (int64_t more = 0; more < kTries; ++more) {
    Expr rounds = countTiles(heads, kMultiprocessors) + more;
    Expr runs = max(rounds * kMultiprocessors / max(heads, 1), 1);
    Expr cost = rounds * ((blocks + runs - 1) / runs + schedule.team);
    best = select(cost < least, runs, best);
    least = min(cost, least);
  }
  return best;
}

void swa::buildSlidingGradients(const Backward &pass,
                                const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  Expr batch = getBatch(b, op);
  Expr runs = countRuns(pass, schedule, batch * op.getKvHeads());
  auto grid =
      GridOp::create(b, ValueRange{batch, runs, pass.getI32(op.getKvHeads())},
                     schedule.team, schedule.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  ValueRange point = grid.getPoint();
  KeySet set(pass, readSequence(b, op, {b, point[0]}), {b, point[2]});
  SlidingProgram(set, schedule, {b, grid.getMember()})
      .build({b, point[1]}, runs);
}
