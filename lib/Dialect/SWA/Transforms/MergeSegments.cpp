//===- MergeSegments.cpp - From a row's partial results to its result -----===//
//
// Each lane folds a few columns of one row and head over the row's own list of
// segments, in order. The list depends only on the position and the mask, and
// so do the bits. Lanes share nothing, and need no barrier.
//
//===----------------------------------------------------------------------===//

#include "DecodeRows.h"
#include "KeySweep.h"
#include "ScalarProgram.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;

static constexpr double kMinusInfinity =
    -std::numeric_limits<double>::infinity();

/// The columns of a lane.
static constexpr int64_t kColumns = 4;

/// The state of a lane: the largest `lse` so far, the sum of the weights
/// relative to it, and the weighted columns.
enum : uint8_t { Top, Total, FirstColumn };

/// How many segments a lane reads before it waits for any. Merging takes as
/// many trips to memory as it has batches.
static int64_t getBatchSize(DecodeOp op) {
  constexpr int64_t kMost = 24, kUsual = 16;
  int64_t segments =
      countSegments(getWidestMask(op.getMask()), kMaxPosition, /*rows=*/1);
  return segments <= kMost ? segments : kUsual;
}

static Expr exponential(Expr x) {
  return Expr::apply<math::Exp2Op>(x * std::numbers::log2e);
}

/// Adds `batch`, whose entries hold `lse` and then the columns, to `state`.
static SmallVector<Value> fold(ImplicitLocOpBuilder &b, ArrayRef<Value> state,
                               ArrayRef<SmallVector<Expr>> batch) {
  Expr oldTop(b, state[Top]), top = oldTop;
  for (ArrayRef<Expr> entry : batch)
    top = max(top, entry.front());
  Expr base = select(equal(top, kMinusInfinity), 0, top);

  SmallVector<Value> next = {top};
  Expr rescale = exponential(oldTop - base);
  for (Value sum : state.drop_front(Total))
    next.push_back(Expr(b, sum) * rescale);
  for (ArrayRef<Expr> entry : batch) {
    Expr weight = exponential(entry.front() - base);
    next[Total] = Expr(b, next[Total]) + weight;
    for (auto [sum, column] : llvm::zip_equal(
             llvm::drop_begin(next, FirstColumn), entry.drop_front()))
      sum = Expr(b, sum) + weight * column;
  }
  return next;
}

void swa::buildMergeGrid(ImplicitLocOpBuilder &b, DecodeOp op,
                         const Views &views) {
  int64_t lanesPerHead = op.getVDim() / kColumns, batchSize = getBatchSize(op);
  auto merge = [&](Expr number, Expr query, Expr lane) {
    Expr head = lane / lanesPerHead, column = lane % lanesPerHead;
    DecodeRows rows(b, op, readSequence(b, op, number), head / op.getGroup());
    DecodeRows::Row row = rows.read(query);
    SegmentList list = rows.listSegments(row.position, row.position);
    Expr count = select(row.isLive, list.leading + list.band, 0);
    Expr firstSlot = rows.getSlot(list.bandFirst);
    Expr bandSlots = rows.countBandSlots();

    // Past the end of the list, its last segment is read with no weight.
    auto readSegment = [&](Expr index) {
      Expr entry = min(index, count - 1);
      Expr slot = firstSlot + entry - list.leading;
      slot = select(slot < bandSlots + rows.leadingSegments, slot,
                    slot - bandSlots);
      slot = select(entry < list.leading, entry, slot);
      auto read = [&](Expr at) {
        return loadElement(b, op.getPartials(),
                           {number, query, slot, head, at});
      };
      SmallVector<Expr> values = {
          select(index < count, read(0), kMinusInfinity)};
      for (int64_t i : llvm::seq(kColumns))
        values.push_back(read(column + (op.kPartialHeader + i * lanesPerHead)));
      return values;
    };

    // The sink logit is a segment without values.
    Expr zero = Expr::constant(b, b.getF32Type(), 0);
    SmallVector<Value> state(FirstColumn + kColumns, zero);
    state[Top] = op.getSinkLogits()
                     ? readEntry(b, op.getSinkLogits(), head).to(zero.getType())
                     : Expr::constant(b, zero.getType(), kMinusInfinity);
    state[Total] = select(row.isFaulty, std::nan(""), zero + 1);
    state = buildSteps(b, countTiles(count, batchSize), state,
                       [&](Expr step, ArrayRef<Value> carried) {
                         SmallVector<SmallVector<Expr>> batch;
                         for (int64_t i : llvm::seq(batchSize))
                           batch.push_back(readSegment(step * batchSize + i));
                         return fold(b, carried, batch);
                       });

    Expr total(b, state[Total]);
    Expr factor = select(equal(total, 0), 0, 1 / total);
    for (int64_t i : llvm::seq(kColumns))
      storeElement(b,
                   (Expr(b, state[FirstColumn + i]) * factor)
                       .to(views.out.getElementType()),
                   views.out.getView(),
                   {number, query, head, column + i * lanesPerHead});
    if (views.lse)
      buildGuarded(b, equal(column, 0), [&] {
        Expr lse = Expr(b, state[Top]) +
                   Expr::apply<math::Log2Op>(total) * std::numbers::ln2;
        storeElement(b, lse, views.lse.getView(), {number, query, head});
      });
  };
  buildLaneGrid(b, op.getPositions(), op.getQHeads() * lanesPerHead, merge);
}
