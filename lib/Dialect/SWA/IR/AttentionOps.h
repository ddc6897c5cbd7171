//===- AttentionOps.h - What the whole ops share ----------------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_IR_ATTENTIONOPS_H
#define SWA_LIB_DIALECT_SWA_IR_ATTENTIONOPS_H

#include "swa/Dialect/SWA/IR/SWA.h"

namespace mlir::swa {

/// The extents of an op. Adding an absent or a scalar operand does nothing.
struct ExtentList {
  /// Starts with the operands that the interface names.
  explicit ExtentList(AttentionOpInterface op);

  void add(Value array, StringRef arrayName, StringRef name, unsigned dim,
           int64_t excess = 0);
  /// Adds an array that is laid out like `q`, or like `lse`.
  void addRows(Value array, StringRef arrayName, StringRef length,
               StringRef heads, StringRef size);
  void addLse(Value array, StringRef arrayName);
  void addPartials(Value array);

  AttentionOpInterface op;
  SmallVector<Extent> extents;
};

/// The rank and the element type that an operand has, if it is present.
struct ArrayRule {
  StringRef name;
  Value array;
  int64_t rank;
  Type element;
};

/// The parts of `verifyAttention` that an op without queries needs too.
LogicalResult verifyArrays(Operation *op, ArrayRef<ArrayRule> rules);
LogicalResult verifyExtents(Operation *op, ArrayRef<Extent> extents);
LogicalResult verifyScales(Operation *op, Value kScale, Value vScale,
                           int64_t kvHeads);

/// Checks all that the interface shows, and `moreRules` before any extent.
LogicalResult verifyAttention(AttentionOpInterface op,
                              ArrayRef<ArrayRule> moreRules = {});

/// `op` writes the memrefs that are its destinations, and reads the others.
void getDestinationEffects(
    DestinationStyleOpInterface op,
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_IR_ATTENTIONOPS_H
