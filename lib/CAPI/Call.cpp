//===- Call.cpp - One call of attention -----------------------------------===//

#include "Call.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/Schedule.h"
#include "swa/Dialect/SWA/Utils/Segments.h"
#include "swa/Execution/Errors.h"
#include "swa/Runtime/KernelParameters.h"

#include "mlir/IR/Verifier.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
enum class Form : uint8_t {
  /// A row for each position and head.
  Rows,
  /// One number for each position and head.
  Lse,
  /// Integers, one for each sequence.
  PerSequence,
  /// Floats, one for each head.
  PerHead,
  /// Integers, a row or a matrix for each sequence.
  Table,
  /// Row-major, with static sizes from the fourth dimension on.
  Partials,
};

struct Role {
  StringLiteral name;
  Form form;
  bool mayBeScalar = false;
};
} // namespace

/// In the order of `SwaRole`.
static constexpr Role kRoles[SwaNumRoles] = {
    {"q", Form::Rows},
    {"k", Form::Rows},
    {"v", Form::Rows},
    {"q_start", Form::PerSequence, true},
    {"kv_len", Form::PerSequence, true},
    {"kv_first", Form::PerSequence, true},
    {"cu_seqlens_q", Form::PerSequence},
    {"cu_seqlens_k", Form::PerSequence},
    {"sink_logits", Form::PerHead},
    {"k_anchor", Form::Rows},
    {"v_anchor", Form::Rows},
    {"k_scale", Form::PerHead, true},
    {"v_scale", Form::PerHead, true},
    {"out", Form::Rows},
    {"lse", Form::Lse},
    {"page_table", Form::Table},
    {"positions", Form::Table},
    {"committed", Form::Table},
    {"ancestors", Form::Table},
    {"partials", Form::Partials},
    {"k_cache", Form::Rows},
    {"v_cache", Form::Rows},
    {"d_out", Form::Rows},
    {"d_lse", Form::Lse},
    {"dq", Form::Rows},
    {"dk", Form::Rows},
    {"dv", Form::Rows},
    {"d_sink_logits", Form::PerHead},
    {"dk_anchor", Form::Rows},
    {"dv_anchor", Form::Rows},
    {"row_stats", Form::Rows},
    {"key_sums", Form::Partials},
    {"logit_sums", Form::Partials}};

namespace {
struct FunctionRoles {
  /// The op's operands in order, and those that are not optional.
  SmallVector<SwaRole, SwaNumRoles> all, required;
};
} // namespace

static FunctionRoles getRoles(Function function) {
  if (function == Function::Append)
    return {{SwaK, SwaV, SwaKScale, SwaVScale, SwaPageTable, SwaPositions,
             SwaKCache, SwaVCache},
            {SwaK, SwaV, SwaPositions, SwaKCache, SwaVCache}};
  FunctionRoles roles{{SwaQ, SwaK, SwaV, SwaQStart, SwaKvLen, SwaKvFirst,
                       SwaCuSeqlensQ, SwaCuSeqlensK, SwaSinkLogits, SwaKAnchor,
                       SwaVAnchor, SwaKScale, SwaVScale, SwaPageTable},
                      {SwaQ, SwaK, SwaV, SwaOut}};
  if (function == Function::Attention) {
    roles.all.append({SwaOut, SwaLse});
    return roles;
  }
  if (function == Function::Backward) {
    roles.all.append({SwaOut, SwaLse, SwaDOut, SwaDLse, SwaDq, SwaDk, SwaDv,
                      SwaDSinkLogits, SwaDkAnchor, SwaDvAnchor, SwaRowStats,
                      SwaKeySums, SwaLogitSums});
    roles.required.append({SwaLse, SwaDOut, SwaDq, SwaDk, SwaDv, SwaRowStats});
    return roles;
  }
  roles.all.append(
      {SwaPositions, SwaCommitted, SwaAncestors, SwaOut, SwaLse, SwaPartials});
  roles.required.push_back(SwaPositions);
  return roles;
}

static ElementType getElement(const SwaOperand &operand) {
  return static_cast<ElementType>(operand.element);
}

static ArrayRef<int64_t> getEntries(SwaPerHead list) {
  return {list.entries, list.count};
}

llvm::Error CallError::blame(llvm::Error error) {
  if (!error)
    return error;
  return llvm::make_error<CallError>(SwaInvalidArgument,
                                     llvm::toString(std::move(error)));
}

template <typename... Values>
static llvm::Error refuse(const char *format, Values &&...values) {
  return CallError::blame(makeError(format, std::forward<Values>(values)...));
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

static std::string getDeviceName(int device) {
  return device == SwaHost ? "the CPU" : "cuda:" + std::to_string(device);
}

llvm::Error Call::checkOperand(const SwaOperand &operand) const {
  using enum ElementType;
  const auto &[name, form, mayBeScalar] = kRoles[operand.role];
  ElementType element = getElement(operand);
  const SwaArgument &value = operand.value;
  if (operand.isScalar) {
    if (!mayBeScalar || element != (form == Form::PerHead ? F32 : I64))
      return refuse("'{0}' is a scalar of {1}; expected an array{2}", name,
                    getName(element), mayBeScalar ? " or an integer" : "");
    if (element == F32 && !std::isfinite(value.real))
      return refuse("'{0}' is {1}; expected a number that is finite in f32",
                    name, value.real);
    int64_t keys = ring ? kMaxPosition : countSlots();
    if ((operand.role == SwaKvLen || operand.role == SwaKvFirst) &&
        (value.integer < 0 || value.integer > keys))
      return refuse("'{0}' is {1}; expected 0 to {2}, the length of 'k'", name,
                    value.integer, keys);
    return llvm::Error::success();
  }

  if (operand.device != getFirst().device)
    return refuse("'{0}' is on {1}; expected {2}, where '{3}' is", name,
                  getDeviceName(operand.device),
                  getDeviceName(getFirst().device),
                  kRoles[getFirst().role].name);
  if (form == Form::Rows || form == Form::Lse || form == Form::Partials) {
    for (SwaRole result : {SwaOut, SwaDq, SwaDk, SwaDv})
      if (operands[result] && operand.role != result && value.data &&
          value.data == operands[result]->value.data &&
          (result != SwaOut || function != Function::Backward))
        return refuse("'{0}' is the memory of '{1}'; expected its own",
                      kRoles[result].name, name);
    return llvm::Error::success();
  }

  int rank = form != Form::Table ? 1 : operand.role == SwaAncestors ? 3 : 2;
  if (value.rank != rank)
    return refuse("'{0}' has rank {1}; expected {2}", name, value.rank, rank);
  auto expect = [&, name = name](ArrayRef<ElementType> allowed,
                                 StringRef words) {
    return llvm::is_contained(allowed, element)
               ? llvm::Error::success()
               : refuse("'{0}' holds '{1}'; expected {2}", name,
                        getName(element), words);
  };
  if (form != Form::PerHead)
    return expect({I32, I64}, "'i32' or 'i64'");
  if (operand.role == SwaSinkLogits || operand.role == SwaDSinkLogits)
    return expect({F16, BF16, F32}, "'f16', 'bf16' or 'f32'");
  return expect({F32}, "'f32'");
}

llvm::Expected<Call> Call::get(const SwaAttentionOptions &options,
                               ArrayRef<SwaOperand> operands, Function function,
                               bool ring) {
  Call call(options, function, ring);
  FunctionRoles roles = getRoles(function);
  for (const SwaOperand &operand : operands) {
    if (operand.role < 0 || operand.role >= SwaNumRoles ||
        operand.element < 0 ||
        operand.element > static_cast<int>(ElementType::I64) ||
        operand.value.rank < 0 || operand.value.rank > SWA_MAX_RANK)
      return refuse("operand {0} has no valid role, element type or rank",
                    &operand - operands.data());
    if (!llvm::is_contained(roles.all, operand.role))
      return refuse("'{0}' is given; expected only operands of this function",
                    kRoles[operand.role].name);
    call.operands[operand.role] = &operand;
  }
  for (SwaRole role : roles.all)
    if (call[role])
      call.present.push_back(call[role]);
  for (SwaRole role : roles.required)
    if (!call[role])
      return refuse("'{0}' is missing; expected an array", kRoles[role].name);
  for (auto [first, second] : {std::pair{SwaCuSeqlensQ, SwaCuSeqlensK},
                               {SwaKAnchor, SwaVAnchor},
                               {SwaCommitted, SwaAncestors}})
    if (!call[first] != !call[second])
      return refuse("one of '{0}' and '{1}' is given; expected both or neither",
                    kRoles[first].name, kRoles[second].name);
  for (const SwaOperand &operand : call.getPresent())
    if (llvm::Error error = call.checkOperand(operand))
      return error;
  return call;
}

int Call::getHeadDim(const SwaOperand &operand) const {
  return operand.value.rank == 4 && !options.headsFirst ? 2 : 1;
}

int64_t Call::getLength(SwaRole role) const {
  const SwaOperand *operand = operands[role];
  if (!operand || operand->value.rank < 3)
    return 0;
  return operand->value
      .sizes[operand->value.rank == 4 ? 3 - getHeadDim(*operand) : 0];
}

int64_t Call::countSlots() const {
  auto limit = [](int64_t size) {
    return std::clamp<int64_t>(size, 0, kMaxPosition);
  };
  int64_t length = getLength(function == Function::Append ? SwaKCache : SwaK);
  const SwaOperand *table = operands[SwaPageTable];
  return table ? limit(limit(length) * limit(table->value.sizes[1])) : length;
}

bool Call::isEmpty() const {
  // Without queries there are still gradients to clear.
  if (function == Function::Backward)
    return false;
  const SwaArgument &rows =
      operands[function == Function::Append ? SwaK : SwaOut]->value;
  return llvm::is_contained(ArrayRef(rows.sizes, rows.rank), 0);
}

static StringRef getEnvironment(const char *name, StringRef otherwise) {
  StringRef value = std::getenv(name);
  return value.empty() ? otherwise : value;
}

llvm::Expected<Target> Call::getTarget() const {
  if (int device = getFirst().device; device != SwaHost)
    return Target::getGPU(device);
  StringRef name = getEnvironment("SWA_TARGET", "cpu");
  if (name == "sim")
    return Target::getSimulator(getEnvironment("SWA_CHIP", kDefaultChip));
  if (name != "cpu" && name != "auto")
    return refuse("SWA_TARGET is '{0}'; expected 'auto', 'cpu' or 'sim'", name);
  return Target::getCPU();
}

//===----------------------------------------------------------------------===//
// The function
//===----------------------------------------------------------------------===//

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
    return dim >= 3 || operand.role == SwaLogitSums ||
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
  if (function != Function::Attention || target.kind == Target::Kind::CPU ||
      q.value.rank < 3)
    return std::nullopt;
  // Sizes are not checked yet, and their product must not overflow.
  auto limit = [](int64_t size) {
    return std::clamp<int64_t>(size, 1, kMaxPosition);
  };
  int64_t batch = q.value.rank == 4 ? q.value.sizes[0] : 1;
  return roundExpectedQueries(limit(limit(batch) * limit(getLength(SwaQ))),
                              limit(q.value.sizes[getHeadDim(q)]));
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

/// The mask, with the defaults that the IR leaves to its front ends.
static MaskAttr getMask(Location loc, const SwaAttentionOptions &options) {
  constexpr int64_t kNone = MaskAttr::kNone, kOpen = INT32_MAX;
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
  FunctionRoles roles = getRoles(function);
  for (auto [size, role] :
       llvm::zip_equal(properties.operandSegmentSizes, roles.all))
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
  switch (function) {
  case Function::Attention: {
    auto properties = getProperties<AttentionOp>(b);
    if (std::optional<int64_t> queries = getExpectedQueries(target))
      properties.expected_queries = b.getI64IntegerAttr(*queries);
    AttentionOp::create(b, TypeRange(), arguments, properties);
    return success(properties.mask != nullptr);
  }
  case Function::Backward: {
    auto properties = getProperties<AttentionBackwardOp>(b);
    AttentionBackwardOp::create(b, TypeRange(), arguments, properties);
    return success(properties.mask != nullptr);
  }
  case Function::Decode: {
    auto properties = getProperties<DecodeOp>(b);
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
  if (target.kind != Target::Kind::CPU && operands[SwaQ] &&
      getElement(*operands[SwaQ]) == ElementType::F32)
    return refuse("'q' holds 'f32'; on a GPU, expected 'f16' or 'bf16'");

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
  return CallFunction{std::move(context), std::move(module), func,
                      std::move(*signature)};
}

//===----------------------------------------------------------------------===//
// The arguments
//===----------------------------------------------------------------------===//

Call::Arguments Call::getArguments() const {
  Arguments arguments;
  for (const SwaOperand &operand : getPresent())
    arguments.emplace_back(operand.value).elementBytes =
        getBytes(getElement(operand));
  return arguments;
}

llvm::Error Call::checkArguments(const Target &target,
                                 const Signature &signature,
                                 ArrayRef<SwaArgument> arguments) const {
  std::string names;
  for (auto [operand, array] : llvm::zip(getPresent(), arguments)) {
    const Role &role = kRoles[operand.role];
    if (operand.isScalar || takesAnyStrides(operand) ||
        llvm::is_contained(ArrayRef(array.sizes, array.rank), 0))
      continue;
    int last = array.rank - 1;
    if (role.form == Form::Rows && target.kind != Target::Kind::CPU
            ? ::swa::checkAddressable(array, last).failed()
            : array.sizes[last] > 1 && array.strides[last] != 1)
      (names += names.empty() ? "" : " ") += role.name;
  }
  if (!names.empty())
    return llvm::make_error<CallError>(SwaNeedsCopy, std::move(names));
  if (llvm::Error error = signature.check(arguments))
    return CallError::blame(std::move(error));
  return ring ? checkRing() : llvm::Error::success();
}

llvm::Error Call::checkRing() const {
  HeadMask<int64_t> mask = getWidestMask(options);
  // Appending knows no window, but its own rows must not overwrite each other.
  if (function == Function::Append)
    mask.window = 1;
  return CallError::blame(mlir::swa::checkRing(
      mask, countSlots(), operands[SwaPositions]->value.sizes[1]));
}
