//===- AttentionCanonicalization.cpp - Dropping what has no effect --------===//

#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
/// The least window and lookahead that hide no key from any query.
struct Reach {
  int64_t window = MaskAttr::kNone, lookahead = MaskAttr::kNone;
};
} // namespace

static Reach getReach(AttentionOp op) {
  auto getLength = [&](Value array) -> std::optional<int64_t> {
    int64_t size =
        cast<ShapedType>(array.getType()).getDimSize(op.getLengthDim(array));
    return ShapedType::isStatic(size) ? std::optional(size) : std::nullopt;
  };
  std::optional<int64_t> queries = getLength(op.getQ());
  std::optional<int64_t> keys =
      op.getPageTable() ? std::nullopt : getLength(op.getK());
  Reach reach;
  if (!op.getQStart()) {
    // The last query is at the last key, however long the sequence is.
    reach.window = keys.value_or(reach.window);
    reach.lookahead = queries ? *queries - 1 : reach.lookahead;
  } else if (std::optional<int64_t> start = getConstantIntValue(op.getQStart());
             start && *start >= -kMaxPosition && *start <= kMaxPosition) {
    reach.window = queries ? *start + *queries : reach.window;
    reach.lookahead = keys ? *keys - 1 - *start : reach.lookahead;
  }
  return reach;
}

/// One entry if all are equal, and none if that is `unset`.
static SmallVector<int64_t> shorten(ArrayRef<int64_t> entries, int64_t unset) {
  if (entries.empty() || !llvm::all_equal(entries))
    return llvm::to_vector(entries);
  return SmallVector<int64_t>(entries[0] != unset, entries[0]);
}

static LogicalResult simplifyMask(AttentionOp op, PatternRewriter &rewriter) {
  auto simplifyBound = [](ArrayRef<int64_t> entries, int64_t reach) {
    return shorten(llvm::map_to_vector(entries,
                                       [&](int64_t entry) {
                                         return entry < reach ? entry
                                                              : MaskAttr::kNone;
                                       }),
                   MaskAttr::kNone);
  };
  MaskAttr mask = op.getMask();
  Reach reach = getReach(op);
  SmallVector<int64_t> window = simplifyBound(mask.getWindow(), reach.window);
  SmallVector<int64_t> lookahead =
      simplifyBound(mask.getLookahead(), reach.lookahead);
  // Sink tokens show only what one of these bounds hides.
  SmallVector<int64_t> sinkTokens;
  if (!window.empty() || !lookahead.empty() || mask.getChunk())
    sinkTokens = shorten(mask.getSinkTokens(), 0);

  auto simpler = MaskAttr::get(op.getContext(), mask.getCausal(), window,
                               lookahead, mask.getChunk(), sinkTokens);
  if (simpler == mask)
    return failure();
  rewriter.modifyOpInPlace(op, [&] { op.setMaskAttr(simpler); });
  return success();
}

static LogicalResult dropIdleOperands(AttentionOp op,
                                      PatternRewriter &rewriter) {
  bool changed = false;
  auto dropIf = [&](MutableOperandRange operand, auto isIdle) {
    if (operand.empty() || !matchPattern(operand[0].get(), isIdle))
      return;
    rewriter.modifyOpInPlace(op, [&] { operand.clear(); });
    changed = true;
  };
  dropIf(op.getKvFirstMutable(), m_Zero());
  dropIf(op.getSinkLogitsMutable(), m_NegInfFloat());
  dropIf(op.getKScaleMutable(), m_OneFloat());
  dropIf(op.getVScaleMutable(), m_OneFloat());
  return success(changed);
}

static LogicalResult dropUnusedLse(AttentionOp op, PatternRewriter &rewriter) {
  if (op.getNumResults() != 2 || !op.getResult(1).use_empty())
    return failure();
  auto shorter = AttentionOp::create(
      rewriter, op.getLoc(), op.getOut().getType(), op.getOperands(),
      op.getProperties(), op->getDiscardableAttrDictionary().getValue());
  rewriter.modifyOpInPlace(shorter, [&] { shorter.getLseMutable().clear(); });
  rewriter.replaceAllUsesWith(op.getResult(0), shorter.getResult(0));
  rewriter.eraseOp(op);
  return success();
}

void AttentionOp::getCanonicalizationPatterns(RewritePatternSet &patterns,
                                              MLIRContext *) {
  patterns.add(simplifyMask).add(dropIdleOperands).add(dropUnusedLse);
}
