//===- RunningAttention.cpp - Attention, one key tile at a time -----------===//

#include "RunningAttention.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;
using State = RunningAttention::State;

RunningAttention::RunningAttention(const QueryTile &tile, const Views &views)
    : b(tile.b), op(tile.op), tile(tile), views(views),
      queries(tile.load(views.q, tile.keyColumns, tile.keyColumn)),
      softmaxScale(op.getScaleOrDefault()) {
  if (FloatAttr softcap = op.getSoftcapAttr()) {
    scoreFactor = softmaxScale / softcap.getValueAsDouble();
    softmaxScale = softcap.getValueAsDouble();
  } else if (softmaxScale < 0x1p-100) {
    std::swap(scoreFactor, softmaxScale);
  }
}

State RunningAttention::getEmptyState() const {
  return {tile.splat(1, kMinusInfinity), tile.splat(kThreadColumns, 0),
          nullptr};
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
                        : tile.splat(tile.valueColumns, 0);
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

void RunningAttention::finish(ArrayRef<Value> state, Value sinkLogits) const {
  if (op.getSinkLogits() && !sinkLogits)
    sinkLogits = tile.loadSinkLogits();
  auto softmax = SoftmaxFinishOp::create(b, state[Max], state[Sum], sinkLogits,
                                         b.getF64FloatAttr(softmaxScale));
  Expr out = Expr(b, state[Out]) * Expr(b, softmax.getFactor());
  tile.store(out.to(views.out.getElementType()), views.out);
  if (views.lse)
    tile.store(softmax.getLse(), views.lse);
}

SmallVector<Expr> RunningAttention::getSegment(ArrayRef<Value> state) const {
  // In one number, a large maximum would leave no digits for the sum.
  Expr shift = Expr(b, state[Max]) * (softmaxScale * std::numbers::log2e);
  return {shift, reduce(b, Combiner::Add, state[Sum]), {b, state[Out]}};
}

void RunningAttention::storeSegment(ArrayRef<Expr> segment, Value partials,
                                    Expr slot, std::optional<Expr> note) const {
  const std::optional<Interval<Expr>> &within = tile.storedQueries;
  // Packed sequences have no dimension of their own.
  int64_t lacking = op.isPacked() ? 1 : 0;
  auto store = [&](Value part, Expr column) {
    std::array box = {int64_t{1}, tile.schedule.countPositions(), int64_t{1},
                      tile.schedule.heads,
                      cast<ShapedType>(part.getType()).getDimSize(1)};
    SmallVector<Value> corner = {tile.sequence.index,
                                 tile.sequence.queryBase + tile.ownFirstQuery,
                                 slot, tile.qHead, column};
    StoreOp::create(b, part, partials, ArrayRef(corner).drop_front(lacking),
                    ArrayRef(box).drop_front(lacking),
                    within ? within->begin : Value(),
                    within ? within->end : Value(),
                    within ? b.getI64IntegerAttr(1 - lacking) : nullptr);
  };

  // The header fills a sector, lest the L2 cache fetch the rest of it.
  Expr column(b, ColumnIndexOp::create(b, tile.getType(DecodeOp::kPartialHeader,
                                                       b.getI32Type())));
  Expr header = select(equal(column, 0), segment[Max], segment[Sum]);
  store(note ? select(equal(column, kNoteColumn), *note, header) : header,
        Expr::constant(b, b.getI32Type(), 0));
  store(segment[Out], tile.column + DecodeOp::kPartialHeader);
}
