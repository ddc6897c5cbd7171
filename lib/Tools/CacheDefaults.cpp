//===- CacheDefaults.cpp - Made-up positions, pages and trees -------------===//

#include "CacheDefaults.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

using namespace mlir;
using namespace mlir::swa;

CacheDefaults::CacheDefaults(Operation *func,
                             std::function<int64_t(StringRef)> getCount)
    : getCount(std::move(getCount)) {
  func->walk([&](AttentionOpInterface op) {
    isPaged |= op.getPageTable() != nullptr;
    if (!decode)
      decode = dyn_cast<DecodeOp>(*op);
  });
  func->walk([&](AppendOp op) {
    isPaged |= op.getPageTable() != nullptr;
    isAppend = true;
  });
}

int64_t CacheDefaults::getCapacity() const {
  return isPaged ? getCount("table_len") * getCount("page_size")
                 : getCount("kv_len");
}

std::optional<int64_t> CacheDefaults::getSize(StringRef name) const {
  constexpr int64_t kRows = 3, kPageSize = 16, kAppendedKeys = 256;
  constexpr int64_t kLeastKeys = 1100, kSpareKeys = 300;
  if (name == "page_size")
    return kPageSize;
  if (name == "table_len")
    return countTiles(getCount("kv_len"), max(getCount("page_size"), 1));
  if (name == "pages")
    return getCount("batch") * getCount("table_len") + 1;
  if (name == "q_len" && (decode || isAppend))
    return kRows;
  if (!decode)
    return isAppend && name == "kv_len" ? std::optional(kAppendedKeys)
                                        : std::nullopt;

  HeadMask<int64_t> mask = getWidestMask(decode.getMask());
  if (name == "depth")
    return llvm::bit_width(static_cast<uint64_t>(getCount("q_len")));
  if (name == "segments")
    return countSegments(mask, decode.getRing() ? kMaxPosition : getCapacity(),
                         getCount("q_len"));
  if (name != "kv_len")
    return std::nullopt;
  int64_t least = getLeastRing(mask, getCount("q_len"));
  if (least > kMaxPosition)
    return kLeastKeys;
  return decode.getRing() ? least : least + kSpareKeys;
}

/// Sequences differ, so that mixing them up shows.
int64_t CacheDefaults::getCommitted(int64_t sequence) const {
  int64_t end = getCapacity() * (decode && decode.getRing() ? 3 : 1);
  return max(end - getCount("q_len") - 29 * (sequence % 4), 0);
}

std::optional<double> CacheDefaults::getEntry(StringRef name,
                                              int64_t index) const {
  // No count of pages has this prime as a factor.
  constexpr int64_t kPrime = 2'147'483'647;
  if (name == "page_table")
    return (index + 1) * kPrime % max(getCount("pages"), 1);
  if (name != "positions" && name != "committed" && name != "ancestors")
    return std::nullopt;

  int64_t step = 0, rows = max(getCount("q_len"), 1);
  if (name == "ancestors") {
    int64_t length = max(getCount("depth"), 1);
    step = index % length;
    index /= length;
  }
  // Node `n` of a binary tree, counted from 1, has the parent `n / 2`.
  int64_t committed = getCommitted(index / rows), node = index % rows + 1;
  int64_t depth = llvm::Log2_64(node);
  if (name == "committed")
    return committed;
  if (name == "ancestors")
    return step > depth ? -1 : committed + (node >> (depth - step)) - 1;
  return committed + (decode && decode.getAncestors() ? depth : node - 1);
}
