//===- Call.cpp - One call of attention -----------------------------------===//

#include "Call.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Transforms/Schedule.h"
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
    {"lse", Form::Lse}};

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
    if ((operand.role == SwaKvLen || operand.role == SwaKvFirst) &&
        (value.integer < 0 || value.integer > getLength(SwaK)))
      return refuse("'{0}' is {1}; expected 0 to {2}, the length of 'k'", name,
                    value.integer, getLength(SwaK));
    return llvm::Error::success();
  }

  if (operand.device != operands[SwaQ]->device)
    return refuse("'{0}' is on {1}; expected {2}, where 'q' is", name,
                  getDeviceName(operand.device),
                  getDeviceName(operands[SwaQ]->device));
  if (form == Form::Rows || form == Form::Lse) {
    if (operand.role != SwaOut && value.data &&
        value.data == operands[SwaOut]->value.data)
      return refuse("'out' is the memory of '{0}'; expected its own", name);
    return llvm::Error::success();
  }

  if (value.rank != 1)
    return refuse("'{0}' has rank {1}; expected 1", name, value.rank);
  auto expect = [&, name = name](ArrayRef<ElementType> allowed,
                                 StringRef words) {
    return llvm::is_contained(allowed, element)
               ? llvm::Error::success()
               : refuse("'{0}' holds '{1}'; expected {2}", name,
                        getName(element), words);
  };
  if (form == Form::PerSequence)
    return expect({I32, I64}, "'i32' or 'i64'");
  if (operand.role == SwaSinkLogits)
    return expect({F16, BF16, F32}, "'f16', 'bf16' or 'f32'");
  return expect({F32}, "'f32'");
}

llvm::Expected<Call> Call::get(const SwaAttentionOptions &options,
                               ArrayRef<SwaOperand> operands) {
  Call call(options);
  for (const SwaOperand &operand : operands) {
    if (operand.role < 0 || operand.role >= SwaNumRoles ||
        operand.element < 0 ||
        operand.element > static_cast<int>(ElementType::I64) ||
        operand.value.rank < 0 || operand.value.rank > SWA_MAX_RANK)
      return refuse("operand {0} has no valid role, element type or rank",
                    &operand - operands.data());
    call.operands[operand.role] = &operand;
  }
  for (SwaRole role : {SwaQ, SwaK, SwaV, SwaOut})
    if (!call[role])
      return refuse("'{0}' is missing; expected an array", kRoles[role].name);
  for (auto [first, second] :
       {std::pair{SwaCuSeqlensQ, SwaCuSeqlensK}, {SwaKAnchor, SwaVAnchor}})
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

static StringRef getEnvironment(const char *name, StringRef otherwise) {
  StringRef value = std::getenv(name);
  return value.empty() ? otherwise : value;
}

llvm::Expected<Target> Call::getTarget() const {
  if (int device = operands[SwaQ]->device; device != SwaHost)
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

/// Head counts and head sizes shape the code. Batch and lengths do not.
bool Call::isStatic(const SwaOperand &operand, int dim) const {
  switch (kRoles[operand.role].form) {
  case Form::Rows:
    return dim == getHeadDim(operand) || dim == operand.value.rank - 1;
  case Form::Lse:
    return dim == operand.value.rank - 2;
  case Form::PerSequence:
    return false;
  case Form::PerHead:
    return true;
  }
  llvm_unreachable("unknown form");
}

std::optional<int64_t> Call::getExpectedQueries(const Target &target) const {
  const SwaOperand &q = *operands[SwaQ];
  if (target.kind == Target::Kind::CPU || q.value.rank < 3)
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
  key.append({chunk, llvm::bit_cast<int64_t>(softcap),
              llvm::bit_cast<int64_t>(scale), hasChunk, hasSoftcap, hasScale,
              causal, headsFirst, getExpectedQueries(target).value_or(0)});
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

Type Call::getType(MLIRContext *context, const SwaOperand &operand) const {
  Type element = mlir::swa::getType(context, getElement(operand));
  if (operand.isScalar)
    return element.isF32() ? element : IndexType::get(context);
  SmallVector<int64_t> shape;
  for (int dim : llvm::seq(operand.value.rank))
    shape.push_back(isStatic(operand, dim) ? operand.value.sizes[dim]
                                           : ShapedType::kDynamic);
  if (kRoles[operand.role].form != Form::Rows || shape.empty())
    return MemRefType::get(shape, element);
  SmallVector<int64_t> strides(shape.size(), ShapedType::kDynamic);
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

llvm::Expected<CallFunction> Call::buildFunction(const Target &target) const {
  if (target.kind != Target::Kind::CPU &&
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
  auto func =
      func::FuncOp::create(b, "attention", b.getFunctionType(types, {}));
  b.setInsertionPointToStart(func.addEntryBlock());

  FailureOr<Signature> signature;
  {
    DiagnosticCollector diagnostics(context.get());
    AttentionOp::Properties properties{};
    for (auto [size, operand] :
         llvm::zip_equal(properties.operandSegmentSizes, operands))
      size = operand != nullptr;
    properties.mask = getMask(b.getLoc(), options);
    if (options.headsFirst)
      properties.layout = b.getAttr<LayoutAttr>(Layout::BHSD);
    if (options.hasScale)
      properties.scale = b.getF64FloatAttr(options.scale);
    if (options.hasSoftcap)
      properties.softcap = b.getF64FloatAttr(options.softcap);
    if (std::optional<int64_t> queries = getExpectedQueries(target))
      properties.expected_queries = b.getI64IntegerAttr(*queries);
    AttentionOp::create(b, TypeRange(), func.getArguments(), properties);
    func::ReturnOp::create(b);

    if (properties.mask && succeeded(verify(*module)))
      signature = Signature::get(func);
    if (failed(signature)) {
      StringRef message = diagnostics.getMessages();
      message.consume_front("'swa.attention' op ");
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
    if (operand.isScalar ||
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
  return CallError::blame(signature.check(arguments));
}
