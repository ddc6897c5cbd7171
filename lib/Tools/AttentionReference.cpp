//===- AttentionReference.cpp - Attention in float64 ----------------------===//

#include "AttentionReference.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/Parallel.h"

#include <atomic>
#include <cmath>

using namespace mlir;
using namespace mlir::swa;
using namespace mlir::swa::reference;

/// Entry `index` of an operand that is a scalar, a list, or absent.
double AttentionReference::getEntry(Value operand, int64_t index,
                                    double otherwise) const {
  if (!operand)
    return otherwise;
  if (isa<ShapedType>(operand.getType())) {
    const HostArray &list = getArray(operand, arguments);
    return list.load(list.getOffset(index));
  }
  bool isReal = operand.getType().isF32();
  if (std::optional<unsigned> number = getArgumentNumber(operand)) {
    const SwaArgument &scalar = arguments[*number].scalar;
    return isReal ? double{scalar.real} : static_cast<double>(scalar.integer);
  }
  Attribute constant;
  matchPattern(operand, m_Constant(&constant));
  return isReal ? cast<FloatAttr>(constant).getValueAsDouble()
                : cast<IntegerAttr>(constant).getInt();
}

AttentionReference::AttentionReference(AttentionOpInterface op,
                                       ArrayRef<HostArgument> arguments)
    : op(op), arguments(arguments), isPacked(op.isPacked()),
      qHeads(op.getQHeads()), kvHeads(op.getKvHeads()),
      q(op, op.getQ(), arguments), k(op, op.getK(), arguments),
      v(op, op.getV(), arguments), out(op, op.getOut(), arguments),
      capacity(k.length) {
  if (Value table = op.getPageTable())
    capacity = std::min(k.length * getArray(table, arguments).getSizes()[1],
                        kMaxPosition);
  if (op.getKAnchor()) {
    kAnchor = Rows(op, op.getKAnchor(), arguments);
    vAnchor = Rows(op, op.getVAnchor(), arguments);
  }
  int64_t batch =
      isPacked ? getArray(op.getCuSeqlensQ(), arguments).getSizes()[0] - 1
               : q.array->getSizes()[0];
  for (int64_t b : llvm::seq(batch)) {
    auto getClamped = [&](Value operand, int64_t index, int64_t otherwise,
                          int64_t least, int64_t most) -> int64_t {
      return std::clamp<double>(getEntry(operand, index, otherwise), least,
                                most);
    };
    auto getSpan = [&](Value offsets, int64_t length) -> Span {
      int64_t begin = getClamped(offsets, b, 0, 0, length);
      return {begin, getClamped(offsets, b + 1, length, begin, length)};
    };
    Span queries = getSpan(op.getCuSeqlensQ(), q.length);
    Span stored = getSpan(op.getCuSeqlensK(),
                          op.getPageTable() ? kMaxPosition : capacity);
    if (op.getPageTable())
      stored = {0,
                op.getKvLen() ? capacity : std::min(stored.size(), capacity)};
    int64_t kvLen =
        getClamped(op.getKvLen(), b, stored.size(), 0, stored.size());
    int64_t first = getClamped(op.getKvFirst(), b, 0, 0, kvLen);
    int64_t start = getClamped(op.getQStart(), b, kvLen - queries.size(),
                               -kMaxPosition, kMaxPosition);
    sequences.push_back(
        {queries, {stored.begin + first, stored.begin + kvLen}, start - first});
  }
}

/// The sink tokens and the other keys that `query` sees, without overlap.
std::array<Span, 2> AttentionReference::getVisibleKeys(const Sequence &sequence,
                                                       int64_t query,
                                                       int64_t kvHead) const {
  constexpr int64_t kFar = 8 * kMaxPosition;
  auto pick = [&](ArrayRef<int64_t> list, int64_t otherwise) {
    return list.empty() ? otherwise
                        : std::min(list[kvHead % list.size()], kFar);
  };
  MaskAttr mask = op.getMask();
  int64_t p = sequence.start + query - sequence.queries.begin;
  int64_t end = sequence.keys.size();
  if (mask.getCausal())
    end = std::min(end, p + 1);

  Span sinks{0, std::min(end, pick(mask.getSinkTokens(), 0))};
  Span near{std::max(sinks.size(), p - pick(mask.getWindow(), kFar) + 1),
            std::min(end, p + pick(mask.getLookahead(), kFar) + 1)};
  if (std::optional<int64_t> given = mask.getChunk()) {
    int64_t chunk = std::min(*given, kFar);
    int64_t chunkBegin = llvm::divideFloorSigned(p, chunk) * chunk;
    near = {std::max(near.begin, chunkBegin),
            std::min(near.end, chunkBegin + chunk)};
  }
  int64_t base = sequence.keys.begin;
  return {Span{base, base + sinks.end},
          Span{base + near.begin, base + near.end}};
}

/// The keys that any query of `sequence` sees. The windows of neighbouring
/// queries touch, so each of the two kinds of key is one range.
std::array<Span, 2> AttentionReference::getSeenKeys(const Sequence &sequence,
                                                    int64_t kvHead) const {
  std::array<Span, 2> seen;
  for (int64_t query : sequence.queries.getIndices())
    for (auto [hull, keys] :
         llvm::zip_equal(seen, getVisibleKeys(sequence, query, kvHead))) {
      if (keys.size() == 0)
        continue;
      hull = hull.size() == 0 ? keys
                              : Span{std::min(hull.begin, keys.begin),
                                     std::max(hull.end, keys.end)};
    }
  return seen;
}

Work AttentionReference::getWork() const {
  std::atomic<int64_t> pairs = 0, keys = 0, anchors = 0;
  llvm::parallelFor(0, sequences.size() * kvHeads, [&](size_t index) {
    const Sequence &sequence = sequences[index / kvHeads];
    int64_t kvHead = index % kvHeads;
    int64_t visible = sequence.queries.size() * kAnchor.length;
    for (int64_t query : sequence.queries.getIndices())
      for (Span range : getVisibleKeys(sequence, query, kvHead))
        visible += range.size();
    pairs += visible;
    for (Span range : getSeenKeys(sequence, kvHead))
      keys += range.size();
    anchors += kAnchor.length;
  });
  return countWork(pairs, keys, anchors);
}

Work AttentionReference::countWork(int64_t pairs, int64_t keys,
                                   int64_t anchors) const {
  double perRow = q.getRowBytes() + out.getRowBytes() + (op.getLse() ? 4 : 0);
  int64_t group = qHeads / kvHeads;
  return {2.0 * pairs * group * (q.width + v.width),
          perRow * AttentionReference::getNumRows() * qHeads +
              keys * (k.getRowBytes() + v.getRowBytes()) +
              anchors * (kAnchor.getRowBytes() + vAnchor.getRowBytes())};
}

void AttentionReference::poisonUnseenInputs() const {
  // Packed sequences share one array; the others each have their own.
  size_t arrays = isPacked ? 1 : sequences.size();
  llvm::parallelFor(0, arrays * kvHeads, [&](size_t index) {
    int64_t b = index / kvHeads, kvHead = index % kvHeads;
    llvm::BitVector unseen(k.length, true);
    for (const Sequence &sequence :
         isPacked ? ArrayRef(sequences) : ArrayRef(sequences[b]))
      for (Span range : getSeenKeys(sequence, kvHead))
        unseen.reset(range.begin, range.end);
    for (unsigned key : unseen.set_bits())
      poisonKey(b, key, kvHead);
  });
}

void AttentionReference::poisonKey(int64_t page, int64_t key,
                                   int64_t kvHead) const {
  for (const Rows *rows : {&k, &v})
    for (int64_t column : llvm::seq(rows->width))
      std::memset(rows->array->getAddress(rows->getOffset(page, key, kvHead) +
                                          column * rows->stride),
                  0xff, getBytes(rows->array->getType()));
}

std::pair<int64_t, int64_t> AttentionReference::locateRow(int64_t row) const {
  int64_t query = isPacked ? row : row % q.length;
  int64_t b = row / q.length;
  if (isPacked)
    b = llvm::partition_point(sequences,
                              [&](const Sequence &sequence) {
                                return sequence.queries.end <= query;
                              }) -
        sequences.begin();
  return {b, query};
}

std::vector<Segment> AttentionReference::getSegments(int64_t b, int64_t query,
                                                     int64_t kvHead) const {
  std::vector<Segment> segments;
  if (b < std::ssize(sequences) && query >= sequences[b].queries.begin) {
    for (Span keys : getVisibleKeys(sequences[b], query, kvHead))
      segments.push_back({k, v, b, keys, getEntry(op.getKScale(), kvHead, 1),
                          getEntry(op.getVScale(), kvHead, 1)});
    segments.push_back({kAnchor, vAnchor, b, {0, kAnchor.length}});
  }
  return segments;
}

int64_t AttentionReference::getLseOffset(Value operand, int64_t b,
                                         int64_t query, int64_t qHead) const {
  return getArray(operand, arguments)
      .getOffset(((isPacked ? 0 : b) * qHeads + qHead) * q.length + query);
}

/// Computes `row` for the query heads of `kvHead`. They are the rows of
/// `results` from `firstSlot` on.
void AttentionReference::computeRow(
    int64_t row, int64_t kvHead, int64_t firstSlot,
    MutableArrayRef<ExpectedRows> results) const {
  auto [b, query] = locateRow(row);
  std::vector<Segment> segments = getSegments(b, query, kvHead);

  struct Head {
    Row query;
    std::vector<double> exact;
    std::vector<float> plain;
  };
  FloatFormat format(getInputType());
  int64_t group = qHeads / kvHeads;
  std::vector<Head> heads(group, {Row(q.width), {}, {}});
  for (auto [index, head] : llvm::enumerate(heads))
    head.query.load(q, q.getOffset(b, query, kvHead * group + index),
                    op.getScaleOrDefault(), format);

  double softcap =
      op.getSoftcapAttr() ? op.getSoftcapAttr().getValueAsDouble() : 0;
  auto cap = [&](double score) {
    return softcap == 0 ? score : softcap * std::tanh(score / softcap);
  };
  Row key(q.width);
  for (const Segment &segment : segments)
    for (int64_t j : segment.keys.getIndices()) {
      key.load(segment.k, segment.k.getOffset(segment.page, j, kvHead),
               segment.kScale, format);
      for (auto &[query, exact, plain] : heads) {
        exact.push_back(
            cap(dot(query.exact.data(), key.exact.data(), q.width)));
        plain.push_back(cap(
            format.round(dot(query.plain.data(), key.plain.data(), q.width))));
      }
    }

  ExpectedRows &output = results[0];
  for (auto [index, head] : llvm::enumerate(heads)) {
    int64_t qHead = kvHead * group + index, slot = firstSlot + index;
    double sinkLogit = getEntry(op.getSinkLogits(), qHead, -HUGE_VAL);
    double exactLse = softmax<double>(head.exact, sinkLogit);
    float plainLse = softmax<float>(head.plain, sinkLogit);
    output.offsets[slot] = out.getOffset(b, query, qHead);
    if (!op.getLse())
      continue;
    results[1].exact[slot] = exactLse;
    results[1].plain[slot] = plainLse;
    results[1].offsets[slot] = getLseOffset(op.getLse(), b, query, qHead);
  }

  Row value(v.width);
  size_t column = 0;
  for (const Segment &segment : segments)
    for (int64_t j : segment.keys.getIndices()) {
      value.load(segment.v, segment.v.getOffset(segment.page, j, kvHead),
                 segment.vScale, format);
      for (auto [index, head] : llvm::enumerate(heads)) {
        int64_t at = (firstSlot + index) * v.width;
        addScaled(&output.exact[at], head.exact[column], value.exact.data(),
                  v.width);
        addScaled<float>(&output.plain[at], format.round(head.plain[column]),
                         value.plain.data(), v.width);
      }
      ++column;
    }
  for (float &sum : MutableArrayRef(output.plain)
                        .slice(firstSlot * v.width, group * v.width))
    sum = format.round(sum);
}

std::vector<ExpectedRows>
AttentionReference::compute(ArrayRef<int64_t> rows) const {
  auto numberOf = [](Value operand) {
    return cast<BlockArgument>(operand).getArgNumber();
  };
  std::vector<ExpectedRows> results;
  results.emplace_back(numberOf(op.getOut()), Measured::Result,
                       rows.size() * qHeads, out.width, out.stride);
  if (op.getLse())
    results.emplace_back(numberOf(op.getLse()), Measured::Logarithm,
                         rows.size() * qHeads, 1, 1);
  llvm::parallelFor(0, rows.size() * kvHeads, [&](size_t index) {
    computeRow(rows[index / kvHeads], index % kvHeads,
               index * (qHeads / kvHeads), results);
  });
  return results;
}

std::unique_ptr<Reference>
mlir::swa::getAttentionReference(AttentionOp op,
                                 ArrayRef<HostArgument> arguments) {
  return std::make_unique<AttentionReference>(op, arguments);
}
