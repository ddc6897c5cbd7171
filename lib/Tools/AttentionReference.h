//===- AttentionReference.h - Attention in float64 --------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_ATTENTIONREFERENCE_H
#define SWA_LIB_TOOLS_ATTENTIONREFERENCE_H

#include "Reference.h"

#include "swa/Dialect/SWA/IR/SWA.h"

namespace mlir::swa::reference {

/// An array with a row for each sequence, position and head.
struct Rows {
  Rows() = default;
  Rows(AttentionOpInterface op, Value operand, ArrayRef<HostArgument> arguments)
      : array(&getArray(operand, arguments)) {
    ArrayRef<int64_t> strides = array->getStrides();
    length = array->getSizes()[op.getLengthDim(operand)];
    width = array->getSizes().back();
    sequenceStride = strides.size() == 4 ? strides[0] : 0;
    positionStride = strides[op.getLengthDim(operand)];
    headStride = strides[op.getHeadDim(operand)];
    stride = strides.back();
  }

  int64_t getOffset(int64_t sequence, int64_t position, int64_t head) const {
    return sequence * sequenceStride + position * positionStride +
           head * headStride;
  }
  int64_t getRowBytes() const {
    return array ? width * getBytes(array->getType()) : 0;
  }

  const HostArray *array = nullptr;
  int64_t length = 0, width = 0;
  int64_t sequenceStride = 0, positionStride = 0, headStride = 0, stride = 0;
};

/// A row as both computations read it.
struct Row {
  explicit Row(int64_t width) : exact(width), plain(width) {}

  void load(const Rows &rows, int64_t offset, double factor,
            const FloatFormat &format) {
    rows.array->loadRow(offset, rows.stride, exact);
    if (factor == 1) {
      llvm::copy(exact, plain.begin());
      return;
    }
    for (auto [wide, narrow] : llvm::zip_equal(exact, plain))
      narrow = format.round(wide *= factor);
  }

  std::vector<double> exact;
  std::vector<float> plain;
};

struct Span {
  int64_t size() const { return std::max<int64_t>(end - begin, 0); }
  auto getIndices() const { return llvm::seq(begin, begin + size()); }

  int64_t begin = 0, end = 0;
};

/// One sequence. Its ranges are along the length dimension of the arrays.
struct Sequence {
  Span queries;
  /// The keys that exist. The mask counts from the first.
  Span keys;
  /// The position of the first query, counted likewise.
  int64_t start;
};

/// Consecutive keys and their values.
struct Segment {
  const Rows &k, &v;
  /// Their page, or without pages their sequence.
  int64_t page;
  Span keys;
  double kScale = 1, vScale = 1;
};

/// Turns `scores` into weights, and returns the log of their denominator.
template <typename T>
T softmax(MutableArrayRef<T> scores, T sinkLogit) {
  T top = sinkLogit;
  for (T score : scores)
    top = std::max(top, score);
  if (scores.empty())
    return top;
  T sum = std::exp(sinkLogit - top);
  for (T &score : scores)
    sum += score = std::exp(score - top);
  for (T &score : scores)
    score /= sum;
  return top + std::log(sum);
}

class AttentionReference : public Reference {
public:
  AttentionReference(AttentionOpInterface op, ArrayRef<HostArgument> arguments);

  ElementType getInputType() const override { return q.array->getType(); }
  Work getWork() const override;
  int64_t getNumRows() const override {
    return isPacked ? q.length : q.length * std::ssize(sequences);
  }
  std::vector<ExpectedRows> compute(ArrayRef<int64_t> rows) const override;
  void poisonUnseenInputs() const override;

protected:
  /// The sequence of a row, and its place along the length dimension.
  std::pair<int64_t, int64_t> locateRow(int64_t row) const;
  /// All that this query sees.
  virtual std::vector<Segment> getSegments(int64_t b, int64_t query,
                                           int64_t kvHead) const;
  /// The offset of a row in an operand that is shaped like `lse`.
  int64_t getLseOffset(Value operand, int64_t b, int64_t query,
                       int64_t qHead) const;
  double getEntry(Value operand, int64_t index, double otherwise) const;
  std::array<Span, 2> getVisibleKeys(const Sequence &sequence, int64_t query,
                                     int64_t kvHead) const;
  std::array<Span, 2> getSeenKeys(const Sequence &sequence,
                                  int64_t kvHead) const;
  /// For so many pairs of a query and a key, and keys and anchors read.
  Work countWork(int64_t pairs, int64_t keys, int64_t anchors) const;
  void poisonKey(int64_t page, int64_t key, int64_t kvHead) const;
  void computeRow(int64_t row, int64_t kvHead, int64_t firstSlot,
                  MutableArrayRef<ExpectedRows> results) const;

  mutable AttentionOpInterface op;
  ArrayRef<HostArgument> arguments;
  bool isPacked;
  int64_t qHeads, kvHeads;
  Rows q, k, v, out, kAnchor, vAnchor;
  /// How many keys of one sequence `k` can hold.
  int64_t capacity;
  std::vector<Sequence> sequences;
};

} // namespace mlir::swa::reference

#endif // SWA_LIB_TOOLS_ATTENTIONREFERENCE_H
