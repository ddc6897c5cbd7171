//===- AttentionOps.cpp - The whole ops -----------------------------------===//

#include "AttentionOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringMap.h"

#include <cmath>

using namespace mlir;
using namespace mlir::swa;

static ShapedType typeOf(Value array) {
  return cast<ShapedType>(array.getType());
}

static bool isArray(Value value) {
  return value && isa<ShapedType>(value.getType());
}

MutableOperandRange AttentionOp::getDpsInitsMutable() {
  return {*this, getOutMutable().getOperandNumber(), getLse() ? 2u : 1u};
}

ExtentList::ExtentList(AttentionOpInterface op) : op(op) {
  addRows(op.getQ(), "q", "q_len", "q_heads", "dim");
  StringRef length = op.getPageTable() ? "page_size" : "kv_len";
  addRows(op.getK(), "k", length, "kv_heads", "dim");
  addRows(op.getV(), "v", length, "kv_heads", "v_dim");
  add(op.getPageTable(), "page_table", "batch", 0);
  add(op.getPageTable(), "page_table", "table_len", 1);
  add(op.getCuSeqlensQ(), "cu_seqlens_q", "batch", 0, /*excess=*/1);
  add(op.getCuSeqlensK(), "cu_seqlens_k", "batch", 0, /*excess=*/1);
  add(op.getQStart(), "q_start", "batch", 0);
  add(op.getKvLen(), "kv_len", "batch", 0);
  add(op.getKvFirst(), "kv_first", "batch", 0);
  add(op.getSinkLogits(), "sink_logits", "q_heads", 0);
  addRows(op.getKAnchor(), "k_anchor", "anchors", "kv_heads", "dim");
  addRows(op.getVAnchor(), "v_anchor", "anchors", "kv_heads", "v_dim");
  addRows(op.getOut(), "out", "q_len", "q_heads", "v_dim");
  addLse(op.getLse(), "lse");
}

void ExtentList::add(Value array, StringRef arrayName, StringRef name,
                     unsigned dim, int64_t excess) {
  if (isArray(array))
    extents.push_back({name, array, arrayName, dim, excess});
}

void ExtentList::addRows(Value array, StringRef arrayName, StringRef length,
                         StringRef heads, StringRef size) {
  if (!array)
    return;
  unsigned rank = typeOf(array).getRank();
  if (rank == 4)
    add(array, arrayName, length == "page_size" ? "pages" : "batch", 0);
  add(array, arrayName, length, op.getLengthDim(array));
  add(array, arrayName, heads, op.getHeadDim(array));
  add(array, arrayName, size, rank - 1);
}

void ExtentList::addLse(Value array, StringRef arrayName) {
  unsigned dim = 0;
  if (!op.isPacked())
    add(array, arrayName, "batch", dim++);
  add(array, arrayName, "q_heads", dim++);
  add(array, arrayName, "q_len", dim);
}

void ExtentList::addPartials(Value array) {
  unsigned dim = 0;
  if (!op.isPacked())
    add(array, "partials", "batch", dim++);
  for (StringRef name : {"q_len", "segments", "q_heads"})
    add(array, "partials", name, dim++);
  add(array, "partials", "v_dim", dim, DecodeOp::kPartialHeader);
}

SmallVector<Extent> AttentionOp::getExtents() {
  ExtentList list(*this);
  list.addPartials(getPartials());
  list.add(getCounter(), "counter", "counters", 0);
  return list.extents;
}

void swa::getDestinationEffects(
    DestinationStyleOpInterface op,
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (!isa<MemRefType>(operand.get().getType()))
      continue;
    if (op.isDpsInit(&operand))
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
    else
      effects.emplace_back(MemoryEffects::Read::get(), &operand);
  }
}

void AttentionOp::getEffects(
    SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  getDestinationEffects(*this, effects);
  for (MutableOperandRange scratch :
       {getPartialsMutable(), getCounterMutable()})
    for (OpOperand &operand : scratch)
      effects.emplace_back(MemoryEffects::Write::get(), &operand);
}

//===----------------------------------------------------------------------===//
// Verification
//===----------------------------------------------------------------------===//

/// Checks the rank and the element type of each array.
static LogicalResult verifyAllArrays(AttentionOpInterface op,
                                     ArrayRef<ArrayRule> moreRules) {
  Type element = getElementTypeOrSelf(op.getQ());
  if (!isa<Float16Type, BFloat16Type, Float32Type>(element))
    return op.emitOpError()
           << "'q' holds " << element << "; expected 'f16', 'bf16' or 'f32'";
  Type stored = getElementTypeOrSelf(op.getK());
  if (element.isF32() || !isa<Float8E5M2Type, Float8E4M3FNType>(stored))
    stored = element;

  int64_t rank = op.isPacked() ? 3 : 4;
  SmallVector<ArrayRule, 0> rules = {
      {"q", op.getQ(), rank, element},
      {"k", op.getK(), op.getPageTable() ? 4 : rank, stored},
      {"v", op.getV(), op.getPageTable() ? 4 : rank, stored},
      {"k_anchor", op.getKAnchor(), 4, element},
      {"v_anchor", op.getVAnchor(), 4, element},
      {"out", op.getOut(), rank, element},
      {"lse", op.getLse(), rank - 1, Float32Type::get(op.getContext())}};
  llvm::append_range(rules, moreRules);
  return verifyArrays(op, rules);
}

LogicalResult swa::verifyArrays(Operation *op, ArrayRef<ArrayRule> rules) {
  for (const ArrayRule &rule : rules) {
    if (!rule.array)
      continue;
    ShapedType type = typeOf(rule.array);
    if (type.getRank() != rule.rank)
      return op->emitOpError() << "'" << rule.name << "' has rank "
                               << type.getRank() << "; expected " << rule.rank;
    if (type.getElementType() != rule.element)
      return op->emitOpError()
             << "'" << rule.name << "' holds " << type.getElementType()
             << "; expected " << rule.element;
  }

  bool onTensors = isa<TensorType>(op->getOperand(0).getType());
  for (Type type : op->getOperandTypes()) {
    if (isa<ShapedType>(type) && isa<TensorType>(type) != onTensors)
      return op->emitOpError()
             << "mixes tensors and memrefs; expected one kind";
    if (auto memref = dyn_cast<MemRefType>(type); memref && !memref.isStrided())
      return op->emitOpError()
             << "takes " << type << "; expected a strided layout";
  }
  return success();
}

LogicalResult swa::verifyExtents(Operation *op, ArrayRef<Extent> extents) {
  llvm::StringMap<std::pair<StringRef, int64_t>> known;
  for (const Extent &extent : extents) {
    auto emitError = [&] {
      return op->emitOpError()
             << "'" << extent.arrayName << "' has " << extent.name << " ";
    };
    int64_t size = typeOf(extent.array).getDimSize(extent.dim);
    if (ShapedType::isDynamic(size)) {
      if (extent.name.ends_with("heads") || extent.name.ends_with("dim"))
        return emitError() << "'?'; expected a static size";
      continue;
    }
    size -= extent.excess;
    if (size < 0 || size > kMaxPosition)
      return emitError() << size << "; expected 0 to " << kMaxPosition;
    auto [source, expected] =
        known.try_emplace(extent.name, extent.arrayName, size).first->second;
    if (size != expected)
      return emitError() << size << "; expected " << expected << ", as in '"
                         << source << "'";
    if (extent.name.ends_with("dim") &&
        (size == 0 || size % 8 != 0 || size > kMaxHeadSize))
      return emitError() << size << "; expected a multiple of 8 from 8 to "
                         << kMaxHeadSize;
  }
  return success();
}

/// Checks that `count` entries are one, or one for each KV head.
static LogicalResult verifyPerHead(Operation *op, StringRef name, int64_t count,
                                   int64_t kvHeads) {
  if (count == 1 || count == kvHeads)
    return success();
  return op->emitOpError() << "'" << name << "' has "
                           << (ShapedType::isDynamic(count)
                                   ? "'?'"
                                   : std::to_string(count))
                           << " entries; expected 1, or one for each of the "
                           << kvHeads << " KV heads";
}

LogicalResult swa::verifyScales(Operation *op, Value kScale, Value vScale,
                                int64_t kvHeads) {
  for (auto [name, scale] : {std::pair{"k_scale", kScale}, {"v_scale", vScale}})
    if (isArray(scale) &&
        failed(verifyPerHead(op, name, typeOf(scale).getDimSize(0), kvHeads)))
      return failure();
  return success();
}

static LogicalResult verifyHeads(AttentionOpInterface op) {
  int64_t qHeads = op.getQHeads(), kvHeads = op.getKvHeads();
  if (qHeads < 1)
    return op.emitOpError() << "'q' has 0 heads; expected at least 1";
  if (kvHeads < 1 || qHeads % kvHeads != 0)
    return op.emitOpError() << "'k' has " << kvHeads << " heads; expected a "
                            << "divisor of the " << qHeads << " heads of 'q'";

  MaskAttr mask = op.getMask();
  for (auto [name, list] : {std::pair{"window", mask.getWindow()},
                            {"lookahead", mask.getLookahead()},
                            {"sink_tokens", mask.getSinkTokens()}})
    if (!list.empty() &&
        failed(verifyPerHead(op, name, std::ssize(list), kvHeads)))
      return failure();
  return verifyScales(op, op.getKScale(), op.getVScale(), kvHeads);
}

LogicalResult swa::verifyAttention(AttentionOpInterface op,
                                   ArrayRef<ArrayRule> moreRules) {
  if (!op.getCuSeqlensQ() != !op.getCuSeqlensK())
    return op.emitOpError() << "takes both 'cu_seqlens' operands or neither";
  if (!op.getKAnchor() != !op.getVAnchor())
    return op.emitOpError() << "takes both 'anchors' operands or neither";
  if (failed(verifyAllArrays(op, moreRules)) ||
      failed(verifyExtents(op, op.getExtents())) || failed(verifyHeads(op)))
    return failure();

  if (double scale = op.getScaleOrDefault();
      !std::isfinite(static_cast<float>(scale)))
    return op.emitOpError() << "'scale' is " << scale
                            << "; expected a number that is finite in f32";
  if (FloatAttr attr = op.getSoftcapAttr())
    if (double softcap = attr.getValueAsDouble();
        softcap <= 0 || !std::isnormal(static_cast<float>(softcap)))
      return op.emitOpError() << "'softcap' is " << softcap
                              << "; expected a positive number in f32's range";
  return success();
}

int64_t AttentionOp::countSegments() {
  return getPartials() ? typeOf(getPartials()).getShape().end()[-3] : 1;
}

LogicalResult AttentionOp::verify() {
  Value partials = getPartials();
  if (failed(verifyAttention(*this,
                             {{"partials", partials, getCuSeqlensQ() ? 4 : 5,
                               Float32Type::get(getContext())}})))
    return failure();
  if (partials && countSegments() < 1)
    return emitOpError()
           << "'partials' is " << partials.getType()
           << "; expected a static number of segments, at least 1";
  return success();
}
