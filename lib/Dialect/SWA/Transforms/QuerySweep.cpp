//===- QuerySweep.cpp - The loop of a key tile over its queries -----------===//

#include "QuerySweep.h"

using namespace mlir;
using namespace mlir::swa;

QueryTiles swa::getBandTiles(const KeySet &set, const Schedule &schedule,
                             Expr first, Expr member) {
  // A team loads all queries that one of its keys has. Staggered, each member
  // loads its own, which start as much later as its keys do.
  int64_t positions = schedule.queryTile / schedule.heads;
  int64_t teamKeys = schedule.team * schedule.keyTile;
  int64_t span = schedule.stagger ? schedule.keyTile : teamKeys;
  auto getReach = [&](int64_t skipped) -> Span {
    return {set.getReaders(first + skipped).begin - skipped,
            set.getReaders(first + (skipped + span - 1)).end - skipped};
  };
  Span reach = getReach(0);
  for (int64_t skipped = span; skipped < teamKeys; skipped += span) {
    Span next = getReach(skipped);
    reach = {min(reach.begin, next.begin), max(reach.end, next.end)};
  }
  Expr hasKeys =
      max(first, set.keys.begin) < min(first + teamKeys, set.keys.end);
  Expr count =
      select(hasKeys, countTiles(reach.end - reach.begin, positions), 0);

  // Teams that run at the same time should read a query at the same time, or it
  // leaves the L2 cache in between. Without a window they all start from the
  // last query. With one, each starts elsewhere in its own, and wraps around.
  Expr skipped = schedule.stagger ? member * schedule.keyTile : 0;
  return {count, reach.begin + skipped,
          set.geometry.mask.window
              ? (first + skipped) / positions % max(count, 1)
              : set.pass.getI32(0)};
}

SmallVector<Value> swa::sweepQueries(const KeySet &set,
                                     const Schedule &schedule,
                                     const KeyStep &keys, Expr first,
                                     const QueryTiles &tiles, ValueRange sums,
                                     QueryStep step) {
  ImplicitLocOpBuilder &b = set.pass.b;
  int64_t positions = schedule.queryTile / schedule.heads;
  int64_t slabs = set.pass.op.getGroup() / schedule.heads;
  auto [skipped, stride] = set.part.value_or(KeySet::Part{0, 1});
  return buildSteps(
      b, (tiles.count * slabs + stride - 1 - skipped) / stride, sums,
      [&](Expr index, ArrayRef<Value> sums) {
        index = index * stride + skipped;
        Expr tile = tiles.count - 1 - tiles.deferred - index / slabs;
        tile = select(tile < 0, tile + tiles.count, tile);
        Expr position = tiles.begin + tile * positions;
        KeyStep::Queries queries = keys.load(position, index % slabs);
        if (schedule.team == 1 || schedule.stagger || schedule.takeTurns)
          return step(queries, sums);
        // A member passes over the queries that only the others' keys have.
        Expr isOwn =
            (set.getReaders(first).begin < position + positions) &
            (position < set.getReaders(first + (schedule.keyTile - 1)).end);
        return amend(b, isOwn, sums, [&] { return step(queries, sums); });
      });
}

SmallVector<Value> swa::clearUnseen(const KeySet &set, Expr first,
                                    ValueRange sums) {
  ImplicitLocOpBuilder &b = set.pass.b;
  int64_t rows = countRows(sums.front());
  // The keys that are seen are one run, so its ends tell whether all are.
  Expr hasUnseen = (set.isSeen(first) & set.isSeen(first + (rows - 1))) ^ 1;
  return amend(b, hasUnseen, sums, [&] {
    Expr isSeen = set.isSeen(getRowKeys(b, first, rows));
    return llvm::map_to_vector(
        sums, [&](Value sum) -> Value { return select(isSeen, {b, sum}, 0); });
  });
}

SmallVector<KeyGradients, 2> swa::splitGradients(const Backward &pass,
                                                 const Schedule &schedule) {
  static constexpr KeyGradient kBoth[] = {DV, DK}, kAsLoaded[] = {DK, DV};
  if (sumsApart(pass.op, schedule))
    return {kBoth[0], kBoth[1]};
  // Consumers that refill their own buffers free the queries' first. Each copy
  // then has the time of one product to land.
  return {schedule.producers ? kBoth : kAsLoaded};
}

SmallVector<Value> swa::sumKeyGradients(const KeySet &set,
                                        const Schedule &schedule, Expr first,
                                        const QueryTiles &tiles,
                                        KeyGradients wanted) {
  const Backward &pass = set.pass;
  int64_t height = schedule.keyTile;
  bool isAnchor = set.kind == KeyKind::Anchors;
  RowBox box = set.getKeyBox(first, height);
  Value k = (isAnchor ? pass.kAnchor : pass.k)
                .load(pass.b, box, height, getColumns(pass.op, DK));
  Value v;
  if (llvm::is_contained(wanted, DK))
    v = (isAnchor ? pass.vAnchor : pass.v)
            .load(pass.b, box, height, getColumns(pass.op, DV));
  KeyStep keys(set, schedule, first, k, v, /*sumsRows=*/false);

  auto step = [&](const KeyStep::Queries &queries, ArrayRef<Value> sums) {
    SmallVector<Value> next;
    KeyStep::Factors factors = keys.weigh(queries);
    for (auto [which, sum] : llvm::zip_equal(wanted, sums))
      next.push_back(keys.add(which, factors, queries, sum));
    return next;
  };
  SmallVector<Value> sums = llvm::map_to_vector(wanted, [&](KeyGradient which) {
    return getEmptySum(pass, schedule, which);
  });
  sums = sweepQueries(set, schedule, keys, first, tiles, sums, step);
  for (auto [which, sum] : llvm::zip_equal(wanted, sums))
    sum = keys.scale(which, sum);
  return clearUnseen(set, first, sums);
}
