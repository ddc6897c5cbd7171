//===- Signature.cpp - What a function may be called with -----------------===//

#include "swa/Execution/Signature.h"

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Execution/Errors.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "llvm/ADT/StringMap.h"

using namespace mlir;
using namespace mlir::swa;

SmallVector<Operation *> mlir::swa::getWholeOps(func::FuncOp func) {
  SmallVector<Operation *> ops;
  func.walk([&](Operation *op) {
    if (isa<AttentionOpInterface, AppendOp, linalg::MatmulOp>(op))
      ops.push_back(op);
  });
  return ops;
}

std::optional<unsigned> mlir::swa::getArgumentNumber(Value value) {
  auto argument = dyn_cast_if_present<BlockArgument>(value);
  if (argument && argument.getOwner()->isEntryBlock() &&
      isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    return argument.getArgNumber();
  return std::nullopt;
}

static FailureOr<Parameter> getParameter(BlockArgument argument) {
  Type type = argument.getType();
  Parameter parameter{};
  parameter.name = "arg" + std::to_string(argument.getArgNumber());
  auto refuse = [&](const Twine &expected) {
    return emitError(argument.getLoc())
           << "argument " << argument.getArgNumber() << " has type " << type
           << "; expected " << expected;
  };

  auto shaped = dyn_cast<ShapedType>(type);
  Type scalar = shaped ? shaped.getElementType() : type;
  std::optional<ElementType> element =
      scalar.isIndex() ? ElementType::I64 : getElementType(scalar);
  if (!isa<MemRefType, RankedTensorType>(type)) {
    if (shaped || !element || (isFloat(*element) && !type.isF32()))
      return refuse("a ranked memref or tensor, 'index', an integer or 'f32'");
    parameter.kind =
        type.isF32() ? Parameter::Kind::Float : Parameter::Kind::Integer;
    parameter.element = *element;
    return parameter;
  }

  if (!element)
    return refuse("floats or integers of 8 to 64 bits");
  if (shaped.getRank() > SWA_MAX_RANK)
    return refuse("a rank of at most " + Twine(SWA_MAX_RANK));
  auto memref = dyn_cast<MemRefType>(type);
  if (!memref)
    memref = MemRefType::get(shaped.getShape(), scalar);
  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(memref.getStridesAndOffset(strides, offset)))
    return refuse("a strided layout");

  parameter.kind = Parameter::Kind::Array;
  parameter.element = *element;
  parameter.isContiguous = memref.getLayout().isIdentity();
  for (auto [dim, stride] : llvm::enumerate(strides))
    parameter.dims.push_back({shaped.getDimSize(dim), stride,
                              parameter.name + "." + std::to_string(dim)});
  return parameter;
}

static SmallVector<Extent> getExtents(Operation *wholeOp) {
  if (auto attention = dyn_cast<AttentionOpInterface>(wholeOp))
    return attention.getExtents();
  if (auto append = dyn_cast<AppendOp>(wholeOp))
    return append.getExtents();
  auto op = cast<linalg::MatmulOp>(wholeOp);
  constexpr StringLiteral kOperands[] = {"a", "b", "c"};
  constexpr StringLiteral kLoops[] = {"m", "n", "k"};
  SmallVector<Extent> extents;
  for (auto [operand, name, map] :
       llvm::zip(op->getOperands(), kOperands, op.getIndexingMapsArray()))
    for (unsigned dim : llvm::seq(map.getNumResults()))
      extents.push_back({kLoops[map.getDimPosition(dim)], operand, name, dim});
  return extents;
}

void Signature::addRoles(Operation *op) {
  auto find = [&](Value value) {
    std::optional<unsigned> number = getArgumentNumber(value);
    return number ? &parameters[*number] : nullptr;
  };
  // An argument that feeds several operands is named after the first.
  auto name = [&](Value value, StringRef name) {
    Parameter *parameter = find(value);
    if (parameter && StringRef(parameter->name).starts_with("arg") &&
        llvm::none_of(parameters, [&](const Parameter &other) {
          return other.name == name;
        }))
      parameter->name = name;
  };

  auto attention = dyn_cast<AttentionOpInterface>(op);
  llvm::StringMap<std::pair<unsigned, unsigned>> sources;
  for (const Extent &extent : getExtents(op)) {
    std::optional<unsigned> number = getArgumentNumber(extent.array);
    if (!number)
      continue;
    name(extent.array, extent.arrayName);
    Dimension &dim = parameters[*number].dims[extent.dim];
    dim.name = extent.name;
    dim.excess = extent.excess;
    dim.mayBeEmpty = extent.name != "chunks" && extent.name != "parts";
    auto [source, isNew] =
        sources.try_emplace(extent.name, *number, extent.dim);
    if (!isNew)
      rules.equalities.push_back(
          {*number, extent.dim, source->second.first, source->second.second});
  }

  for (Value init : cast<DestinationStyleOpInterface>(op).getDpsInits())
    if (Parameter *parameter = find(init))
      parameter->isOutput = true;
  if (auto append = dyn_cast<AppendOp>(op)) {
    name(append.getKScale(), "k_scale");
    name(append.getVScale(), "v_scale");
  }
  if (!attention)
    return;
  for (auto [value, operand] :
       {std::pair<Value, StringRef>{attention.getQStart(), "q_start"},
        {attention.getKvLen(), "kv_len"},
        {attention.getKvFirst(), "kv_first"}}) {
    name(value, operand);
    if (Parameter *parameter = find(value))
      parameter->isPosition = true;
  }
  name(attention.getKScale(), "k_scale");
  name(attention.getVScale(), "v_scale");
}

static ::swa::ArgumentRules::Argument getRule(const Parameter &parameter) {
  static_assert(::swa::ArgumentRules::kDynamic == ShapedType::kDynamic);
  bool isArray = parameter.kind == Parameter::Kind::Array;
  int64_t bytes = getBytes(parameter.element);
  int64_t most =
      isArray || parameter.isPosition ? kMaxPosition : llvm::maxIntN(8 * bytes);
  int64_t least = parameter.isPosition ? -most : -most - 1;
  return {.name = parameter.name,
          .least = isArray ? 0 : least,
          .most = most,
          .isInteger = parameter.kind == Parameter::Kind::Integer,
          .isArray = isArray,
          .elementName = getName(parameter.element).str(),
          .elementBytes = bytes,
          .dims = {parameter.dims.begin(), parameter.dims.end()},
          .isContiguous = parameter.isContiguous,
          .isOutput = parameter.isOutput};
}

FailureOr<Signature> Signature::get(func::FuncOp func) {
  if (func.isExternal())
    return func.emitOpError() << "has no body to run";
  for (Type type : func.getResultTypes())
    if (!isa<RankedTensorType>(type))
      return func.emitOpError()
             << "returns " << type << "; expected results in array arguments";
  Signature signature;
  for (BlockArgument argument : func.getArguments()) {
    FailureOr<Parameter> parameter = getParameter(argument);
    if (failed(parameter))
      return failure();
    signature.parameters.push_back(std::move(*parameter));
  }
  for (Operation *op : getWholeOps(func))
    signature.addRoles(op);
  for (const Parameter &parameter : signature.parameters)
    signature.rules.arguments.push_back(getRule(parameter));
  return signature;
}

llvm::Error Signature::check(ArrayRef<SwaArgument> arguments) const {
  return toError(rules.check(arguments));
}
