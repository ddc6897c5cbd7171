//===- CallFunction.cpp - The function that serves one kind of call -------===//

#include "Call.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"
#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::swa;

/// Head counts, head sizes and page sizes shape the code. Batch and lengths do
/// not, but for a single row to decode, which needs much less arithmetic.
bool Call::isStatic(const SwaOperand &operand, int dim) const {
  if (function == Function::Decode && getLength(SwaQ) == 1 &&
      (operand.role == SwaQ ? dim > 0
                            : operand.role == SwaPositions && dim == 1))
    return true;
  switch (kRoles[operand.role].form) {
  case Form::Rows:
    if (operands[SwaPageTable] && function != Function::Append &&
        (operand.role == SwaK || operand.role == SwaV))
      return dim > 0;
    return dim == getHeadDim(operand) || dim == operand.value.rank - 1;
  case Form::Lse:
    return dim == operand.value.rank - 2;
  case Form::Partials:
    return dim >= operand.value.rank - 2 ||
           (dim == operand.value.rank - 3 && function == Function::Attention) ||
           (dim == 2 && operand.role == SwaKeySums && !operands[SwaKAnchor]);
  case Form::PerSequence:
  case Form::Table:
    return false;
  case Form::PerHead:
    return true;
  }
  llvm_unreachable("unknown form");
}

std::optional<int64_t> Call::getExpectedQueries(const Target &target) const {
  const SwaOperand &q = getFirst();
  if (target.kind == Target::Kind::CPU || q.value.rank < 3)
    return std::nullopt;
  int64_t batch = q.value.rank == 4 ? q.value.sizes[0] : 1;
  int64_t length = limitSize(getLength(SwaQ));
  int64_t queries = limitSize(limitSize(batch) * length);
  int64_t qHeads = limitSize(countHeads(SwaQ));
  // Runs need many sequences, which more rows do not make up for.
  constexpr int64_t kCountedRows = 4;
  if (function == Function::Decode && operands[SwaPartials] &&
      !operands[SwaAncestors])
    return roundDecodedQueries(limitSize(batch) * min(length, kCountedRows),
                               qHeads);
  if (function == Function::Backward)
    return roundBackwardQueries(queries, qHeads, limitSize(countHeads(SwaK)));
  if (function != Function::Attention)
    return std::nullopt;
  bool isUneven = options.causal && countSlots() < 2 * length &&
                  getBandKeys(getWidestMask(options)) > length / 2;
  return roundExpectedQueries(queries, qHeads, isUneven);
}

void Call::appendKind(const Target &target,
                      SmallVectorImpl<int64_t> &key) const {
  const auto &[window, lookahead, sinkTokens, chunk, softcap, scale, hasChunk,
               hasSoftcap, hasScale, causal, headsFirst] = options;
  key.append({static_cast<int64_t>(function), ring, chunk,
              llvm::bit_cast<int64_t>(softcap), llvm::bit_cast<int64_t>(scale),
              hasChunk, hasSoftcap, hasScale, causal, headsFirst,
              getExpectedQueries(target).value_or(0)});
  for (SwaPerHead list : {window, lookahead, sinkTokens}) {
    key.push_back(list.count);
    llvm::append_range(key, getEntries(list));
  }
  for (const SwaOperand &operand : getPresent()) {
    key.append(
        {operand.role, operand.element, operand.isScalar, operand.value.rank});
    for (int dim : llvm::seq(operand.value.rank))
      if (isStatic(operand, dim))
        key.push_back(operand.value.sizes[dim]);
  }
}

/// Whether `operand` is accessed element by element.
bool Call::takesAnyStrides(const SwaOperand &operand) const {
  Form form = kRoles[operand.role].form;
  return form == Form::Table ||
         (form == Form::Rows && function == Function::Append);
}

Type Call::getType(MLIRContext *context, const SwaOperand &operand) const {
  Type element = mlir::swa::getType(context, getElement(operand));
  if (operand.isScalar)
    return element.isF32() ? element : IndexType::get(context);
  SmallVector<int64_t> shape;
  for (int dim : llvm::seq(operand.value.rank))
    shape.push_back(isStatic(operand, dim) ? operand.value.sizes[dim]
                                           : ShapedType::kDynamic);
  Form form = kRoles[operand.role].form;
  if ((form != Form::Rows && form != Form::Table) || shape.empty())
    return MemRefType::get(shape, element);
  SmallVector<int64_t> strides(shape.size(), ShapedType::kDynamic);
  if (!takesAnyStrides(operand))
    strides.back() = 1;
  return MemRefType::get(shape, element,
                         StridedLayoutAttr::get(context, 0, strides));
}

/// A bound from here on hides nothing.
static constexpr int64_t kOpen = INT32_MAX;

/// The mask, with the defaults that the IR leaves to its front ends.
static MaskAttr getMask(Location loc, const SwaAttentionOptions &options) {
  constexpr int64_t kNone = MaskAttr::kNone;
  SmallVector<int64_t> window(getEntries(options.window));
  SmallVector<int64_t> lookahead(getEntries(options.lookahead));
  SmallVector<int64_t> sinkTokens(getEntries(options.sinkTokens));
  if (!options.causal && lookahead.empty())
    for (int64_t entry : window)
      lookahead.push_back(std::max<int64_t>(entry, 1) - 1);
  for (int64_t &entry : lookahead)
    entry = entry >= kOpen ? kNone : entry;

  auto dropIf = [](SmallVector<int64_t> &list, int64_t nothing) {
    if (list.size() == 1 && list.front() == nothing)
      list.clear();
  };
  dropIf(window, kNone);
  dropIf(sinkTokens, 0);
  if (!options.causal)
    dropIf(lookahead, kNone);
  return MaskAttr::getChecked(
      [&] { return emitError(loc); }, loc.getContext(), options.causal,
      ArrayRef(window), ArrayRef(lookahead),
      options.hasChunk ? std::optional(options.chunk) : std::nullopt,
      ArrayRef(sinkTokens));
}

bool mlir::swa::showsAll(const SwaAttentionOptions &options) {
  auto isOpen = [](SwaPerHead list) {
    return llvm::all_of(getEntries(list),
                        [](int64_t bound) { return bound >= kOpen; });
  };
  return !options.causal && !options.hasChunk && isOpen(options.window) &&
         isOpen(options.lookahead);
}

HeadMask<int64_t> mlir::swa::getWidestMask(const SwaAttentionOptions &options) {
  auto getMost = [](SwaPerHead list, int64_t unset, int64_t limit) {
    return list.count == 0
               ? unset
               : std::clamp<int64_t>(*llvm::max_element(getEntries(list)), 0,
                                     limit);
  };
  return {.causal = true,
          .window = getMost(options.window, kUnbounded, kUnbounded),
          .lookahead = 0,
          .chunk = getMost({&options.chunk, options.hasChunk}, kUnbounded,
                           kUnbounded),
          .sinkTokens = getMost(options.sinkTokens, 0, kMaxPosition)};
}

template <typename OpTy>
typename OpTy::Properties Call::getProperties(Builder &b) const {
  typename OpTy::Properties properties{};
  for (auto [size, role] :
       llvm::zip_equal(properties.operandSegmentSizes, getRoles(function).all))
    size = operands[role] != nullptr;
  if (options.headsFirst)
    properties.layout = b.getAttr<LayoutAttr>(Layout::BHSD);
  if constexpr (requires { properties.ring; })
    properties.ring = ring ? b.getUnitAttr() : nullptr;
  if constexpr (requires { properties.mask; }) {
    properties.mask = getMask(b.getUnknownLoc(), options);
    if (options.hasScale)
      properties.scale = b.getF64FloatAttr(options.scale);
    if (options.hasSoftcap)
      properties.softcap = b.getF64FloatAttr(options.softcap);
  }
  return properties;
}

LogicalResult Call::buildOp(ImplicitLocOpBuilder &b, const Target &target,
                            ValueRange arguments) const {
  IntegerAttr expectedQueries;
  if (std::optional<int64_t> queries = getExpectedQueries(target))
    expectedQueries = b.getI64IntegerAttr(*queries);
  switch (function) {
  case Function::Attention: {
    auto properties = getProperties<AttentionOp>(b);
    properties.expected_queries = expectedQueries;
    AttentionOp::create(b, TypeRange(), arguments, properties);
    return success(properties.mask != nullptr);
  }
  case Function::Backward: {
    auto properties = getProperties<AttentionBackwardOp>(b);
    properties.expected_queries = expectedQueries;
    AttentionBackwardOp::create(b, TypeRange(), arguments, properties);
    return success(properties.mask != nullptr);
  }
  case Function::Decode: {
    auto properties = getProperties<DecodeOp>(b);
    properties.expected_queries = expectedQueries;
    DecodeOp::create(b, TypeRange(), arguments, properties);
    return success(properties.mask != nullptr);
  }
  case Function::Append: {
    ArrayRef<int64_t> sinkTokens = getEntries(options.sinkTokens);
    if (!llvm::all_equal(sinkTokens))
      return b.emitError(
          "'sink_tokens' differs from head to head; expected one number");
    auto properties = getProperties<AppendOp>(b);
    if (!sinkTokens.empty())
      properties.sink_tokens = b.getI64IntegerAttr(sinkTokens.front());
    AppendOp::create(b, TypeRange(), arguments, properties);
    return success();
  }
  }
  llvm_unreachable("unknown function");
}

llvm::Expected<CallFunction> Call::buildFunction(const Target &target) const {
  std::unique_ptr<MLIRContext> context = createContext();
  context->loadDialect<func::FuncDialect, SWADialect>();
  ImplicitLocOpBuilder b(UnknownLoc::get(context.get()), context.get());
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  b.setInsertionPointToStart(module->getBody());
  SmallVector<Type> types;
  for (const SwaOperand &operand : getPresent())
    types.push_back(getType(context.get(), operand));
  constexpr StringLiteral kNames[] = {"attention", "decode", "append",
                                      "attention_backward"};
  StringRef name = kNames[static_cast<size_t>(function)];
  auto func = func::FuncOp::create(b, name, b.getFunctionType(types, {}));
  b.setInsertionPointToStart(func.addEntryBlock());

  FailureOr<Signature> signature;
  {
    DiagnosticCollector diagnostics(context.get());
    LogicalResult built = buildOp(b, target, func.getArguments());
    func::ReturnOp::create(b);

    if (succeeded(built) && succeeded(verify(*module)))
      signature = Signature::get(func);
    if (failed(signature)) {
      StringRef message = diagnostics.getMessages();
      message.consume_front(("'swa." + name + "' op ").str());
      return refuse("{0}", message);
    }
  }
  // Without a hint that changes nothing, all sizes share a kernel on disk.
  for (auto op : func.getOps<AttentionBackwardOp>())
    if (op.getExpectedQueries() &&
        !dependsOnSize(op,
                       Chip::get(target.chip, op.getLoc()).value_or(Chip())))
      op.removeExpectedQueriesAttr();
  return CallFunction{std::move(context), std::move(module), func,
                      std::move(*signature)};
}
