//===- Results.cpp - Reading the launch plan and the PTX of lowered IR ----===//

#include "swa/Compiler/Pipelines.h"
#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using ::swa::KernelParameter;

static KernelParameter::Kind getKind(wg::ParameterKind kind) {
  switch (kind) {
  case wg::ParameterKind::Integer:
    return KernelParameter::Kind::Integer;
  case wg::ParameterKind::Float:
    return KernelParameter::Kind::Float;
  case wg::ParameterKind::Pointer:
    return KernelParameter::Kind::Pointer;
  case wg::ParameterKind::Size:
    return KernelParameter::Kind::Size;
  case wg::ParameterKind::Stride:
    return KernelParameter::Kind::Stride;
  case wg::ParameterKind::TensorMap:
    return KernelParameter::Kind::TensorMap;
  }
  llvm_unreachable("unknown kind of parameter");
}

/// Restates `attr` in terms of the function's own arguments.
static FailureOr<KernelParameter> getParameter(wg::LaunchOp launch,
                                               wg::ParameterAttr attr) {
  KernelParameter parameter{
      getKind(attr.getKind()), 0, {}, {}, attr.getSwizzle().value_or(0)};
  if (std::optional<unsigned> dim = attr.getDim())
    parameter.dims = {*dim};
  if (DenseI64ArrayAttr box = attr.getBox()) {
    llvm::append_range(parameter.box, box.asArrayRef());
    llvm::append_range(parameter.dims, llvm::seq<unsigned>(box.size()));
  }

  Value value = launch.getOperand(attr.getOperand());
  while (Operation *view = value.getDefiningOp()) {
    if (auto transpose = dyn_cast<memref::TransposeOp>(view))
      for (unsigned &dim : parameter.dims)
        dim = transpose.getPermutation().getDimPosition(dim);
    else if (!isa<memref::CastOp>(view))
      return view->emitOpError()
             << "makes an operand of a kernel; expected an "
             << "argument of the function, or its transpose";
    value = view->getOperand(0);
  }
  parameter.argument = cast<BlockArgument>(value).getArgNumber();
  return parameter;
}

FailureOr<::swa::LaunchPlan> mlir::swa::getLaunchPlan(func::FuncOp func) {
  if (!func.getBody().hasOneBlock())
    return func.emitOpError() << "expected a body of one block";
  ::swa::LaunchPlan plan;
  for (Operation &op : func.front().without_terminator()) {
    if (isMemoryEffectFree(&op))
      continue;
    auto launch = dyn_cast<wg::LaunchOp>(op);
    if (!launch || !launch.getPlanAttr())
      return op.emitOpError()
             << "needs host code, which an artifact does not hold; expected "
             << "only attention, or the pipeline 'swa-lower-to-gpu'";
    wg::PlanAttr attr = launch.getPlanAttr();
    ::swa::KernelLaunch &entry = plan.emplace_back();
    entry.kernel = launch.getKernel().getLeafReference().str();
    entry.threads = attr.getThreads();
    entry.sharedBytes = attr.getSharedBytes();
    entry.blocksPerMultiprocessor = attr.getBlocks();
    entry.overlapsPrevious = attr.getOverlaps();
    for (wg::ParameterAttr parameterAttr : attr.getParameters()) {
      FailureOr<KernelParameter> parameter =
          getParameter(launch, parameterAttr);
      if (failed(parameter))
        return failure();
      entry.parameters.push_back(*parameter);
    }
  }
  return plan;
}

FailureOr<StringRef> mlir::swa::getPTX(ModuleOp module) {
  auto binaries = llvm::to_vector(module.getOps<gpu::BinaryOp>());
  if (binaries.size() != 1)
    return module.emitError() << "the module has " << binaries.size()
                              << " modules of kernels; expected one";
  return cast<gpu::ObjectAttr>(binaries.front().getObjects()[0])
      .getObject()
      .getValue();
}
