//===- Arrays.cpp - Accesses of global memory by single threads -----------===//

#include "Kernel.h"

#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

static Type getElementType(Value array) {
  return cast<MemRefType>(array.getType()).getElementType();
}

Value swa::locate(ImplicitLocOpBuilder &b, Kernel &kernel, Value array,
                  ArrayRef<Expr> indices) {
  Expr offset = Expr::constant(b, b.getI64Type(), 0);
  for (auto [dim, index] : llvm::enumerate(indices))
    offset =
        offset + index.to(b.getI64Type()) * kernel.getStride(b, array, dim);
  Value base = kernel.getPointer(array);
  // LLVM has no fp8, so elements are counted as integers.
  Type element =
      b.getIntegerType(getElementType(array).getIntOrFloatBitWidth());
  return LLVM::GEPOp::create(b, base.getType(), element, base,
                             ValueRange{offset});
}

Value swa::addBytes(ImplicitLocOpBuilder &b, Value pointer, Expr bytes) {
  Value offset = Expr::constant(b, b.getI64Type(), 0) + bytes;
  return LLVM::GEPOp::create(b, pointer.getType(), b.getI8Type(), pointer,
                             ValueRange{offset});
}

static Value loadElement(const Lowering &l, Value array,
                         ArrayRef<Expr> indices) {
  return LLVM::LoadOp::create(l.b, getElementType(array),
                              locate(l.b, l.kernel, array, indices));
}

static Replacement lowerDim(const Lowering &l, memref::DimOp op) {
  return {l.kernel.getSize(l.b, op.getSource(), *op.getConstantIndex())
              .to(op.getType())};
}

static Replacement lowerScalarLoad(const Lowering &l, memref::LoadOp op) {
  auto load = loadElement(l, op.getMemRef(), l.get(op.getIndices()))
                  .getDefiningOp<LLVM::LoadOp>();
  // A volatile load passes the L1 cache by.
  load.setVolatile_(op.getNontemporal());
  // The backend joins an aligned load with those of the next elements.
  if (op.getAlignment()) {
    l.kernel.requireAlignment(op.getMemRef());
    load.setAlignment(op.getAlignment());
  }
  return {load};
}

static Replacement lowerGather(const Lowering &l, GatherOp op) {
  SmallVector<Value> elements;
  for (int64_t number : llvm::seq(l.getFragment(op).getNumElements())) {
    auto getIndex = [&](Value index) -> Expr {
      auto tile = dyn_cast<ShapedType>(index.getType());
      if (!tile)
        return l.get(index);
      int64_t place = tile.getDimSize(1) == 1
                          ? FragmentElement(op.getType(), number).row
                          : number;
      return {l.b, vector::ExtractOp::create(l.b, l.get(index), place)};
    };
    elements.push_back(loadElement(
        l, op.getArray(), llvm::map_to_vector(op.getIndices(), getIndex)));
  }
  return {vector::FromElementsOp::create(l.b, l.getFragment(op), elements)};
}

/// Calls `access` with the number of each of the thread's elements of the tile,
/// whether it lies in the array and within the bounds, and its indices.
template <typename OpTy>
static void
forEachElement(const Lowering &l, OpTy op,
               function_ref<void(int64_t, Expr, ArrayRef<Expr>)> access) {
  ImplicitLocOpBuilder &b = l.b;
  ArrayRef<int64_t> box = op.getBox();
  bool isOneColumn = op.getTile().getType().getDimSize(1) == 1;
  size_t rowDims = box.size() - (isOneColumn ? 0 : 1);
  RankedTensorType tile = op.getTile().getType();
  VectorType fragment = getFragmentType(tile);
  Expr firstRow = l.kernel.getRowHere(b);
  for (int64_t row : llvm::seq(countThreadRows(tile))) {
    auto [indices, rowIsInside] =
        locateRow(l, op, firstRow + getRowOffset(row), rowDims);
    if (isOneColumn) {
      access(row, rowIsInside, indices);
      continue;
    }
    Expr firstColumn = indices.back() + l.kernel.getColumn(b);
    for (int64_t index = 0; index < fragment.getNumElements(); ++index) {
      FragmentElement element(tile, index);
      if (element.row != row)
        continue;
      indices.back() = firstColumn + element.column;
      access(index,
             rowIsInside &
                 l.kernel.isInside(b, op.getArray(), rowDims, indices.back()),
             indices);
    }
  }
}

/// Whether the rows of `op` are whole aligned chunks of 16-bit elements. With
/// no copy engine to move them, the lanes then take *runs* of 8 or 16 bytes, so
/// that each quad covers whole sectors of memory.
template <typename OpTy>
static bool movesRuns(const Lowering &l, OpTy op) {
  MemRefType array = op.getArray().getType();
  return l.kernel.isAmpere() && wg::isCopyable(array, op.getBox()) &&
         array.getElementTypeBitWidth() == 16 &&
         op.getTile().getType().getDimSize(1) > 1 &&
         ShapedType::isStatic(array.getShape().back()) &&
         array.getShape().back() % 8 == 0;
}

/// Calls `access` for each run: with the numbers of the registers that the lane
/// trades for it, whether it lies inside, and its address.
template <typename OpTy>
static void
forEachRun(const Lowering &l, OpTy op,
           function_ref<void(ArrayRef<int64_t>, Expr, Value)> access) {
  ImplicitLocOpBuilder &b = l.b;
  RankedTensorType tile = op.getTile().getType();
  size_t rowDims = op.getBox().size() - 1;
  int64_t rows = countThreadRows(tile), columns = tile.getDimSize(1);
  int64_t blocks = columns % 32 == 0 ? 4 : 2;
  l.kernel.requireAlignment(op.getArray());
  Expr firstRow = l.kernel.getRowHere(b);
  Expr lane = l.kernel.keepHere(b, l.kernel.getThread(b)) % 4;
  for (int64_t row : llvm::seq(rows)) {
    auto [indices, rowIsInside] =
        locateRow(l, op, firstRow + getRowOffset(row), rowDims);
    indices.back() =
        indices.back() + (lane % blocks * 8 + lane / blocks * (2 * blocks));
    Value start = locate(b, l.kernel, op.getArray(), indices);
    for (int64_t column = 0; column < columns; column += 8 * blocks) {
      auto getNumber = [&](int64_t block) {
        return (column / 8 + block) * rows + row;
      };
      access(llvm::map_to_vector(llvm::seq(blocks), getNumber),
             rowIsInside & l.kernel.isInside(b, op.getArray(), rowDims,
                                             indices.back() + column),
             addBytes(b, start, 2 * column));
    }
  }
}

/// A lane trades one register of each of two or four blocks of columns, within
/// its quad, for as many neighbours in one block; or the other way round.
static SmallVector<Value> trade(const Lowering &l, ValueRange registers) {
  ImplicitLocOpBuilder &b = l.b;
  SmallVector<Value> run(registers);
  for (size_t distance = 1; distance < run.size(); distance *= 2) {
    Expr isLower = equal(l.kernel.getThread(b) & distance, 0);
    for (size_t index = 0; index < run.size(); ++index) {
      if (index & distance)
        continue;
      Expr low(b, run[index]), high(b, run[index + distance]);
      Expr traded = shuffle(b, NVVM::ShflKind::bfly, select(isLower, high, low),
                            distance);
      run[index] = select(isLower, low, traded);
      run[index + distance] = select(isLower, traded, high);
    }
  }
  return run;
}

static Value loadOrZero(ImplicitLocOpBuilder &b, Expr isInside, Type type,
                        function_ref<Value()> load) {
  return scf::IfOp::create(
             b, isInside,
             [&](OpBuilder &, Location) { scf::YieldOp::create(b, load()); },
             [&](OpBuilder &, Location) {
               scf::YieldOp::create(b, Expr::constant(b, type, 0).get());
             })
      .getResult(0);
}

static Value loadRuns(const Lowering &l, LoadOp op) {
  ImplicitLocOpBuilder &b = l.b;
  SmallVector<std::pair<SmallVector<int64_t>, Value>> runs;
  forEachRun(l, op, [&](ArrayRef<int64_t> numbers, Expr inside, Value pointer) {
    auto type = VectorType::get(std::ssize(numbers), b.getI32Type());
    runs.emplace_back(numbers, loadOrZero(b, inside, type, [&] {
                        return LLVM::LoadOp::create(b, type, pointer,
                                                    4 * numbers.size());
                      }));
  });
  // The trades wait for the loads, so they start once all have.
  SmallVector<Value> registers(l.getFragment(op).getNumElements() / 2);
  for (auto [numbers, run] : runs)
    for (auto [number, value] : llvm::zip_equal(
             numbers,
             trade(l, vector::ToElementsOp::create(b, run).getElements())))
      registers[number] = value;
  return fromRegisters(b, l.getFragment(op), registers);
}

static void storeRuns(const Lowering &l, StoreOp op) {
  ImplicitLocOpBuilder &b = l.b;
  ValueRange registers =
      vector::ToElementsOp::create(b, toRegisters(b, l.get(op.getTile())))
          .getElements();
  forEachRun(l, op, [&](ArrayRef<int64_t> numbers, Expr inside, Value pointer) {
    auto getRegister = [&](int64_t number) { return registers[number]; };
    Value run = vector::FromElementsOp::create(
        b, VectorType::get(std::ssize(numbers), b.getI32Type()),
        trade(l, llvm::map_to_vector(numbers, getRegister)));
    buildIf(b, inside, [&] {
      LLVM::StoreOp::create(b, run, pointer, 4 * numbers.size());
    });
  });
}

static Replacement lowerLoad(const Lowering &l, LoadOp op) {
  if (movesRuns(l, op))
    return {loadRuns(l, op)};
  ImplicitLocOpBuilder &b = l.b;
  VectorType fragment = l.getFragment(op);
  SmallVector<Value> elements(fragment.getNumElements());
  forEachElement(
      l, op, [&](int64_t index, Expr inside, ArrayRef<Expr> indices) {
        elements[index] = loadOrZero(b, inside, fragment.getElementType(), [&] {
          return loadElement(l, op.getArray(), indices);
        });
      });
  Value tile = vector::FromElementsOp::create(b, fragment, elements);
  // LLVM would move the first uses into the branches, to wait there in turn.
  if (fragment.getElementType().isF32())
    tile = nvx::PinOp::create(b, tile);
  return {tile};
}

/// Stores `count` neighbours at once, of those that a lane has in a row.
static void storeElements(const Lowering &l, StoreOp op, int64_t count) {
  ImplicitLocOpBuilder &b = l.b;
  RankedTensorType tile = op.getTile().getType();
  ValueRange elements =
      vector::ToElementsOp::create(b, l.get(op.getTile())).getElements();
  forEachElement(
      l, op, [&](int64_t index, Expr inside, ArrayRef<Expr> indices) {
        if (index % count != 0)
          return;
        // The lanes of a quad hold the same single column.
        if (tile.getDimSize(1) == 1)
          inside = inside & equal(l.kernel.getColumn(b), 0);
        Value pointer = locate(b, l.kernel, op.getArray(), indices);
        buildIf(b, inside, [&] {
          LLVM::StoreOp::create(
              b,
              count == 1 ? elements[index]
                         : extractRun(b, l.get(op.getTile()), index, count),
              pointer, count * tile.getElementTypeBitWidth() / 8);
        });
      });
}

/// Whether rows of `op` are whole aligned chunks of f32.
static bool storesPairs(StoreOp op) {
  MemRefType array = op.getArray().getType();
  return array.getElementType().isF32() && array.getLayout().isIdentity() &&
         op.getTile().getType().getDimSize(1) > 1 &&
         ShapedType::isStatic(array.getShape().back()) &&
         array.getShape().back() % 4 == 0;
}

static Replacement lowerStore(const Lowering &l, StoreOp op) {
  if (movesRuns(l, op)) {
    storeRuns(l, op);
  } else if (storesPairs(op)) {
    // A quad then fills a sector of memory. The test is usually folded.
    l.kernel.requireAlignment(op.getArray());
    Expr isEven = equal(l.get(op.getIndices().back()) & 1, 0);
    buildIf(l.b, isEven, [&] { storeElements(l, op, 2); });
    buildIf(l.b, isEven ^ 1, [&] { storeElements(l, op, 1); });
  } else {
    storeElements(l, op, 1);
  }
  return {};
}

void swa::addArrayPatterns(KernelPatterns &patterns) {
  patterns.add(lowerDim, lowerScalarLoad, lowerGather, lowerLoad, lowerStore);
}
