//===- KeyStep.cpp - A tile of keys meets a tile of queries ---------------===//

#include "KeyStep.h"

using namespace mlir;
using namespace mlir::swa;

int64_t swa::getColumns(AttentionBackwardOp op, KeyGradient gradient) {
  return trimColumns(op, *op.getScheduleAttr().getValueTile())
      .value_or(padHeadSize(gradient == DK ? op.getDim() : op.getVDim()));
}

Value swa::getEmptySum(const Backward &pass, const Schedule &schedule,
                       KeyGradient gradient) {
  return pass.getZeros(schedule.keyTile, getColumns(pass.op, gradient));
}

Expr swa::getRowKeys(ImplicitLocOpBuilder &b, Expr first, int64_t rows) {
  return first + Expr(b, RowIndexOp::create(b, RankedTensorType::get(
                                                   {rows, 1}, b.getI32Type())));
}

Expr swa::multiplyKeys(const Backward &pass, Value ds, Value k) {
  return {pass.b,
          DotOp::create(pass.b, ds, k,
                        pass.getZeros(countColumns(ds), countColumns(k)),
                        /*transposed=*/false, /*transposed_lhs=*/true)};
}

//===----------------------------------------------------------------------===//
// KeySet
//===----------------------------------------------------------------------===//

KeySet::KeySet(const Backward &pass, KeyKind kind, const Sequence &sequence,
               Expr kvHead, Span positions)
    : pass(pass), kind(kind), sequence(sequence), kvHead(kvHead),
      positions(positions),
      geometry{buildHeadMask(pass.b, pass.op, kvHead), sequence.keys},
      keys(kind == KeyKind::Anchors ? Span{pass.getI32(0), sequence.anchors}
           : kind == KeyKind::Band  ? geometry.getAllBandKeys()
                                    : geometry.getAllSinkTokens()) {}

KeySet::KeySet(const Backward &pass, const Sequence &sequence, Expr kvHead)
    : KeySet(pass, KeyKind::Band, sequence, kvHead,
             {sequence.qStart, sequence.qStart + sequence.qLen}) {}

Span KeySet::getReaders(Expr key) const {
  if (kind == KeyKind::Anchors)
    return positions;
  return kind == KeyKind::Band ? geometry.getBandReaders(key, positions)
                               : geometry.getSinkTokenReaders(key, positions);
}

Expr KeySet::isSeen(Expr key) const {
  Span readers = getReaders(key);
  return (keys.begin <= key) & (key < keys.end) & (readers.begin < readers.end);
}

RowBox KeySet::getKeyBox(Expr first, int64_t count) const {
  return {.outer = {sequence.index},
          .position =
              kind == KeyKind::Anchors ? first : sequence.keyBase + first,
          .positions = count,
          .head = kvHead};
}

RowBox KeySet::getSeenKeyBox(Expr first, int64_t count) const {
  Span seen =
      geometry.getSeenKeys(positions.begin, positions.end - 1).aroundBand;
  RowBox box = getKeyBox(first, count);
  box.within = {sequence.keyBase + seen.begin, sequence.keyBase + seen.end};
  return box;
}

RowBox KeySet::getQueryBox(const Schedule &schedule, Expr position,
                           Expr slab) const {
  RowBox box{.outer = {sequence.index},
             .position = position + (sequence.queryBase - sequence.qStart),
             .positions = schedule.queryTile / schedule.heads,
             .head = kvHead * pass.op.getGroup() + slab * schedule.heads,
             .heads = schedule.heads};
  // Another sequence's queries have weight zero, but they may be NaN.
  if (pass.op.isPacked())
    box.within = {sequence.queryBase, sequence.queryBase + sequence.qLen};
  return box;
}

void KeySet::store(KeyGradient which, Expr first, Expr gradient) const {
  RowBox box = getKeyBox(first, countRows(gradient));
  if (pass.op.isPacked())
    box.within = {sequence.keyBase, sequence.keyBase + sequence.storedKeys};
  if (!part)
    return (which == DK ? pass.dk : pass.dv)
        .store(pass.b, box, gradient.to(pass.q.getElementType()));
  box.outer = {part->index, sequence.index};
  box.head = getSumsHead(kvHead, which);
  pass.bandSums.store(pass.b, box, gradient);
}

//===----------------------------------------------------------------------===//
// KeyStep
//===----------------------------------------------------------------------===//

KeyStep::KeyStep(const KeySet &set, const Schedule &schedule, Expr first,
                 Value k, Value v, bool sumsRows)
    : b(set.pass.b), set(set), schedule(schedule), first(first), k(k), v(v),
      sumsRows(sumsRows),
      gradient(set.pass, set.kvHead, set.kind == KeyKind::Anchors),
      common(getCommonReaders(first, first + (schedule.keyTile - 1))) {}

Span KeyStep::getCommonReaders(Expr low, Expr high) const {
  Span readers{set.getReaders(high).begin, set.getReaders(low).end};
  if (sumsRows)
    readers.end = select((set.keys.begin <= low) & (high < set.keys.end),
                         readers.end, -kUnbounded);
  return readers;
}

KeyStep::Queries KeyStep::load(Expr position, Expr slab) const {
  const Backward &pass = set.pass;
  RowBox box = set.getQueryBox(schedule, position, slab);
  auto loadRows = [&](const RowArray &array, int64_t columns) {
    return array.load(b, box, schedule.queryTile, columns);
  };
  return {position, loadRows(pass.rowStats, AttentionBackwardOp::kRowStats),
          loadRows(pass.q, getColumns(pass.op, DK)),
          loadRows(pass.dOut, getColumns(pass.op, DV))};
}

/// Masks the tile from `position` on, unless each key has all of its queries.
Expr KeyStep::mask(Expr exponents, Expr position) const {
  int64_t positions = schedule.queryTile / schedule.heads;
  auto toColumn = [&](Expr bound) {
    return min(max(bound - position, 0), positions) * schedule.heads;
  };
  Expr isRagged =
      (position < common.begin) | (common.end < position + positions);
  auto hide = [&]() -> SmallVector<Value> {
    // Worked out before the sweep, these would hold registers all through it.
    Expr keys = getRowKeys(b, first, schedule.keyTile);
    Span readers = getCommonReaders(keys, keys);
    return {applyMask(b, exponents,
                      Span{toColumn(readers.begin), toColumn(readers.end)})};
  };
  return {b, amend(b, isRagged, exponents.get(), hide).front()};
}

/// `lhs * rhs^T`, onto which each query's `statistic` moves if it `folds`.
KeyStep::Product KeyStep::multiply(Value lhs, Value rhs, Value stats,
                                   Statistic statistic, bool folds) const {
  Expr selector = select(isColumnOf(b, schedule.keyTile, statistic),
                         Expr::constant(b, b.getBF16Type(), 1), 0);
  Expr spread = multiplyTransposed(b, selector, stats);
  if (!folds)
    return {multiplyTransposed(b, lhs, rhs), spread};
  return {{b, DotOp::create(b, lhs, rhs, spread, /*transposed=*/true)},
          std::nullopt};
}

KeyStep::Product KeyStep::startScores(const Queries &queries) const {
  return multiply(k, queries.q, queries.stats, Statistic::Shift,
                  foldsShift(set.pass.op));
}

KeyStep::Product KeyStep::startDifferences(const Queries &queries) const {
  return multiply(v, queries.dOut, queries.stats, Statistic::MinusDelta,
                  foldsDelta(set.pass.op));
}

bool KeyStep::masksFirst() const {
  // Members that take turns do that arithmetic while they wait for theirs.
  AttentionBackwardOp op = set.pass.op;
  return foldsShift(op) && op.getScaleOrDefault() > 0 && !schedule.takeTurns;
}

ScoreGradient::Weights
KeyStep::getWeights(const Product &scores, const Queries &queries,
                    function_ref<void()> meanwhile) const {
  // No weight exceeds one, but the rounding of a huge `lse` could overflow it.
  if (masksFirst()) {
    Expr masked = mask(scores.value, queries.position);
    meanwhile();
    return {
        min(gradient.getWeights(masked, std::nullopt, std::identity()).p, 1),
        std::nullopt};
  }
  return gradient.getWeights(scores.value, scores.statistic,
                             [&](Expr exponents) {
                               exponents = min(exponents, 0);
                               meanwhile();
                               return mask(exponents, queries.position);
                             });
}

KeyStep::Factors KeyStep::weigh(const Queries &queries) const {
  Type element = set.pass.q.getElementType();
  Product scores = startScores(queries);
  if (!v)
    return {getWeights(scores, queries).p.to(element), nullptr};

  // Three members, or long steps with arithmetic ahead of the mask, leave
  // registers for the second product only once the first has ended.
  std::optional<Product> products;
  if (schedule.team < 3 &&
      (schedule.queryTile < 2 * kWarpgroupRows || masksFirst()))
    products = startDifferences(queries);
  ScoreGradient::Weights weights = getWeights(scores, queries, [&] {
    if (!products)
      products = startDifferences(queries);
  });
  // Both are made before either is used, which frees the most registers.
  return {weights.p.to(element),
          (weights.getSlopes() * getDifferences(*products)).to(element)};
}

Value KeyStep::add(KeyGradient which, const Factors &factors,
                   const Queries &queries, Value sum) const {
  return which == DK ? multiplyAdd(b, factors.ds, queries.q, sum)
                     : multiplyAdd(b, factors.p, queries.dOut, sum);
}

Expr KeyStep::scale(KeyGradient which, Value sum) const {
  return Expr(b, sum) * (which == DK
                             ? gradient.kScale * set.pass.op.getScaleOrDefault()
                             : gradient.vScale);
}
