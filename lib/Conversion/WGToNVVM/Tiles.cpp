//===- Tiles.cpp - Tile arithmetic to each thread's vector ----------------===//

#include "Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

/// A constant vector with `entry` of each element of `fragment`.
static Expr tabulate(ImplicitLocOpBuilder &b, VectorType fragment,
                     function_ref<int64_t(FragmentElement)> entry) {
  auto entries = llvm::map_to_vector(
      llvm::seq(fragment.getNumElements()), [&](int64_t index) {
        return static_cast<int32_t>(entry({fragment, index}));
      });
  return {b, arith::ConstantOp::create(b, b.getI32VectorAttr(entries))};
}

/// Repeats a vector with a value for each of the thread's two rows.
static Expr spreadRows(ImplicitLocOpBuilder &b, Value rows,
                       VectorType fragment) {
  auto halves = llvm::map_to_vector(
      llvm::seq(fragment.getNumElements()),
      [&](int64_t index) { return FragmentElement(fragment, index).half; });
  return {b, b.createOrFold<vector::ShuffleOp>(rows, rows, halves)};
}

static Replacement lowerConstant(const Lowering &l, arith::ConstantOp op) {
  return {arith::ConstantOp::create(
      l.b,
      cast<SplatElementsAttr>(op.getValue()).resizeSplat(l.getFragment(op)))};
}

static Replacement lowerRowIndex(const Lowering &l, RowIndexOp op) {
  return {l.kernel.getRow(l.b) +
          tabulate(l.b, l.getFragment(op),
                   [](FragmentElement element) { return 8 * element.half; })};
}

static Replacement lowerBroadcast(const Lowering &l, BroadcastOp op) {
  Expr source = l.get(op.getSource());
  if (isa<VectorType>(source.getType()))
    return {spreadRows(l.b, source, l.getFragment(op))};
  return {source.broadcastTo(l.getFragment(op))};
}

static Replacement lowerReduce(const Lowering &l, ReduceOp op) {
  ImplicitLocOpBuilder &b = l.b;
  auto combine = [&](Expr lhs, Expr rhs) {
    return op.getCombiner() == Combiner::Add ? lhs + rhs : max(lhs, rhs);
  };
  Expr source = l.get(op.getSource());
  int64_t elements = l.getFragment(op.getSource()).getNumElements();
  int64_t wanted = l.getFragment(op).getNumElements();
  if (elements == wanted)
    return {source};

  // Whole blocks of columns combine within the thread.
  int64_t width = std::max<int64_t>(wanted, 4);
  Expr folded(b, extractRun(b, source, 0, width));
  for (int64_t first = width; first < elements; first += width)
    folded = combine(folded, {b, extractRun(b, source, first, width)});
  if (wanted == width)
    return {folded};

  // Then the thread's two columns, and the four lanes of the quad.
  auto four = vector::ToElementsOp::create(b, folded).getElements();
  SmallVector<Value, 2> rows;
  for (int64_t half = 0; half < 2; ++half) {
    Expr row = combine({b, four[2 * half]}, {b, four[2 * half + 1]});
    for (int64_t distance : {1, 2})
      row = combine(row, shuffle(b, NVVM::ShflKind::bfly, row, distance));
    rows.push_back(row);
  }
  return {vector::FromElementsOp::create(b, l.getFragment(op), rows)};
}

/// Builds a word for each row, with a bit for each of the thread's 32 elements
/// among 128 columns. A score then costs one select, however many intervals
/// there are.
static Replacement lowerMask(const Lowering &l, MaskOp op) {
  constexpr int64_t kWordColumns = 128, kWordElements = kWordColumns / 2;
  ImplicitLocOpBuilder &b = l.b;
  Expr scores = l.get(op.getScores());
  int64_t elements = l.getFragment(op).getNumElements();
  bool isOneColumn = op.getType().getDimSize(1) == 1;
  Expr firstColumn = isOneColumn ? getI32(b, 0) : l.kernel.getColumn(b);

  Value result = scores;
  for (int64_t first = 0; first < elements; first += kWordElements) {
    // The bits of the elements in the columns before `bound`.
    auto getBitsBefore = [&](Value bound) {
      Expr start = firstColumn + 2 * first;
      Expr columns = min(max(l.get(bound), start) - start, kWordColumns);
      Expr count = (columns >> 3 << 1) + min(columns & 7, 2);
      return ((1 << count.to(b.getI64Type())) - 1).to(b.getI32Type());
    };
    Expr words = Expr::constant(b, VectorType::get(2, b.getI32Type()), 0);
    for (auto [begin, end] : llvm::zip_equal(op.getBegins(), op.getEnds()))
      words = words | (getBitsBefore(end) & (getBitsBefore(begin) ^ -1));

    int64_t count = std::min(kWordElements, elements - first);
    Expr part(b, extractRun(b, scores, first, count));
    auto fragment = cast<VectorType>(part.getType());
    Expr bits = tabulate(b, fragment, [](FragmentElement element) {
      return int64_t{1} << (element.column / 8 * 2 + element.column % 2);
    });
    Expr masked = select(equal(spreadRows(b, words, fragment) & bits, 0),
                         -std::numeric_limits<double>::infinity(), part);
    result = b.createOrFold<vector::InsertStridedSliceOp>(
        masked, result, ArrayRef(first), ArrayRef<int64_t>(1));
  }
  return {result};
}

void swa::addTilePatterns(KernelPatterns &patterns) {
  patterns.add(lowerConstant, lowerRowIndex, lowerBroadcast, lowerReduce,
               lowerMask);
}
