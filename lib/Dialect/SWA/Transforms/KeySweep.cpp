//===- KeySweep.cpp - The loops of a query tile over its keys -------------===//

#include "KeySweep.h"

#include "Cache.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

Expr swa::applyMask(ImplicitLocOpBuilder &b, Expr scores,
                    ArrayRef<Interval<Expr>> visible,
                    const SteadyMask &steady) {
  if (visible.empty())
    return scores;
  if (steady.holds) {
    auto yieldMasked = [&](ArrayRef<Interval<Expr>> columns) {
      return [&, columns](OpBuilder &, Location) {
        scf::YieldOp::create(b, applyMask(b, scores, columns).get());
      };
    };
    return {b, scf::IfOp::create(b, steady.holds, yieldMasked(steady.visible),
                                 yieldMasked(visible))
                   .getResult(0)};
  }
  auto perRow = RankedTensorType::get({countRows(scores), 1}, b.getI32Type());
  SmallVector<Value> begins, ends;
  for (const Interval<Expr> &columns : visible) {
    begins.push_back(columns.begin.broadcastTo(perRow));
    ends.push_back(columns.end.broadcastTo(perRow));
  }
  return {b, MaskOp::create(b, scores, begins, ends)};
}

KeySweep::KeySweep(const QueryTile &tile, const Views &views)
    : b(tile.b), tile(tile), views(views),
      shape(tile.schedule.getSweepShape(getWidestMask(tile.op.getMask()))),
      rowSinkTokens(tile.geometry.getSinkTokens(tile.getRowPositions())),
      rowBand(tile.geometry.getBand(tile.getRowPositions())),
      seen(tile.geometry.getSeenKeys(tile.sequence.qStart,
                                     tile.sequence.qStart + tile.sequence.qLen -
                                         1)) {
  // Tiles that start inside a page are copied in twice as many pieces.
  constexpr int64_t kUsualPage = 16;
  if (tile.op.getPageTable() && !shape.edgeHoldsBand)
    shape.alignment = kUsualPage;
}

KeySweep::State KeySweep::overKeys(State state, Step step) {
  Sweep<Expr> sweep(shape, tile.geometry,
                    tile.sequence.qStart + tile.firstQuery);
  state = step(state, getEdgeTile(sweep));
  if (!shape.edgeHoldsBand)
    state = buildSteps(
        b, sweep.getInteriorTiles(), state,
        [&](Expr index, ArrayRef<Value> carried) {
          return step(
              carried,
              {.runs = {{sweep.getInteriorBegin(index), shape.keyTile, {}}},
               .visible = {}});
        });
  if (!shape.edgeHoldsBand || !shape.edgeHoldsSinkTokens)
    state = buildSteps(b, sweep.getMaskedTiles(), state,
                       [&](Expr index, ArrayRef<Value> carried) {
                         return step(carried, getMaskedTile(sweep, index));
                       });
  return state;
}

KeySweep::State KeySweep::overAnchors(State state, Step step) {
  if (!views.kAnchor)
    return state;
  Expr anchors = tile.sequence.anchors;
  return buildSteps(
      b, countTiles(anchors, shape.keyTile), state,
      [&](Expr index, ArrayRef<Value> carried) {
        Expr begin = index * shape.keyTile;
        return step(carried, {.runs = {{begin, shape.keyTile, {}}},
                              .visible = {{Expr::constant(b, b.getI32Type(), 0),
                                           anchors - begin}},
                              .isAnchor = true});
      });
}

KeyTile KeySweep::getEdgeTile(const Sweep<Expr> &sweep) {
  KeyTile edge{.runs = {},
               .visible =
                   sweep.getEdgeColumns(rowSinkTokens, rowBand, tile.member),
               .isEdge = true,
               .steady = getSteadyMask()};
  for (auto [begin, count, holdsSinkTokens] : sweep.getEdgePieces())
    edge.runs.push_back(
        {begin, count,
         holdsSinkTokens ? seen.aroundSinkTokens : seen.aroundBand});
  return edge;
}

SteadyMask KeySweep::getSteadyMask() {
  MaskAttr mask = tile.op.getMask();
  std::optional<SteadyEdge> edge = SteadyEdge::get(shape, getWidestMask(mask));
  if (!edge || tile.geometry.segment || !llvm::all_equal(mask.getWindow()) ||
      !llvm::all_equal(mask.getLookahead()) ||
      !llvm::all_equal(mask.getSinkTokens()))
    return {};

  auto build = [&](SteadyEdge::Bound bound) {
    int64_t members = (shape.team - 1) * bound.perMember;
    int64_t positions = (shape.positions - 1) * bound.perPosition;
    // Clamping changes nothing, but says which columns need a look.
    return min(max(bound.at(tile.member, tile.getRowOffsets()),
                   bound.first + min(members, 0) + min(positions, 0)),
               bound.first + max(members, 0) + max(positions, 0));
  };
  SteadyMask steady{
      edge->holdsAt(tile.sequence.qStart + tile.firstQuery, tile.geometry.keys),
      {}};
  for (auto [begin, end] : edge->visible)
    steady.visible.push_back({build(begin), build(end)});
  return steady;
}

KeyTile KeySweep::getMaskedTile(const Sweep<Expr> &sweep, Expr index) {
  auto choose = [&](Keys ofSinkTokens, Keys ofBand) -> Keys {
    if (shape.edgeHoldsSinkTokens)
      return ofBand;
    Expr holdsSinkTokens = sweep.maskedTileHoldsSinkTokens(index);
    return {select(holdsSinkTokens, ofSinkTokens.begin, ofBand.begin),
            select(holdsSinkTokens, ofSinkTokens.end, ofBand.end)};
  };
  Expr begin = sweep.getMaskedBegin(index);
  Keys keys = choose(rowSinkTokens, rowBand);
  return {.runs = {{begin, shape.keyTile,
                    choose(seen.aroundSinkTokens, seen.aroundBand)}},
          .visible = {{keys.begin - begin, keys.end - begin}}};
}

Expr KeySweep::loadKeys(const KeyTile &keys, bool clearUnseen) {
  return load(keys.isAnchor ? views.kAnchor : views.k, keys, tile.keyColumn,
              tile.keyColumns, clearUnseen);
}

Expr KeySweep::loadValues(const KeyTile &keys) {
  return load(keys.isAnchor ? views.vAnchor : views.v, keys, tile.column,
              tile.valueColumns, /*clearUnseen=*/true);
}

Expr KeySweep::findKeys(const KeyTile &keys, Expr column) const {
  if (keys.isEdge)
    column = column + tile.member * shape.sliceStep;
  Expr found = keys.runs.front().begin + column;
  for (auto [before, run] : llvm::zip(keys.runs, llvm::drop_begin(keys.runs))) {
    column = column - before.count;
    found = select(column < 0, found, run.begin + column);
  }
  return found;
}

Expr KeySweep::loadPaged(const RowArray &array, const KeyRun &run, Expr column,
                         int64_t columns) {
  return Cache(b, tile.op)
      .load(array,
            &array == &views.k ? Cache::Holds::Keys : Cache::Holds::Values,
            tile.sequence.index, tile.kvHead, column, run.count, columns,
            [&](Expr row) -> Cache::Key {
              Expr key = run.begin + row;
              if (run.seen)
                return Cache::Key::within(key, *run.seen);
              return {key, Expr::constant(b, b.getI1Type(), 1), kMaxPosition};
            });
}

Expr KeySweep::load(const RowArray &array, const KeyTile &keys, Expr column,
                    int64_t columns, bool clearUnseen) {
  Expr base = keys.isAnchor ? 0 : tile.sequence.keyBase;
  SmallVector<Value> parts;
  for (const KeyRun &run : keys.runs) {
    if (tile.op.getPageTable() && !keys.isAnchor) {
      parts.push_back(loadPaged(array, run, column, columns));
      continue;
    }
    RowBox box{.outer = {tile.sequence.index},
               .position = base + run.begin,
               .positions = run.count,
               .head = tile.kvHead,
               .column = column};
    if (clearUnseen && run.seen)
      box.within = {base + run.seen->begin, base + run.seen->end};
    parts.push_back(array.load(b, box, run.count, columns));
  }
  Type element = views.q.getElementType();
  if (!keys.isEdge)
    return Expr(b, parts.front()).to(element);

  Expr loaded = concatenate(b, parts);
  return {b,
          b.createOrFold<SliceOp>(
              RankedTensorType::get({tile.schedule.edgeTile, columns}, element),
              loaded.to(element), tile.member, shape.sliceStep)};
}
