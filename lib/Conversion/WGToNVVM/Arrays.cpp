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
  return {loadElement(l, op.getMemRef(), l.get(op.getIndices()))};
}

static Replacement lowerGather(const Lowering &l, GatherOp op) {
  auto indices = vector::ToElementsOp::create(l.b, l.get(op.getIndices()));
  auto elements = llvm::map_to_vector(indices.getElements(), [&](Value index) {
    return loadElement(l, op.getArray(), Expr(l.b, index));
  });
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
  for (int64_t row : llvm::seq(countThreadRows(tile))) {
    auto [indices, rowIsInside] =
        locateRow(l, op, l.kernel.getRow(b) + getRowOffset(row), rowDims);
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

static Replacement lowerLoad(const Lowering &l, LoadOp op) {
  ImplicitLocOpBuilder &b = l.b;
  VectorType fragment = l.getFragment(op);
  SmallVector<Value> elements(fragment.getNumElements());
  forEachElement(
      l, op, [&](int64_t index, Expr inside, ArrayRef<Expr> indices) {
        auto branch = scf::IfOp::create(
            b, inside,
            [&](OpBuilder &, Location) {
              scf::YieldOp::create(b, loadElement(l, op.getArray(), indices));
            },
            [&](OpBuilder &, Location) {
              scf::YieldOp::create(
                  b, Expr::constant(b, fragment.getElementType(), 0).get());
            });
        elements[index] = branch.getResult(0);
      });
  Value tile = vector::FromElementsOp::create(b, fragment, elements);
  // LLVM would move the first uses into the branches, to wait there in turn.
  if (fragment.getElementType().isF32())
    tile = nvx::PinOp::create(b, tile);
  return {tile};
}

/// A lane starts with one register of each of two or four blocks of columns.
/// It trades them within its quad for as many neighbours in one block.
static SmallVector<Value> gatherRun(const Lowering &l,
                                    ArrayRef<Value> registers) {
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

/// Stores a 16-bit tile so that each quad fills whole sectors of memory.
static void storeRuns(const Lowering &l, StoreOp op) {
  ImplicitLocOpBuilder &b = l.b;
  RankedTensorType tile = op.getTile().getType();
  size_t rowDims = op.getBox().size() - 1;
  int64_t rows = countThreadRows(tile), columns = tile.getDimSize(1);
  int64_t blocks = columns % 32 == 0 ? 4 : 2;
  ValueRange registers =
      vector::ToElementsOp::create(b, toRegisters(b, l.get(op.getTile())))
          .getElements();
  l.kernel.requireAlignment(op.getArray());
  Expr lane = l.kernel.getThread(b) % 4;
  for (int64_t row : llvm::seq(rows)) {
    auto [indices, rowIsInside] =
        locateRow(l, op, l.kernel.getRow(b) + getRowOffset(row), rowDims);
    indices.back() =
        indices.back() + (lane % blocks * 8 + lane / blocks * (2 * blocks));
    Value start = locate(b, l.kernel, op.getArray(), indices);
    for (int64_t column = 0; column < columns; column += 8 * blocks) {
      auto own = llvm::map_to_vector(llvm::seq(blocks), [&](int64_t block) {
        return registers[(column / 8 + block) * rows + row];
      });
      Value run = vector::FromElementsOp::create(
          b, VectorType::get(blocks, b.getI32Type()), gatherRun(l, own));
      buildIf(b,
              rowIsInside & l.kernel.isInside(b, op.getArray(), rowDims,
                                              indices.back() + column),
              [&] {
                LLVM::StoreOp::create(b, run, addBytes(b, start, 2 * column),
                                      4 * blocks);
              });
    }
  }
}

/// Whether rows of `op` are whole aligned chunks of 16-bit elements.
static bool storesChunks(StoreOp op) {
  MemRefType array = op.getArray().getType();
  return wg::isCopyable(array, op.getBox()) &&
         array.getElementTypeBitWidth() == 16 &&
         op.getTile().getType().getDimSize(1) > 1 &&
         ShapedType::isStatic(array.getShape().back()) &&
         array.getShape().back() % 8 == 0;
}

static Replacement lowerStore(const Lowering &l, StoreOp op) {
  ImplicitLocOpBuilder &b = l.b;
  if (l.kernel.isAmpere() && storesChunks(op)) {
    storeRuns(l, op);
    return {};
  }
  auto elements = vector::ToElementsOp::create(b, l.get(op.getTile()));
  forEachElement(
      l, op, [&](int64_t index, Expr inside, ArrayRef<Expr> indices) {
        // The lanes of a quad hold the same single column.
        if (op.getTile().getType().getDimSize(1) == 1)
          inside = inside & equal(l.kernel.getColumn(b), 0);
        Value pointer = locate(b, l.kernel, op.getArray(), indices);
        buildIf(b, inside, [&] {
          LLVM::StoreOp::create(b, elements.getElements()[index], pointer);
        });
      });
  return {};
}

void swa::addArrayPatterns(KernelPatterns &patterns) {
  patterns.add(lowerDim, lowerScalarLoad, lowerGather, lowerLoad, lowerStore);
}
