//===- RowCopies.cpp - Copying rows that may lie anywhere -----------------===//
//
// A tile is cut into *chunks* of 16 rows, which start where its pages do. Each
// lane of a producer works out where the first row of one chunk is. Usually the
// others follow it, and the lane hands all 16 to the copy engine as one box.
//
// The warp takes any other chunk with a lane for each row. It finds the runs of
// rows that are neighbours in the array, and cuts each into boxes of 4 and 1:
//
//     slot       7  8  9 10 11 12 13 14 15 | 64 65 | none
//     box       |<--- 4 --->|<--- 4 --->|1 |1 |1  | the lane writes zeros
//
// So dense caches, pages of any size, rings and trees all take one path, at the
// speed that their runs allow.
//
//===----------------------------------------------------------------------===//

#include "RowCopies.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;
using wg::kChunkRows;

static constexpr std::array<int64_t, 3> kBoxRows = {kChunkRows, 4, 1};

/// The copy engine writes to multiples of this many bytes.
static constexpr int64_t kBoxAlignment = 128;

static Expr countTrailingZeros(ImplicitLocOpBuilder &b, Expr bits) {
  return {b, LLVM::CountTrailingZerosOp::create(b, b.getI32Type(), bits,
                                                /*is_zero_poison=*/false)};
}

namespace {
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
                   equal(getPrevious(own.slot) + 1, own.slot) &
                   equal(getPrevious(own.row) + 1, own.row) & own.isInside;
  Expr starts = ballot(b, continues ^ 1);
  Expr offset(b, LLVM::CountLeadingZerosOp::create(
                     b, b.getI32Type(), starts << (kWarpThreads - 1 - lane),
                     /*is_zero_poison=*/false));
  Expr later = countTrailingZeros(b, ((starts >> 1) | INT32_MIN) >> lane);
  return {offset, offset + 1 + later};
}

static SmallVector<int64_t> getBox(wg::CopyRowsOp op, int64_t rows) {
  return {1, rows, 1, op.getBuffer().getType().getColumns()};
}

/// Boxes start on multiples of so many of the buffer's rows.
static int64_t countAlignedRows(wg::CopyRowsOp op) {
  return kBoxAlignment / BufferLayout(op.getBuffer().getType()).panelBytes;
}

/// Whether the copy engine can move boxes of `rows` for `op`.
static bool canCopy(wg::CopyRowsOp op, int64_t rows) {
  return rows >= countAlignedRows(op) &&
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
           buffer.data + BufferLayout(type).getOffset(row, 0), buffer.done,
           op.getNontemporal());
}

/// Starts the box that begins at this lane's row, if there is one. Returns
/// whether some box holds the row.
static Expr startBoxes(const Lowering &l, wg::CopyRowsOp op,
                       const LaneRow &own) {
  Run run = findRun(l, own);
  Expr isUsable =
      own.isInside & equal((own.row - run.offset) % countAlignedRows(op), 0);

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

void swa::writeRow(const Lowering &l, wg::CopyRowsOp op, const LaneRow &own) {
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType type = op.getBuffer().getType();
  // All ones is a NaN in every float type.
  Expr filler = select(own.isWanted & (own.isInside ^ 1), getI32(b, -1), 0)
                    .broadcastTo(VectorType::get(4, b.getI32Type()));
  BufferLayout layout(type);
  Expr first = layout.swizzle(layout.getOffset(own.row, 0));
  buildRolledLoop(b, layout.getBytes(), layout.panelStride, [&](Expr panel) {
    Expr data = l.getBuffer(op.getBuffer()).data + panel;
    for (int64_t byte = 0; byte < layout.panelBytes; byte += kChunkBytes)
      LLVM::StoreOp::create(
          b, filler, Kernel::toPointer(b, data + (first ^ byte)), kChunkBytes);
  });

  // The copy engine has brought every row that is in the array.
  if (!l.kernel.isAmpere() && canCopy(op, 1))
    return;
  bool isCopyable = wg::isCopyable(op.getArray().getType(), getBox(op, 1));
  // Rows are a multiple of eight elements, which are aligned if a box is.
  int64_t elementBytes = type.getRowBytes() / type.getColumns();
  int64_t step =
              isCopyable ? std::min<int64_t>(8, kChunkBytes / elementBytes) : 1,
          bytes = step * elementBytes;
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

LaneRow swa::findRow(const Lowering &l, wg::CopyRowsOp op, Expr row,
                     Expr exists) {
  ImplicitLocOpBuilder &b = l.b;
  SmallVector<Value> place = inlineRowProgram(b, op, select(exists, row, 0));
  Expr isWanted(b, place[0]), page(b, place[1]), slot(b, place[2]);
  return {row + op.getRow(),
          page,
          slot,
          place.size() > 3 ? Expr(b, place[3]) : getI32(b, 1),
          exists,
          isWanted,
          exists & isWanted & l.kernel.isInside(b, op.getArray(), 0, page) &
              l.kernel.isInside(b, op.getArray(), 1, slot)};
}

/// Starts the chunks that are one box each, from the row `shift` on. Returns a
/// bit for each.
static Expr startChunks(const Lowering &l, wg::CopyRowsOp op, Expr shift) {
  Expr row = shift + l.kernel.getLane(l.b) * kChunkRows;
  LaneRow own = findRow(l, op, row, row + kChunkRows <= op.getRows());
  // Outside the array, the copy engine reads zeros.
  Expr isBox = (own.isInside | (own.exists & (own.isWanted ^ 1))) &
               (kChunkRows <= own.run);
  Expr started = ballot(l.b, isBox);
  buildIf(l.b, isBox, [&] {
    startRows(l, op, kChunkRows, select(own.isInside, own.page, -1), own.slot,
              own.row);
  });
  syncWarp(l.b);
  return started;
}

static Replacement lowerCopyRows(const Lowering &l, wg::CopyRowsOp op) {
  ImplicitLocOpBuilder &b = l.b;
  auto rows = static_cast<int64_t>(op.getRows());
  Expr shift = getI32(b, 0);
  Expr left = getI32(b, static_cast<int32_t>(llvm::maskTrailingOnes<uint32_t>(
                            llvm::divideCeil(rows, kChunkRows))));
  if (canCopy(op, kChunkRows)) {
    Expr slot(b, inlineRowProgram(b, op, shift)[2]);
    Expr inPage = l.kernel.getSize(b, op.getArray(), 1) - slot;
    shift = select((inPage < rows) & equal(inPage % countAlignedRows(op), 0),
                   inPage % kChunkRows, 0);
    left = left ^ startChunks(l, op, shift);
  }

  // The others go two at a time. The last takes in the rows before the shift.
  scf::WhileOp::create(
      b, left.getType(), left.get(),
      [&](OpBuilder &, Location, ValueRange chunks) {
        scf::ConditionOp::create(b, equal(Expr(b, chunks.front()), 0) ^ 1,
                                 chunks);
      },
      [&](OpBuilder &, Location, ValueRange chunks) {
        Expr all(b, chunks.front()), later = all & (all - 1);
        Expr lane = l.kernel.getLane(b);
        Expr chunk =
            countTrailingZeros(b, select(lane < kChunkRows, all, later));
        Expr place = chunk * kChunkRows + lane % kChunkRows,
             row = place + shift;
        copyRuns(
            l, op,
            findRow(l, op, select(row < rows, row, row - rows), place < rows));
        scf::YieldOp::create(b, (later & (later - 1)).get());
      });
  return {};
}

void swa::addRowCopyPatterns(KernelPatterns &patterns) {
  patterns.add(lowerCopyRows);
}
