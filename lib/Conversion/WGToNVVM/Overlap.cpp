//===- Overlap.cpp - Kernels that start before the previous one ends ------===//

#include "Overlap.h"

#include "swa/Dialect/SWA/Utils/Walk.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;
using NVVM::GridDepActionKind;

/// A prefetch does not count: a later write reaches the same L2 cache.
static bool accessesArray(Operation *op) {
  return !isMemoryEffectFree(op) && !isa<wg::PrefetchOp>(op) &&
         llvm::any_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>);
}

static bool isTable(Type type) {
  auto array = dyn_cast<MemRefType>(type);
  return array && array.getElementType().isIntOrIndex();
}

static bool readsTable(Operation *op) {
  auto load = dyn_cast<memref::LoadOp>(op);
  return load && isTable(load.getMemRefType());
}

static bool mayWriteTable(Operation *op) {
  return accessesArray(op) && !readsTable(op) &&
         llvm::any_of(op->getOperandTypes(), isTable);
}

DenseMap<SymbolRefAttr, Overlap> swa::findOverlaps(ModuleOp module) {
  DenseMap<SymbolRefAttr, Overlap> overlaps;
  auto runs = [&](wg::LaunchOp launch, bool (*test)(Operation *)) {
    auto kernel = module.lookupSymbol<gpu::GPUFuncOp>(launch.getKernel());
    return !kernel || containsAny(kernel, test);
  };
  module.walk([&](wg::LaunchOp launch) {
    Operation *previous = launch->getPrevNode();
    while (previous && isMemoryEffectFree(previous))
      previous = previous->getPrevNode();
    auto leader = dyn_cast_if_present<wg::LaunchOp>(previous);
    bool isIndependent = leader && launch.getIndependent();
    bool hasSettledTables = leader && !leader.getIndependent() &&
                            runs(launch, readsTable) &&
                            !runs(leader, mayWriteTable);
    if (isIndependent || hasSettledTables)
      overlaps[leader.getKernel()].leads = true;
    Overlap &own =
        overlaps.try_emplace(launch.getKernel(), Overlap{true, true, false})
            .first->second;
    own.isIndependent &= isIndependent;
    own.hasSettledTables &= hasSettledTables;
  });
  return overlaps;
}

/// Adds the ops of `block` before which it waits, as late as it can.
static void findWaits(Block &block, function_ref<bool(Operation *)> mustWait,
                      SmallVectorImpl<Operation *> &places) {
  SmallVector<Operation *> ops;
  for (Operation &op : block)
    if (containsAny(op, mustWait))
      ops.push_back(&op);
  for (Operation *op : ops) {
    // A loop may take no step, so what follows it waits too. That is worth it
    // only in the short program of a lane, which mostly works out addresses.
    bool isLoop = isa<scf::ForOp>(op) ||
                  (isa<scf::ParallelOp>(op) && op->getNumResults() == 0);
    if (!isLoop || (ops.size() > 1 && !op->getParentOfType<scf::ParallelOp>()))
      return places.push_back(op);
    findWaits(op->getRegion(0).front(), mustWait, places);
  }
}

/// A role that only prefetches changes no result, whatever it reads.
static bool onlyPrefetches(Region &role) {
  return !wg::isConsumer(&role) && !containsAny(role, [](Operation *op) {
    return isa<wg::WGDialect>(op->getDialect()) && !isa<wg::PrefetchOp>(op);
  });
}

void swa::buildOverlap(ImplicitLocOpBuilder &b, wg::RolesOp roles,
                       Overlap overlap) {
  auto mustWait = [&](Operation *op) {
    return accessesArray(op) && !(overlap.hasSettledTables && readsTable(op));
  };
  SmallVector<Operation *> places;
  for (Region *role : roles.getRegions()) {
    // What is read too early must not stay in the L1 cache for other roles.
    if (onlyPrefetches(*role))
      role->walk([](memref::LoadOp load) { load.setNontemporal(true); });
    else if (!overlap.isIndependent)
      findWaits(role->front(), mustWait, places);
  }
  for (Operation *place : places) {
    ImplicitLocOpBuilder inRole(place->getLoc(), place);
    NVVM::GriddepcontrolOp::create(inRole, GridDepActionKind::wait);
    if (overlap.leads && place == places.front())
      NVVM::GriddepcontrolOp::create(inRole,
                                     GridDepActionKind::launch_dependents);
  }
  if (overlap.leads && !places.empty())
    return;
  if (overlap.leads && !overlap.isIndependent)
    NVVM::GriddepcontrolOp::create(b, GridDepActionKind::wait);
  NVVM::GriddepcontrolOp::create(b, GridDepActionKind::launch_dependents);
}
