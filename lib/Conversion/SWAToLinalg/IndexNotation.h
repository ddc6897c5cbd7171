//===- IndexNotation.h - linalg.generic, with a letter per loop -*- C++ -*-===//
//
// An array is a tensor with a letter for each dimension. A matrix product is
//
//     notation.reduce(notation.fill("ij", zero), {{a, "ik"}, {b, "kj"}},
//                     [](Point &at, Expr sum) { return sum + at[0] * at[1]; });
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_SWATOLINALG_INDEXNOTATION_H
#define SWA_LIB_CONVERSION_SWATOLINALG_INDEXNOTATION_H

#include "swa/Dialect/SWA/Utils/Expr.h"

#include <string>

namespace mlir::swa {

/// A tensor, or with no letters, perhaps a scalar.
struct Array {
  Value value;
  std::string letters;
};

class IndexNotation {
public:
  /// Where the body of a loop nest is.
  struct Point {
    /// The element of input number `input`.
    Expr operator[](size_t input) const { return {b, elements[input]}; }
    /// The value of a letter, as an `index`.
    Expr get(char letter) const;

    ImplicitLocOpBuilder &b;
    const IndexNotation &notation;
    StringRef loops;
    ValueRange elements;
  };

  /// The letter `g` is no loop of its own, but `h / group`.
  IndexNotation(ImplicitLocOpBuilder &builder, int64_t group)
      : b(builder), group(group) {}

  /// Takes the size of each new letter from `array`.
  Array declare(Array array);
  OpFoldResult getSize(char letter) const { return sizes.lookup(letter); }

  Array createEmpty(StringRef letters, Type element);
  Array fill(StringRef letters, Value scalar);

  /// Sets each element of `into` to `body`.
  Array map(const Array &into, ArrayRef<Array> inputs,
            function_ref<Expr(const Point &)> body);

  /// Updates each element of `into` once for each value of the letters that it
  /// lacks. `body` gets the element so far.
  Array reduce(const Array &into, ArrayRef<Array> inputs,
               function_ref<Expr(const Point &, Expr)> body);

private:
  ImplicitLocOpBuilder &b;
  int64_t group;
  DenseMap<char, OpFoldResult> sizes;
};

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_SWATOLINALG_INDEXNOTATION_H
