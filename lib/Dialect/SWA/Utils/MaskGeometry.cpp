//===- MaskGeometry.cpp - Which keys a query sees -------------------------===//

#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

using namespace mlir;
using namespace mlir::swa;

/// Reads `mask`, with `pick` choosing among the entries of each list.
static HeadMask<int64_t>
readMask(MaskAttr mask, function_ref<int64_t(ArrayRef<int64_t>)> pick) {
  auto bound = [&](ArrayRef<int64_t> entries) -> std::optional<int64_t> {
    if (llvm::all_of(entries, [](int64_t e) { return e >= kUnbounded; }))
      return std::nullopt;
    return min(pick(entries), kUnbounded);
  };
  HeadMask<int64_t> result{mask.getCausal(), bound(mask.getWindow()),
                           mask.getCausal() ? 0 : bound(mask.getLookahead()),
                           std::nullopt, 0};
  if (std::optional<int64_t> chunk = mask.getChunk())
    result.chunk = min(*chunk, kUnbounded);
  if (!mask.getSinkTokens().empty())
    result.sinkTokens = min(pick(mask.getSinkTokens()), kMaxPosition);
  return result;
}

HeadMask<int64_t> swa::getHeadMask(MaskAttr mask, int64_t kvHead) {
  return readMask(mask, [&](ArrayRef<int64_t> entries) {
    return entries[entries.size() == 1 ? 0 : kvHead];
  });
}

HeadMask<int64_t> swa::getWidestMask(MaskAttr mask) {
  return readMask(mask, [](ArrayRef<int64_t> entries) {
    return *llvm::max_element(entries);
  });
}
