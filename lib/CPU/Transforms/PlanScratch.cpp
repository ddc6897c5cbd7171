//===- PlanScratch.cpp - Pack buffers into one allocation -----------------===//

#include "swa/CPU/Passes.h"
#include "swa/CPU/Threads.h"
#include "swa/Dialect/SWA/IR/SWA.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/Transforms/BufferViewFlowAnalysis.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::swa {
#define GEN_PASS_DEF_PLANSCRATCHPASS
#include "swa/CPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

static constexpr int64_t kMaxStackBytes = int64_t{256} << 10;

namespace {
struct Buffer {
  memref::AllocaOp alloca;
  /// The last op of the allocation's block that uses it, maybe in a region.
  Operation *lastUse;
  int64_t bytes;
  int64_t offset = 0;

  /// For an `op` that comes after the allocation.
  bool isLiveAt(Operation *op) const {
    Operation *sibling = alloca->getBlock()->findAncestorOpInBlock(*op);
    return sibling && !lastUse->isBeforeInBlock(sibling);
  }
};

struct PlanScratch : swa::impl::PlanScratchPassBase<PlanScratch> {
  void runOnOperation() override;
};
} // namespace

static FailureOr<Buffer> describe(memref::AllocaOp alloca,
                                  const BufferViewFlowAnalysis &aliases) {
  MemRefType type = alloca.getType();
  if (!type.hasStaticShape() || !type.getLayout().isIdentity() ||
      type.getMemorySpace() || !type.getElementType().isIntOrIndexOrFloat())
    return alloca.emitOpError() << "allocates " << type << "; expected a "
                                << "static shape of numbers with no layout";

  Block *block = alloca->getBlock();
  Operation *lastUse = alloca;
  for (Value alias : aliases.resolve(alloca))
    for (Operation *user : alias.getUsers()) {
      Operation *sibling = block->findAncestorOpInBlock(*user);
      if (!sibling || sibling->hasTrait<OpTrait::IsTerminator>())
        return alloca.emitOpError() << "outlives its block";
      if (lastUse->isBeforeInBlock(sibling))
        lastUse = sibling;
    }
  int64_t elementBytes = llvm::PowerOf2Ceil(
      DataLayout::closest(alloca).getTypeSize(type.getElementType()));
  return Buffer{alloca, lastUse,
                llvm::alignToPowerOf2<int64_t, int64_t, int64_t>(
                    type.getNumElements() * elementBytes, kScratchAlignment)};
}

/// Gives each buffer, in program order, the lowest offset that is free. Returns
/// the bytes that they need together.
static int64_t place(MutableArrayRef<Buffer> buffers) {
  int64_t total = 0;
  SmallVector<Buffer *> live; // By offset.
  for (Buffer &buffer : buffers) {
    llvm::erase_if(live,
                   [&](Buffer *old) { return !old->isLiveAt(buffer.alloca); });
    Buffer **next = live.begin();
    for (; next != live.end() && buffer.offset + buffer.bytes > (*next)->offset;
         ++next)
      buffer.offset = (*next)->offset + (*next)->bytes;
    live.insert(next, &buffer);
    total = std::max(total, buffer.offset + buffer.bytes);
  }
  return total;
}

void PlanScratch::runOnOperation() {
  func::FuncOp func = getOperation();
  BufferViewFlowAnalysis aliases(func);
  llvm::MapVector<Operation *, SmallVector<Buffer>> scopes;
  WalkResult walk = func.walk([&](memref::AllocaOp alloca) -> WalkResult {
    FailureOr<Buffer> buffer = describe(alloca, aliases);
    if (failed(buffer))
      return failure();
    Operation *grid = alloca->getParentOfType<GridOp>();
    scopes[grid ? grid : func].push_back(*buffer);
    return success();
  });
  if (walk.wasInterrupted())
    return signalPassFailure();

  for (auto &[scope, buffers] : scopes) {
    int64_t bytes = place(buffers);
    if (scope == func && bytes > kMaxStackBytes) {
      func.emitOpError() << "needs " << bytes << " bytes for tiles outside a "
                         << "grid; expected at most " << kMaxStackBytes;
      return signalPassFailure();
    }
    IRRewriter rewriter(OpBuilder::atBlockBegin(&scope->getRegion(0).front()));
    Value scratch = memref::AllocaOp::create(
        rewriter, scope->getLoc(), MemRefType::get(bytes, rewriter.getI8Type()),
        rewriter.getI64IntegerAttr(kScratchAlignment));
    for (Buffer &buffer : buffers) {
      rewriter.setInsertionPoint(buffer.alloca);
      Value offset = arith::ConstantIndexOp::create(
          rewriter, buffer.alloca.getLoc(), buffer.offset);
      rewriter.replaceOpWithNewOp<memref::ViewOp>(
          buffer.alloca, buffer.alloca.getType(), scratch, offset,
          ValueRange());
    }
  }
}
