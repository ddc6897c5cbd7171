//===- RunningAttention.cpp - Attention, one key tile at a time -----------===//

#include "RunningAttention.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::swa;
using State = RunningAttention::State;

RunningAttention::RunningAttention(const QueryTile &tile, const Views &views)
    : b(tile.b), op(tile.op), tile(tile), views(views),
      queries(tile.load(views.q, padHeadSize(op.getDim()))),
      softmaxScale(op.getScaleOrDefault()) {
  if (FloatAttr softcap = op.getSoftcapAttr()) {
    scoreFactor = softmaxScale / softcap.getValueAsDouble();
    softmaxScale = softcap.getValueAsDouble();
  } else if (softmaxScale < 0x1p-100) {
    std::swap(scoreFactor, softmaxScale);
  }
}

State RunningAttention::getEmptyState() const {
  // Eight partial sums per row need no exchange between threads.
  return {tile.splat(1, -std::numeric_limits<double>::infinity()),
          tile.splat(8, 0), nullptr};
}

State RunningAttention::step(ArrayRef<Value> state, Value keys,
                             function_ref<Value()> loadValues,
                             ArrayRef<Interval<Expr>> visible, bool isAnchor,
                             const SteadyMask &steady) const {
  Expr scores = multiplyTransposed(b, queries, keys);
  Expr factor = Expr::constant(b, b.getF32Type(), scoreFactor);
  if (op.getKScale() && !isAnchor)
    factor = factor * readEntry(b, op.getKScale(), tile.kvHead);
  scores = scores * factor;
  if (op.getSoftcapAttr())
    scores = Expr::apply<math::TanhOp>(scores);

  auto softmax = SoftmaxStepOp::create(b, applyMask(b, scores, visible, steady),
                                       state[Max], state[Sum],
                                       b.getF64FloatAttr(softmaxScale));
  Expr out = state[Out] ? Expr(b, state[Out]) * Expr(b, softmax.getRescale())
                        : tile.splat(tile.schedule.valueTile, 0);
  Expr weights = Expr(b, softmax.getWeights()).to(views.q.getElementType());
  return {softmax.getNewMax(), softmax.getNewSum(),
          multiplyAdd(b, weights, loadValues(), out)};
}

State RunningAttention::step(ArrayRef<Value> state, KeySweep &sweep,
                             const KeyTile &keys) const {
  return step(
      state, sweep.loadKeys(keys, /*clearUnseen=*/false),
      [&] { return sweep.loadValues(keys); }, keys.visible, keys.isAnchor,
      keys.steady);
}

State RunningAttention::scaleValues(State state) const {
  if (Value scale = op.getVScale())
    state[Out] = Expr(b, state[Out]) * readEntry(b, scale, tile.kvHead);
  return state;
}

std::pair<Expr, Expr> RunningAttention::normalize(ArrayRef<Value> state,
                                                  Value sinkLogits) const {
  auto softmax = SoftmaxFinishOp::create(b, state[Max], state[Sum], sinkLogits,
                                         b.getF64FloatAttr(softmaxScale));
  return {Expr(b, state[Out]) * Expr(b, softmax.getFactor()),
          {b, softmax.getLse()}};
}

void RunningAttention::finish(ArrayRef<Value> state) const {
  Value sinkLogits;
  if (op.getSinkLogits())
    sinkLogits = tile.loadSinkLogits();
  auto [out, lse] = normalize(state, sinkLogits);
  tile.store(out.to(views.out.getElementType()), views.out);
  if (views.lse)
    tile.store(lse, views.lse);
}
