//===- MergeSegments.cpp - From partial results to results ----------------===//
//
// Each lane folds a few columns of one row and head over the row's segments, in
// order. Lanes share nothing, and need no barrier.
//
//===----------------------------------------------------------------------===//

#include "MergeSegments.h"

#include "KeySweep.h"
#include "ScalarProgram.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;

static constexpr double kMinusInfinity =
    -std::numeric_limits<double>::infinity();

/// The columns of a lane.
static constexpr int64_t kColumns = 4;

/// What a segment holds for a lane, and the lane for all segments so far: the
/// sum of the weights and the weighted columns, both over `2^Shift`.
enum : uint8_t { Shift, Total, FirstColumn };

/// Appends `count` neighbours in a row of `partials` to `values`. They start at
/// `indices`, on a multiple of four columns.
static void readRun(ImplicitLocOpBuilder &b, Value partials,
                    SmallVector<Expr> indices, int64_t count,
                    SmallVectorImpl<Expr> &values) {
  constexpr uint64_t kQuadBytes = 16;
  Expr first = toI32(b, indices.back());
  for (int64_t i : llvm::seq(count)) {
    indices.back() = first + i;
    values.push_back(loadElement(b, partials, indices));
    if (i == 0 && cast<MemRefType>(partials.getType()).getLayout().isIdentity())
      values.back().get().getDefiningOp<memref::LoadOp>().setAlignment(
          kQuadBytes);
  }
}

/// Adds the segments of `batch` to `state`.
static SmallVector<Value> fold(ImplicitLocOpBuilder &b, ArrayRef<Value> state,
                               ArrayRef<SmallVector<Expr>> batch) {
  Expr oldShift(b, state[Shift]), shift = oldShift;
  for (ArrayRef<Expr> segment : batch)
    shift = max(shift, segment[Shift]);
  Expr base = select(equal(shift, kMinusInfinity), 0, shift);

  SmallVector<Value> next = {shift};
  Expr rescale = Expr::apply<math::Exp2Op>(oldShift - base);
  for (Value sum : state.drop_front(Total))
    next.push_back(Expr(b, sum) * rescale);
  for (ArrayRef<Expr> segment : batch) {
    Expr weight = Expr::apply<math::Exp2Op>(segment[Shift] - base);
    for (auto [sum, term] : llvm::drop_begin(llvm::zip_equal(next, segment)))
      sum = Expr::apply<math::FmaOp>(weight, term, Expr(b, sum));
  }
  return next;
}

void swa::buildMergeGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                         const Views &views, Value partials, int64_t segments,
                         function_ref<RowPartials(Expr, Expr, Expr)> find) {
  // A lane reads a batch of segments before it waits for any. Where one batch
  // can hold them all, that is the only trip to memory. Else small batches
  // leave registers for more blocks, which hide each other's trips.
  constexpr int64_t kLargestBatch = 20, kSmallBatch = 8;
  int64_t batchSize = segments <= kLargestBatch ? segments : kSmallBatch;
  int64_t blocks = batchSize <= kSmallBatch ? 4 : 2;
  int64_t lanesPerHead = op.getVDim() / kColumns;
  auto merge = [&](Expr sequence, Expr query, Expr lane) {
    Expr head = lane / lanesPerHead, column = lane % lanesPerHead * kColumns;
    RowPartials row = find(sequence, query, head / op.getGroup());

    // Past the end of the list, its last segment is read with no weight.
    auto readBatch = [&](Expr first) {
      SmallVector<Expr> slots;
      for (int64_t i : llvm::seq(batchSize))
        slots.push_back(row.getSlot(min(first + i, row.count - 1)));
      SmallVector<SmallVector<Expr>> batch;
      for (auto [i, slot] : llvm::enumerate(slots)) {
        SmallVector<Expr> &segment = batch.emplace_back();
        SmallVector<Expr> place = {sequence, query, slot, head, 0};
        readRun(b, partials, place, FirstColumn, segment);
        place.back() = column + DecodeOp::kPartialHeader;
        readRun(b, partials, place, kColumns, segment);
        segment[Shift] =
            select(first + i < row.count, segment[Shift], kMinusInfinity);
      }
      return batch;
    };

    // The sink logit is a segment without values.
    Expr zero = Expr::constant(b, b.getF32Type(), 0);
    Expr logit = op.getSinkLogits()
                     ? readEntry(b, op.getSinkLogits(), head).to(zero.getType())
                     : Expr::constant(b, zero.getType(), kMinusInfinity);
    Expr logitShift = logit * std::numbers::log2e;
    SmallVector<Value> state(FirstColumn + kColumns, zero);
    state[Shift] = logitShift;
    state[Total] = select(row.isFaulty, std::nan(""), zero + 1);
    state = buildSteps(b, countTiles(row.count, batchSize), state,
                       [&](Expr step, ArrayRef<Value> carried) {
                         return fold(b, carried, readBatch(step * batchSize));
                       });

    Expr shift(b, state[Shift]), total(b, state[Total]);
    Expr factor = select(equal(total, 0), 0, 1 / total);
    for (int64_t i : llvm::seq(kColumns))
      storeElement(b,
                   (Expr(b, state[FirstColumn + i]) * factor)
                       .to(views.out.getElementType()),
                   views.out.getView(), {sequence, query, head, column + i});
    if (views.lse)
      buildGuarded(b, equal(column, 0), [&] {
        // A row that sees nothing gets its very logit.
        Expr peak =
            select(equal(shift, logitShift), logit, shift * std::numbers::ln2);
        Expr lse = peak + Expr::apply<math::Log2Op>(total) * std::numbers::ln2;
        storeElement(b, lse, views.lse.getView(), {sequence, query, head});
      });
  };

  buildLaneGrid(b, partials, op.getQHeads() * lanesPerHead, merge, blocks);
}
