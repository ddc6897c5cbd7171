//===- TileAttention.cpp - The tile program of the forward pass -----------===//

#include "Gradients.h"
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

static void buildForward(const QueryTile &tile, const Views &views) {
  KeySweep sweep(tile, views);
  RunningAttention attention(tile, views);
  auto step = [&](ArrayRef<Value> state, const KeyTile &keys) {
    return attention.step(state, sweep, keys);
  };
  KeySweep::State state = sweep.overKeys(attention.getEmptyState(), step);
  attention.finish(sweep.overAnchors(attention.scaleValues(state), step));
}

static LogicalResult tileAttention(AttentionOp op) {
  if (!op.hasPureBufferSemantics())
    return op.emitOpError() << "works on tensors; expected it to be bufferized";
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, *schedule)))
    return failure();

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  buildQueryGrid(b, op, *schedule,
                 [&](const QueryTile &tile) { buildForward(tile, views); });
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
