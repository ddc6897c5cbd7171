//===- OutlineGrids.cpp - Move each grid into a kernel --------------------===//

#include "swa/Conversion/GPU/Passes.h"
#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::swa {
#define GEN_PASS_DEF_OUTLINEGRIDSPASS
#include "swa/Conversion/GPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

namespace {
/// What a grid takes from its function: ops to repeat in the kernel, in order,
/// and values to pass to it.
struct Captures {
  SetVector<Operation *> ops;
  SetVector<Value> arguments;

  void add(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || isa<MemRefType>(value.getType()) || op->getNumRegions() > 0 ||
        !isMemoryEffectFree(op)) {
      arguments.insert(value);
    } else if (!ops.contains(op)) {
      for (Value operand : op->getOperands())
        add(operand);
      ops.insert(op);
    }
  }
};
} // namespace

/// PTX allows few characters in a name.
static std::string getKernelName(GridOp grid) {
  std::string name = "swa_";
  if (auto func = grid->getParentOfType<FunctionOpInterface>())
    for (char c : func.getName())
      name += llvm::isAlnum(c) ? c : '_';
  return name;
}

static void outline(GridOp grid, SymbolTable &kernels) {
  Captures captures;
  for (Value operand : grid.getOperands())
    captures.add(operand);
  visitUsedValuesDefinedAbove(
      grid->getRegions(), [&](OpOperand *use) { captures.add(use->get()); });
  ValueRange arguments = captures.arguments.getArrayRef();

  ImplicitLocOpBuilder b(grid.getLoc(), grid.getContext());
  auto kernel = gpu::GPUFuncOp::create(
      b, getKernelName(grid), b.getFunctionType(arguments.getTypes(), {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  StringAttr name = kernels.insert(kernel);

  IRMapping mapping;
  mapping.map(arguments, kernel.getArguments());
  b.setInsertionPointToStart(&kernel.front());
  for (Operation *op : captures.ops)
    b.clone(*op, mapping);
  b.clone(*grid, mapping);
  gpu::ReturnOp::create(b);

  b.setInsertionPoint(grid);
  wg::LaunchOp::create(
      b,
      SymbolRefAttr::get(SymbolTable::getSymbolName(kernels.getOp()),
                         FlatSymbolRefAttr::get(name)),
      arguments, /*plan=*/nullptr, grid.getIndependent());
  grid.erase();
}

namespace {
struct OutlineGrids : swa::impl::OutlineGridsPassBase<OutlineGrids> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<GridOp> grids;
    module.walk([&](GridOp grid) {
      if (!grid->getParentOfType<gpu::GPUModuleOp>())
        grids.push_back(grid);
    });
    if (grids.empty())
      return;

    // All kernels share one module, and so one PTX.
    auto existing = module.getOps<gpu::GPUModuleOp>();
    gpu::GPUModuleOp container;
    if (existing.empty()) {
      OpBuilder builder(&getContext());
      container = gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
      SymbolTable(module).insert(container);
    } else {
      container = *existing.begin();
    }
    SymbolTable kernels(container);
    for (GridOp grid : grids)
      outline(grid, kernels);
  }
};
} // namespace
