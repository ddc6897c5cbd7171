//===- CacheReference.cpp - Attention over a cache, in float64 ------------===//

#include "AttentionReference.h"

#include "llvm/ADT/BitVector.h"

using namespace mlir;
using namespace mlir::swa;
using namespace mlir::swa::reference;

namespace {
/// `swa.decode`, and `swa.attention` with a page table.
class CacheReference final : public AttentionReference {
public:
  CacheReference(AttentionOpInterface op, ArrayRef<HostArgument> arguments)
      : AttentionReference(op, arguments), decode(dyn_cast<DecodeOp>(*op)),
        pages(k.array->getSizes()[0]) {}

  /// Follows every row's keys, and fails if one lies outside the cache.
  LogicalResult survey();

  Work getWork() const override { return work; }
  void poisonUnseenInputs() const override;

private:
  /// Entry `index` of a table, in row-major order.
  int64_t read(Value table, int64_t index) const {
    return std::clamp<double>(getEntry(table, index, 0), -kMaxPosition,
                              kMaxPosition);
  }
  int64_t getLastSize(Value table) const {
    return getArray(table, arguments).getSizes().back();
  }

  /// The page and the slot of a row's logical `key`; page -1 if it has none.
  std::pair<int64_t, int64_t> locate(int64_t b, int64_t query,
                                     int64_t key) const;
  std::vector<Segment> getSegments(int64_t b, int64_t query,
                                   int64_t kvHead) const override;

  mutable DecodeOp decode;
  int64_t pages;
  /// By KV head, then page, then slot.
  llvm::BitVector seen;
  Work work;
};
} // namespace

std::pair<int64_t, int64_t> CacheReference::locate(int64_t b, int64_t query,
                                                   int64_t key) const {
  if (Value ancestors = decode ? decode.getAncestors() : nullptr) {
    int64_t row = b * q.length + query, depth = getLastSize(ancestors);
    int64_t step = key - read(decode.getCommitted(), row);
    if (step >= 0)
      key = step < depth ? read(ancestors, row * depth + step) : -1;
  }
  if (decode && decode.getRing()) {
    ArrayRef<int64_t> list = op.getMask().getSinkTokens();
    int64_t kept = list.empty() ? 0 : list.front();
    if (key >= kept && capacity > kept)
      key = kept + (key - kept) % (capacity - kept);
  }
  if (key < 0 || key >= capacity)
    return {-1, 0};
  Value table = op.getPageTable();
  if (!table)
    return {b, key};
  int64_t page = read(table, b * getLastSize(table) + key / k.length);
  return {page < pages ? std::max<int64_t>(page, -1) : -1, key % k.length};
}

std::vector<Segment> CacheReference::getSegments(int64_t b, int64_t query,
                                                 int64_t kvHead) const {
  if (b >= std::ssize(sequences) || query < sequences[b].queries.begin)
    return {};
  Sequence sequence = sequences[b];
  if (decode) {
    int64_t position = read(decode.getPositions(), b * q.length + query);
    if (position == -1)
      return {};
    if (position < 0 || (position >= capacity && !decode.getRing()))
      return {{k, v, /*page=*/-1, {}}};
    int64_t first = std::max<int64_t>(read(op.getKvFirst(), b), 0);
    sequence = {{query, query + 1}, {first, position + 1}, position - first};
  }

  std::vector<Segment> segments;
  for (Span keys : getVisibleKeys(sequence, query, kvHead))
    for (int64_t key : keys.getIndices()) {
      auto [page, slot] = locate(b, query, key);
      if (!segments.empty() && segments.back().page == page &&
          segments.back().keys.end == slot)
        ++segments.back().keys.end;
      else
        segments.push_back({k,
                            v,
                            page,
                            {slot, slot + 1},
                            getEntry(op.getKScale(), kvHead, 1),
                            getEntry(op.getVScale(), kvHead, 1)});
    }
  segments.push_back({kAnchor, vAnchor, b, {0, kAnchor.length}});
  return segments;
}

LogicalResult CacheReference::survey() {
  if (kvHeads * pages * k.length > std::numeric_limits<int>::max())
    return op.emitOpError() << "has too large a cache for a reference";
  seen.resize(kvHeads * pages * k.length);
  int64_t pairs = 0;
  for (int64_t row : llvm::seq(getNumRows()))
    for (int64_t kvHead : llvm::seq(kvHeads)) {
      auto [b, query] = locateRow(row);
      for (const Segment &segment : getSegments(b, query, kvHead)) {
        if (segment.page < 0)
          return op.emitOpError()
                 << "sends row " << query << " of sequence " << b
                 << " outside the cache; a reference needs positions, pages "
                 << "and ancestors inside it";
        pairs += segment.keys.size();
        int64_t first = (kvHead * pages + segment.page) * k.length;
        if (&segment.k == &k)
          seen.set(first + segment.keys.begin, first + segment.keys.end);
      }
    }
  work = countWork(pairs, seen.count(),
                   std::ssize(sequences) * kvHeads * kAnchor.length);
  return success();
}

void CacheReference::poisonUnseenInputs() const {
  for (int64_t index : llvm::seq<int64_t>(seen.size()))
    if (!seen[index])
      poisonKey(index / k.length % pages, index % k.length,
                index / k.length / pages);
}

FailureOr<std::unique_ptr<Reference>>
mlir::swa::getCacheReference(AttentionOpInterface op,
                             ArrayRef<HostArgument> arguments) {
  auto reference = std::make_unique<CacheReference>(op, arguments);
  if (failed(reference->survey()))
    return failure();
  return std::unique_ptr<Reference>(std::move(reference));
}
