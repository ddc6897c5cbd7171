//===- ConvertThreadsToLLVM.cpp - Thread-level IR to llvm and nvvm --------===//

#include "swa/Conversion/GPU/Passes.h"
#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/VectorRewritePatterns.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::swa {
#define GEN_PASS_DEF_CONVERTTHREADSTOLLVMPASS
#include "swa/Conversion/GPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

static SmallVector<Value> unpack(ImplicitLocOpBuilder &b, Value value) {
  if (!isa<VectorType>(value.getType()))
    return {value};
  return vector::ToElementsOp::create(b, value).getElements();
}

static Value pack(ImplicitLocOpBuilder &b, Type type, ValueRange elements) {
  if (!isa<VectorType>(type))
    return elements.front();
  return vector::FromElementsOp::create(b, type, elements);
}

static StringRef getConstraint(Type type) {
  return type.isF32() ? "f" : type.isInteger(64) ? "l" : "r";
}

/// One piece of inline assembly whose results are the elements of `type`. They
/// are `$0` and up, and start as `tied` if that is given. `inputs` follow them.
static Value buildAssembly(ImplicitLocOpBuilder &b, StringRef text,
                           VectorType type, ValueRange inputs, Value tied) {
  SmallVector<Type> results(type.getNumElements(), type.getElementType());
  SmallVector<std::string> constraints(
      results.size(), ("=" + getConstraint(type.getElementType())).str());
  SmallVector<Value> operands(inputs);
  for (Value input : inputs)
    constraints.emplace_back(getConstraint(input.getType()));
  if (tied) {
    for (auto [index, element] : llvm::enumerate(unpack(b, tied))) {
      operands.push_back(element);
      constraints.push_back(std::to_string(index));
    }
  }
  constraints.emplace_back("~{memory}");

  Value result =
      LLVM::InlineAsmOp::create(
          b,
          results.size() == 1
              ? results.front()
              : LLVM::LLVMStructType::getLiteral(b.getContext(), results),
          operands, text, llvm::join(constraints, ","),
          /*has_side_effects=*/true, /*is_align_stack=*/false,
          LLVM::TailCallKind::None, nullptr, nullptr)
          .getRes();
  if (results.size() == 1)
    return pack(b, type, result);
  return pack(b, type,
              llvm::map_to_vector(
                  llvm::seq(std::ssize(results)), [&](int64_t index) -> Value {
                    return LLVM::ExtractValueOp::create(b, result, index);
                  }));
}

/// `{$first, ...}`, with `count` operands.
static std::string listOperands(int64_t first, int64_t count) {
  auto names =
      llvm::map_to_vector(llvm::seq(first, first + count),
                          [](int64_t i) { return "$" + llvm::itostr(i); });
  return "{" + llvm::join(names, ", ") + "}";
}

static LogicalResult lowerWgmma(nvx::WgmmaOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  int64_t sums = op.getType().getNumElements();
  SmallVector<Value> inputs = unpack(b, op.getA());
  bool inRegisters = inputs.size() > 1;
  inputs.push_back(op.getB());
  // The last operands say whether to add to the sums, give both factors a
  // positive sign, and say for those in shared memory how they lie.
  std::string text = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, ${4}, "
      "{5}, "
      "1, 1, {6}{7};",
      2 * sums, op.getElementType().isF16() ? "f16" : "bf16",
      listOperands(0, sums),
      inRegisters ? listOperands(sums, 4) : "$" + llvm::itostr(sums),
      sums + std::ssize(inputs) - 1, op.getAcc() ? 1 : 0,
      inRegisters       ? ""
      : op.getAMMajor() ? "1, "
                        : "0, ",
      op.getBNMajor() ? 1 : 0);
  rewriter.replaceOp(op,
                     buildAssembly(b, text, op.getType(), inputs, op.getAcc()));
  return success();
}

static LogicalResult lowerPin(nvx::PinOp op, PatternRewriter &rewriter) {
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  rewriter.replaceOp(op,
                     buildAssembly(b, "", op.getType(), {}, op.getSource()));
  return success();
}

namespace {
/// Replaces an f32 op with an intrinsic on each element.
template <typename OpTy>
struct ToIntrinsic : OpRewritePattern<OpTy> {
  ToIntrinsic(MLIRContext *context, StringRef name)
      : OpRewritePattern<OpTy>(context, /*benefit=*/2), name(name) {}

  LogicalResult matchAndRewrite(OpTy op,
                                PatternRewriter &rewriter) const override {
    if (!getElementTypeOrSelf(op.getType()).isF32())
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return unpack(b, operand); });
    SmallVector<Value> results;
    for (size_t i = 0; i < operands.front().size(); ++i)
      results.push_back(
          LLVM::CallIntrinsicOp::create(
              b, b.getF32Type(), b.getStringAttr(name),
              llvm::map_to_vector(operands,
                                  [&](auto &elements) { return elements[i]; }))
              .getResult(0));
    rewriter.replaceOp(op, pack(b, op.getType(), results));
    return success();
  }

  StringRef name;
};
} // namespace

/// The backend has an instruction only for the approximate `tanh`.
static LogicalResult lowerTanh(math::TanhOp op, PatternRewriter &rewriter) {
  rewriter.replaceOpWithNewOp<LLVM::TanhOp>(op, op.getType(), op.getOperand(),
                                            LLVM::FastmathFlags::afn);
  return success();
}

/// Widens fp8 that was loaded as bytes, a pair at a time. Every such value is
/// exact in f16, and from there in bf16.
static LogicalResult lowerWiden(arith::ExtFOp op, PatternRewriter &rewriter) {
  auto bytes = op.getIn().getDefiningOp<arith::BitcastOp>();
  auto narrow = dyn_cast<VectorType>(op.getIn().getType());
  if (!bytes || !narrow || narrow.getNumElements() % 2 != 0 ||
      !isa<Float8E5M2Type, Float8E4M3FNType>(narrow.getElementType()))
    return failure();
  ImplicitLocOpBuilder b(op.getLoc(), rewriter);
  SmallVector<Value> halves;
  for (int64_t first = 0; first < narrow.getNumElements(); first += 2) {
    Value pair = vector::ExtractStridedSliceOp::create(
        b, bytes.getIn(), ArrayRef(first), ArrayRef<int64_t>(2),
        ArrayRef<int64_t>(1));
    llvm::append_range(
        halves, unpack(b, NVVM::ConvertF8x2ToF16x2Op::create(
                              b, VectorType::get(2, b.getF16Type()), pair,
                              /*relu=*/false, narrow.getElementType())));
  }
  Value wide = pack(b, narrow.clone(b.getF16Type()), halves);
  if (wide.getType() != op.getType())
    wide = b.createOrFold<arith::ExtFOp>(narrow.clone(b.getF32Type()), wide);
  if (wide.getType() != op.getType())
    wide = arith::TruncFOp::create(b, op.getType(), wide);
  rewriter.replaceOp(op, wide);
  return success();
}

namespace {
struct ConvertThreadsToLLVM
    : swa::impl::ConvertThreadsToLLVMPassBase<ConvertThreadsToLLVM> {
  void runOnOperation() override {
    MLIRContext *context = &getContext();
    RewritePatternSet instructions(context);
    instructions.add(lowerWgmma);
    instructions.add(lowerPin);
    instructions.add(lowerTanh);
    instructions.add(lowerWiden);
    instructions.add<ToIntrinsic<math::Exp2Op>>(context,
                                                "llvm.nvvm.ex2.approx.ftz.f32");
    instructions.add<ToIntrinsic<math::Log2Op>>(context,
                                                "llvm.nvvm.lg2.approx.ftz.f");
    instructions.add<ToIntrinsic<arith::DivFOp>>(context,
                                                 "llvm.nvvm.div.approx.ftz.f");
    walkAndApplyPatterns(getOperation(), std::move(instructions));

    LLVMTypeConverter types(context);
    RewritePatternSet patterns(context);
    populateSCFToControlFlowConversionPatterns(patterns);
    arith::populateArithToLLVMConversionPatterns(types, patterns);
    cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
    populateMathToLLVMConversionPatterns(types, patterns);
    ub::populateUBToLLVMConversionPatterns(types, patterns);
    vector::populateVectorInsertExtractStridedSliceTransforms(patterns);
    populateVectorToLLVMConversionPatterns(types, patterns);
    populateNVVMToLLVMConversionPatterns(patterns);

    LLVMConversionTarget target(*context);
    target.addLegalOp<gpu::GPUModuleOp>();
    target.addDynamicallyLegalDialect<NVVM::NVVMDialect>([](Operation *op) {
      auto builder = dyn_cast<NVVM::BasicPtxBuilderInterface>(op);
      return !builder || builder.hasIntrinsic();
    });
    ConversionConfig config;
    config.allowPatternRollback = false;
    if (failed(applyFullConversion(getOperation(), target, std::move(patterns),
                                   config)))
      signalPassFailure();
  }
};
} // namespace
