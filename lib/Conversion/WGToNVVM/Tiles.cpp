//===- Tiles.cpp - Tile arithmetic to each thread's vector ----------------===//

#include "Kernel.h"

#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

/// `entry` of each element that a thread holds of `tile`.
static SmallVector<int64_t>
listElements(RankedTensorType tile,
             function_ref<int64_t(FragmentElement)> entry) {
  return llvm::map_to_vector(
      llvm::seq(getFragmentType(tile).getNumElements()),
      [&](int64_t index) { return entry({tile, index}); });
}

/// The same as a constant vector.
static Expr tabulate(ImplicitLocOpBuilder &b, RankedTensorType tile,
                     function_ref<int64_t(FragmentElement)> entry) {
  auto entries = llvm::to_vector_of<int32_t>(listElements(tile, entry));
  return {b, arith::ConstantOp::create(b, b.getI32VectorAttr(entries))};
}

/// Repeats a vector with a value for each of the thread's rows.
static Expr spreadRows(ImplicitLocOpBuilder &b, Value rows,
                       RankedTensorType tile) {
  auto getRow = [](FragmentElement element) { return element.row; };
  return {b, b.createOrFold<vector::ShuffleOp>(rows, rows,
                                               listElements(tile, getRow))};
}

static Replacement lowerConstant(const Lowering &l, arith::ConstantOp op) {
  return {arith::ConstantOp::create(
      l.b,
      cast<SplatElementsAttr>(op.getValue()).resizeSplat(l.getFragment(op)))};
}

static Replacement lowerRowIndex(const Lowering &l, RowIndexOp op) {
  return {l.kernel.getRowHere(l.b) +
          tabulate(l.b, op.getType(), [](FragmentElement element) {
            return getRowOffset(element.row);
          })};
}

static Replacement lowerColumnIndex(const Lowering &l, ColumnIndexOp op) {
  Expr offsets = tabulate(l.b, op.getType(), [](FragmentElement element) {
    return element.column;
  });
  // The lanes of a quad hold the same single column.
  return {op.getType().getDimSize(1) == 1 ? offsets
                                          : l.kernel.getColumn(l.b) + offsets};
}

static Replacement lowerBroadcast(const Lowering &l, BroadcastOp op) {
  Expr source = l.get(op.getSource());
  if (isa<VectorType>(source.getType()))
    return {spreadRows(l.b, source, op.getType())};
  return {source.broadcastTo(l.getFragment(op))};
}

static Replacement lowerSlice(const Lowering &l, SliceOp op) {
  int64_t count = l.getFragment(op).getNumElements();
  int64_t column =
      *getConstantIntValue(op.getIndex()) * static_cast<int64_t>(op.getStep());
  return {extractRun(l.b, l.get(op.getSource()),
                     column * count / op.getType().getDimSize(1), count)};
}

/// Floats that are not negative have the order of their bits, and one
/// instruction finds the greatest of three integers.
static Expr maxOfBits(ImplicitLocOpBuilder &b, Expr lhs, Expr rhs) {
  Type bits = b.getI32Type();
  if (auto vector = dyn_cast<VectorType>(lhs.getType()))
    bits = vector.clone(bits);
  auto cast = [&](Type type, Value value) {
    return Expr(b, b.createOrFold<arith::BitcastOp>(type, value));
  };
  return cast(lhs.getType(), max(cast(bits, lhs), cast(bits, rhs)));
}

static Replacement lowerReduce(const Lowering &l, ReduceOp op) {
  ImplicitLocOpBuilder &b = l.b;
  auto combine = [&](Expr lhs, Expr rhs) {
    if (op.getCombiner() == Combiner::PositiveMax)
      return maxOfBits(b, lhs, rhs);
    return op.getCombiner() == Combiner::Add ? lhs + rhs : max(lhs, rhs);
  };
  Expr source = l.get(op.getSource());
  int64_t elements = l.getFragment(op.getSource()).getNumElements();
  int64_t wanted = l.getFragment(op).getNumElements();
  if (elements == wanted)
    return {source};

  // Whole blocks of columns combine within the thread.
  int64_t width = std::max(wanted, 2 * countThreadRows(op.getType()));
  Expr folded(b, extractRun(b, source, 0, width));
  for (int64_t first = width; first < elements; first += width)
    folded = combine(folded, {b, extractRun(b, source, first, width)});
  // LLVM would sink partial sums to their use in the next step, and so keep a
  // whole tile alive across a product.
  if (wanted == width && op.getCombiner() == Combiner::Add)
    return {nvx::PinOp::create(b, folded.get())};
  if (wanted == width)
    return {folded};

  // Then the thread's two columns, and the four lanes of the quad.
  auto block = vector::ToElementsOp::create(b, folded).getElements();
  SmallVector<Value, 2> rows;
  for (int64_t first = 0; first < width; first += 2) {
    Expr row = combine({b, block[first]}, {b, block[first + 1]});
    for (int64_t distance : {1, 2})
      row = combine(row, shuffle(b, NVVM::ShflKind::bfly, row, distance));
    rows.push_back(row);
  }
  return {vector::FromElementsOp::create(b, l.getFragment(op), rows)};
}

static Replacement lowerAny(const Lowering &l, AnyOp op) {
  ImplicitLocOpBuilder &b = l.b;
  ValueRange flags =
      vector::ToElementsOp::create(b, l.get(op.getSource())).getElements();
  Expr any(b, flags.front());
  for (Value flag : flags.drop_front())
    any = any | Expr(b, flag);
  return {NVVM::VoteSyncOp::create(b, b.getI1Type(), getI32(b, -1), any,
                                   NVVM::VoteSyncKind::any)};
}

void swa::addTilePatterns(KernelPatterns &patterns) {
  patterns.add(lowerConstant, lowerRowIndex, lowerColumnIndex, lowerBroadcast,
               lowerSlice, lowerReduce, lowerAny);
  addMaskPatterns(patterns);
}
