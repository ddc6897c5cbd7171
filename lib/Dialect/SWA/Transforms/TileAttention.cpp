//===- TileAttention.cpp - The tile program of the forward pass -----------===//

#include "KeySweep.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::swa {
#define GEN_PASS_DEF_TILEATTENTIONPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

namespace {
/// Builds the program of one query tile.
class ForwardProgram {
public:
  ForwardProgram(const QueryTile &tile, const Views &views);
  void build();

private:
  /// The state is the running softmax and the weighted sum of values so far.
  enum : uint8_t { Max, Sum, Out };

  Value getScores(const KeyTile &keys);
  KeySweep::State step(ArrayRef<Value> state, const KeyTile &keys);
  void finish(ArrayRef<Value> state);

  ImplicitLocOpBuilder &b;
  AttentionOpInterface op;
  const QueryTile &tile;
  const Views &views;
  KeySweep sweep;
  /// The scale is applied in the softmax, where it is free. That takes the
  /// maximum before scaling, so a scale that is not positive goes to the
  /// scores.
  double scoreFactor = 1, softmaxScale;
  Value queries;
};
} // namespace

ForwardProgram::ForwardProgram(const QueryTile &tile, const Views &views)
    : b(tile.b), op(tile.op), tile(tile), views(views), sweep(tile, views),
      softmaxScale(op.getScaleOrDefault()) {
  if (FloatAttr softcap = op.getSoftcapAttr()) {
    scoreFactor = softmaxScale / softcap.getValueAsDouble();
    softmaxScale = softcap.getValueAsDouble();
  } else if (softmaxScale < 0x1p-100) {
    std::swap(scoreFactor, softmaxScale);
  }
}

void ForwardProgram::build() {
  queries = tile.load(views.q, padHeadSize(op.getDim()));
  auto takeStep = std::bind_front(&ForwardProgram::step, this);

  // Eight partial sums per row need no exchange between threads.
  KeySweep::State state =
      sweep.overKeys({tile.splat(1, -std::numeric_limits<double>::infinity()),
                      tile.splat(8, 0), nullptr},
                     takeStep);
  if (Value scale = op.getVScale())
    state[Out] = Expr(b, state[Out]) * readEntry(b, scale, tile.kvHead);
  finish(sweep.overAnchors(state, takeStep));
}

Value ForwardProgram::getScores(const KeyTile &keys) {
  Expr scores = multiplyTransposed(b, queries,
                                   sweep.loadKeys(keys, /*clearUnseen=*/false));
  Expr factor = Expr::constant(b, b.getF32Type(), scoreFactor);
  if (op.getKScale() && !keys.isAnchor)
    factor = factor * readEntry(b, op.getKScale(), tile.kvHead);
  scores = scores * factor;
  if (op.getSoftcapAttr())
    scores = Expr::apply<math::TanhOp>(scores);
  return applyMask(b, scores, keys.visible);
}

KeySweep::State ForwardProgram::step(ArrayRef<Value> state,
                                     const KeyTile &keys) {
  auto softmax =
      SoftmaxStepOp::create(b, getScores(keys), state[Max], state[Sum],
                            b.getF64FloatAttr(softmaxScale));
  Expr out = state[Out] ? Expr(b, state[Out]) * Expr(b, softmax.getRescale())
                        : tile.splat(tile.schedule.valueTile, 0);
  Expr weights = Expr(b, softmax.getWeights()).to(views.q.getElementType());
  return {softmax.getNewMax(), softmax.getNewSum(),
          multiplyAdd(b, weights, sweep.loadValues(keys), out)};
}

void ForwardProgram::finish(ArrayRef<Value> state) {
  Value sinkLogits;
  if (Value list = op.getSinkLogits()) {
    Type element = cast<ShapedType>(list.getType()).getElementType();
    Value logits =
        GatherOp::create(b, tile.getType(1, element), list, tile.getRowHeads());
    sinkLogits = Expr(b, logits).to(b.getF32Type());
  }
  auto softmax = SoftmaxFinishOp::create(b, state[Max], state[Sum], sinkLogits,
                                         b.getF64FloatAttr(softmaxScale));
  Expr out = Expr(b, state[Out]) * Expr(b, softmax.getFactor());
  tile.store(out.to(views.out.getElementType()), views.out);
  if (views.lse)
    tile.store(softmax.getLse(), views.lse);
}

static LogicalResult tileAttention(AttentionOp op) {
  if (!op.hasPureBufferSemantics())
    return op.emitOpError() << "works on tensors; expected it to be bufferized";
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, *schedule)))
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  buildQueryGrid(b, op, *schedule, [&](const QueryTile &tile) {
    ForwardProgram(tile, views).build();
  });
  op.erase();
  return success();
}

namespace {
struct TileAttention : swa::impl::TileAttentionPassBase<TileAttention> {
  void runOnOperation() override {
    getOperation()->walk([&](AttentionOp op) {
      if (failed(tileAttention(op)))
        signalPassFailure();
    });
  }
};
} // namespace
