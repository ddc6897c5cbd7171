//===- KeyProgram.cpp - The sweep of a key tile over its queries ----------===//

#include "KeyProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

Span swa::getExistingKeys(KeyKind kind, const Sequence &sequence,
                          const MaskGeometry<Expr> &geometry) {
  if (kind == KeyKind::Anchors)
    return {sequence.anchors * 0, sequence.anchors};
  return kind == KeyKind::Band ? geometry.getAllBandKeys()
                               : geometry.getAllSinkTokens();
}

static int64_t getColumns(AttentionBackwardOp op, KeyGradient gradient) {
  return padHeadSize(gradient == DK ? op.getDim() : op.getVDim());
}

KeyProgram::KeyProgram(const Backward &pass, const Schedule &schedule,
                       const KeyRows &rows)
    : b(pass.b), op(pass.op), pass(pass), schedule(schedule), rows(rows),
      geometry{buildHeadMask(b, op, rows.kvHead), rows.sequence.keys},
      keys(getExistingKeys(rows.kind, rows.sequence, geometry)),
      ownFirst(rows.first + rows.member * schedule.keyTile),
      positions(schedule.queryTile / schedule.heads) {}

RowBox KeyProgram::getBox() const {
  return {.outer = {rows.sequence.index},
          .position = rows.kind == KeyKind::Anchors
                          ? ownFirst
                          : rows.sequence.keyBase + ownFirst,
          .positions = schedule.keyTile,
          .head = rows.kvHead};
}

//===----------------------------------------------------------------------===//
// The tiles of a sweep
//===----------------------------------------------------------------------===//

Span KeyProgram::getReaders(Expr key) const {
  if (rows.kind == KeyKind::Anchors)
    return rows.positions;
  return rows.kind == KeyKind::Band
             ? geometry.getBandReaders(key, rows.positions)
             : geometry.getSinkTokenReaders(key, rows.positions);
}

Expr KeyProgram::isSeen(Expr key) const {
  Span readers = getReaders(key);
  return (keys.begin <= key) & (key < keys.end) & (readers.begin < readers.end);
}

KeyProgram::Tiles KeyProgram::getTiles() const {
  // A team loads all queries that one of its keys has. Staggered, each member
  // loads its own, which start as much later as its keys do.
  int64_t teamKeys = schedule.team * schedule.keyTile;
  int64_t span = schedule.stagger ? schedule.keyTile : teamKeys;
  auto getReach = [&](int64_t skipped) -> Span {
    return {getReaders(rows.first + skipped).begin - skipped,
            getReaders(rows.first + (skipped + span - 1)).end - skipped};
  };
  Span reach = getReach(0);
  for (int64_t skipped = span; skipped < teamKeys; skipped += span) {
    Span next = getReach(skipped);
    reach = {min(reach.begin, next.begin), max(reach.end, next.end)};
  }
  Expr hasKeys =
      max(rows.first, keys.begin) < min(rows.first + teamKeys, keys.end);
  Expr count =
      select(hasKeys, countTiles(reach.end - reach.begin, positions), 0);

  // Teams that run at the same time should read a query at the same time, or it
  // leaves the L2 cache in between. Without a window they all start from the
  // last query. With one, each starts elsewhere in its own, and wraps around.
  Expr first = schedule.stagger ? ownFirst : rows.first;
  return {count,
          schedule.stagger ? reach.begin + rows.member * schedule.keyTile
                           : reach.begin,
          rows.kind == KeyKind::Band && geometry.mask.window
              ? first / positions % max(count, 1)
              : pass.getI32(0)};
}

RowBox KeyProgram::locateStep(Expr step, const Tiles &tiles) const {
  int64_t slabs = op.getGroup() / schedule.heads;
  Expr tile = tiles.count - 1 - tiles.deferred - step / slabs;
  tile = select(tile < 0, tile + tiles.count, tile);
  const Sequence &sequence = rows.sequence;
  RowBox box{.outer = {sequence.index},
             .position = tiles.begin + tile * positions +
                         (sequence.queryBase - sequence.qStart),
             .positions = positions,
             .head =
                 rows.kvHead * op.getGroup() + step % slabs * schedule.heads,
             .heads = schedule.heads};
  // Another sequence's queries have weight zero, but they may be NaN.
  if (op.isPacked())
    box.within = {sequence.queryBase, sequence.queryBase + sequence.qLen};
  return box;
}

/// `ifDue()` where `due` holds, and else `tiles`.
static SmallVector<Value> amend(ImplicitLocOpBuilder &b, Expr due,
                                ValueRange tiles,
                                function_ref<SmallVector<Value>()> ifDue) {
  return scf::IfOp::create(
             b, due,
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, ifDue()); },
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, tiles); })
      .getResults();
}

/// Masks the tile from `position` on, unless each key has all of its queries.
Expr KeyProgram::mask(Expr exponents, Expr position, Span rowReaders) const {
  Span common{getReaders(ownFirst + (schedule.keyTile - 1)).begin,
              getReaders(ownFirst).end};
  auto toColumn = [&](Expr bound) {
    return min(max(bound - position, 0), positions) * schedule.heads;
  };
  Expr isRagged =
      (position < common.begin) | (common.end < position + positions);
  auto hide = [&]() -> SmallVector<Value> {
    Span columns{toColumn(rowReaders.begin), toColumn(rowReaders.end)};
    return {applyMask(b, exponents, columns)};
  };
  return {b, amend(b, isRagged, exponents.get(), hide).front()};
}

//===----------------------------------------------------------------------===//
// The algorithm
//===----------------------------------------------------------------------===//

SmallVector<Value> KeyProgram::build(KeyGradients wanted) {
  bool isAnchor = rows.kind == KeyKind::Anchors;
  bool wantsDk = llvm::is_contained(wanted, DK);
  int64_t height = schedule.keyTile;
  int64_t dim = getColumns(op, DK), vDim = getColumns(op, DV);
  Type element = pass.q.getElementType();
  const Sequence &sequence = rows.sequence;

  Value k = (isAnchor ? pass.kAnchor : pass.k).load(b, getBox(), height, dim),
        v;
  if (wantsDk)
    v = (isAnchor ? pass.vAnchor : pass.v).load(b, getBox(), height, vDim);
  ScoreGradient gradient(pass, rows.kvHead, isAnchor);
  auto getSelector = [&](Statistic statistic) {
    return select(isColumnOf(b, height, statistic),
                  Expr::constant(b, b.getBF16Type(), 1), 0);
  };
  Expr shiftSelector = getSelector(Statistic::Shift);
  Expr deltaSelector = getSelector(Statistic::MinusDelta);
  Expr rowKey =
      ownFirst +
      Expr(b, RowIndexOp::create(
                  b, RankedTensorType::get({height, 1}, b.getI32Type())));
  Span rowReaders = getReaders(rowKey);
  Tiles tiles = getTiles();

  auto add = [&](ArrayRef<Value> sums, Expr position, Expr stats, Expr q,
                 Expr dOut) {
    // `lhs * rhs^T`, onto which `statistic` moves if it `folds`.
    auto multiply = [&](Value lhs, Value rhs, std::optional<Expr> &statistic,
                        bool folds) -> Expr {
      if (!folds)
        return multiplyTransposed(b, lhs, rhs);
      return {b, DotOp::create(b, lhs, rhs, *std::exchange(statistic, {}),
                               /*transposed=*/true)};
    };
    std::optional shift = multiplyTransposed(b, shiftSelector, stats);
    std::optional<Expr> minusDelta;
    if (wantsDk)
      minusDelta = multiplyTransposed(b, deltaSelector, stats);
    Expr scores = multiply(k, q, shift, foldsShift(op));
    Expr products = wantsDk ? multiply(v, dOut, minusDelta, foldsDelta(op)) : 0;

    ScoreGradient::Weights weights = gradient.getWeights(
        scores, shift, [&](Expr x) { return mask(x, position, rowReaders); });
    // Both left factors are made first, which frees the most registers.
    SmallVector<Value> next;
    for (KeyGradient which : wanted)
      next.push_back((which == DK
                          ? gradient.getGradient(weights, products, minusDelta)
                          : weights.p)
                         .to(element));
    for (auto [which, factor, sum] : llvm::zip_equal(wanted, next, sums))
      factor = multiplyAdd(b, factor, which == DK ? q : dOut, sum);
    return next;
  };
  auto step = [&](Expr index, ArrayRef<Value> sums) {
    RowBox box = locateStep(index, tiles);
    Expr position = box.position - (sequence.queryBase - sequence.qStart);
    Expr stats = pass.rowStats.load(b, box, schedule.queryTile,
                                    AttentionBackwardOp::kRowStats);
    Expr q = pass.q.load(b, box, schedule.queryTile, dim);
    Expr dOut = pass.dOut.load(b, box, schedule.queryTile, vDim);
    auto addTile = [&] { return add(sums, position, stats, q, dOut); };
    if (schedule.team == 1 || schedule.stagger || schedule.takeTurns)
      return addTile();
    // A member passes over the queries that only the others' keys have.
    Expr isOwn = (getReaders(ownFirst).begin < position + positions) &
                 (position < getReaders(ownFirst + (height - 1)).end);
    return amend(b, isOwn, sums, addTile);
  };
  SmallVector<Value> sums =
      llvm::map_to_vector(wanted, [&](KeyGradient which) -> Value {
        return pass.getZeros(height, getColumns(op, which));
      });
  sums =
      buildSteps(b, tiles.count * (op.getGroup() / schedule.heads), sums, step);

  // The keys that are seen are one run, so its ends tell whether all are.
  Expr hasUnseen = (isSeen(ownFirst) & isSeen(ownFirst + (height - 1))) ^ 1;
  for (auto [which, sum] : llvm::zip_equal(wanted, sums))
    sum = Expr(b, sum) * (which == DK ? gradient.kScale * op.getScaleOrDefault()
                                      : gradient.vScale);
  return amend(b, hasUnseen, sums, [&] {
    return llvm::map_to_vector(sums, [&](Value sum) -> Value {
      return select(isSeen(rowKey), {b, sum}, 0);
    });
  });
}
