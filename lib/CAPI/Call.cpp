//===- Call.cpp - One call of attention -----------------------------------===//

#include "Call.h"

#include "swa/Dialect/SWA/Utils/Segments.h"
#include "swa/Runtime/KernelParameters.h"

using namespace mlir;
using namespace mlir::swa;

llvm::Error CallError::blame(llvm::Error error) {
  if (!error)
    return error;
  return llvm::make_error<CallError>(SwaInvalidArgument,
                                     llvm::toString(std::move(error)));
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
  const FunctionRoles &roles = getRoles(function);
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

const SwaOperand *Call::findRows(SwaRole role) const {
  const SwaOperand *operand = operands[role];
  return operand && operand->value.rank >= 3 ? operand : nullptr;
}

int64_t Call::getLength(SwaRole role) const {
  const SwaOperand *operand = findRows(role);
  if (!operand)
    return 0;
  return operand->value
      .sizes[operand->value.rank == 4 ? 3 - getHeadDim(*operand) : 0];
}

int64_t Call::countHeads(SwaRole role) const {
  const SwaOperand *operand = findRows(role);
  return operand ? min(operand->value.sizes[getHeadDim(*operand)], kMaxPosition)
                 : 0;
}

int64_t Call::getHeadSize(SwaRole role) const {
  const SwaOperand *operand = findRows(role);
  return operand ? operand->value.sizes[operand->value.rank - 1] : 0;
}

int64_t Call::countSlots() const {
  int64_t length = getLength(function == Function::Append ? SwaKCache : SwaK);
  const SwaOperand *table = operands[SwaPageTable];
  return table ? limitCount(limitCount(length) *
                            limitCount(table->value.sizes[1]))
               : length;
}

bool Call::isEmpty() const {
  // Without queries there are still gradients to clear.
  if (function == Function::Backward)
    return false;
  return ::swa::isEmpty(
      operands[function == Function::Append ? SwaK : SwaOut]->value);
}

static StringRef getEnvironment(const char *name, StringRef otherwise) {
  StringRef value = std::getenv(name);
  return value.empty() ? otherwise : value;
}

llvm::Expected<Target> Call::getTarget() const {
  if (int device = getFirst().device; device != SwaHost)
    return Target::getGPU(device, getChosenChip());
  StringRef name = getEnvironment("SWA_TARGET", "cpu");
  if (name == "sim")
    return Target::getSimulator(getChosenChip(kDefaultChip));
  if (name != "cpu" && name != "auto")
    return refuse("SWA_TARGET is '{0}'; expected 'auto', 'cpu' or 'sim'", name);
  return Target::getCPU();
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
    if (operand.isScalar || takesAnyStrides(operand) || ::swa::isEmpty(array))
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
