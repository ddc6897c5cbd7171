//===- WG.h - The warpgroup dialect -----------------------------*- C++ -*-===//

#ifndef SWA_DIALECT_WG_IR_WG_H
#define SWA_DIALECT_WG_IR_WG_H

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/SymbolTable.h"

#include "swa/Dialect/WG/IR/WGDialect.h.inc"
#include "swa/Dialect/WG/IR/WGEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "swa/Dialect/WG/IR/WGAttrs.h.inc"

#define GET_TYPEDEF_CLASSES
#include "swa/Dialect/WG/IR/WGTypes.h.inc"

namespace mlir::wg {

/// The region of a `wg.roles` in which `op` runs, or null.
Region *getRole(Operation *op);

/// Whether `role` is the consumers' region.
inline bool isConsumer(Region *role) { return role->getRegionNumber() == 0; }

/// Whether a buffer can have such rows: 8- or 16-bit floats in multiples of 32
/// bytes, or f32 in multiples of 128.
bool fitsRow(Type element, int64_t columns);

/// Whether a warpgroup can hold a tile of so many rows in its registers.
bool isRegisterHeight(int64_t rows);

/// Whether `box` of arrays of this type gives rows that a buffer can hold.
bool fitsBuffer(MemRefType array, ArrayRef<int64_t> box);

/// Whether the copy engine can move `box` of arrays of this type, given that
/// their addresses and dynamic strides are aligned.
bool isCopyable(MemRefType array, ArrayRef<int64_t> box);

/// Rows that may lie anywhere move in boxes of so many, where they are
/// neighbours.
inline constexpr int64_t kChunkRows = 16;

/// The rows that a box of a copyable array gives.
inline int64_t countRows(ArrayRef<int64_t> box) {
  return ShapedType::getNumElements(box.drop_back());
}

/// Checks that `op` runs in a role of one of the kinds that are allowed.
LogicalResult verifyRole(Operation *op, bool producer, bool consumer);

template <typename OpTy>
struct InRole : OpTrait::TraitBase<OpTy, InRole> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyRole(op, /*producer=*/true, /*consumer=*/true);
  }
};

template <typename OpTy>
struct InProducer : OpTrait::TraitBase<OpTy, InProducer> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyRole(op, /*producer=*/true, /*consumer=*/false);
  }
};

template <typename OpTy>
struct InConsumer : OpTrait::TraitBase<OpTy, InConsumer> {
  static LogicalResult verifyTrait(Operation *op) {
    return verifyRole(op, /*producer=*/false, /*consumer=*/true);
  }
};

} // namespace mlir::wg

#define GET_OP_CLASSES
#include "swa/Dialect/WG/IR/WGOps.h.inc"

#endif // SWA_DIALECT_WG_IR_WG_H
