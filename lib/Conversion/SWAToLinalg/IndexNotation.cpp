//===- IndexNotation.cpp - linalg.generic, with a letter per loop ---------===//

#include "IndexNotation.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::swa;

Expr IndexNotation::Point::get(char letter) const {
  if (letter == 'g')
    return get('h') / notation.group;
  return {b, linalg::IndexOp::create(b, loops.find(letter))};
}

Array IndexNotation::declare(Array array) {
  for (auto [dim, letter] : llvm::enumerate(array.letters))
    if (!sizes.contains(letter))
      sizes[letter] = tensor::getMixedSize(b, b.getLoc(), array.value, dim);
  return array;
}

Array IndexNotation::createEmpty(StringRef letters, Type element) {
  SmallVector<OpFoldResult> shape;
  for (char letter : letters)
    shape.push_back(getSize(letter));
  return {tensor::EmptyOp::create(b, shape, element), letters.str()};
}

Array IndexNotation::fill(StringRef letters, Value scalar) {
  Value empty = createEmpty(letters, scalar.getType()).value;
  return {linalg::FillOp::create(b, scalar, empty).getResult(0), letters.str()};
}

Array IndexNotation::map(const Array &into, ArrayRef<Array> inputs,
                         function_ref<Expr(const Point &)> body) {
  return reduce(into, inputs, [&](const Point &at, Expr) { return body(at); });
}

Array IndexNotation::reduce(const Array &into, ArrayRef<Array> inputs,
                            function_ref<Expr(const Point &, Expr)> body) {
  std::string loops = into.letters;
  for (const Array &input : inputs)
    for (char letter : input.letters)
      if (letter != 'g' && !llvm::is_contained(loops, letter))
        loops += letter;
  SmallVector<utils::IteratorType> iterators(into.letters.size(),
                                             utils::IteratorType::parallel);
  iterators.resize(loops.size(), utils::IteratorType::reduction);

  SmallVector<AffineMap> maps;
  for (const Array &array : llvm::concat<const Array>(inputs, ArrayRef(into))) {
    SmallVector<AffineExpr> indices;
    for (char letter : array.letters)
      indices.push_back(
          letter == 'g' ? b.getAffineDimExpr(loops.find('h')).floorDiv(group)
                        : b.getAffineDimExpr(loops.find(letter)));
    maps.push_back(AffineMap::get(loops.size(), 0, indices, b.getContext()));
  }

  auto generic = linalg::GenericOp::create(
      b, into.value.getType(),
      llvm::map_to_vector(inputs, [](const Array &in) { return in.value; }),
      into.value, maps, iterators,
      [&](OpBuilder &, Location, ValueRange elements) {
        Expr element = body({b, *this, loops, elements}, {b, elements.back()});
        linalg::YieldOp::create(b, element.get());
      });
  return {generic.getResult(0), into.letters};
}
