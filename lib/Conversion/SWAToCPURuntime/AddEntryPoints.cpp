//===- AddEntryPoints.cpp - Call functions with an array of SwaArgument ---===//

#include "swa/CPU/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Runtime/Argument.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <cstddef>

namespace mlir::swa {
#define GEN_PASS_DEF_ADDENTRYPOINTSPASS
#include "swa/CPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

static bool fitsArgument(Type type) {
  if (auto array = dyn_cast<MemRefType>(type))
    return array.isStrided() && array.getRank() <= SWA_MAX_RANK &&
           array.getElementType().isIntOrIndexOrFloat() &&
           !array.getMemorySpace();
  return type.isSignlessIntOrIndex() || type.isF32();
}

/// Reads entry `number` of the array at `arguments` as a value of `type`.
static Value readArgument(ImplicitLocOpBuilder &b,
                          const LLVMTypeConverter &converter, Value arguments,
                          size_t number, Type type) {
  Type pointer = arguments.getType(), i64 = b.getI64Type();
  auto read = [&](Type field, size_t offset) -> Value {
    auto bytes = static_cast<int32_t>(number * sizeof(SwaArgument) + offset);
    return LLVM::LoadOp::create(b, field,
                                LLVM::GEPOp::create(b, pointer, b.getI8Type(),
                                                    arguments,
                                                    LLVM::GEPArg(bytes)));
  };
  if (type.isF32())
    return read(type, offsetof(SwaArgument, real));
  auto array = dyn_cast<MemRefType>(type);
  if (!array)
    return Expr(b, read(i64, offsetof(SwaArgument, integer))).to(type);

  // `data` is the first element, but accesses add the offset in the type.
  int64_t offset = array.getStridesAndOffset().second;
  if (ShapedType::isDynamic(offset))
    offset = 0;
  Value base = read(pointer, offsetof(SwaArgument, data));
  if (offset != 0)
    base = LLVM::GEPOp::create(
        b, pointer, converter.convertType(array.getElementType()), base,
        ValueRange{arith::ConstantIntOp::create(b, -offset, 64)});

  SmallVector<Value> fields = {base, base,
                               arith::ConstantIntOp::create(b, offset, 64)};
  for (size_t list :
       {offsetof(SwaArgument, sizes), offsetof(SwaArgument, strides)})
    for (int64_t dim = 0; dim < array.getRank(); ++dim)
      fields.push_back(read(i64, list + dim * sizeof(int64_t)));
  Value descriptor =
      MemRefDescriptor::pack(b, b.getLoc(), converter, array, fields);
  return UnrealizedConversionCastOp::create(b, type, descriptor).getResult(0);
}

static LogicalResult checkSignature(func::FuncOp func) {
  if (func.getNumResults() != 0)
    return func.emitOpError() << "returns " << func.getResultTypes()
                              << "; expected results in memref arguments";
  for (auto [number, type] : llvm::enumerate(func.getArgumentTypes()))
    if (!fitsArgument(type))
      return func.emitOpError()
             << "argument " << number << " is " << type << "; expected a "
             << "strided memref of rank " << SWA_MAX_RANK << " or less, an "
             << "integer, an index or an f32";
  return success();
}

namespace {
struct AddEntryPoints : swa::impl::AddEntryPointsPassBase<AddEntryPoints> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    LLVMTypeConverter converter(&getContext());
    SymbolTableCollection tables;
    SymbolUserMap users(tables, module);

    SmallVector<std::pair<std::string, func::FuncOp>> entries;
    for (auto func : llvm::to_vector(module.getOps<func::FuncOp>())) {
      if (func.isExternal())
        continue;
      if (func.isPublic()) {
        if (failed(checkSignature(func)))
          return signalPassFailure();
        entries.emplace_back((kEntryPrefix + func.getName()).str(), func);
      }
      auto name = StringAttr::get(&getContext(), "swa.body." + func.getName());
      users.replaceAllUsesWith(func, name);
      func.setName(name);
      func.setPrivate();
    }

    for (auto &[name, func] : entries) {
      ImplicitLocOpBuilder b(func.getLoc(), &getContext());
      b.setInsertionPointAfter(func);
      auto wrapper = func::FuncOp::create(
          b, name, b.getFunctionType(b.getType<LLVM::LLVMPointerType>(), {}));
      b.setInsertionPointToStart(wrapper.addEntryBlock());
      SmallVector<Value> operands;
      for (auto [number, type] : llvm::enumerate(func.getArgumentTypes()))
        operands.push_back(
            readArgument(b, converter, wrapper.getArgument(0), number, type));
      func::CallOp::create(b, func, operands);
      func::ReturnOp::create(b);
    }
  }
};
} // namespace
