//===- LaunchesToCalls.cpp - Launch kernels through the runtime library ---===//

#include "swa/Compiler/Pipelines.h"
#include "swa/Conversion/Host/Passes.h"
#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <cstddef>

namespace mlir::swa {
#define GEN_PASS_DEF_CONVERTLAUNCHESTOCALLSPASS
#include "swa/Conversion/Host/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

FailureOr<::swa::Artifact> mlir::swa::getArtifact(func::FuncOp launcher) {
  ::swa::Artifact artifact;
  auto bytes = launcher->getAttrOfType<StringAttr>(kSignatureAttr);
  if (!bytes || ::swa::Artifact::read(bytes.getValue(), artifact).failed() ||
      artifact.rules.arguments.size() != launcher.getNumArguments() ||
      launcher.getNumResults() != 0)
    return launcher.emitOpError()
           << "has a '" << kSignatureAttr << "' that does not fit; expected "
           << "the one that 'swa-outline-launches' wrote";
  FailureOr<::swa::LaunchPlan> plan = getLaunchPlan(launcher);
  if (failed(plan))
    return failure();
  artifact.plan = std::move(*plan);
  return artifact;
}

/// Fills entry `number` of the `SwaArgument`s at `arguments`.
static void writeArgument(ImplicitLocOpBuilder &b,
                          const LLVMTypeConverter &converter, Value arguments,
                          size_t number, Value value) {
  auto write = [&](Value field, size_t offset) {
    auto bytes = static_cast<int32_t>(number * sizeof(SwaArgument) + offset);
    LLVM::StoreOp::create(b, field,
                          LLVM::GEPOp::create(b, arguments.getType(),
                                              b.getI8Type(), arguments,
                                              LLVM::GEPArg(bytes)));
  };
  if (value.getType().isF32())
    return write(value, offsetof(SwaArgument, real));
  auto type = dyn_cast<MemRefType>(value.getType());
  if (!type)
    return write(Expr(b, value).to(b.getI64Type()),
                 offsetof(SwaArgument, integer));

  MemRefDescriptor array(
      UnrealizedConversionCastOp::create(b, converter.convertType(type), value)
          .getResult(0));
  write(array.bufferPtr(b, b.getLoc(), converter, type),
        offsetof(SwaArgument, data));
  auto bytes = static_cast<int64_t>(
      DataLayout().getTypeSize(type.getElementType()).getFixedValue());
  write(arith::ConstantIntOp::create(b, bytes, 32),
        offsetof(SwaArgument, elementBytes));
  write(arith::ConstantIntOp::create(b, type.getRank(), 32),
        offsetof(SwaArgument, rank));
  for (unsigned dim : llvm::seq<unsigned>(type.getRank())) {
    write(array.size(b, b.getLoc(), dim),
          offsetof(SwaArgument, sizes) + dim * sizeof(int64_t));
    write(array.stride(b, b.getLoc(), dim),
          offsetof(SwaArgument, strides) + dim * sizeof(int64_t));
  }
}

namespace {
class LauncherConverter {
public:
  LauncherConverter(ModuleOp module, StringRef ptx)
      : b(module.getLoc(), module.getContext()), symbols(module),
        converter(module.getContext()),
        image(addBytes("swa.kernels", (ptx + Twine('\0')).str())) {}

  LogicalResult convert(func::FuncOp launcher);

private:
  LLVM::GlobalOp addGlobal(const Twine &name, Type type, Attribute value,
                           bool isConstant);
  LLVM::GlobalOp addBytes(const Twine &name, StringRef bytes) {
    return addGlobal(name,
                     LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
                     b.getStringAttr(bytes), /*isConstant=*/true);
  }

  ImplicitLocOpBuilder b;
  SymbolTable symbols;
  LLVMTypeConverter converter;
  LLVM::GlobalOp image;
};

struct ConvertLaunchesToCalls
    : mlir::swa::impl::ConvertLaunchesToCallsPassBase<ConvertLaunchesToCalls> {
  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

  static LogicalResult convert(ModuleOp module);
};
} // namespace

LLVM::GlobalOp LauncherConverter::addGlobal(const Twine &name, Type type,
                                            Attribute value, bool isConstant) {
  OpBuilder detached(b.getContext());
  auto global =
      LLVM::GlobalOp::create(detached, b.getLoc(), type, isConstant,
                             LLVM::Linkage::Internal, name.str(), value);
  symbols.insert(global);
  return global;
}

LogicalResult LauncherConverter::convert(func::FuncOp launcher) {
  FailureOr<::swa::Artifact> artifact = getArtifact(launcher);
  if (failed(artifact))
    return failure();
  for (Type type : launcher.getArgumentTypes())
    if (isa<MemRefType>(type) ? !converter.convertType(type)
                              : !type.isSignlessIntOrIndex() && !type.isF32())
      return launcher.emitOpError() << "takes " << type << "; expected a "
                                    << "strided memref, an integer or an f32";
  b.setLoc(launcher.getLoc());
  Type pointer = b.getType<LLVM::LLVMPointerType>(), i64 = b.getI64Type();
  FailureOr<LLVM::LLVMFuncOp> run =
      LLVM::lookupOrCreateFn(b, symbols.getOp(), kRunKernelsSymbol,
                             {pointer, pointer, pointer, i64, pointer},
                             b.getType<LLVM::LLVMVoidType>());
  if (failed(run))
    return failure();
  std::string bytes = artifact->write();
  LLVM::GlobalOp plan = addBytes(launcher.getName() + ".plan", bytes);
  LLVM::GlobalOp slot = addGlobal(launcher.getName() + ".slot", i64,
                                  b.getI64IntegerAttr(0), /*isConstant=*/false);

  launcher->removeAttr(kSignatureAttr);
  launcher.front().clear();
  b.setInsertionPointToStart(&launcher.front());
  auto getI64 = [&](size_t value) -> Value {
    return arith::ConstantIntOp::create(b, static_cast<int64_t>(value), 64);
  };
  Value arguments = LLVM::AllocaOp::create(
      b, pointer, b.getI8Type(),
      getI64(launcher.getNumArguments() * sizeof(SwaArgument)),
      alignof(SwaArgument));
  for (BlockArgument argument : launcher.getArguments())
    writeArgument(b, converter, arguments, argument.getArgNumber(), argument);
  LLVM::CallOp::create(b, *run,
                       ValueRange{LLVM::AddressOfOp::create(b, slot),
                                  LLVM::AddressOfOp::create(b, image),
                                  LLVM::AddressOfOp::create(b, plan),
                                  getI64(bytes.size()), arguments});
  func::ReturnOp::create(b);
  return success();
}

LogicalResult ConvertLaunchesToCalls::convert(ModuleOp module) {
  WalkResult strays = module.walk([](wg::LaunchOp launch) -> WalkResult {
    if (launch->getParentOp()->hasAttr(kSignatureAttr))
      return success();
    return launch.emitOpError() << "is not in a launcher; expected "
                                << "'swa-outline-launches' to have run";
  });
  SmallVector<func::FuncOp> launchers = getLaunchers(module);
  if (strays.wasInterrupted() || launchers.empty())
    return failure(strays.wasInterrupted());
  FailureOr<StringRef> ptx = getPTX(module);
  if (failed(ptx))
    return failure();
  LauncherConverter converter(module, *ptx);
  for (func::FuncOp launcher : launchers)
    if (failed(converter.convert(launcher)))
      return failure();
  (*module.getOps<gpu::BinaryOp>().begin()).erase();
  return success();
}
