//===- QueryGradients.cpp - The tile programs for dq ----------------------===//

#include "Peaks.h"
#include "Statistics.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::swa;

namespace {
/// Builds the programs of one query tile. Its weights, and the sums made of
/// them, are in units of `Peaks::kLeastWeight`.
class QueryProgram {
public:
  QueryProgram(const Backward &pass, const QueryTile &tile)
      : b(pass.b), op(pass.op), pass(pass), tile(tile), dim(tile.keyColumns),
        vDim(tile.valueColumns), ofKeys(pass, tile.kvHead, /*isAnchor=*/false),
        ofAnchors(pass, tile.kvHead, /*isAnchor=*/true),
        rows(pass, tile.getBox(), tile.schedule.queryTile), sweep(tile, pass),
        peaks(pass, tile, sweep) {}

  /// Sums `dq`, and stores the statistics with a `delta` that is exact.
  void buildSweep();
  /// Sums `dq`, given the band's share in `dq_sums`.
  void buildRest();

private:
  /// The parts of a sweep's state: the sums of `ds * k` and of `p * (dp -
  /// delta)`, and the peaks.
  enum : uint8_t { Sum, Total, Peak };
  using State = KeySweep::State;

  State start(Expr sum) const {
    // Wide heads leave no registers for partial totals.
    return {sum, tile.splat(makesStatisticsApart(op) ? 1 : kThreadColumns, 0),
            peaks.getNone()};
  }
  void loadRows() {
    dOut = tile.load(pass.dOut, vDim);
    queries = tile.load(pass.q, dim);
  }
  Expr loadStatistics() const {
    return tile.load(pass.rowStats, AttentionBackwardOp::kRowStats);
  }
  void setStatistics(Expr minusDelta) {
    this->minusDelta = minusDelta;
    shift = rows.getShift() - std::log2(Peaks::kLeastWeight);
  }
  /// Adds the share of `keys`. `meanwhile` is built once the first two products
  /// have started.
  State addShare(
      ArrayRef<Value> state, const KeyTile &keys,
      function_ref<void()> meanwhile = [] {});
  /// Adds the anchors' share to that of all other keys.
  State addAnchors(State state);
  void store(Expr sum) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionBackwardOp op;
  const Backward &pass;
  const QueryTile &tile;
  int64_t dim, vDim;
  ScoreGradient ofKeys, ofAnchors;
  RowStatistics rows;
  KeySweep sweep;
  Peaks peaks;
  Expr dOut = 0, queries = 0, shift = 0, minusDelta = 0;
};
} // namespace

QueryProgram::State QueryProgram::addShare(ArrayRef<Value> state,
                                           const KeyTile &keys,
                                           function_ref<void()> meanwhile) {
  Expr k = sweep.loadKeys(keys, /*clearUnseen=*/true);
  Expr scores = multiplyTransposed(b, queries, k);
  Expr products = multiplyTransposed(b, dOut, sweep.loadValues(keys));
  meanwhile();
  const ScoreGradient &gradient = keys.isAnchor ? ofAnchors : ofKeys;
  Expr peak(b, state[Peak]);
  auto [p, slope] = gradient.getWeights(scores, shift, [&](Expr exponents) {
    return peaks.find(applyMask(b, exponents, keys.visible, keys.steady), keys,
                      peak);
  });
  Expr terms = p * gradient.getDifferences(products, minusDelta);
  Expr total = reduce(b, Combiner::Add, terms, countColumns(state[Total])) +
               Expr(b, state[Total]);
  Expr ds = slope ? terms * *slope : terms;
  return {multiplyAdd(b, ds.to(pass.q.getElementType()), k, state[Sum]), total,
          peak};
}

QueryProgram::State QueryProgram::addAnchors(State state) {
  state[Sum] = Expr(b, state[Sum]) * ofKeys.kScale;
  return sweep.overAnchors(state,
                           [&](ArrayRef<Value> state, const KeyTile &keys) {
                             return addShare(state, keys);
                           });
}

void QueryProgram::store(Expr sum) const {
  double factor = op.getScaleOrDefault() * Peaks::kLeastWeight;
  tile.store((sum * factor).to(pass.q.getElementType()), pass.dq);
}

void QueryProgram::buildSweep() {
  loadRows();
  bool isApart = makesStatisticsApart(op);
  Expr source = isApart ? loadStatistics() : tile.load(pass.out, vDim);
  auto step = [&](ArrayRef<Value> state, const KeyTile &keys) {
    return addShare(state, keys, [&] {
      if (keys.isEdge)
        setStatistics(isApart
                          ? extractStatistic(b, source, Statistic::MinusDelta)
                          : rows.getMinusDelta(dOut, source));
    });
  };
  State state = addAnchors(sweep.overKeys(start(tile.splat(dim, 0)), step));

  Expr total = reduce(b, Combiner::Add, state[Total]) * Peaks::kLeastWeight;
  Expr excess = rows.getExcess(minusDelta, total);
  // A peak's score is about `lse`.
  Expr factor = excess * (-1 / Peaks::kLeastWeight);
  if (FloatAttr softcap = op.getSoftcapAttr()) {
    Expr capped = rows.lse * (1 / softcap.getValueAsDouble());
    factor = factor * max(1 - capped * capped, 0);
  }
  store(peaks.add({b, state[Sum]}, {b, state[Peak]}, factor * ofKeys.kScale,
                  factor));
  // Keeping `lse` for this would take two registers all through the sweep.
  tile.store(
      rows.pack(shift + std::log2(Peaks::kLeastWeight), minusDelta - excess),
      pass.rowStats);
}

void QueryProgram::buildRest() {
  // Nothing has written the sums of a tile that sees no key of the band.
  Interval<Expr> band = tile.geometry.getBand(tile.getRowPositions());
  Expr sum = select(band.begin < band.end, tile.load(pass.dqSums, dim), 0);
  State state = start(sum * (1 / Peaks::kLeastWeight));
  if (op.getKeySums()) {
    loadRows();
    setStatistics(extractStatistic(b, loadStatistics(), Statistic::MinusDelta));
  }
  if (op.getSinkTokens() > 0) {
    const Sequence &sequence = tile.sequence;
    Interval<Expr> seen =
        tile.geometry.getSinkTokens(sequence.qStart + sequence.qLen - 1);
    Expr rowEnds = tile.geometry.getSinkTokens(tile.getRowPositions()).end;
    int64_t keyTile = tile.schedule.keyTile;
    auto step = [&](Expr index, ArrayRef<Value> state) {
      Expr begin = seen.begin + index * keyTile;
      return addShare(state, {.runs = {{begin, keyTile, seen}},
                              .visible = {{pass.getI32(0), rowEnds - begin}}});
    };
    state =
        buildSteps(b, countTiles(seen.end - seen.begin, keyTile), state, step);
  }
  store({b, addAnchors(state)[Sum]});
}

void swa::buildQueryGradients(const Backward &pass, const Schedule &schedule) {
  buildQueryGrid(pass.b, pass.op, schedule,
                 [&](const QueryTile &tile) {
                   pass.skipUnlessDue(tile.kvHead);
                   QueryProgram(pass, tile).buildSweep();
                 },
                 {.counter = pass.op.getCounter()});
}

void swa::buildQuerySums(const Backward &pass, const Schedule &schedule) {
  buildQueryGrid(
      pass.b, pass.op, getQuerySumSchedule(pass.op, schedule),
      [&](const QueryTile &tile) { QueryProgram(pass, tile).buildRest(); });
}
