//===- Masks.cpp - Hiding scores with few instructions --------------------===//

#include "Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;

/// The columns that the four lanes of a quad share.
static constexpr int64_t kBlockColumns = 8;

namespace {
/// What constants and clamps say about a bound.
struct BoundRange {
  static BoundRange get(Value bound);

  int64_t least = std::numeric_limits<int32_t>::min(),
          greatest = std::numeric_limits<int32_t>::max();
};
} // namespace

BoundRange BoundRange::get(Value bound) {
  if (APInt value; matchPattern(bound, m_ConstantInt(&value)))
    return {value.getSExtValue(), value.getSExtValue()};
  if (auto broadcast = bound.getDefiningOp<BroadcastOp>())
    return get(broadcast.getSource());
  Operation *op = bound.getDefiningOp();
  if (!isa_and_present<arith::MinSIOp, arith::MaxSIOp>(op))
    return {};
  BoundRange lhs = get(op->getOperand(0)), rhs = get(op->getOperand(1));
  auto choose = [&](int64_t x, int64_t y) {
    return isa<arith::MinSIOp>(op) ? std::min(x, y) : std::max(x, y);
  };
  return {choose(lhs.least, rhs.least), choose(lhs.greatest, rhs.greatest)};
}

static Expr getRowBound(const Lowering &l, Value bound, int64_t row) {
  return {l.b, vector::ExtractOp::create(l.b, l.get(bound), row)};
}

/// Each of a thread's places in a block of columns gets a word, with a bit
/// for each block. A score then costs one select, however many intervals there
/// are: ptxas turns bits that are tested in order into seven predicates at
/// once.
static void maskByWords(const Lowering &l, MaskOp op,
                        MutableArrayRef<Value> scores) {
  constexpr int64_t kWordBlocks = 32;
  ImplicitLocOpBuilder &b = l.b;
  bool isOneColumn = op.getType().getDimSize(1) == 1;
  int64_t places = countThreadRows(op.getType()) * (isOneColumn ? 1 : 2);
  Expr threadColumn = isOneColumn ? getI32(b, 0) : l.kernel.getColumn(b);

  for (int64_t first = 0; first < std::ssize(scores); ++first) {
    if (first % (places * kWordBlocks) >= places)
      continue;
    FragmentElement element(op.getType(), first);
    int64_t wordColumn = element.column / 8 * 8;
    // The bits of the blocks in which the place lies at or after `bound`. The
    // two places of a row share the clamping.
    auto getBitsFrom = [&](Value bound) {
      Expr start = getRowBound(l, bound, element.row);
      Expr origin = threadColumn + (wordColumn - 7);
      Expr columns = min(max(start, origin + 7) - origin, 8 * kWordBlocks + 8);
      Expr blocks = (columns - element.column % 8) >> 3;
      return (-1 << blocks.to(b.getI64Type())).to(b.getI32Type());
    };
    Expr word = getI32(b, 0);
    for (auto [begin, end] : llvm::zip_equal(op.getBegins(), op.getEnds()))
      word = word | (getBitsFrom(begin) & (getBitsFrom(end) ^ -1));
    for (int64_t bit = 0, index = first;
         bit < kWordBlocks && index < std::ssize(scores);
         ++bit, index += places)
      scores[index] = select(equal(word & (int64_t{1} << bit), 0),
                             kMinusInfinity, Expr(b, scores[index]));
  }
}

/// Compares each score's column with those bounds that can lie in its block.
static void maskByComparing(const Lowering &l, MaskOp op,
                            MutableArrayRef<Value> scores) {
  ImplicitLocOpBuilder &b = l.b;
  Expr threadColumn = l.kernel.getColumn(b);
  Expr no = Expr::constant(b, b.getI1Type(), 0), yes = no ^ 1;
  for (auto [index, score] : llvm::enumerate(scores)) {
    FragmentElement element(op.getType(), static_cast<int64_t>(index));
    int64_t block = element.column / kBlockColumns * kBlockColumns;
    auto isBefore = [&](Value bound) {
      BoundRange range = BoundRange::get(bound);
      if (range.greatest <= block || block + kBlockColumns <= range.least)
        return range.greatest <= block ? no : yes;
      return element.column < getRowBound(l, bound, element.row) - threadColumn;
    };
    Expr isVisible = no;
    for (auto [begin, end] : llvm::zip_equal(op.getBegins(), op.getEnds()))
      isVisible = isVisible | ((isBefore(begin) ^ 1) & isBefore(end));
    score = select(isVisible, {b, score}, kMinusInfinity);
  }
}

/// Whether the bounds lie in so few blocks that comparing is the cheaper way.
static bool isComparingCheaper(MaskOp op) {
  // Instructions: for a bound's words, and in a block for each way.
  constexpr int64_t kWords = 20, kSelects = 4, kComparisons = 8;
  int64_t columns = op.getType().getDimSize(1);
  int64_t byWords = columns / kBlockColumns * kSelects, byComparing = 0;
  for (Value bound : op->getOperands().drop_front()) {
    auto [least, greatest] = BoundRange::get(bound);
    byWords += kWords;
    byComparing += (greatest - least) / kBlockColumns * kComparisons;
  }
  return columns > 1 && byComparing < byWords;
}

static Replacement lowerMask(const Lowering &l, MaskOp op) {
  SmallVector<Value> scores =
      vector::ToElementsOp::create(l.b, l.get(op.getScores())).getElements();
  (isComparingCheaper(op) ? maskByComparing : maskByWords)(l, op, scores);
  return {vector::FromElementsOp::create(l.b, l.getFragment(op), scores)};
}

void swa::addMaskPatterns(KernelPatterns &patterns) { patterns.add(lowerMask); }
