//===- PointLoops.cpp - How the blocks share the points of a grid ---------===//

#include "Roles.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
/// Divides by a size many times. The GPU has no such instruction, and its usual
/// sequence is a long chain at the start of each point.
class Divisor {
public:
  Divisor(ImplicitLocOpBuilder &b, Value size)
      : b(b), size(b, size), reciprocal(-1 / max(this->size, 1)) {}

  /// The quotient and the remainder of a number that is not negative.
  std::pair<Expr, Expr> divide(Expr number) const {
    if (matchPattern(size.get(), m_Constant()))
      return {number / size, number % size};
    // The reciprocal is rounded down, so this is at most one too small.
    Expr quotient(
        b, arith::MulUIExtendedOp::create(b, number, reciprocal).getHigh());
    Expr rest = number - quotient * size, isShort = size <= rest;
    return {select(isShort, quotient + 1, quotient),
            select(isShort, rest - size, rest)};
  }

private:
  ImplicitLocOpBuilder &b;
  Expr size, reciprocal;
};
} // namespace

static Expr countBlocks(ImplicitLocOpBuilder &b) {
  return Expr(b, gpu::GridDimOp::create(b, gpu::Dimension::x))
      .to(b.getI32Type());
}

static Expr countPoints(ImplicitLocOpBuilder &b, GridOp grid) {
  Expr points = Expr::constant(b, b.getI32Type(), 1);
  for (Value size : grid.getSizes())
    points = points * max(Expr(b, size), 0);
  return points;
}

static std::vector<Divisor> getDivisors(ImplicitLocOpBuilder &b, GridOp grid) {
  std::vector<Divisor> sizes;
  for (Value size : grid.getSizes())
    sizes.emplace_back(b, size);
  return sizes;
}

/// Copies the body of `grid` for the `point`th of its points.
static IRMapping copyPoint(ImplicitLocOpBuilder &b, GridOp grid,
                           ArrayRef<Divisor> sizes, Expr point, Value member) {
  IRMapping copy;
  copy.map(grid.getMember(), member);
  for (size_t dim = grid.getSizes().size(); dim-- > 0;) {
    Expr index = point;
    if (llvm::all_of(grid.getSizes().take_front(dim), isOneInteger))
      point = Expr::constant(b, b.getI32Type(), 0);
    else
      std::tie(point, index) = sizes[dim].divide(point);
    copy.map(grid.getPoint()[dim], index);
  }
  for (Operation &op : *grid.getBody())
    b.clone(op, copy);
  return copy;
}

/// Points start in order, and only in blocks that are running, so one can wait
/// for an earlier one however few blocks the GPU has room for.
RoleCopy swa::copyIntoDrawingLoop(ImplicitLocOpBuilder &b, GridOp grid,
                                  const RingPlan &plan, Value member,
                                  bool draws) {
  Expr points = countPoints(b, grid);
  std::vector<Divisor> sizes = getDivisors(b, grid);
  // An empty grid's counter may have no element.
  b.setInsertionPoint(scf::IfOp::create(b, 0 < points).thenYield());
  // Each block ends with a number that is too large.
  Expr last = points + countBlocks(b) - 1;
  // Reading at the end of the body gives its branches a place to join. If they
  // met only at the loop's head, ptxas would take the whole loop for divergent.
  auto getNext = [&]() -> Value {
    if (draws)
      wg::DrawOp::create(b, grid.getCounter(), last);
    return wg::ReadDrawOp::create(b);
  };
  auto loop = scf::WhileOp::create(
      b, b.getI32Type(), getNext(),
      [&](OpBuilder &, Location, ValueRange point) {
        scf::ConditionOp::create(b, Expr(b, point.front()) < points, point);
      },
      [&](OpBuilder &, Location, ValueRange) {
        scf::YieldOp::create(b, getNext());
      });

  // Until it is folded, this branch keeps the point in a block of its own.
  b.setInsertionPointToStart(loop.getAfterBody());
  Block *body =
      scf::IfOp::create(b, Expr::constant(b, b.getI1Type(), 1)).thenBlock();
  b.setInsertionPointToStart(body);
  Value workers = Expr::constant(b, b.getI32Type(), -1);
  return {
      grid, plan, body,
      copyPoint(b, grid, sizes, {b, loop.getAfterArguments().front()}, member),
      plan.isJoint ? Value() : workers};
}

/// The blocks take the points in rounds, and every other round backwards. Where
/// work shrinks from point to point, a block that was lucky in one round is
/// then unlucky in the next, so no counter is needed to balance them.
///
/// If the last round would leave half the blocks or more without a point,
/// several blocks share each of its points, and each runs some of the members.
/// Members that fill the rings together cannot sit a point out.
RoleCopy swa::copyIntoLoop(ImplicitLocOpBuilder &b, GridOp grid,
                           const RingPlan &plan, Value member) {
  Type i32 = b.getI32Type();
  Expr block = Expr(b, gpu::BlockIdOp::create(b, gpu::Dimension::x)).to(i32);
  Expr blocks = countBlocks(b);
  auto getPlace = [&](Expr round) {
    return select(equal(round & 1, 0), block, blocks - 1 - block);
  };

  Expr zero = Expr::constant(b, i32, 0), points = countPoints(b, grid);
  Expr fullRounds = points / blocks, rest = points % blocks;
  Expr lastPlace = getPlace(fullRounds);
  // Trying each number of sharers divides only by constants, which is quicker.
  Expr lastOffset = lastPlace, lastWorkers = zero - 1;
  int64_t mostSharers = plan.isJoint || !plan.hasProducers
                            ? 1
                            : static_cast<int64_t>(grid.getTeam());
  for (int64_t sharers = 2; sharers <= mostSharers; ++sharers) {
    int64_t everyNth = 0;
    for (int64_t bit = 0; bit < static_cast<int64_t>(grid.getTeam());
         bit += sharers)
      everyNth |= 1 << bit;
    Expr fits = rest * sharers <= blocks;
    lastOffset = select(fits, lastPlace / sharers, lastOffset);
    lastWorkers = select(fits, everyNth << lastPlace % sharers, lastWorkers);
  }
  std::vector<Divisor> sizes = getDivisors(b, grid);
  Expr rounds = select(lastOffset < rest, fullRounds + 1, fullRounds);

  auto loop = scf::ForOp::create(b, zero, rounds, zero + 1);
  b.setInsertionPointToStart(loop.getBody());
  Expr round(b, loop.getInductionVar());
  Expr isLast = equal(round, fullRounds);
  Expr workers = select(isLast, lastWorkers, -1);
  Expr point = round * blocks + select(isLast, lastOffset, getPlace(round));

  return {grid, plan, loop.getBody(), copyPoint(b, grid, sizes, point, member),
          plan.isJoint ? Value() : workers.get()};
}
