//===- CacheOps.cpp - Decoding from a cache, and appending to one ---------===//

#include "AttentionOps.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

//===----------------------------------------------------------------------===//
// DecodeOp
//===----------------------------------------------------------------------===//

MutableOperandRange DecodeOp::getDpsInitsMutable() {
  unsigned first = getOutMutable().getOperandNumber();
  return {*this, first, getNumOperands() - first};
}

void DecodeOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getDestinationEffects(*this, effects);
}

SmallVector<Extent> DecodeOp::getExtents() {
  ExtentList list(*this);
  auto add = [&](Value array, StringRef name, ArrayRef<StringRef> counts) {
    for (auto [dim, count] : llvm::enumerate(counts))
      list.add(array, name, count, dim);
  };
  add(getPositions(), "positions", {"batch", "q_len"});
  add(getCommitted(), "committed", {"batch", "q_len"});
  add(getAncestors(), "ancestors", {"batch", "q_len", "depth"});
  list.addPartials(getPartials());
  return list.extents;
}

static LogicalResult verifyRing(DecodeOp op) {
  HeadMask<int64_t> mask = getWidestMask(op.getMask());
  if (getBandKeys(mask) >= kUnbounded)
    return op.emitOpError()
           << "'ring' is set, but some head has no bound on its keys; expected "
           << "a 'window' or a 'chunk'";
  if (!llvm::all_equal(op.getMask().getSinkTokens()))
    return op.emitOpError() << "'sink_tokens' differs from head to head; with "
                            << "'ring', expected one number";
  if (op.getKvFirst() && mask.sinkTokens > 0)
    return op.emitOpError() << "'kv_first' is given with 'sink_tokens'; with "
                            << "'ring', expected at most one of them";

  auto getLength = [&](Value array) {
    return cast<ShapedType>(array.getType()).getDimSize(op.getLengthDim(array));
  };
  int64_t slots = getLength(op.getK()), rows = getLength(op.getQ());
  if (op.getPageTable() || ShapedType::isDynamic(slots))
    return success();
  if (llvm::Error error =
          checkRing(mask, slots, ShapedType::isDynamic(rows) ? 1 : rows))
    return op.emitOpError() << llvm::toString(std::move(error));
  return success();
}

LogicalResult DecodeOp::verify() {
  for (auto [name, operand] :
       {std::pair<StringRef, Value>{"q_start", getQStart()},
        {"kv_len", getKvLen()},
        {"cu_seqlens", getCuSeqlensQ()}})
    if (operand)
      return emitOpError() << "'" << name << "' is given; expected only "
                           << "'positions' to place the rows";
  if (!getCommitted() != !getAncestors())
    return emitOpError() << "takes both 'tree' operands or neither";
  if (!getMask().getCausal())
    return emitOpError() << "'mask' is " << getMask() << "; expected 'causal'";
  if (failed(verifyAttention(*this, {{"partials", getPartials(), 5,
                                      Float32Type::get(getContext())}})))
    return failure();

  if (getPartials() && !getSegmentKeys(getWidestMask(getMask())))
    return emitOpError() << "'partials' is given; expected it only if the mask "
                         << "is wide enough to be cut into segments";
  return getRing() ? verifyRing(*this) : success();
}

//===----------------------------------------------------------------------===//
// AppendOp
//===----------------------------------------------------------------------===//

MutableOperandRange AppendOp::getDpsInitsMutable() {
  return {*this, getKCacheMutable().getOperandNumber(), 2};
}

void AppendOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getDestinationEffects(*this, effects);
}

SmallVector<Extent> AppendOp::getExtents() {
  SmallVector<Extent> extents;
  auto add = [&](Value array, StringRef name, ArrayRef<StringRef> counts) {
    for (auto [dim, count] : llvm::enumerate(counts))
      extents.push_back({count, array, name, static_cast<unsigned>(dim)});
  };
  auto addRows = [&](Value array, StringRef name, bool isCache,
                     StringRef size) {
    std::array<StringRef, 4> counts{"batch", isCache ? "kv_len" : "q_len",
                                    "kv_heads", size};
    if (isCache && getPageTable())
      counts = {"pages", "page_size", "kv_heads", size};
    std::swap(counts[1], counts[getLengthDim()]);
    add(array, name, counts);
  };
  addRows(getK(), "k", /*isCache=*/false, "dim");
  addRows(getV(), "v", /*isCache=*/false, "v_dim");
  add(getPositions(), "positions", {"batch", "q_len"});
  if (getPageTable())
    add(getPageTable(), "page_table", {"batch", "table_len"});
  addRows(getKCache(), "k_cache", /*isCache=*/true, "dim");
  addRows(getVCache(), "v_cache", /*isCache=*/true, "v_dim");
  return extents;
}

LogicalResult AppendOp::verify() {
  Type element = getElementTypeOrSelf(getK());
  Type stored = getElementTypeOrSelf(getKCache());
  if (!isa<Float8E5M2Type, Float8E4M3FNType>(stored))
    stored = element;
  if (failed(verifyArrays(*this, {{"v", getV(), 4, element},
                                  {"k_cache", getKCache(), 4, stored},
                                  {"v_cache", getVCache(), 4, stored}})) ||
      failed(verifyExtents(*this, getExtents())))
    return failure();

  int64_t heads = getK().getType().getDimSize(getHeadDim());
  if (failed(verifyScales(*this, getKScale(), getVScale(), heads)))
    return failure();
  int64_t sinkTokens = static_cast<int64_t>(getSinkTokens());
  if (sinkTokens < 0 || sinkTokens > kMaxPosition)
    return emitOpError() << "'sink_tokens' is " << sinkTokens
                         << "; expected 0 to " << kMaxPosition;
  return success();
}
