//===- LogitGradients.cpp - The tile programs for d_sink_logits -----------===//
//
// Each row has left its share in `row_stats`. Column `c` of `logit_sums` adds
// the shares of positions `c`, `c + 128` and so on, of all sequences in order,
// and a second grid adds the columns.
//
//===----------------------------------------------------------------------===//

#include "Statistics.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

static constexpr int64_t kRows = kWarpgroupRows;
static constexpr int64_t kColumns = AttentionBackwardOp::kLogitSums;

static void buildColumnGrid(const Backward &pass, const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  int64_t heads = std::gcd(op.getQHeads(), kRows), positions = kRows / heads;
  Expr batch = op.isPacked() ? pass.getI32(1) : getBatch(b, op);
  Expr length = getSize(b, op.getQ(), op.getLengthDim(op.getQ()));

  // The tiles are so small that several must share each wait.
  constexpr int64_t kTilesPerStep = 4;
  Schedule deep = schedule;
  deep.team = 1;
  deep.inPlace = false;
  deep.stages = 4;
  auto grid = GridOp::create(b,
                             ValueRange{pass.getI32(kColumns / positions),
                                        pass.getI32(op.getQHeads() / heads)},
                             /*team=*/1, deep.getAttr(b.getContext()));
  // Only the sliding sweep writes `row_stats` in the grid just before.
  grid.setIndependent(op.getSweeps() != Sweeps::Sliding || pass.isRedo);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  RowBox box{.outer = {},
             .position = Expr(b, grid.getPoint()[0]) * positions,
             .positions = positions,
             .head = Expr(b, grid.getPoint()[1]) * heads,
             .heads = heads};

  auto addSequence = [&](Expr sequence, ArrayRef<Value> sum) {
    auto add = [&](Expr step, ArrayRef<Value> carried) -> SmallVector<Value> {
      SmallVector<Value> parts;
      for (int64_t part : llvm::seq(kTilesPerStep)) {
        RowBox rows = box;
        rows.outer = {sequence};
        rows.position = box.position + (step * kTilesPerStep + part) * kColumns;
        parts.push_back(
            pass.rowStats.load(b, rows, kRows, AttentionBackwardOp::kRowStats));
      }
      Expr stats = concatenate(b, parts), sum(b, carried.front());
      for (int64_t part : llvm::seq(kTilesPerStep))
        sum = sum +
              takeRows(b, stats, pass.getI32(part), kRows).to(b.getF32Type());
      return {sum};
    };
    return buildSteps(b, countTiles(length, kTilesPerStep * kColumns), sum,
                      add);
  };
  Value zeros = pass.getZeros(kRows, AttentionBackwardOp::kRowStats);
  Expr sum(b, buildSteps(b, batch, zeros, addSequence).front());
  pass.logitSums.store(b, box, extractStatistic(b, sum, Statistic::Logit));
}

static void buildTotalGrid(const Backward &pass) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  auto grid =
      GridOp::create(b, pass.getI32(countTiles(op.getQHeads(), kRows)).get(),
                     /*team=*/1, ScheduleAttr());
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  Value head = Expr(b, grid.getPoint()[0]) * kRows;
  auto type = RankedTensorType::get({kRows, kColumns}, b.getF32Type());
  Value columns = LoadOp::create(b, type, op.getLogitSums(),
                                 ValueRange{head, pass.getI32(0)},
                                 type.getShape(), nullptr, nullptr, nullptr);
  Expr total = reduce(b, Combiner::Add, columns);
  StoreOp::create(b, total.to(getElementTypeOrSelf(op.getDSinkLogits())),
                  op.getDSinkLogits(), head, ArrayRef(kRows), nullptr, nullptr,
                  nullptr);
}

void swa::buildLogitGradients(const Backward &pass, const Schedule &schedule) {
  buildColumnGrid(pass, schedule);
  buildTotalGrid(pass);
}
