//===- QueryGradients.cpp - The tile program for dq -----------------------===//

#include "Gradients.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;

namespace {
/// Builds the program of one query tile.
class QueryProgram {
public:
  /// Starts the loads that every use of it needs.
  QueryProgram(const Backward &pass, const QueryTile &tile)
      : b(pass.b), op(pass.op), pass(pass), tile(tile),
        lse(tile.load(pass.lse, 1)),
        dOut(tile.load(pass.dOut, padHeadSize(op.getVDim()))) {}

  /// Makes and stores the statistics, and nothing else.
  void buildStatistics();
  /// Sums `dq`; with `makesStatistics` also does the above.
  void buildSweep(bool makesStatistics);

private:
  Expr loadOut() { return tile.load(pass.out, padHeadSize(op.getVDim())); }
  Expr getMinusDelta(Expr out);
  void storeStatistics(Expr minusDelta);

  ImplicitLocOpBuilder &b;
  AttentionBackwardOp op;
  const Backward &pass;
  const QueryTile &tile;
  Expr lse, dOut;
};
} // namespace

Expr QueryProgram::getMinusDelta(Expr out) {
  Type f32 = b.getF32Type();
  Expr sum(b, ReduceOp::create(b, tile.getType(1, f32), Combiner::Add,
                               dOut.to(f32) * out.to(f32)));
  return pass.dLse ? tile.load(pass.dLse, 1) - sum : sum * -1;
}

void QueryProgram::storeStatistics(Expr minusDelta) {
  Expr row = tile.splat(AttentionBackwardOp::kRowStats, 0);
  row = insertStatistic(
      b, row, Statistic::Shift,
      ScoreGradient::getStoredShift(op, ScoreGradient::getShift(lse)));
  row = insertStatistic(b, row, Statistic::MinusDelta, minusDelta);
  if (op.getSinkLogits()) {
    Expr logit = tile.loadSinkLogits();
    Expr weight =
        Expr::apply<math::Exp2Op>((logit - lse) * std::numbers::log2e);
    row = insertStatistic(
        b, row, Statistic::Logit,
        select(equal(logit, -std::numeric_limits<double>::infinity()), 0,
               weight * minusDelta));
  }
  tile.store(row.to(b.getBF16Type()), pass.rowStats);
}

void QueryProgram::buildStatistics() {
  storeStatistics(getMinusDelta(loadOut()));
}

void QueryProgram::buildSweep(bool makesStatistics) {
  int64_t dim = padHeadSize(op.getDim());
  Type element = pass.q.getElementType();
  Expr queries = tile.load(pass.q, dim);
  Expr source = makesStatistics
                    ? loadOut()
                    : tile.load(pass.rowStats, AttentionBackwardOp::kRowStats);

  KeySweep sweep(tile, pass);
  ScoreGradient ofKeys(pass, tile.kvHead, /*isAnchor=*/false),
      ofAnchors(pass, tile.kvHead, /*isAnchor=*/true);
  Expr shift = 0, minusDelta = 0;
  auto step = [&](ArrayRef<Value> sum, const KeyTile &keys) -> KeySweep::State {
    Expr k = sweep.loadKeys(keys, /*clearUnseen=*/true);
    Expr scores = multiplyTransposed(b, queries, k);
    Expr products = multiplyTransposed(b, dOut, sweep.loadValues(keys));
    // The first step works out the statistics while its products run.
    if (keys.isEdge) {
      minusDelta = makesStatistics
                       ? getMinusDelta(source)
                       : extractStatistic(b, source, Statistic::MinusDelta);
      shift = ScoreGradient::getShift(lse);
    }
    const ScoreGradient &gradient = keys.isAnchor ? ofAnchors : ofKeys;
    ScoreGradient::Weights weights = gradient.getWeights(
        scores, shift, [&](Expr x) { return applyMask(b, x, keys.visible); });
    Expr ds = gradient.getGradient(weights, products, minusDelta);
    return {multiplyAdd(b, ds.to(element), k, sum.front())};
  };
  Expr sum(b, sweep.overKeys({tile.splat(dim, 0)}, step).front());
  sum = {b, sweep.overAnchors({sum * ofKeys.kScale}, step).front()};
  tile.store((sum * op.getScaleOrDefault()).to(element), pass.dq);
  if (makesStatistics)
    storeStatistics(minusDelta);
}

void swa::buildQueryGradients(const Backward &pass, const Schedule &schedule) {
  bool isApart = makesStatisticsApart(pass.op);
  if (isApart)
    buildQueryGrid(pass.b, pass.op, getStatisticsSchedule(schedule),
                   [&](const QueryTile &tile) {
                     QueryProgram(pass, tile).buildStatistics();
                   });
  buildQueryGrid(pass.b, pass.op, schedule, [&](const QueryTile &tile) {
    QueryProgram(pass, tile).buildSweep(/*makesStatistics=*/!isApart);
  });
}
