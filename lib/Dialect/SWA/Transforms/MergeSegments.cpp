//===- MergeSegments.cpp - From partial results to results ----------------===//
//
// In the grid, each lane merges a few columns of one row and head. Lanes share
// nothing, and need no barrier.
//
//===----------------------------------------------------------------------===//

#include "MergeSegments.h"

#include "ScalarProgram.h"
#include "SequenceGrid.h"
#include "TileProgram.h"

#include "swa/Dialect/SWA/Transforms/Schedule.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

using namespace mlir;
using namespace mlir::swa;

Merger::Merger(ImplicitLocOpBuilder &b, Expr logit)
    : b(b), logit(logit), logitShift(logit * std::numbers::log2e) {}

Merger::State Merger::start(Expr isFaulty, ValueRange zeros,
                            Expr weight) const {
  // The sink logit is a segment without values.
  State state = {logitShift,
                 select(isFaulty, std::nan(""),
                        Expr::constant(b, logit.getType(), 1) * weight)};
  llvm::append_range(state, zeros);
  return state;
}

Merger::State Merger::add(ArrayRef<Value> state, ArrayRef<Expr> segment) const {
  Expr oldShift(b, state[Shift]), shift = max(oldShift, segment[Shift]);
  Expr base = select(equal(shift, kMinusInfinity), 0, shift);
  Expr rescale = Expr::apply<math::Exp2Op>(oldShift - base);
  Expr weight = Expr::apply<math::Exp2Op>(segment[Shift] - base);
  State next = {shift};
  for (auto [sum, term] : llvm::drop_begin(llvm::zip_equal(state, segment)))
    next.push_back(
        Expr::apply<math::FmaOp>(weight, term, Expr(b, sum) * rescale));
  return next;
}

Expr Merger::getFactor(ArrayRef<Value> state) const {
  Expr total(b, state[Total]);
  return select(equal(total, 0), 0, 1 / total);
}

Expr Merger::getLse(ArrayRef<Value> state) const {
  // A row that sees nothing gets its very logit.
  Expr shift(b, state[Shift]);
  return select(equal(shift, logitShift), logit, shift * std::numbers::ln2) +
         Expr::apply<math::Log2Op>(Expr(b, state[Total])) * std::numbers::ln2;
}

void swa::buildMergeGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                         const Views &views, Value partials, int64_t segments,
                         function_ref<RowPartials(Expr, Expr, Expr)> find) {
  // A lane reads a batch of segments before it waits for any. Where one batch
  // can hold them all, that is the only trip to memory. With many rows, small
  // batches leave registers for more blocks, which hide each other's trips.
  constexpr int64_t kLargestBatch = 20, kLargeBatch = 16, kSmallBatch = 8;
  auto decode = dyn_cast<DecodeOp>(*op);
  bool hasFewRows = decode && (isSmall(op) || decode.getAncestors());
  int64_t batchSize = segments <= kLargestBatch ? segments
                      : hasFewRows              ? kLargeBatch
                                                : kSmallBatch;
  int64_t blocks = batchSize <= kSmallBatch ? 4 : 2;
  int64_t lanesPerHead = op.getVDim() / kLaneColumns;
  auto merge = [&](Expr sequence, Expr query, Expr lane) {
    Expr head = lane / lanesPerHead,
         column = lane % lanesPerHead * kLaneColumns;
    RowPartials row = find(sequence, query, head / op.getGroup());
    auto locate = [&](std::initializer_list<Expr> rest) {
      SmallVector<Expr> indices = {query};
      if (!op.isPacked())
        indices.insert(indices.begin(), sequence);
      indices.append(rest);
      return indices;
    };

    // Past the end of the list, its last segment is read with no weight.
    auto readBatch = [&](Expr first) {
      SmallVector<Expr> slots;
      for (int64_t i : llvm::seq(batchSize))
        slots.push_back(row.getSlot(min(first + i, row.count - 1)));
      SmallVector<SmallVector<Expr>> batch;
      for (auto [i, slot] : llvm::enumerate(slots)) {
        SmallVector<Expr> &segment = batch.emplace_back();
        SmallVector<Expr> place = locate({slot, head, 0});
        readRun(b, partials, place, Merger::FirstValue, segment);
        place.back() = column + DecodeOp::kPartialHeader;
        readRun(b, partials, place, kLaneColumns, segment);
        Expr &shift = segment[Merger::Shift];
        shift = select(first + i < row.count, shift, kMinusInfinity);
      }
      return batch;
    };

    Expr zero = Expr::constant(b, b.getF32Type(), 0);
    Merger merger(
        b, op.getSinkLogits()
               ? readEntry(b, op.getSinkLogits(), head).to(zero.getType())
               : Expr::constant(b, zero.getType(), kMinusInfinity));
    Merger::State state = buildSteps(
        b, countTiles(row.count, batchSize),
        merger.start(row.isFaulty, SmallVector<Value>(kLaneColumns, zero),
                     row.holdsLogit ? select(0 < row.count, zero, 1) : 1),
        [&](Expr step, ArrayRef<Value> carried) {
          Merger::State next(carried);
          for (ArrayRef<Expr> segment : readBatch(step * batchSize))
            next = merger.add(next, segment);
          return next;
        });

    Expr factor = merger.getFactor(state);
    for (int64_t i : llvm::seq(kLaneColumns))
      storeElement(b,
                   (Expr(b, state[Merger::FirstValue + i]) * factor)
                       .to(views.out.getElementType()),
                   views.out.getView(), locate({head, column + i}));
    if (views.lse)
      buildGuarded(b, equal(column, 0), [&] {
        storeElement(b, merger.getLse(state), views.lse.getView(),
                     locate({head}));
      });
  };

  buildLaneGrid(b, op.isPacked() ? toI32(b, 1) : getSize(b, partials, 0),
                getSize(b, partials, op.isPacked() ? 0 : 1),
                op.getQHeads() * lanesPerHead, merge, blocks);
}
