//===- Explain.cpp - What the compiler makes of a call --------------------===//

#include "Call.h"

#include "swa/Compiler/Pipelines.h"
#include "swa/Execution/Errors.h"
#include "swa/Explain/Picture.h"
#include "swa/Explain/Trace.h"

#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::swa;

static llvm::Expected<Target> chooseTarget(const Call &call, StringRef name) {
  if (name == "cpu")
    return Target::getCPU();
  // Nothing runs, so the simulator can stand for a GPU that is not there.
  if (!name.empty())
    return Target::getSimulator(name);
  llvm::Expected<Target> target = call.getTarget();
  if (target && target->kind == Target::Kind::CPU &&
      getElement(*call[SwaQ]) != ElementType::F32)
    return Target::getSimulator(getChosenChip(kDefaultChip));
  return target;
}

/// Checks the sizes. Nothing is read, so the arrays may lie anywhere or
/// nowhere.
static llvm::Error checkSizes(const Call &call, const Signature &signature) {
  int64_t somewhere = 0;
  Call::Arguments arguments = call.getArguments();
  for (SwaArgument &array : arguments) {
    array.data = &somewhere;
    uint64_t stride = 1;
    for (int dim = array.rank - 1; dim >= 0; stride *= array.sizes[dim--])
      array.strides[dim] = stride;
  }
  return CallError::blame(signature.check(arguments));
}

/// Lists may be on a device, so only scalars count.
static PictureSizes getPictureSizes(const Call &call) {
  auto getScalar = [&](SwaRole role) -> std::optional<int64_t> {
    if (call[role] && call[role]->isScalar)
      return call[role]->value.integer;
    return std::nullopt;
  };
  return {call.getLength(SwaQ), getScalar(SwaKvLen).value_or(call.countSlots()),
          getScalar(SwaQStart), getScalar(SwaKvFirst).value_or(0),
          call.getLength(SwaKAnchor)};
}

static FailureOr<llvm::json::Object>
describe(ModuleOp module, const Target &target, const PictureSizes &sizes) {
  llvm::json::Array ir{
      llvm::json::Array{"input", llvm::formatv("{0}\n", module)}};
  FailureOr<AttentionOp> op = scheduleAttention(module, target.chip);
  if (failed(op))
    return failure();
  FailureOr<Picture> picture = drawTiles(*op, sizes);
  if (failed(picture))
    return failure();
  llvm::json::Object result{
      {"target", target.chip},
      {"schedule", llvm::formatv("{0}", op->getScheduleAttr())},
      {"ptx", nullptr},
      {"svg", std::move(picture->svg)},
      {"wasted_share", picture->wastedShare}};

  FailureOr<std::vector<Stage>> stages = traceLowering(module, target.chip);
  if (failed(stages))
    return failure();
  for (Stage &stage : *stages)
    ir.push_back(llvm::json::Array{std::move(stage.pass), std::move(stage.ir)});
  result["ir"] = std::move(ir);
  if (target.kind == Target::Kind::CPU)
    return result;
  FailureOr<StringRef> ptx = getPTX(module);
  if (failed(ptx))
    return failure();
  result["ptx"] = ptx->str();
  return result;
}

llvm::Expected<std::string> mlir::swa::explain(const Call &call,
                                               StringRef targetName) {
  llvm::Expected<Target> target = chooseTarget(call, targetName);
  if (!target)
    return target.takeError();
  llvm::Expected<CallFunction> function = call.buildFunction(*target);
  if (!function)
    return function.takeError();
  if (llvm::Error error = checkSizes(call, function->signature))
    return error;

  DiagnosticCollector diagnostics(function->context.get());
  FailureOr<llvm::json::Object> result =
      describe(*function->module, *target, getPictureSizes(call));
  if (failed(result))
    return CallError::blame(diagnostics.toError());
  return llvm::formatv("{0}", llvm::json::Value(std::move(*result))).str();
}
