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
  // A lane reads a batch of segments before it waits for any, so merging takes
  // as many trips to memory as it has batches.
  constexpr int64_t kLargestBatch = 20, kUsualBatch = 16;
  int64_t batchSize = segments <= kLargestBatch ? segments : kUsualBatch;
  int64_t lanesPerHead = op.getVDim() / kColumns;
  auto merge = [&](Expr sequence, Expr query, Expr lane) {
    Expr head = lane / lanesPerHead, column = lane % lanesPerHead;
    RowPartials row = find(sequence, query, head / op.getGroup());

    // Past the end of the list, its last segment is read with no weight.
    auto readSegment = [&](Expr index) {
      Expr slot = row.getSlot(min(index, row.count - 1));
      auto read = [&](Expr at) {
        return loadElement(b, partials, {sequence, query, slot, head, at});
      };
      SmallVector<Expr> values = {
          select(index < row.count, read(0), kMinusInfinity), read(1)};
      for (int64_t i : llvm::seq(kColumns))
        values.push_back(
            read(column + (DecodeOp::kPartialHeader + i * lanesPerHead)));
      return values;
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
                         SmallVector<SmallVector<Expr>> batch;
                         for (int64_t i : llvm::seq(batchSize))
                           batch.push_back(readSegment(step * batchSize + i));
                         return fold(b, carried, batch);
                       });

    Expr shift(b, state[Shift]), total(b, state[Total]);
    Expr factor = select(equal(total, 0), 0, 1 / total);
    for (int64_t i : llvm::seq(kColumns))
      storeElement(b,
                   (Expr(b, state[FirstColumn + i]) * factor)
                       .to(views.out.getElementType()),
                   views.out.getView(),
                   {sequence, query, head, column + i * lanesPerHead});
    if (views.lse)
      buildGuarded(b, equal(column, 0), [&] {
        // A row that sees nothing gets its very logit.
        Expr peak =
            select(equal(shift, logitShift), logit, shift * std::numbers::ln2);
        Expr lse = peak + Expr::apply<math::Log2Op>(total) * std::numbers::ln2;
        storeElement(b, lse, views.lse.getView(), {sequence, query, head});
      });
  };
  buildLaneGrid(b, partials, op.getQHeads() * lanesPerHead, merge);
}
