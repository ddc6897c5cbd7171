//===- Rows.cpp - Scalar programs of rows, and of lanes -------------------===//
//
// To copy rows that may lie anywhere, each lane of a producer works out where
// one row is. The warp then finds the runs of rows that are neighbours in the
// array, and cuts each into boxes of 16, 4 and 1 rows. The lane at the start of
// a box hands it to the copy engine:
//
//     slot       7  8  9  ...  27 28 | 64 65 | none
//     box       |<--- 16 --->|<-4->|1|1|1 |1 | the lane writes zeros
//
// So dense caches, pages of any size, rings and trees all take one path, at the
// speed that their runs allow.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;

static constexpr int64_t kAllLanes = -1;
static constexpr std::array<int64_t, 3> kBoxRows = {16, 4, 1};

/// The copy engine writes to multiples of this many bytes.
static constexpr int64_t kBoxAlignment = 128;

static Replacement lowerTabulate(const Lowering &l, TabulateOp op) {
  SmallVector<Value, 2> values;
  for (int64_t half = 0; half < 2; ++half)
    values.push_back(
        inlineRowProgram(l.b, op, l.kernel.getRow(l.b) + 8 * half).front());
  return {vector::FromElementsOp::create(l.b, l.getFragment(op), values)};
}

namespace {
/// The row of one lane.
struct LaneRow {
  Expr row, page, slot;
  /// Whether the tile has the row, wants it, and finds it in the array.
  Expr exists, isWanted, isInside;
};

/// The place of a lane in its run, and the run's rows.
struct Run {
  Expr offset, length;
};
} // namespace

static Run findRun(const Lowering &l, const LaneRow &own) {
  ImplicitLocOpBuilder &b = l.b;
  Expr lane = l.kernel.getLane(b);
  // No page is -1, so a row that is not inside continues nothing.
  Expr page = select(own.isInside, own.page, -1);
  auto getPrevious = [&](Expr value) {
    return shuffle(b, NVVM::ShflKind::idx, value, max(lane - 1, 0));
  };
  Expr continues = equal(getPrevious(page), page) &
                   equal(getPrevious(own.slot) + 1, own.slot) & own.isInside;
  Expr starts(b, NVVM::VoteSyncOp::create(b, b.getI32Type(),
                                          getI32(b, kAllLanes), continues ^ 1,
                                          NVVM::VoteSyncKind::ballot));
  Expr offset(b, LLVM::CountLeadingZerosOp::create(
                     b, b.getI32Type(), starts << (kWarpThreads - 1 - lane),
                     /*is_zero_poison=*/false));
  Expr later(b, LLVM::CountTrailingZerosOp::create(
                    b, b.getI32Type(), ((starts >> 1) | INT32_MIN) >> lane,
                    /*is_zero_poison=*/false));
  return {offset, offset + 1 + later};
}

static SmallVector<int64_t> getBox(wg::CopyRowsOp op, int64_t rows) {
  return {1, rows, 1, op.getBuffer().getType().getColumns()};
}

/// Whether the copy engine can move boxes of `rows` for `op`.
static bool canCopy(wg::CopyRowsOp op, int64_t rows) {
  return rows * BufferLayout(op.getBuffer().getType()).panelBytes >=
             kBoxAlignment &&
         rows <= static_cast<int64_t>(op.getRows()) &&
         wg::isCopyable(op.getArray().getType(), getBox(op, rows));
}

/// Starts to copy `rows` from `slot` of `page` on, to the buffer's `row`.
static void startRows(const Lowering &l, wg::CopyRowsOp op, int64_t rows,
                      Expr page, Expr slot, Expr row) {
  wg::BufferType type = op.getBuffer().getType();
  BufferHandle buffer = l.getBuffer(op.getBuffer());
  startBox(l, op.getArray(),
           {page, slot, l.get(op.getHead()), l.get(op.getColumn())},
           getBox(op, rows), type,
           buffer.data + BufferLayout(type).getOffset(row, 0), buffer.done);
}

/// Starts the box that begins at this lane's row, if there is one. Returns
/// whether some box holds the row.
static Expr startBoxes(const Lowering &l, wg::CopyRowsOp op,
                       const LaneRow &own) {
  int64_t alignedRows =
      kBoxAlignment / BufferLayout(op.getBuffer().getType()).panelBytes;
  Run run = findRun(l, own);
  Expr isUsable = own.isInside & equal((own.row - run.offset) % alignedRows, 0);

  Expr covered = getI32(l.b, 0);
  for (int64_t rows : kBoxRows) {
    if (!canCopy(op, rows))
      continue;
    Expr end = run.length & -rows;
    buildIf(l.b,
            isUsable & equal(run.offset % rows, 0) & (covered <= run.offset) &
                (run.offset < end),
            [&] { startRows(l, op, rows, own.page, own.slot, own.row); });
    covered = end;
  }
  return isUsable & (run.offset < covered);
}

/// Writes a row that no box holds: zeros, NaN, or what is in the array.
static void writeRow(const Lowering &l, wg::CopyRowsOp op, const LaneRow &own) {
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType type = op.getBuffer().getType();
  // All ones is a NaN in every float type.
  Expr filler = select(own.isWanted & (own.isInside ^ 1), getI32(b, -1), 0)
                    .broadcastTo(VectorType::get(4, b.getI32Type()));
  int64_t panelBytes = BufferLayout(type).panelBytes;
  buildRolledLoop(b, type.getRowBytes(), panelBytes, [&](Expr panel) {
    for (int64_t byte = 0; byte < panelBytes; byte += kChunkBytes)
      LLVM::StoreOp::create(
          b, filler, locateInBuffer(l, op.getBuffer(), own.row, panel + byte),
          kChunkBytes);
  });

  if (canCopy(op, 1))
    return;
  bool isCopyable = wg::isCopyable(op.getArray().getType(), getBox(op, 1));
  // Rows are a multiple of eight elements, which are aligned if a box is.
  int64_t elementBytes = type.getRowBytes() / type.getColumns();
  int64_t step = isCopyable ? 8 : 1, bytes = step * elementBytes;
  auto piece = VectorType::get(step, b.getIntegerType(8 * elementBytes));
  buildRolledLoop(b, type.getColumns(), step, [&](Expr column) {
    Expr source = l.get(op.getColumn()) + column;
    buildIf(
        b, own.isInside & l.kernel.isInside(b, op.getArray(), 3, source), [&] {
          Value from =
              locate(b, l.kernel, op.getArray(),
                     {own.page, own.slot, l.get(op.getHead()), source});
          LLVM::StoreOp::create(
              b, LLVM::LoadOp::create(b, piece, from, bytes),
              locateInBuffer(l, op.getBuffer(), own.row, column * elementBytes),
              bytes);
        });
  });
}

static void copyRuns(const Lowering &l, wg::CopyRowsOp op, const LaneRow &own) {
  buildIf(l.b, own.exists & (startBoxes(l, op, own) ^ 1), [&] {
    writeRow(l, op, own);
    fenceAsyncProxy(l.b);
  });
  syncWarp(l.b);
}

/// Copies the warp's rows. Usually they are whole boxes of the largest size,
/// which takes few instructions to see and to start.
static void copyWarpRows(const Lowering &l, wg::CopyRowsOp op, Expr first,
                         const LaneRow &own) {
  constexpr int64_t kRows = kBoxRows.front();
  ImplicitLocOpBuilder &b = l.b;
  if (op.getRows() < kWarpThreads || !canCopy(op, kRows))
    return copyRuns(l, op, own);

  Expr lane = l.kernel.getLane(b);
  auto getAt = [&](Expr value, Expr lane) {
    return shuffle(b, NVVM::ShflKind::idx, value, lane);
  };
  Expr fits = own.isInside & equal(getAt(own.page, lane & -kRows), own.page) &
              equal(getAt(own.slot, lane & -kRows) + lane % kRows, own.slot);
  Value allFit = NVVM::VoteSyncOp::create(
      b, b.getI1Type(), getI32(b, kAllLanes), fits, NVVM::VoteSyncKind::all);
  auto branch = scf::IfOp::create(b, allFit, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.thenYield());
  for (int64_t leader = 0; leader < kWarpThreads; leader += kRows) {
    Expr page = getAt(own.page, leader), slot = getAt(own.slot, leader);
    buildInOneLane(b, [&] {
      startRows(l, op, kRows, page, slot, first + (leader + op.getRow()));
    });
  }
  b.setInsertionPoint(branch.elseYield());
  copyRuns(l, op, own);
}

static Replacement lowerCopyRows(const Lowering &l, wg::CopyRowsOp op) {
  ImplicitLocOpBuilder &b = l.b;
  auto rows = static_cast<int64_t>(op.getRows());
  auto findRow = [&](Expr first) -> LaneRow {
    Expr row = first + l.kernel.getLane(b);
    bool isWhole = rows % kWarpThreads == 0;
    Expr exists = isWhole ? Expr::constant(b, b.getI1Type(), 1) : row < rows;
    SmallVector<Value> place =
        inlineRowProgram(b, op, isWhole ? row : min(row, rows - 1));
    Expr isWanted(b, place[0]), page(b, place[1]), slot(b, place[2]);
    return {row + op.getRow(),
            page,
            slot,
            exists,
            isWanted,
            exists & isWanted & l.kernel.isInside(b, op.getArray(), 0, page) &
                l.kernel.isInside(b, op.getArray(), 1, slot)};
  };
  // With registers to spare, two rows of a lane wait for their tables together.
  int64_t together =
      l.kernel.getTeam() == 1 && rows % (2 * kWarpThreads) == 0 ? 2 : 1;
  buildRolledLoop(b, rows, together * kWarpThreads, [&](Expr first) {
    SmallVector<LaneRow, 2> found;
    for (int64_t i : llvm::seq(together))
      found.push_back(findRow(first + i * kWarpThreads));
    for (int64_t i : llvm::seq(together))
      copyWarpRows(l, op, first + i * kWarpThreads, found[i]);
  });
  return {};
}

static Replacement lowerScalarStore(const Lowering &l, memref::StoreOp op) {
  // LLVM has no fp8, so such an element is stored as the byte that it was.
  Value element = l.get(op.getValueToStore());
  if (auto cast = element.getDefiningOp<arith::BitcastOp>())
    element = cast.getIn();
  LLVM::StoreOp::create(
      l.b, element,
      locate(l.b, l.kernel, op.getMemRef(), l.get(op.getIndices())));
  return {};
}

/// The threads of a warpgroup share the steps of a parallel loop.
static Replacement lowerParallel(const Lowering &l, scf::ParallelOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Expr step = l.get(op.getStep().front());
  Expr thread = (l.kernel.getThread(b) % kWarpgroupThreads).to(step.getType());
  auto loop = scf::ForOp::create(
      b, l.get(op.getLowerBound().front()) + thread * step,
      l.get(op.getUpperBound().front()), step * kWarpgroupThreads);
  b.setInsertionPointToStart(loop.getBody());
  IRMapping mapping;
  mapping.map(op.getInductionVars().front(), loop.getInductionVar());
  for (Operation &inner : op.getBody()->without_terminator())
    b.clone(inner, mapping);
  return {};
}

void swa::addRowPatterns(KernelPatterns &patterns) {
  patterns.add(lowerTabulate, lowerCopyRows, lowerScalarStore, lowerParallel);
}
