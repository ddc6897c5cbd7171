//===- DistributeThreads.cpp - Warpgroups to the program of one thread ----===//

#include "Kernel.h"
#include "Overlap.h"

#include "swa/Conversion/GPU/Passes.h"
#include "swa/Dialect/NVX/IR/NVX.h"
#include "swa/Dialect/SWA/Utils/Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::swa {
#define GEN_PASS_DEF_DISTRIBUTETHREADSPASS
#include "swa/Conversion/GPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

//===----------------------------------------------------------------------===//
// What a kernel may hold
//===----------------------------------------------------------------------===//

static LogicalResult checkValue(Value value, bool isAmpere) {
  Type type = value.getType();
  auto tile = dyn_cast<RankedTensorType>(type);
  if (tile && (!getFragmentType(tile) ||
               (!isAmpere && tile.getDimSize(0) != kWarpgroupRows) ||
               (isa<FloatType>(tile.getElementType()) &&
                tile.getElementTypeBitWidth() == 8)))
    return emitError(value.getLoc())
           << "a tile in registers is " << type << "; expected "
           << kWarpgroupRows << (isAmpere ? " or 128" : "")
           << " rows of 1 or a multiple of 8 columns, and no "
           << "fp8";
  if (isa<MemRefType>(type))
    return emitError(value.getLoc())
           << "a kernel makes " << type << "; expected arrays to be arguments";
  return success();
}

static bool hasPlainReductions(scf::ParallelOp loop) {
  auto isPlain = [](Region &region) {
    Block &body = region.front();
    Operation *op = body.back().getOperand(0).getDefiningOp();
    return isa_and_present<arith::AddIOp, arith::MinSIOp>(op) &&
           op->getResult(0).getType().isInteger(32) &&
           std::ranges::is_permutation(llvm::to_vector(op->getOperands()),
                                       SmallVector<Value>(body.getArguments()));
  };
  return loop.getNumResults() == 0 ||
         (llvm::all_of(loop.getBody()->back().getRegions(), isPlain) &&
          !contains<memref::StoreOp, StoreOp>(loop));
}

static LogicalResult checkOp(Operation *op, bool isAmpere) {
  if (llvm::any_of(op->getResults(), [&](Value result) {
        return failed(checkValue(result, isAmpere));
      }))
    return failure();
  bool makesTile =
      llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
  Region *role = wg::getRole(op);
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    if (makesTile && !isa<SplatElementsAttr>(constant.getValue()))
      return op->emitOpError() << "holds different values; expected a splat";
  } else if (auto loop = dyn_cast<scf::ParallelOp>(op);
             loop && (loop.getNumLoops() != 1 || !hasPlainReductions(loop))) {
    return op->emitOpError()
           << "expected one dimension, and no reduction but "
           << "sums and minima of 'i32' in a body that only reads";
  } else if (isa<memref::StoreOp>(op) &&
             !op->getParentOfType<scf::ParallelOp>()) {
    return op->emitOpError() << "would run in every thread; expected it in an "
                             << "'scf.parallel'";
  } else if (isa<StoreOp, scf::ParallelOp>(op) && op->getNumResults() == 0 &&
             !(role && wg::isConsumer(role))) {
    return op->emitOpError() << "is not in the consumers of a 'wg.roles'";
  } else if (!role && !isa<wg::RingOp, wg::RolesOp>(op) &&
             !isMemoryEffectFree(op)) {
    return op->emitOpError() << "is outside the roles; expected only rings and "
                             << "arithmetic there";
  }
  if (auto roles = op->getParentOfType<wg::RolesOp>();
      isa<wg::DrawOp>(op) && !roles.getProducers().empty() &&
      (wg::isConsumer(role) || roles.isWidener(role)))
    return op->emitOpError() << "expected in a producer of one warp";
  auto store = dyn_cast<wg::StoreOp>(op);
  auto mma = dyn_cast<wg::MmaOp>(op);
  if (isAmpere &&
      (isa<wg::SignalOp, wg::WaitForOp>(op) || (store && store.getAdd()) ||
       (mma && mma.getTransposedLhs())))
    return op->emitOpError() << "needs the Hopper lowering in this form";
  if (auto slice = dyn_cast<SliceOp>(op);
      slice && (!slice.getColumns() || !getConstantIntValue(slice.getIndex())))
    return op->emitOpError() << "is of a tile in registers; expected it to "
                                "take columns at a constant index";
  if (auto dim = dyn_cast<memref::DimOp>(op);
      dim && static_cast<uint64_t>(dim.getConstantIndex().value_or(-1)) >=
                 static_cast<uint64_t>(
                     cast<ShapedType>(dim.getSource().getType()).getRank()))
    return op->emitOpError() << "expected a constant dimension of its array";
  if (isa<LoadOp, StoreOp, GatherOp, memref::LoadOp>(op))
    for (Type type : op->getOperandTypes())
      if (auto array = dyn_cast<MemRefType>(type);
          array && (!array.getElementType().isIntOrFloat() ||
                    !LLVM::isCompatibleType(array.getElementType())))
        return op->emitOpError() << "accesses " << array << " directly; "
                                 << "expected elements that LLVM has";
  return success();
}

static LogicalResult checkRegisters(wg::RolesOp roles, const Chip &chip) {
  int64_t most = chip.getWidestProduct(roles.getTeam(), roles.countHelpers(),
                                       roles.getBlocks());
  WalkResult result = roles.walk([&](wg::MmaOp mma) -> WalkResult {
    int64_t columns = mma.getType().getTile().getDimSize(1);
    if (std::min(columns, kWgmmaColumns) <= most)
      return success();
    return mma.emitOpError()
           << "has " << columns << " columns; expected at most " << most
           << ", for the registers of a 'team' of " << roles.getTeam();
  });
  return failure(result.wasInterrupted());
}

static bool multipliesF32(Operation *func) {
  return containsAny(*func, [](Operation *op) {
    auto mma = dyn_cast<wg::MmaOp>(op);
    return mma && mma.getRhs().getType().getTile().getElementType().isF32();
  });
}

static bool takesAmpereLowering(gpu::GPUFuncOp func, const Chip &chip) {
  return !chip.isHopper() || multipliesF32(func) ||
         llvm::any_of(func.getOps<wg::RolesOp>(), [](wg::RolesOp roles) {
           return roles.getProducers().empty();
         });
}

static FailureOr<wg::RolesOp> checkKernel(gpu::GPUFuncOp func, bool isAmpere) {
  auto roles = func.getOps<wg::RolesOp>();
  if (!func.isKernel() || !func.getBody().hasOneBlock() || roles.empty())
    return func.emitOpError() << "expected a kernel that ends in 'wg.roles'";
  for (Type type : func.front().getArgumentTypes()) {
    auto array = dyn_cast<MemRefType>(type);
    if (array ? !array.isStrided() : !type.isIntOrIndex() && !type.isF32())
      return func.emitOpError() << "takes " << type << "; expected a strided "
                                << "memref, an integer, an index or f32";
  }
  if (func.front()
          .walk(
              [&](Operation *op) { return WalkResult(checkOp(op, isAmpere)); })
          .wasInterrupted())
    return failure();
  return *roles.begin();
}

//===----------------------------------------------------------------------===//
// Roles
//===----------------------------------------------------------------------===//

static void moveHere(ImplicitLocOpBuilder &b, Region &role) {
  b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(),
                                                role.front().getOperations());
}

static void buildConsumers(ImplicitLocOpBuilder &b, Kernel &kernel,
                           wg::RolesOp roles, ArrayRef<wg::RingOp> rings) {
  bool takesTurns = contains<wg::TakeTurnOp>(roles.getConsumer());
  auto inMember = [&](int64_t member, auto op) {
    if (takesTurns)
      buildIf(b, equal(kernel.getMember(b), member),
              [&] { decltype(op)::create(b); });
  };
  kernel.findMember(b);
  buildFirstDeal(b, kernel, rings);
  inMember(kernel.getTeam() - 1, wg::PassTurnOp());
  moveHere(b, roles.getConsumer());
  // No barrier is left half full.
  inMember(0, wg::TakeTurnOp());
  // The next kernel waits only for this one, even if it has had nothing to do.
  // The block that starts last sees to that, and the others make room.
  Expr block(b, NVVM::BlockIdXOp::create(b, b.getI32Type()));
  Expr blocks(b, NVVM::GridDimXOp::create(b, b.getI32Type()));
  buildIf(b, equal(block + 1, blocks), [&] {
    NVVM::GriddepcontrolOp::create(b, NVVM::GridDepActionKind::wait);
  });
}

/// Replaces `roles` with branches on the warp's number. ptxas moves registers
/// between warpgroups only across the two arms of one branch.
static void buildRoles(ImplicitLocOpBuilder &b, Kernel &kernel,
                       const Chip &chip, wg::RolesOp roles,
                       ArrayRef<wg::RingOp> rings) {
  int64_t team = kernel.getTeam();
  if (roles.getProducers().empty()) {
    buildConsumers(b, kernel, roles, rings);
    return roles.erase();
  }
  int64_t helpers = roles.countHelpers(), blocks = roles.getBlocks();
  Chip::RegisterSplit registers = chip.splitRegisters(team, helpers, blocks);
  // Producers that count their own work hold more than their usual few, which
  // two consumers can spare.
  constexpr int64_t kRegisterStep = 8;
  if (team == 2 && helpers == 1 &&
      contains<scf::ParallelOp>(roles.getProducers().front()))
    registers = {registers.producer + team * kRegisterStep,
                 registers.consumer - kRegisterStep};
  // A single consumer warpgroup may start with all that a thread can have.
  auto setRegisters = [&](int64_t count, NVVM::SetMaxRegisterAction action) {
    if (kernel.getThreads() > kWarpgroupThreads &&
        registers.consumer > chip.getInitialRegisters(team, helpers, blocks))
      NVVM::SetMaxRegisterOp::create(b, count, action);
  };
  auto branch = scf::IfOp::create(b, kernel.getWarp(b) < 4 * team,
                                  /*withElseRegion=*/true);
  b.setInsertionPoint(branch.thenYield());
  setRegisters(registers.consumer, NVVM::SetMaxRegisterAction::increase);
  buildConsumers(b, kernel, roles, rings);

  b.setInsertionPoint(branch.elseYield());
  setRegisters(registers.producer, NVVM::SetMaxRegisterAction::decrease);
  int64_t warp = 4 * team;
  for (Region &role : roles.getProducers()) {
    Expr isOwn = roles.isWidener(&role) ? kernel.getWarp(b) < warp + 4
                                        : equal(kernel.getWarp(b), warp);
    warp += roles.isWidener(&role) ? 4 : 1;
    auto turn = scf::IfOp::create(b, isOwn, /*withElseRegion=*/true);
    b.setInsertionPoint(turn.thenYield());
    moveHere(b, role);
    // A warp outlives the copies that it has started.
    if (kernel.isAmpere()) {
      NVVM::CpAsyncCommitGroupOp::create(b);
      NVVM::CpAsyncWaitGroupOp::create(b, 0);
    }
    b.setInsertionPoint(turn.elseYield());
  }
  roles.erase();
}

//===----------------------------------------------------------------------===//
// Conversion
//===----------------------------------------------------------------------===//

static Replacement lowerMember(const Lowering &l, wg::MemberOp) {
  return {l.kernel.getMember(l.b)};
}

static Replacement lowerConcurrency(const Lowering &l, ConcurrencyOp) {
  return {NVVM::GridDimXOp::create(l.b, l.b.getI32Type())};
}

/// Grids have one dimension.
template <typename OpTy, typename RegisterOp, int64_t otherDimensions>
static Replacement lowerGridQuery(const Lowering &l, OpTy op) {
  if (op.getDimension() != gpu::Dimension::x)
    return {Expr::constant(l.b, op.getType(), otherDimensions)};
  return {
      Expr(l.b, RegisterOp::create(l.b, l.b.getI32Type())).to(op.getType())};
}

namespace {
/// An elementwise op on tiles is the same op on each thread's vectors.
struct DistributeElementwise : OpTraitConversionPattern<OpTrait::Elementwise> {
  using OpTraitConversionPattern::OpTraitConversionPattern;

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                  ConversionPatternRewriter &rewriter) const override {
    FailureOr<Operation *> converted =
        convertOpResultTypes(op, operands, *getTypeConverter(), rewriter);
    if (succeeded(converted))
      rewriter.replaceOp(op, *converted);
    return converted;
  }
};
} // namespace

static LogicalResult convertBody(LLVM::LLVMFuncOp func, Kernel &kernel) {
  MLIRContext *context = func.getContext();
  TypeConverter types;
  types.addConversion([](Type type) { return type; });
  types.addConversion(
      [](RankedTensorType tile) -> Type { return getFragmentType(tile); });
  // A future has a part for each `wgmma` that its columns take.
  types.addConversion([&](wg::FutureType future, SmallVectorImpl<Type> &parts) {
    RankedTensorType tile = future.getTile();
    int64_t columns = tile.getDimSize(1);
    int64_t most = kernel.isAmpere() ? columns : kWgmmaColumns;
    for (; columns > 0; columns -= most)
      parts.push_back(getFragmentType(
          tile.clone({tile.getDimSize(0), std::min(columns, most)})));
    return success();
  });
  types.addConversion([&](wg::BufferType, SmallVectorImpl<Type> &parts) {
    parts.append(BufferHandle::kValues, IntegerType::get(context, 32));
    return success();
  });

  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect, nvx::NVXDialect,
                         vector::VectorDialect>();
  target.addDynamicallyLegalDialect<arith::ArithDialect, math::MathDialect>(
      [&](Operation *op) { return types.isLegal(op); });
  target.addLegalOp<wg::RingOp>();

  RewritePatternSet patterns(context);
  scf::populateSCFStructuralTypeConversionsAndLegality(types, patterns, target);
  target.addDynamicallyLegalOp<scf::YieldOp>(
      [&](Operation *op) { return types.isLegal(op); });
  patterns.add<DistributeElementwise>(types, context);
  KernelPatterns kernelPatterns(patterns, types, kernel);
  kernelPatterns.add(lowerMember, lowerConcurrency,
                     lowerGridQuery<gpu::BlockIdOp, NVVM::BlockIdXOp, 0>,
                     lowerGridQuery<gpu::GridDimOp, NVVM::GridDimXOp, 1>);
  addArrayPatterns(kernelPatterns);
  addCounterPatterns(kernelPatterns);
  addProductPatterns(kernelPatterns);
  addRingPatterns(kernelPatterns);
  addRowPatterns(kernelPatterns);
  addTilePatterns(kernelPatterns);
  addTransferPatterns(kernelPatterns);
  addWideningPatterns(kernelPatterns);
  if (kernel.isAmpere()) {
    KernelPatterns instead(patterns, types, kernel, /*benefit=*/2);
    addAmpereCopyPatterns(instead);
    addAmpereProductPatterns(instead);
  }

  // Patterns look up the ring or the array behind an operand, so the original
  // ops must stay until the end.
  ConversionConfig config;
  config.allowPatternRollback = true;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(func, target, std::move(patterns), config);
}

/// Gives `func` the parameters that its body has asked for, and no others.
static void finishSignature(LLVM::LLVMFuncOp func, const Kernel &kernel,
                            int64_t blocks) {
  constexpr int64_t kTensorMapBytes = 128, kTensorMapAlignment = 64;
  Builder b(func.getContext());
  Block &body = func.front();
  body.eraseArguments(0,
                      body.getNumArguments() - kernel.getParameters().size());
  func.setFunctionType(
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()),
                                  llvm::to_vector(body.getArgumentTypes())));
  for (Value map : kernel.getTensorMaps()) {
    unsigned index = cast<BlockArgument>(map).getArgNumber();
    func.setArgAttr(index, LLVM::LLVMDialect::getByValAttrName(),
                    TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(),
                                                           kTensorMapBytes)));
    func.setArgAttr(index, LLVM::LLVMDialect::getAlignAttrName(),
                    b.getI64IntegerAttr(kTensorMapAlignment));
    func.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                    b.getUnitAttr());
  }
  func->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(), b.getUnitAttr());
  func->setAttr(
      NVVM::NVVMDialect::getMaxntidAttrName(),
      b.getDenseI32ArrayAttr(static_cast<int32_t>(kernel.getThreads())));
  // This bounds the registers; without it, ptxas ignores `setmaxnreg`.
  func->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                b.getI32IntegerAttr(static_cast<int32_t>(blocks)));
}

static FailureOr<wg::PlanAttr> distribute(gpu::GPUFuncOp source,
                                          const Chip &chip,
                                          LLVM::GlobalOp sharedMemory,
                                          Overlap overlap) {
  bool isAmpere = takesAmpereLowering(source, chip);
  bool isF32 = multipliesF32(source);
  FailureOr<wg::RolesOp> roles = checkKernel(source, isAmpere);
  if (failed(roles) || (!isAmpere && failed(checkRegisters(*roles, chip))))
    return failure();
  auto blocks = static_cast<int64_t>(roles->getBlocks());
  if (isAmpere)
    recomputeRowBounds(*roles);
  auto rings = llvm::to_vector(source.getOps<wg::RingOp>());

  ImplicitLocOpBuilder b(source.getLoc(), source);
  auto func = LLVM::LLVMFuncOp::create(
      b, source.getName(),
      LLVM::LLVMFunctionType::get(LLVM::LLVMVoidType::get(b.getContext()), {}));
  func.getBody().takeBody(source.getBody());
  source.erase();
  Block &body = func.front();
  body.getTerminator()->erase();
  b.setInsertionPointToEnd(&body);
  LLVM::ReturnOp::create(b, ValueRange());

  b.setInsertionPointToStart(&body);
  Kernel kernel(b, func, *roles, sharedMemory, isAmpere);
  if (kernel.getSharedBytes() > chip.getSharedBytes(blocks))
    return emitError(func.getLoc())
           << "the kernel needs " << kernel.getSharedBytes() << " bytes of "
           << "shared memory; expected at most the "
           << chip.getSharedBytes(blocks) << " of " << chip.name
           << (blocks > 1 ? " for each of its 'blocks'" : "");
  for (Value argument : llvm::to_vector(body.getArguments()))
    if (!isa<MemRefType>(argument.getType()))
      argument.replaceAllUsesWith(
          Expr(b, kernel.getScalar(argument)).to(argument.getType()));

  b.setInsertionPoint(*roles);
  buildOverlap(b, *roles, overlap);
  buildDrawSetup(b, kernel);
  buildRingSetup(b, kernel, rings);
  Operation *setupEnd = NVVM::Barrier0Op::create(b);
  buildRoles(b, kernel, chip, *roles, rings);

  if (failed(convertBody(func, kernel)))
    return failure();
  for (wg::RingOp ring : rings)
    ring.erase();
  if (isAmpere) {
    expandForAmpere(func, kernel, chip, isF32);
  } else {
    b.setInsertionPoint(setupEnd);
    buildIf(b, equal(kernel.getThread(b), kernel.getThreads() - 1), [&] {
      for (Value map : kernel.getTensorMaps())
        NVVM::PrefetchOp::create(b, nullptr, nullptr, map, Value(),
                                 /*tensormap=*/true);
    });
  }
  finishSignature(func, kernel, blocks);
  return wg::PlanAttr::get(b.getContext(), kernel.getThreads(),
                           kernel.getSharedBytes(), blocks,
                           /*overlaps=*/!isAmpere, kernel.getParameters());
}

static LLVM::GlobalOp declareSharedMemory(gpu::GPUModuleOp module) {
  constexpr uint64_t kAlignment = 1024;
  ImplicitLocOpBuilder b(module.getLoc(), module.getContext());
  auto global = LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), 0), /*isConstant=*/false,
      LLVM::Linkage::External, "shared_memory", Attribute(), kAlignment,
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  SymbolTable(module).insert(global, module.getBody()->begin());
  return global;
}

namespace {
struct DistributeThreads
    : swa::impl::DistributeThreadsPassBase<DistributeThreads> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Chip> target = Chip::get(chip, getOperation().getLoc());
    if (failed(target))
      return signalPassFailure();

    DenseMap<SymbolRefAttr, Overlap> overlaps = findOverlaps(getOperation());
    DenseMap<SymbolRefAttr, wg::PlanAttr> plans;
    for (auto module : getOperation().getOps<gpu::GPUModuleOp>()) {
      auto kernels = llvm::to_vector(module.getOps<gpu::GPUFuncOp>());
      if (kernels.empty())
        continue;
      LLVM::GlobalOp sharedMemory = declareSharedMemory(module);
      for (gpu::GPUFuncOp kernel : kernels) {
        auto name = SymbolRefAttr::get(module.getNameAttr(),
                                       FlatSymbolRefAttr::get(kernel));
        FailureOr<wg::PlanAttr> plan =
            distribute(kernel, *target, sharedMemory, overlaps.lookup(name));
        if (failed(plan))
          return signalPassFailure();
        plans[name] = *plan;
      }
    }
    getOperation().walk([&](wg::LaunchOp launch) {
      if (wg::PlanAttr plan = plans.lookup(launch.getKernel()))
        launch.setPlanAttr(plan);
    });
  }
};
} // namespace
