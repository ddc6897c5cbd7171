//===- OutlineLaunches.cpp - Part the GPU's work from the host's ----------===//

#include "swa/Conversion/Host/Passes.h"
#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/WG/IR/WG.h"
#include "swa/Execution/Signature.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::swa {
#define GEN_PASS_DEF_OUTLINELAUNCHESPASS
#include "swa/Conversion/Host/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

/// Ops of one block that the GPU runs without the host in between.
using Run = SmallVector<Operation *>;

bool mlir::swa::runsOnGPU(Operation *op) {
  return isa<AttentionOpInterface, AppendOp, GridOp, wg::LaunchOp>(op);
}

bool mlir::swa::needsHostCode(func::FuncOp func) {
  // Kernels repeat scalar arithmetic, and a plan can permute dimensions.
  auto fitsPlan = [](Operation &op) {
    return runsOnGPU(&op) || isa<memref::CastOp, memref::TransposeOp>(op) ||
           (isMemoryEffectFree(&op) && op.getNumRegions() == 0 &&
            llvm::none_of(op.getResultTypes(), llvm::IsaPred<MemRefType>));
  };
  return !func.getBody().hasOneBlock() || !llvm::all_of(func.front(), fitsPlan);
}

SmallVector<func::FuncOp> mlir::swa::getLaunchers(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [](func::FuncOp func) { return func->hasAttr(kSignatureAttr); });
}

static void findRuns(Region &region, SmallVectorImpl<Run> &runs) {
  for (Block &block : region) {
    bool isOpen = false;
    for (Operation &op : block) {
      if (runsOnGPU(&op)) {
        if (!std::exchange(isOpen, true))
          runs.emplace_back();
        runs.back().push_back(&op);
        continue;
      }
      isOpen &= op.getNumRegions() == 0 &&
                (isMemoryEffectFree(&op) ||
                 hasSingleEffect<MemoryEffects::Allocate>(&op));
      for (Region &nested : op.getRegions())
        findRuns(nested, runs);
    }
  }
}

static bool mayWrite(Operation &op, Value array) {
  auto effects = getEffectsRecursively(&op);
  return !effects || llvm::any_of(*effects, [&](const auto &effect) {
    // What is no argument may be a view of any.
    return isa<MemoryEffects::Write>(effect.getEffect()) &&
           (effect.getValue() == array ||
            !getArgumentNumber(effect.getValue()));
  });
}

static LogicalResult recordSignature(func::FuncOp launcher) {
  FailureOr<Signature> signature = Signature::get(launcher);
  if (failed(signature))
    return failure();
  ::swa::Artifact artifact{{}, {}, signature->getRules()};
  for (auto [rule, argument] :
       llvm::zip_equal(artifact.rules.arguments, launcher.getArguments()))
    rule.isOutput =
        rule.isArray &&
        llvm::any_of(launcher.front(), [&, array = argument](Operation &op) {
          return mayWrite(op, array);
        });
  launcher->setAttr(kSignatureAttr,
                    StringAttr::get(launcher.getContext(), artifact.write()));
  return success();
}

/// A copy of `run` as a function of `operands`, which it fills.
static OwningOpRef<func::FuncOp> createLauncher(const Run &run, StringRef name,
                                                SmallVector<Value> &operands) {
  SetVector<Value> used;
  for (Operation *op : run) {
    used.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), used);
  }
  operands = llvm::filter_to_vector(
      used, [](Value value) { return !matchPattern(value, m_Constant()); });

  ImplicitLocOpBuilder b(run.front()->getLoc(), run.front()->getContext());
  auto launcher = func::FuncOp::create(
      b, name, b.getFunctionType(ValueRange(operands).getTypes(), {}));
  launcher.setPrivate();
  b.setInsertionPointToStart(launcher.addEntryBlock());
  IRMapping mapping;
  mapping.map(operands, launcher.getArguments());
  for (Value value : used)
    if (!mapping.contains(value))
      b.clone(*value.getDefiningOp(), mapping);
  for (Operation *op : run)
    b.clone(*op, mapping);
  func::ReturnOp::create(b);
  return launcher;
}

namespace {
struct OutlineLaunches
    : mlir::swa::impl::OutlineLaunchesPassBase<OutlineLaunches> {
  void runOnOperation() override {
    SmallVector<Run> runs;
    for (auto func : getOperation().getOps<func::FuncOp>())
      if (!func->hasAttr(kSignatureAttr))
        findRuns(func.getBody(), runs);
    SymbolTable symbols(getOperation());
    SmallVector<func::FuncOp> launchers;
    for (const Run &run : runs)
      if (failed(outline(run, symbols, launchers)))
        return signalPassFailure();
  }

  static LogicalResult outline(const Run &run, SymbolTable &symbols,
                               SmallVectorImpl<func::FuncOp> &launchers);
};
} // namespace

LogicalResult
OutlineLaunches::outline(const Run &run, SymbolTable &symbols,
                         SmallVectorImpl<func::FuncOp> &launchers) {
  for (Operation *op : run)
    if (op->getNumResults() != 0)
      return op->emitOpError()
             << "works on tensors; expected it to be bufferized";
  auto caller = run.front()->getParentOfType<func::FuncOp>();
  SmallVector<Value> operands;
  OwningOpRef<func::FuncOp> fresh =
      createLauncher(run, (caller.getName() + ".launch").str(), operands);
  auto *launcher = llvm::find_if(launchers, [&](func::FuncOp known) {
    return OperationEquivalence::isRegionEquivalentTo(
        &known.getBody(), &fresh->getBody(),
        OperationEquivalence::IgnoreLocations);
  });
  if (launcher == launchers.end()) {
    if (failed(recordSignature(*fresh)))
      return failure();
    launcher = &launchers.emplace_back(fresh.release());
    symbols.insert(*launcher, caller->getIterator());
  }

  // Only the last op has all the operands before it.
  OpBuilder builder(run.back());
  func::CallOp::create(builder, run.front()->getLoc(), *launcher, operands);
  for (Operation *op : run)
    op->erase();
  return success();
}
