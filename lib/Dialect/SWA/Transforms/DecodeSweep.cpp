//===- DecodeSweep.cpp - The passes of decoding rows over keys ------------===//

#include "DecodeSweep.h"

#include "ScalarProgram.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;
using State = DecodeSweep::State;

DecodeSweep::DecodeSweep(DecodeOp op, const QueryTile &tile, const Views &views)
    : rows(tile.b, op, tile.sequence, tile.kvHead),
      queries{tile.firstQuery,
              min(tile.firstQuery +
                      tile.schedule.team * tile.schedule.countPositions(),
                  tile.sequence.qLen)},
      b(tile.b), op(op), tile(tile), views(views) {
  Expr none = toI32(b, kMaxPosition);
  SmallVector<Value> least = reduceAll(
      b, queries, {none, none, none}, [](Expr x, Expr y) { return min(x, y); },
      [&](Expr query) -> SmallVector<Value> {
        DecodeRows::Row row = rows.read(query);
        Expr committed = op.getCommitted() ? rows.readCommitted(query) : none;
        return {select(row.isLive, row.position, none), 0 - row.position,
                select(row.isLive, committed, none)};
      });
  Expr first(b, least[0]), committed(b, least[2]);
  lastPosition = 0 - Expr(b, least[1]);
  isAnyLive = first < none;
  firstPosition = min(first, lastPosition);

  // Keys between two bands that do not touch may be NaN.
  Keys firstBand = rows.geometry.getBand(firstPosition);
  Expr touch = rows.geometry.getBand(lastPosition).begin <=
               max(firstBand.begin, firstBand.end);
  int64_t keyTile = tile.schedule.keyTile;
  sharedEnd = select(touch, max(committed, 0) / keyTile * keyTile, 0);
}

Expr DecodeSweep::getQuery(Expr row) const {
  int64_t positions = tile.schedule.countPositions();
  Expr index = row / tile.schedule.heads;
  return select(index < positions, tile.ownFirstQuery + index, -1);
}

Expr DecodeSweep::tabulate(
    function_ref<Expr(const DecodeRows::Row &)> get) const {
  auto table = TabulateOp::create(b, tile.getType(1, b.getI32Type()));
  buildRowProgram(b, table, [&](Expr row) -> SmallVector<Value> {
    return {get(rows.read(getQuery(row)))};
  });
  return {b, table};
}

State DecodeSweep::sweep(const RunningAttention &attention,
                         const Piece &piece) const {
  Expr rowPositions =
      tabulate([](const DecodeRows::Row &row) { return row.position; });
  bool isAllShared =
      matchPattern(tile.sequence.qLen.get(), m_One()) && !op.getAncestors();

  State state = attention.getEmptyState();
  state[attention.Out] = tile.splat(tile.valueColumns, 0);
  state = sweepPass(
      attention, state,
      {.query = std::nullopt,
       .first = firstPosition,
       .last = lastPosition,
       .keys = {piece.keys.begin,
                isAllShared ? piece.keys.end : min(piece.keys.end, sharedEnd)},
       .rowPositions = rowPositions});

  auto sweepOwn = [&](Expr index, ArrayRef<Value> carried) {
    Expr query = piece.queries.begin + index;
    Expr position = rows.read(query).position;
    Keys own = piece.getOwnKeys(position);
    Expr takesPart = equal(
        getQuery({b, RowIndexOp::create(b, rowPositions.getType())}), query);
    return sweepPass(attention, State(carried),
                     {.query = query,
                      .first = position,
                      .last = position,
                      .keys = {max(own.begin, sharedEnd), own.end},
                      .rowPositions = select(takesPart, position, -1)});
  };
  if (!isAllShared)
    state = buildSteps(b,
                       select(sharedEnd < min(piece.keys.end, lastPosition + 1),
                              piece.queries.end - piece.queries.begin, 0),
                       state, sweepOwn);
  return sweepAnchors(attention, attention.scaleValues(state),
                      piece.withAnchors);
}

State DecodeSweep::sweepPass(const RunningAttention &attention,
                             const State &state, const Pass &pass) const {
  const MaskGeometry<Expr> &geometry = rows.geometry;
  int64_t keyTile = tile.schedule.keyTile;
  bool hasSinkTokens = getWidestMask(op.getMask()).sinkTokens > 0;
  Expr sinkEnd =
      hasSinkTokens ? geometry.getSinkTokens(pass.last).end : toI32(b, 0);
  Keys band{geometry.getBand(pass.first).begin,
            geometry.getBand(pass.last).end};
  Expr sinkTiles =
      hasSinkTokens
          ? countTiles(min(sinkEnd, pass.keys.end) - pass.keys.begin, keyTile)
          : sinkEnd;
  Expr bandBegin = max(band.begin / keyTile * keyTile,
                       pass.keys.begin + sinkTiles * keyTile);
  Expr bandTiles =
      countTiles(min(band.end, pass.keys.end) - bandBegin, keyTile);

  SmallVector<Keys, 2> rowKeys = {geometry.getBand(pass.rowPositions)};
  if (hasSinkTokens)
    rowKeys.push_back(geometry.getSinkTokens(pass.rowPositions));

  auto findKey = [&](Expr key) -> Cache::Key {
    Cache::Key found = Cache::Key::within(key, band);
    if (hasSinkTokens) {
      Expr isSinkToken = key < sinkEnd;
      found.isSeen = found.isSeen | isSinkToken;
      // A run may end early, but not where the band goes on.
      Expr end = select(band.begin <= sinkEnd, max(sinkEnd, band.end), sinkEnd);
      found.run = select(isSinkToken, end - key, found.run);
    }
    return pass.query ? rows.follow(*pass.query, found)
                      : Cache::Key{key + tile.sequence.keys.begin, found.isSeen,
                                   found.run};
  };
  return buildSteps(
      b, sinkTiles + bandTiles, state,
      [&](Expr index, ArrayRef<Value> carried) {
        Expr begin =
            index * keyTile + select(index < sinkTiles, pass.keys.begin,
                                     bandBegin - sinkTiles * keyTile);
        auto load = [&](const RowArray &array, Cache::Holds holds, Expr column,
                        int64_t columns) -> Value {
          return Cache(b, op)
              .load(array, holds, tile.sequence.index, tile.kvHead, column,
                    keyTile, columns,
                    [&](Expr row) { return findKey(begin + row); })
              .to(views.q.getElementType());
        };
        auto visible = llvm::map_to_vector(rowKeys, [&](Keys keys) {
          return Keys{keys.begin - begin, keys.end - begin};
        });
        // A lone member waits for memory, and is slower with this branch.
        SteadyMask whole;
        if (tile.schedule.team > 1) {
          auto [first, end] = visible.front();
          whole.holds =
              Expr(b, AnyOp::create(b, (0 < first) | (end < keyTile))) ^ 1;
        }
        State next = attention.step(
            carried, load(views.k, Cache::Holds::Keys, 0, tile.keyColumns),
            [&] {
              return load(views.v, Cache::Holds::Values, tile.column,
                          tile.valueColumns);
            },
            visible, /*isAnchor=*/false, whole);
        // A weight of zero does not stop a NaN from another branch.
        if (pass.query && op.getAncestors())
          next[attention.Out] =
              select(pass.rowPositions < 0, {b, carried[attention.Out]},
                     {b, next[attention.Out]});
        return next;
      });
}

State DecodeSweep::sweepAnchors(const RunningAttention &attention, State state,
                                Expr withAnchors) const {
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
