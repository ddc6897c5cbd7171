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
  VectorType fragment = l.getFragment(op.getTile());
  for (int64_t half = 0; half < 2; ++half) {
    auto [indices, rowIsInside] =
        locateRow(l, op, l.kernel.getRow(b) + 8 * half, rowDims);
    if (isOneColumn) {
      access(half, rowIsInside, indices);
      continue;
    }
    Expr firstColumn = indices.back() + l.kernel.getColumn(b);
    for (int64_t index = 0; index < fragment.getNumElements(); ++index) {
      FragmentElement element(fragment, index);
      if (element.half != half)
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

static Replacement lowerStore(const Lowering &l, StoreOp op) {
  ImplicitLocOpBuilder &b = l.b;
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
