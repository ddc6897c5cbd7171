//===- Rows.cpp - Scalar programs of rows, and of lanes -------------------===//

#include "Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

static Replacement lowerTabulate(const Lowering &l, TabulateOp op) {
  SmallVector<Value, 2> values;
  for (int64_t row : llvm::seq(countThreadRows(op.getType())))
    values.push_back(
        inlineRowProgram(l.b, op, l.kernel.getRow(l.b) + getRowOffset(row))
            .front());
  return {vector::FromElementsOp::create(l.b, l.getFragment(op), values)};
}

static Replacement lowerScalarStore(const Lowering &l, memref::StoreOp op) {
  // LLVM has no fp8, so such an element is stored as the byte that it was.
  Value element = l.get(op.getValueToStore());
  if (auto cast = element.getDefiningOp<arith::BitcastOp>())
    element = cast.getIn();
  LLVM::StoreOp::create(
      l.b, element,
      locate(l.b, l.kernel, op.getMemRef(), l.get(op.getIndices())));
  return {};
}

/// Each warp finds the sums and minima by itself, and its lanes share the
/// steps.
static Replacement lowerReduction(const Lowering &l, scf::ParallelOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Operation *reduce = op.getBody()->getTerminator();
  auto isSum = [&](size_t number) {
    return !reduce->getRegion(number).getOps<arith::AddIOp>().empty();
  };
  auto combine = [&](size_t number, Expr lhs, Expr rhs) {
    return isSum(number) ? lhs + rhs : min(lhs, rhs);
  };
  SmallVector<Value> identities;
  for (size_t number : llvm::seq(op.getNumResults()))
    identities.push_back(getI32(b, isSum(number) ? 0 : INT32_MAX));

  Type i32 = b.getI32Type();
  Expr begin = l.get(op.getLowerBound().front()).to(i32);
  Expr end = l.get(op.getUpperBound().front()).to(i32);
  Expr step = l.get(op.getStep().front()).to(i32);
  auto loop = scf::ForOp::create(
      b, begin, end, step * kWarpThreads, identities,
      [&](OpBuilder &, Location, Value first, ValueRange carried) {
        // A lane without a step repeats one, so that the warp stays together.
        Expr index = Expr(b, first) + l.kernel.getLane(b) * step;
        IRMapping mapping;
        mapping.map(
            op.getInductionVars().front(),
            select(index < end, index, begin).to(b.getIndexType()).get());
        for (Operation &inner : op.getBody()->without_terminator())
          b.clone(inner, mapping);
        SmallVector<Value> next;
        for (auto [number, term] : llvm::enumerate(reduce->getOperands()))
          next.push_back(
              combine(number, {b, carried[number]},
                      select(index < end, {b, mapping.lookupOrDefault(term)},
                             {b, identities[number]})));
        scf::YieldOp::create(b, next);
      });

  keepRolled(loop);

  Replacement results;
  for (auto [number, own] : llvm::enumerate(loop.getResults()))
    results.push_back(combine(
        number, l.get(op.getInitVals()[number]),
        reduceLanes(b,
                    isSum(number) ? NVVM::ReduxKind::ADD : NVVM::ReduxKind::MIN,
                    {b, own})));
  return results;
}

/// The threads of a warpgroup share the steps of a parallel loop.
static Replacement lowerParallel(const Lowering &l, scf::ParallelOp op) {
  if (op.getNumResults() > 0)
    return lowerReduction(l, op);
  ImplicitLocOpBuilder &b = l.b;
  Expr step = l.get(op.getStep().front());
  Expr thread = (l.kernel.getThread(b) % kWarpgroupThreads).to(step.getType());
  auto loop = scf::ForOp::create(
      b, l.get(op.getLowerBound().front()) + thread * step,
      l.get(op.getUpperBound().front()), step * kWarpgroupThreads);
  b.setInsertionPointToStart(loop.getBody());
  IRMapping mapping;
  mapping.map(op.getInductionVars().front(), loop.getInductionVar());
  for (Operation &inner : op.getBody()->without_terminator())
    b.clone(inner, mapping);
  return {};
}

void swa::addRowPatterns(KernelPatterns &patterns) {
  patterns.add(lowerTabulate, lowerScalarStore, lowerParallel);
  addRowCopyPatterns(patterns);
}
