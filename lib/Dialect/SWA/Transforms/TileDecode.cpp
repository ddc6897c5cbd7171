//===- TileDecode.cpp - The tile programs of decoding ---------------------===//
//
// One grid sweeps the keys. With `partials`, a second merges what it has left.
//
//===----------------------------------------------------------------------===//

#include "DecodeGrid.h"
#include "MergeSegments.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"
#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::swa {
#define GEN_PASS_DEF_TILEDECODEPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

/// A row's segments depend only on its position and its mask, and so do the
/// bits of their sum.
static RowPartials findPartials(ImplicitLocOpBuilder &b, DecodeOp op,
                                bool hasRuns, Expr sequence, Expr query,
                                Expr kvHead) {
  DecodeRows rows(b, op, readSequence(b, op, sequence), kvHead);
  DecodeRows::Row row = rows.read(query);
  SegmentList list = rows.listSegments(row.position, row.position);
  RowPartials partials{select(row.isLive, list.leading + list.band, 0),
                       [](Expr index) { return index; }, row.isFaulty};
  if (rows.slotsWrap)
    partials.getSlot = [leading = list.leading, kept = rows.leadingSegments,
                        first = rows.getSlot(list.bandFirst),
                        lap = rows.countBandSlots()](Expr index) {
      Expr slot = first - leading + index;
      return select(index < leading, index,
                    select(slot < lap + kept, slot, slot - lap));
    };
  if (!hasRuns)
    return partials;
  Expr skipped = countMergedSegments(b, op, sequence, query, kvHead, list) - 1;
  return {partials.count - skipped,
          [skipped, getSlot = partials.getSlot](Expr index) {
            return getSlot(select(equal(index, 0), index, index + skipped));
          },
          row.isFaulty, /*holdsLogit=*/true};
}

static LogicalResult tileDecode(DecodeOp op) {
  // Segments must hold whole tiles.
  constexpr int64_t kLargestKeyTile = 256;
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule) || failed(checkPacking(op, *schedule)))
    return failure();
  if (kLargestKeyTile % schedule->keyTile != 0)
    return op.emitOpError() << "has 'key_tile' " << schedule->keyTile
                            << "; expected a power of two";
  if (schedule->runs && (!op.getPartials() || op.getAncestors()))
    return op.emitOpError() << "has 'runs' in its schedule; expected "
                            << "'partials', and no tree";

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  DecodeGrid grid(b, op, *schedule, views);
  if (!op.getPartials()) {
    grid.buildForWholeSweeps();
  } else {
    if (schedule->runs)
      grid.buildForRuns();
    else
      grid.buildForSegments();
    buildMergeGrid(
        b, op, views, op.getPartials(),
        countSegments(getWidestMask(op.getMask()), kMaxPosition, /*rows=*/1),
        [&](Expr sequence, Expr query, Expr kvHead) {
          return findPartials(b, op, schedule->runs, sequence, query, kvHead);
        });
  }
  op.erase();
  return success();
}

namespace {
struct TileDecode : swa::impl::TileDecodePassBase<TileDecode> {
  void runOnOperation() override {
    getOperation()->walk([&](DecodeOp op) {
      if (failed(tileDecode(op)))
        signalPassFailure();
    });
  }
};
} // namespace
