//===- BackwardOps.cpp - The gradients of attention -----------------------===//

#include "AttentionOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

MutableOperandRange AttentionBackwardOp::getDpsInitsMutable() {
  unsigned first = getDqMutable().getOperandNumber();
  return {*this, first, getNumOperands() - first};
}

void AttentionBackwardOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getDestinationEffects(*this, effects);
}

int64_t AttentionBackwardOp::getSinkTokens() {
  ArrayRef<int64_t> counts = getMask().getSinkTokens();
  return counts.empty() ? 0
                        : std::min(*llvm::max_element(counts), kMaxPosition);
}

SmallVector<Extent> AttentionBackwardOp::getExtents() {
  ExtentList list(*this);
  list.addRows(getDOut(), "d_out", "q_len", "q_heads", "v_dim");
  list.addLse(getDLse(), "d_lse");
  list.addRows(getDq(), "dq", "q_len", "q_heads", "dim");
  list.addRows(getDk(), "dk", "kv_len", "kv_heads", "dim");
  list.addRows(getDv(), "dv", "kv_len", "kv_heads", "v_dim");
  list.add(getDSinkLogits(), "d_sink_logits", "q_heads", 0);
  list.addRows(getDkAnchor(), "dk_anchor", "anchors", "kv_heads", "dim");
  list.addRows(getDvAnchor(), "dv_anchor", "anchors", "kv_heads", "v_dim");
  list.addRows(getRowStats(), "row_stats", "q_len", "q_heads", "stats");
  list.add(getKeySums(), "key_sums", "batch", 0);
  list.add(getKeySums(), "key_sums", "chunks", 1);
  if (getKAnchor())
    list.add(getKeySums(), "key_sums", "anchors", 2, getSinkTokens());
  list.add(getLogitSums(), "logit_sums", "q_heads", 0);
  list.addRows(getDqSums(), "dq_sums", "q_len", "q_heads", "dim");
  list.add(getTurns(), "turns", "batch", 0);
  list.add(getTurns(), "turns", "q_heads", 1);
  list.add(getTurns(), "turns", "q_len", 2, /*excess=*/1);
  list.add(getBandSums(), "band_sums", "parts", 0);
  if (!isPacked())
    list.add(getBandSums(), "band_sums", "batch", 1);
  list.add(getBandSums(), "band_sums", "kv_len", isPacked() ? 1 : 2);
  list.add(getCounter(), "counter", "counters", 0);
  list.add(getSamples(), "samples", "q_heads", 0);
  return list.extents;
}

/// Checks that each optional destination is there exactly if it has a use.
static LogicalResult verifyPresence(AttentionBackwardOp op) {
  bool hasLogits = op.getSinkLogits() != nullptr;
  bool hasAnchors = op.getKAnchor() != nullptr;
  struct Rule {
    StringRef name;
    Value array;
    bool isNeeded;
    StringRef reason;
  };
  for (const Rule &rule :
       {Rule{"d_sink_logits", op.getDSinkLogits(), hasLogits, "sink logits"},
        Rule{"logit_sums", op.getLogitSums(), hasLogits, "sink logits"},
        Rule{"dk_anchor", op.getDkAnchor(), hasAnchors, "anchors"},
        Rule{"dv_anchor", op.getDvAnchor(), hasAnchors, "anchors"},
        Rule{"key_sums", op.getKeySums(), hasAnchors || op.getSinkTokens() > 0,
             "sink tokens or anchors"},
        Rule{"turns", op.getTurns(), op.getDqSums() != nullptr, "'dq_sums'"}})
    if ((rule.array != nullptr) != rule.isNeeded)
      return op.emitOpError()
             << "'" << rule.name << "' is "
             << (rule.array ? "given" : "missing")
             << "; expected it exactly when there are " << rule.reason;
  return success();
}

/// Checks the sizes of the scratch arrays that equal no other extent.
static LogicalResult verifyScratch(AttentionBackwardOp op) {
  auto expect = [&](StringRef name, TypedValue<MemRefType> array,
                    ArrayRef<int64_t> lastSizes) -> LogicalResult {
    if (!array ||
        array.getType().getShape().take_back(lastSizes.size()) == lastSizes)
      return success();
    return op.emitOpError()
           << "'" << name << "' is " << array.getType()
           << "; expected its shape to end in [" << lastSizes << "]";
  };
  std::array keySums{op.getSinkTokens(), 2 * op.getKvHeads(),
                     std::max(op.getDim(), op.getVDim())};
  if (op.getKeySums() && op.getKeySums().getType().getDimSize(1) == 0)
    return op.emitOpError() << "'key_sums' has chunks 0; expected at least 1";
  if (op.getBandSums() && op.getBandSums().getType().getDimSize(0) == 0)
    return op.emitOpError() << "'band_sums' has parts 0; expected at least 1";
  return failure(
      failed(expect("row_stats", op.getRowStats(), op.kRowStats)) ||
      failed(expect("logit_sums", op.getLogitSums(), op.kLogitSums)) ||
      failed(expect("samples", op.getSamples(), op.kSamples)) ||
      failed(expect("band_sums", op.getBandSums(),
                    ArrayRef(keySums).drop_front())) ||
      failed(expect("key_sums", op.getKeySums(),
                    ArrayRef(keySums).drop_front(op.getKAnchor() ? 1 : 0))));
}

LogicalResult AttentionBackwardOp::verify() {
  Builder b(getContext());
  Type element = getElementTypeOrSelf(getQ()), f32 = b.getF32Type();
  Type logit = getSinkLogits() ? getElementTypeOrSelf(getSinkLogits()) : f32;
  int64_t rank = isPacked() ? 3 : 4;
  if (Type stored = getElementTypeOrSelf(getK());
      isa<Float8E5M2Type, Float8E4M3FNType>(stored))
    return emitOpError() << "'k' holds " << stored << "; for gradients, "
                         << "expected " << element << ", as in 'q'";
  if (getPageTable())
    return emitOpError() << "'page_table' is given; for gradients, expected "
                         << "keys that are not paged";
  if (isPacked() && getDqSums())
    return emitOpError() << "'dq_sums' is given; expected none for packed "
                         << "sequences";
  if (failed(verifyPresence(*this)) ||
      failed(verifyAttention(
          *this, {{"d_out", getDOut(), rank, element},
                  {"d_lse", getDLse(), rank - 1, f32},
                  {"dq", getDq(), rank, element},
                  {"dk", getDk(), rank, element},
                  {"dv", getDv(), rank, element},
                  {"d_sink_logits", getDSinkLogits(), 1, logit},
                  {"dk_anchor", getDkAnchor(), 4, element},
                  {"dv_anchor", getDvAnchor(), 4, element},
                  {"row_stats", getRowStats(), rank, b.getBF16Type()},
                  {"key_sums", getKeySums(), 5, f32},
                  {"logit_sums", getLogitSums(), 2, f32},
                  {"dq_sums", getDqSums(), rank, f32},
                  {"turns", getTurns(), 3, b.getI32Type()},
                  {"band_sums", getBandSums(), rank + 1, f32},
                  {"samples", getSamples(), 2, f32}})))
    return failure();
  for (auto [name, size] :
       {std::pair{"'q' has dim ", getDim()}, {"'v' has v_dim ", getVDim()}})
    if (size > kMaxHeadSize)
      return emitOpError() << name << size
                           << "; for gradients, expected at most "
                           << kMaxHeadSize;
  return verifyScratch(*this);
}
