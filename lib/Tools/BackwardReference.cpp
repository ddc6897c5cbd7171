//===- BackwardReference.cpp - Gradients of attention in float64 ----------===//
//
// Works from the inputs of the forward pass alone: the `out` and `lse` that the
// op is given are not read. The plain result rounds wherever automatic
// differentiation of plain attention would hold a tensor of the input type.
//
//===----------------------------------------------------------------------===//

#include "AttentionReference.h"

#include "llvm/Support/Parallel.h"

using namespace mlir;
using namespace mlir::swa;
using namespace mlir::swa::reference;

namespace {

/// Some KV heads' rows of one gradient, in the order (head, sequence,
/// position).
struct Gradient {
  /// The row's sum so far: the exact one, or the plain one.
  template <typename T>
  T *getSum(int64_t slot) {
    if constexpr (std::is_same_v<T, double>)
      return expected.exact.data() + slot * expected.width;
    else
      return expected.plain.data() + slot * expected.width;
  }

  ExpectedRows expected;
  /// Rows for each head, and for each of its sequences.
  int64_t headRows, sequenceRows;
  /// For each row, the size of the terms whose rounding it inherits.
  std::vector<double> terms;
};

class BackwardReference final : public AttentionReference {
public:
  BackwardReference(AttentionBackwardOp op, ArrayRef<HostArgument> arguments)
      : AttentionReference(op, arguments), backward(op),
        dOut(op, op.getDOut(), arguments), format(getInputType()) {}

  Work getWork() const override {
    // Five products to the forward pass's two, and a gradient for each array.
    Work forward = AttentionReference::getWork();
    return {2.5 * forward.flops, 2 * forward.bytes};
  }
  /// Gradients sum over positions, so only whole KV heads can be left out.
  int64_t getNumRows() const override { return kvHeads; }
  std::vector<ExpectedRows> compute(ArrayRef<int64_t> heads) const override;

private:
  enum : uint8_t { Dq, Dk, Dv, DkAnchor, DvAnchor, DSinkLogits };
  using Gradients = std::array<std::optional<Gradient>, DSinkLogits + 1>;

  Gradient allocate(Value operand, ArrayRef<int64_t> heads) const;
  /// Adds what `row` gives for `qHead`. In `Gradients`, that head is number
  /// `qSlot` and its KV head number `kvSlot`.
  template <typename T>
  void addRow(int64_t row, int64_t qHead, int64_t qSlot, int64_t kvSlot,
              Gradients &gradients) const;

  mutable AttentionBackwardOp backward;
  Rows dOut;
  FloatFormat format;
};

} // namespace

Gradient BackwardReference::allocate(Value operand,
                                     ArrayRef<int64_t> heads) const {
  const HostArray &array = getArray(operand, arguments);
  bool isList = array.getSizes().size() == 1;
  Rows rows = isList ? Rows() : Rows(op, operand, arguments);
  bool hasBatch = array.getSizes().size() == 4;
  int64_t batch = hasBatch ? array.getSizes()[0] : 1;
  int64_t length = isList ? 1 : rows.length;
  int64_t count = std::ssize(heads) * batch * length;

  Gradient gradient{{cast<BlockArgument>(operand).getArgNumber(),
                     Measured::Gradient, count, isList ? 1 : rows.width,
                     rows.stride},
                    batch * length,
                    hasBatch ? length : 0,
                    std::vector<double>(count)};
  int64_t *offset = gradient.expected.offsets.data();
  for (int64_t head : heads)
    for (int64_t b : llvm::seq(batch))
      for (int64_t position : llvm::seq(length))
        *offset++ =
            isList ? array.getOffset(head) : rows.getOffset(b, position, head);
  return gradient;
}

template <typename T>
void BackwardReference::addRow(int64_t row, int64_t qHead, int64_t qSlot,
                               int64_t kvSlot, Gradients &gradients) const {
  constexpr bool kIsExact = std::is_same_v<T, double>;
  auto round = [&](double x) -> T { return kIsExact ? x : format.round(x); };
  auto [b, query] = locateRow(row);
  int64_t kvHead = qHead / op.getGroup();
  double scale = op.getScaleOrDefault();
  double softcap =
      op.getSoftcapAttr() ? op.getSoftcapAttr().getValueAsDouble() : 0;
  std::vector<Segment> segments = getSegments(b, query, kvHead);

  Row scaledQuery(q.width), upstream(v.width), key(q.width), value(v.width);
  auto load = [&](Row &into, const Rows &rows, int64_t position, int64_t head,
                  double factor) -> const T * {
    into.load(rows, rows.getOffset(b, position, head), factor, format);
    if constexpr (kIsExact)
      return into.exact.data();
    else
      return into.plain.data();
  };
  const T *qRow = load(scaledQuery, q, query, qHead, scale);
  const T *dOutRow = load(upstream, dOut, query, qHead, 1);

  std::vector<T> p, slope, dp;
  for (const Segment &segment : segments)
    for (int64_t j : segment.keys.getIndices()) {
      T score = round(
          dot(qRow, load(key, segment.k, j, kvHead, segment.kScale), q.width));
      T capped = softcap == 0 ? 0 : std::tanh(score / softcap);
      p.push_back(softcap == 0 ? score : softcap * capped);
      slope.push_back(1 - capped * capped);
      dp.push_back(
          round(dot(dOutRow, load(value, segment.v, j, kvHead, segment.vScale),
                    v.width)));
    }
  T logit = getEntry(op.getSinkLogits(), qHead, -HUGE_VAL);
  T lse = softmax<T>(p, logit);
  T delta = dot(p.data(), dp.data(), std::ssize(p));
  if (Value dLse = backward.getDLse())
    delta -=
        getArray(dLse, arguments).load(getLseOffset(dLse, b, query, qHead));

  auto getSlot = [&](Gradient &gradient, int64_t head, int64_t position) {
    return head * gradient.headRows + b * gradient.sequenceRows + position;
  };
  auto addTo = [&](Gradient &gradient, int64_t slot, T factor, const T *row,
                   double cancelled) {
    addScaled(gradient.getSum<T>(slot), factor, row, gradient.expected.width);
    if (kIsExact && cancelled != 0)
      gradient.terms[slot] +=
          cancelled * std::sqrt(dot(row, row, q.width) / q.width);
  };
  size_t column = 0;
  double squares = 0;
  for (const Segment &segment : segments) {
    bool isAnchor = &segment.k == &kAnchor;
    for (int64_t j : segment.keys.getIndices()) {
      Gradient &dq = *gradients[Dq], &dk = *gradients[isAnchor ? DkAnchor : Dk],
               &dv = *gradients[isAnchor ? DvAnchor : Dv];
      T ds = round(p[column] * (dp[column] - delta) * slope[column]);
      double size = p[column] * (std::abs(dp[column]) + std::abs(delta));
      addTo(dq, getSlot(dq, qSlot, query), ds * scale,
            load(key, segment.k, j, kvHead, segment.kScale),
            size * std::abs(scale));
      addTo(dk, getSlot(dk, kvSlot, j), ds * segment.kScale, qRow,
            size * std::abs(segment.kScale));
      addTo(dv, getSlot(dv, kvSlot, j), round(p[column]) * segment.vScale,
            dOutRow, 0);
      squares += std::pow(p[column] * dp[column], 2);
      ++column;
    }
  }
  if (std::isinf(logit))
    return;
  T weight = std::exp(logit - lse);
  *gradients[DSinkLogits]->getSum<T>(qSlot) -= weight * delta;
  if (kIsExact)
    gradients[DSinkLogits]->terms[qSlot] +=
        weight * weight * (squares + delta * delta);
}

std::vector<ExpectedRows>
BackwardReference::compute(ArrayRef<int64_t> heads) const {
  int64_t group = op.getGroup();
  SmallVector<int64_t> groups;
  for (int64_t head : heads)
    llvm::append_range(groups, llvm::seq(head * group, (head + 1) * group));
  std::array<Value, DSinkLogits + 1> operands = {
      backward.getDq(),       backward.getDk(),
      backward.getDv(),       backward.getDkAnchor(),
      backward.getDvAnchor(), backward.getDSinkLogits()};
  Gradients gradients;
  for (auto [which, operand] : llvm::enumerate(operands))
    if (operand)
      gradients[which] = allocate(operand, which == Dq || which == DSinkLogits
                                               ? ArrayRef(groups)
                                               : heads);

  llvm::parallelFor(0, 2 * heads.size(), [&](size_t index) {
    int64_t kvSlot = index / 2;
    auto add = index % 2 == 0 ? &BackwardReference::addRow<double>
                              : &BackwardReference::addRow<float>;
    for (int64_t qSlot : llvm::seq(kvSlot * group, (kvSlot + 1) * group))
      for (int64_t row : llvm::seq(AttentionReference::getNumRows()))
        (this->*add)(row, groups[qSlot], qSlot, kvSlot, gradients);
  });

  // `dp - delta` is a difference of two f32 sums, and can be exactly zero. A
  // sink logit's gradient is one number, whose plain error may by luck be none;
  // its terms have the precision of `out`.
  constexpr double kSumPrecision = 0x1p-19;
  std::vector<ExpectedRows> results;
  for (auto [which, gradient] : llvm::enumerate(gradients)) {
    if (!gradient)
      continue;
    FloatFormat stored(getArray(operands[which], arguments).getType());
    for (float &sum : gradient->expected.plain)
      sum = stored.round(sum);
    for (double terms : gradient->terms)
      gradient->expected.noise = std::max(
          gradient->expected.noise,
          which == DSinkLogits
              ? std::max(format.getEpsilon(), kSumPrecision) * std::sqrt(terms)
              : kSumPrecision * terms);
    results.push_back(std::move(gradient->expected));
  }
  return results;
}

std::unique_ptr<Reference>
mlir::swa::getBackwardReference(AttentionBackwardOp op,
                                ArrayRef<HostArgument> arguments) {
  return std::make_unique<BackwardReference>(op, arguments);
}
