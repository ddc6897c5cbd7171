//===- ScalarProgram.cpp - Scalar code inside tile programs ---------------===//

#include "ScalarProgram.h"

#include "SequenceGrid.h"

#include "swa/Dialect/SWA/Utils/Chip.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

static SmallVector<Value> toIndices(ImplicitLocOpBuilder &b,
                                    ArrayRef<Expr> indices) {
  return llvm::map_to_vector(indices, [&](Expr index) -> Value {
    return toI32(b, index).to(b.getIndexType());
  });
}

Expr swa::loadElement(ImplicitLocOpBuilder &b, Value array,
                      ArrayRef<Expr> indices) {
  return {b, memref::LoadOp::create(b, array, toIndices(b, indices))};
}

void swa::storeElement(ImplicitLocOpBuilder &b, Expr element, Value array,
                       ArrayRef<Expr> indices) {
  memref::StoreOp::create(b, element, array, toIndices(b, indices));
}

void swa::readRun(ImplicitLocOpBuilder &b, Value array,
                  SmallVector<Expr> indices, int64_t count,
                  SmallVectorImpl<Expr> &values) {
  constexpr uint64_t kQuadBytes = 16;
  Expr first = toI32(b, indices.back());
  for (int64_t i : llvm::seq(count)) {
    indices.back() = first + i;
    values.push_back(loadElement(b, array, indices));
    if (i == 0 && cast<MemRefType>(array.getType()).getLayout().isIdentity())
      values.back().get().getDefiningOp<memref::LoadOp>().setAlignment(
          kQuadBytes);
  }
}

Expr swa::readTable(ImplicitLocOpBuilder &b, Value table,
                    ArrayRef<Expr> indices) {
  Expr exists = Expr::constant(b, b.getI1Type(), 1);
  for (auto [dim, index] : llvm::enumerate(indices))
    exists = (0 <= index) & (index < getSize(b, table, dim)) & exists;
  auto branch = scf::IfOp::create(
      b, exists,
      [&](OpBuilder &, Location) {
        Expr entry = max(min(loadElement(b, table, indices), kMaxPosition), -2);
        scf::YieldOp::create(b, entry.to(b.getI32Type()).get());
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(b, toI32(b, -1).get());
      });
  return {b, branch.getResult(0)};
}

void swa::buildGuarded(ImplicitLocOpBuilder &b, Expr condition,
                       function_ref<void()> body) {
  auto branch = scf::IfOp::create(b, condition);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.thenYield());
  body();
}

SmallVector<Value> swa::reduceAll(ImplicitLocOpBuilder &b,
                                  Interval<Expr> indices, ValueRange inits,
                                  function_ref<Expr(Expr, Expr)> combine,
                                  function_ref<SmallVector<Value>(Expr)> get) {
  SmallVector<Value> range = toIndices(b, {indices.begin, indices.end, 1});
  auto loop = scf::ParallelOp::create(b, range[0], range[1], range[2], inits);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  auto reduce = scf::ReduceOp::create(
      b, get(Expr(b, loop.getInductionVars().front()).to(b.getI32Type())));
  for (Region &region : reduce.getReductions()) {
    b.setInsertionPointToStart(&region.front());
    scf::ReduceReturnOp::create(
        b,
        combine({b, region.getArgument(0)}, {b, region.getArgument(1)}).get());
  }
  return loop.getResults();
}

void swa::buildRowProgram(ImplicitLocOpBuilder &b, Operation *op,
                          function_ref<SmallVector<Value>(Expr)> buildBody) {
  OpBuilder::InsertionGuard guard(b);
  Block *body =
      b.createBlock(&op->getRegion(0), {}, b.getI32Type(), b.getLoc());
  YieldOp::create(b, buildBody({b, body->getArgument(0)}));
}

void swa::buildLaneGrid(ImplicitLocOpBuilder &b, Expr batch, Expr queries,
                        Expr lanes,
                        function_ref<void(Expr, Expr, Expr)> buildBody,
                        std::optional<int64_t> blocks) {
  ScheduleAttr schedule;
  if (blocks)
    schedule = ScheduleAttr::get(b.getContext(), {}, {}, {}, {}, {}, {}, {}, {},
                                 {}, {}, {}, {}, {}, {}, blocks, {}, {}, {});
  auto grid =
      GridOp::create(b,
                     ValueRange{batch, queries,
                                countTiles(toI32(b, lanes), kWarpgroupThreads)},
                     /*team=*/1, schedule);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  ValueRange point = grid.getPoint();
  Expr first = Expr(b, point[2]) * kWarpgroupThreads;
  SmallVector<Value> range =
      toIndices(b, {first, min(first + kWarpgroupThreads, lanes), 1});
  auto loop = scf::ParallelOp::create(b, range[0], range[1], range[2]);
  b.setInsertionPointToStart(loop.getBody());
  buildBody({b, point[0]}, {b, point[1]},
            Expr(b, loop.getInductionVars().front()).to(b.getI32Type()));
}
