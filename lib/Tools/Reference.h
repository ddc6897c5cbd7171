//===- Reference.h - What a whole op should give ----------------*- C++ -*-===//
//
// A reference computes a whole op twice: exactly, in float64, and plainly, as
// a textbook would in the input type. The error of the plain result sets the
// bound on ours. References share no code with the compiler, the mask
// geometry included, so that one mistake cannot hide in both.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_TOOLS_REFERENCE_H
#define SWA_LIB_TOOLS_REFERENCE_H

#include "Arguments.h"

namespace mlir::swa {

class AttentionBackwardOp;
class AttentionOp;
class AttentionOpInterface;

/// What an output is. Only the rows of a result are also judged as wholes.
enum class Measured : uint8_t { Result, Logarithm, Gradient };

/// Some rows of one output.
struct ExpectedRows {
  ExpectedRows(unsigned argument, Measured kind, int64_t rows, int64_t width,
               int64_t stride)
      : argument(argument), kind(kind), width(width), stride(stride),
        offsets(rows), exact(rows * width), plain(rows * width) {}

  unsigned argument;
  Measured kind;
  /// The error that the terms of a sum carry, however small the sum is.
  double noise = 0;
  /// A row has `width` elements, `stride` apart, from its offset on.
  int64_t width, stride;
  std::vector<int64_t> offsets;
  std::vector<double> exact;
  std::vector<float> plain;
};

/// The least that any implementation must do.
struct Work {
  double flops = 0, bytes = 0;
};

class Reference {
public:
  virtual ~Reference() = default;

  /// The reference of a whole op whose operands are constants or `arguments`.
  static FailureOr<std::unique_ptr<Reference>>
  get(Operation *op, ArrayRef<HostArgument> arguments);

  /// The type whose precision the bounds are in.
  virtual ElementType getInputType() const = 0;
  virtual Work getWork() const = 0;
  /// The number of query positions, or of rows of a product.
  virtual int64_t getNumRows() const = 0;
  virtual std::vector<ExpectedRows> compute(ArrayRef<int64_t> rows) const = 0;

  /// Writes NaN wherever the op promises not to look.
  virtual void poisonUnseenInputs() const {}

  /// At most `limit` rows: the first, the last and random ones. Without a
  /// limit, as many as take about a second.
  std::vector<int64_t> sampleRows(std::optional<int64_t> limit,
                                  uint64_t seed) const;
};

std::unique_ptr<Reference>
getAttentionReference(AttentionOp op, ArrayRef<HostArgument> arguments);
std::unique_ptr<Reference>
getBackwardReference(AttentionBackwardOp op, ArrayRef<HostArgument> arguments);

/// For `swa.decode`, and for a page table. Fails on an address outside the
/// cache.
FailureOr<std::unique_ptr<Reference>>
getCacheReference(AttentionOpInterface op, ArrayRef<HostArgument> arguments);

/// The array that `operand`, a function argument, stands for.
const HostArray &getArray(Value operand, ArrayRef<HostArgument> arguments);

template <typename T>
T dot(const T *lhs, const T *rhs, int64_t size) {
  T sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < size; ++i)
    sum += lhs[i] * rhs[i];
  return sum;
}

template <typename T>
void addScaled(T *sum, T factor, const T *row, int64_t size) {
#pragma omp simd
  for (int64_t i = 0; i < size; ++i)
    sum[i] += factor * row[i];
}

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_REFERENCE_H
