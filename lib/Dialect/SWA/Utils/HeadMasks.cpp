//===- HeadMasks.cpp - The mask of a head known only at run time ----------===//

#include "swa/Dialect/SWA/Utils/HeadMasks.h"

using namespace mlir;
using namespace mlir::swa;

HeadMask<Expr> swa::pickHeadMask(MaskAttr mask,
                                 function_ref<Expr(ArrayRef<int64_t>)> pick) {
  auto heads = static_cast<int64_t>(
      std::max({size_t{1}, mask.getWindow().size(), mask.getLookahead().size(),
                mask.getSinkTokens().size()}));
  auto choose = [&](auto getField) {
    SmallVector<int64_t> entries;
    for (int64_t head : llvm::seq(heads))
      entries.push_back(getField(getHeadMask(mask, head)));
    return pick(entries);
  };
  HeadMask<int64_t> widest = getWidestMask(mask);
  HeadMask<Expr> result{widest.causal, std::nullopt, std::nullopt, widest.chunk,
                        choose([](auto head) { return head.sinkTokens; })};
  if (widest.window)
    result.window = choose([](auto head) { return *head.window; });
  if (widest.lookahead)
    result.lookahead = choose([](auto head) { return *head.lookahead; });
  return result;
}
