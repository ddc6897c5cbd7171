//===- ElementType.h - Element types of arrays ------------------*- C++ -*-===//

#ifndef SWA_EXECUTION_ELEMENTTYPE_H
#define SWA_EXECUTION_ELEMENTTYPE_H

#include "mlir/IR/Types.h"

#include <optional>

namespace mlir::swa {

/// What an array argument holds. Unlike a `Type`, it needs no context.
enum class ElementType : uint8_t {
  F8E4M3FN,
  F8E5M2,
  F16,
  BF16,
  F32,
  F64,
  I8,
  I16,
  I32,
  I64,
};

/// The element type that stands for `type`, if there is one.
std::optional<ElementType> getElementType(Type type);
Type getType(MLIRContext *context, ElementType type);

/// The spelling in MLIR.
StringRef getName(ElementType type);
unsigned getBytes(ElementType type);
inline bool isFloat(ElementType type) { return type <= ElementType::F64; }

} // namespace mlir::swa

#endif // SWA_EXECUTION_ELEMENTTYPE_H
