//===- Products.cpp - Asynchronous products to wgmma ----------------------===//

#include "Kernel.h"

#include "swa/Dialect/NVX/IR/NVX.h"
#include "swa/Dialect/WG/IR/Chains.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

/// The terms of the sum that one `wgmma` adds, and their bytes in a row.
static constexpr int64_t kStepTerms = 16, kStepBytes = 2 * kStepTerms;

/// Keeps LLVM from seeing that two products walk the same buffer. It would
/// share their descriptors, and hold two registers a step all through a sweep.
static Expr hide(ImplicitLocOpBuilder &b, Expr word) {
  Value pinned = nvx::PinOp::create(
      b, word.broadcastTo(VectorType::get(1, word.getType())).get());
  return {b, vector::ExtractOp::create(b, pinned, 0)};
}

namespace {
/// The matrix descriptors with which `wgmma` walks through a buffer.
class Descriptors {
public:
  /// The sum runs along the buffer's rows if `sumsRows`, else along its
  /// columns.
  Descriptors(const Lowering &l, Value buffer, bool sumsRows)
      : b(l.b), layout(cast<wg::BufferType>(buffer.getType())),
        sumsRows(sumsRows),
        // The low word has the address and the distance between panels, both
        // in chunks. The high word has the distance between groups of eight
        // rows, and the swizzle: 1 for 128 bytes, 2 for 64 and 3 for 32.
        low(hide(l.b, ((l.getBuffer(buffer).data >> 4) & 0x3FFF) |
                          layout.panelStride / kChunkBytes << 16)),
        high(8 * layout.panelBytes / kChunkBytes |
             (8 - llvm::Log2_64(layout.panelBytes)) << 30) {}

  /// `skipped` counts along the other dimension.
  Value getStep(int64_t step, int64_t skipped = 0) const {
    int64_t offset = sumsRows ? layout.getOffset(step * kStepTerms, 2 * skipped)
                              : layout.getOffset(skipped, step * kStepBytes);
    // Only the low word varies, so the sum needs no carry.
    Expr wide(b, arith::ExtUIOp::create(b, b.getI64Type(),
                                        (low + offset / kChunkBytes).get()));
    return wide | high << 32;
  }

private:
  ImplicitLocOpBuilder &b;
  BufferLayout layout;
  bool sumsRows;
  Expr low;
  uint64_t high;
};
} // namespace

static Replacement lowerMma(const Lowering &l, wg::MmaOp op) {
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType rhsType = op.getRhs().getType();
  Descriptors rhs(l, op.getRhs(), /*sumsRows=*/!op.getTransposed());
  std::optional<Descriptors> lhs;
  Value registers;
  if (isa<wg::BufferType>(op.getLhs().getType()))
    lhs.emplace(l, op.getLhs(), /*sumsRows=*/op.getTransposedLhs());
  else
    registers = toRegisters(b, l.get(op.getLhs()));

  // No register of a product may be written between its fence and its wait.
  // A left factor with other uses stays where it is, and pinning would copy it.
  Operation *maker = op.getLhs().getDefiningOp();
  if (registers && op.getLhs().hasOneUse() &&
      (!maker || maker->getBlock() == op->getBlock()))
    registers = nvx::PinOp::create(b, registers);
  SmallVector<Type> parts;
  (void)l.types.convertType(op.getType(), parts);
  auto getColumn = [](size_t part) {
    return static_cast<int64_t>(part) * kWgmmaColumns;
  };
  Replacement sums(parts.size());
  if (op.getAcc())
    for (auto [part, type] : llvm::enumerate(parts))
      sums[part] = nvx::PinOp::create(
          b, extractRun(b, l.get(op.getAcc()), getColumn(part) / 2,
                        cast<VectorType>(type).getNumElements()));
  NVVM::WgmmaFenceAlignedOp::create(b);

  int64_t terms = op.getTransposed() ? rhsType.getColumns() : rhsType.getRows();
  for (int64_t step = 0; step < terms / kStepTerms; ++step)
    for (auto [part, type] : llvm::enumerate(parts))
      sums[part] = nvx::WgmmaOp::create(
          b, type, rhsType.getTile().getElementType(),
          lhs ? lhs->getStep(step) : extractRun(b, registers, 4 * step, 4),
          rhs.getStep(step, getColumn(part)), sums[part],
          /*b_n_major=*/!op.getTransposed(),
          /*a_m_major=*/op.getTransposedLhs());
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return sums;
}

/// Whether nothing needs the product of `op` to end before the next in its
/// chain does: neither its sums nor a buffer that it reads.
static bool canPass(wg::AwaitOp op) {
  wg::AwaitOp next = wg::findNextInChain(op);
  return next &&
         llvm::all_of(
             llvm::make_range(op->getIterator(), next->getIterator()),
             [](Operation &between) {
               return isMemoryEffectFree(&between) ||
                      isa<wg::AwaitOp, wg::MmaOp, wg::ReceiveOp, wg::WaitOp>(
                          between);
             });
}

/// The `wgmma` that `sums` come from with no wait in between, if any.
static nvx::WgmmaOp findMaker(Value sums) {
  if (auto pin = sums ? sums.getDefiningOp<nvx::PinOp>() : nullptr)
    sums = pin.getSource();
  return sums ? sums.getDefiningOp<nvx::WgmmaOp>() : nullptr;
}

static Replacement lowerAwait(const Lowering &l, wg::AwaitOp op) {
  ImplicitLocOpBuilder &b = l.b;
  SmallVector<Value> parts = l.getAll(op.getFuture());
  Value sums = parts.front();
  if (parts.size() == 1 && canPass(op))
    return {sums};

  // Groups end in order: all but those committed since must have ended.
  auto last = sums.getDefiningOp<nvx::WgmmaOp>();
  auto since = llvm::make_range(last->getIterator(), op->getIterator());
  int64_t groups = llvm::count_if(since, [](Operation &other) {
    return isa<NVVM::WgmmaGroupSyncAlignedOp>(other);
  });
  NVVM::WgmmaWaitGroupSyncOp::create(b, groups - 1);
  sums = nvx::PinOp::create(b, sums);
  if (parts.size() > 1)
    sums = vector::ShuffleOp::create(
        b, sums, nvx::PinOp::create(b, parts.back()),
        llvm::to_vector(llvm::seq(l.getFragment(op).getNumElements())));

  // Keep the left factors' registers from being reused until here.
  SetVector<Value> factors;
  for (nvx::WgmmaOp step = last; step; step = findMaker(step.getAcc())) {
    Value registers = step.getA();
    if (auto run = registers.getDefiningOp<vector::ExtractStridedSliceOp>())
      registers = run.getSource();
    if (registers.getDefiningOp<nvx::PinOp>() && factors.insert(registers))
      nvx::PinOp::create(b, registers);
  }
  return {sums};
}

/// A turn's barrier counts the warpgroup that passes it and the one that takes
/// it.
static constexpr int64_t kTurnThreads = 2 * kWarpgroupThreads;

static Replacement lowerTakeTurn(const Lowering &l, wg::TakeTurnOp) {
  syncAt(l.b, l.kernel.getTurnBarrier(l.kernel.getMember(l.b)), kTurnThreads);
  return {};
}

static Replacement lowerPassTurn(const Lowering &l, wg::PassTurnOp) {
  Expr next = l.kernel.getMember(l.b) + 1;
  NVVM::BarrierArriveOp::create(
      l.b, l.kernel.getTurnBarrier(select(next < l.kernel.getTeam(), next, 0)),
      getI32(l.b, kTurnThreads));
  return {};
}

void swa::addProductPatterns(KernelPatterns &patterns) {
  patterns.add(lowerMma, lowerAwait, lowerTakeTurn, lowerPassTurn);
}
