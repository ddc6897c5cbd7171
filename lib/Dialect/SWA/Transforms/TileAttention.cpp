//===- TileAttention.cpp - The tile program of the forward pass -----------===//

#include "Gradients.h"
#include "MergeSegments.h"
#include "RunningAttention.h"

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

/// The state of `attention` after all keys of `tile`.
static KeySweep::State sweepAll(const RunningAttention &attention,
                                const QueryTile &tile, const Views &views) {
  KeySweep sweep(tile, views);
  auto step = [&](ArrayRef<Value> state, const KeyTile &keys) {
    return attention.step(state, sweep, keys);
  };
  KeySweep::State state = sweep.overKeys(attention.getEmptyState(), step);
  return sweep.overAnchors(attention.scaleValues(state), step);
}

static void buildWhole(ImplicitLocOpBuilder &b, AttentionOp op,
                       const Schedule &schedule, const Views &views) {
  auto sweepWhole = [&](const QueryTile &tile) {
    RunningAttention attention(tile, views);
    attention.finish(sweepAll(attention, tile, views));
  };
  buildQueryGrid(b, op, schedule, sweepWhole, {.counter = op.getCounter()});
}

static void buildSegments(ImplicitLocOpBuilder &b, AttentionOp op,
                          const Schedule &schedule, const Views &views) {
  int64_t count = op.countSegments();
  auto sweepSegment = [&](QueryTile tile) {
    tile.geometry.segment = cutSegment(
        schedule.getSweepShape(getWidestMask(op.getMask())), tile.geometry,
        tile.sequence.qStart + tile.firstQuery, tile.segment, count);
    tile.sequence.anchors =
        select(tile.segment < count - 1, 0, tile.sequence.anchors);
    RunningAttention attention(tile, views);
    attention.storePartial(sweepAll(attention, tile, views), op.getPartials(),
                           tile.segment);
  };
  buildQueryGrid(b, op, schedule, sweepSegment, {count, op.getCounter()});
  buildMergeGrid(b, op, views, op.getPartials(), count,
                 [&](Expr, Expr, Expr) -> RowPartials {
                   return {.count = Expr::constant(b, b.getI32Type(), count),
                           .getSlot = [](Expr index) { return index; },
                           .isFaulty = Expr::constant(b, b.getI1Type(), 0)};
                 });
}

static LogicalResult tileAttention(AttentionOp op) {
  if (!op.hasPureBufferSemantics())
    return op.emitOpError() << "works on tensors; expected it to be bufferized";
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, *schedule)))
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  buildCounterReset(b, op.getCounter());
  (op.getPartials() ? buildSegments : buildWhole)(b, op, *schedule, views);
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
    getOperation()->walk([&](AttentionBackwardOp op) {
      if (failed(tileBackward(op)))
        signalPassFailure();
    });
  }
};
} // namespace
