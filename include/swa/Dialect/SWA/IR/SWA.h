//===- SWA.h - The swa dialect ----------------------------------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_IR_SWA_H
#define SWA_DIALECT_SWA_IR_SWA_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include <cmath>
#include <limits>

namespace mlir::swa {

/// The largest length, batch size and magnitude of a position. Kernels compute
/// positions in 32 bits; below this limit no sum of them overflows.
inline constexpr int64_t kMaxPosition = int64_t{1} << 28;

/// The largest head size.
inline constexpr int64_t kMaxHeadSize = 512;

/// The score of a key that a row does not see.
inline constexpr double kMinusInfinity =
    -std::numeric_limits<double>::infinity();

/// One dimension of an operand of a whole op.
struct Extent {
  /// What it counts: "batch", "q_len", "kv_len", "anchors", "q_heads", ...
  StringRef name;
  /// The operand and its name in the op's documentation.
  Value array;
  StringRef arrayName;
  unsigned dim;
  /// The dimension's size is the count plus this: 1 for `cu_seqlens`.
  int64_t excess = 0;
};

/// Checks that `box`, `indices` and the optional bounds along `dim` describe a
/// `tile` of `array`, as `swa.load` defines it.
LogicalResult verifyBox(Operation *op, MemRefType array, ValueRange indices,
                        ArrayRef<int64_t> box, ShapedType tile, Value begin,
                        Value end, std::optional<uint64_t> dim);

/// Checks that `counter` names an element of `turns`.
LogicalResult verifyCounter(Operation *op, MemRefType turns,
                            ValueRange counter);

/// Checks that `part` is some of the columns of `whole`, at multiples of
/// `step`.
LogicalResult verifyColumns(Operation *op, ShapedType part, ShapedType whole,
                            int64_t step);

/// The type of `tile`, transposed if `isTransposed`.
inline ShapedType transposeIf(bool isTransposed, ShapedType tile) {
  return isTransposed ? tile.clone({tile.getDimSize(1), tile.getDimSize(0)})
                      : tile;
}

/// Checks that `acc + lhs * rhs`, with `rhs` perhaps transposed, has a meaning.

LogicalResult verifyProduct(Operation *op, ShapedType lhs, ShapedType rhs,
                            bool transposed, ShapedType acc);

/// Checks that the region of `op` finds the rows of a `tile` in `array`, as
/// `swa.load_rows` defines it.
LogicalResult verifyRowLoad(Operation *op, MemRefType array, ShapedType tile);

/// Copies the scalar program in the region of `op` to `b`, and returns what it
/// yields for `row`.
SmallVector<Value> inlineRowProgram(OpBuilder &b, Operation *op, Value row);

} // namespace mlir::swa

#include "swa/Dialect/SWA/IR/SWADialect.h.inc"
#include "swa/Dialect/SWA/IR/SWAEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "swa/Dialect/SWA/IR/SWAAttrs.h.inc"

#include "swa/Dialect/SWA/IR/AttentionInterface.h.inc"

#define GET_OP_CLASSES
#include "swa/Dialect/SWA/IR/SWAOps.h.inc"

#endif // SWA_DIALECT_SWA_IR_SWA_H
