//===- ElementType.cpp - Element types of arrays --------------------------===//

#include "swa/Execution/ElementType.h"

#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
struct Description {
  StringLiteral name;
  unsigned bytes;
  Type (*get)(MLIRContext *);
};
} // namespace

template <typename T, auto... args>
static Type build(MLIRContext *context) {
  return T::get(context, args...);
}

/// In the order of `ElementType`.
static constexpr Description kDescriptions[] = {
    {"f8E4M3FN", 1, build<Float8E4M3FNType>},
    {"f8E5M2", 1, build<Float8E5M2Type>},
    {"f16", 2, build<Float16Type>},
    {"bf16", 2, build<BFloat16Type>},
    {"f32", 4, build<Float32Type>},
    {"f64", 8, build<Float64Type>},
    {"i8", 1, build<IntegerType, 8>},
    {"i16", 2, build<IntegerType, 16>},
    {"i32", 4, build<IntegerType, 32>},
    {"i64", 8, build<IntegerType, 64>}};

static const Description &describe(ElementType type) {
  return kDescriptions[static_cast<unsigned>(type)];
}

std::optional<ElementType> mlir::swa::getElementType(Type type) {
  for (auto [index, description] : llvm::enumerate(kDescriptions))
    if (description.get(type.getContext()) == type)
      return static_cast<ElementType>(index);
  return std::nullopt;
}

Type mlir::swa::getType(MLIRContext *context, ElementType type) {
  return describe(type).get(context);
}

StringRef mlir::swa::getName(ElementType type) { return describe(type).name; }

unsigned mlir::swa::getBytes(ElementType type) { return describe(type).bytes; }
