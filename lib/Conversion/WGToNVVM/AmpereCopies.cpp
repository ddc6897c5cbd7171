//===- AmpereCopies.cpp - Copies into shared memory by cp.async -----------===//
//
// Each lane copies chunks of 16 bytes. Neighbouring lanes take one row of a
// panel, and the crew works its way down the buffer in *passes*:
//
//                    panel 0            panel 1
//     pass 0  row 0  lanes 0 to 7       the same lanes again
//             row 1  lanes 8 to 15
//             ...
//     pass 1  row 4  lanes 0 to 7       (with a crew of one warp)
//
// A chunk that must read as zeros is copied with no source bytes, so no row is
// ever cleared afterwards.
//
//===----------------------------------------------------------------------===//

#include "RowCopies.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

namespace {
/// A thread's part in the passes of one copy.
class Passes {
public:
  /// The passes of `crew` fill `buffer` from `firstRow` on, with the elements
  /// of `array` from `firstColumn` on.
  Passes(const Lowering &l, Crew crew, Value buffer, Expr firstRow, Value array,
         Expr firstColumn);

  /// Copies this thread's chunks of the pass that starts `row` rows down.
  /// `source` is the address of the first one.
  void copy(int64_t row, Value source, Expr isInside) const;

  ImplicitLocOpBuilder &b;
  BufferLayout layout;
  int64_t elementBytes, rowLanes, rows;
  /// This thread's row within a pass, and its first column in the array.
  Expr ownRow, column;

private:
  LaneAddresses targets;
  /// For each panel, how many bytes of the chunk lie in the array.
  SmallVector<Expr> sourceBytes;
};
} // namespace

Passes::Passes(const Lowering &l, Crew crew, Value buffer, Expr firstRow,
               Value array, Expr firstColumn)
    : b(l.b), layout(cast<wg::BufferType>(buffer.getType())),
      elementBytes(cast<MemRefType>(array.getType()).getElementTypeBitWidth() /
                   8),
      rowLanes(layout.panelBytes / kChunkBytes), rows(crew.threads / rowLanes),
      ownRow(crew.thread / rowLanes),
      column(firstColumn +
             crew.thread % rowLanes * (kChunkBytes / elementBytes)),
      targets(l, buffer, firstRow + ownRow,
              crew.thread % rowLanes * kChunkBytes) {
  l.kernel.requireAlignment(array);
  auto type = cast<MemRefType>(array.getType());
  int64_t last = type.getRank() - 1, elements = kChunkBytes / elementBytes;
  bool endsWithChunk =
      !type.isDynamicDim(last) && type.getDimSize(last) % elements == 0;
  for (int64_t panel : llvm::seq(layout.panels)) {
    Expr first = column + panel * rowLanes * elements;
    // ptxas makes a predicate of a choice between all bytes and none.
    Expr bytes = endsWithChunk
                     ? getI32(b, kChunkBytes)
                     : min(l.kernel.getSize(b, array, last) - first, elements) *
                           elementBytes;
    sourceBytes.push_back(
        select(l.kernel.isInside(b, array, last, first), bytes, 0));
  }
}

void Passes::copy(int64_t row, Value source, Expr isInside) const {
  for (auto [panel, bytes] : llvm::enumerate(sourceBytes)) {
    int64_t byte = static_cast<int64_t>(panel) * layout.panelBytes;
    NVVM::CpAsyncOp::create(b, targets.at(row, byte), addBytes(b, source, byte),
                            kChunkBytes, NVVM::LoadCacheModifierKind::CG,
                            select(isInside, bytes, 0));
  }
}

/// Runs `body` in the threads whose `row` is below `rows`, out of `allRows`.
static void buildIfBelow(ImplicitLocOpBuilder &b, Expr row, int64_t rows,
                         int64_t allRows, function_ref<void()> body) {
  if (rows < allRows)
    buildIf(b, row < rows, body);
  else
    body();
}

//===----------------------------------------------------------------------===//
// Boxes
//===----------------------------------------------------------------------===//

/// From pass to pass, a thread's row mostly moves along the box's outermost
/// dimension alone. Such a pass costs two additions and one comparison.
static Replacement lowerCopy(const Lowering &l, wg::CopyOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Value array = op.getArray();
  ArrayRef<int64_t> box = op.getBox();
  if (!wg::isCopyable(op.getArray().getType(), box)) {
    copyByLanes(l, op);
    return {};
  }
  size_t rowDims = box.size() - 1, outer = 0;
  while (outer + 1 < rowDims && box[outer] == 1)
    ++outer;
  int64_t rows = wg::countRows(box), innerRows = rows / box[outer];
  Expr begin = getI32(b, 0), end = l.kernel.getSize(b, array, outer);
  if (op.getDim() == outer) {
    begin = max(begin, l.get(op.getBegin()));
    end = min(end, l.get(op.getEnd()));
  }
  Passes passes(l, l.kernel.getCrew(b, op.getBuffer()), op.getBuffer(),
                op.getRow(), array, l.get(op.getIndices().back()));
  Expr strideBytes = l.kernel.getStride(b, array, outer) * passes.elementBytes;

  /// The passes that start at the same place among the inner dimensions.
  struct Walk {
    /// The thread's address, so many steps from its first row.
    Value source;
    int64_t steps;
    /// How far that row lies past `begin`, and the `length` that is inside.
    Expr offset, length;
  };
  DenseMap<int64_t, Walk> walks;
  for (int64_t first = 0; first < rows; first += passes.rows) {
    int64_t place = first % innerRows, steps = first / innerRows;
    if (!walks.contains(place)) {
      auto [indices, inside] =
          locateRow(l, op, passes.ownRow + place, rowDims, outer);
      indices.back() = passes.column;
      walks.insert(
          {place,
           {locate(b, l.kernel, array, indices), 0, indices[outer] - begin,
            select(inside, max(end, begin) - begin, 0)}});
    }
    Walk &walk = walks.find(place)->second;
    walk.source = addBytes(b, walk.source, strideBytes * (steps - walk.steps));
    walk.steps = steps;
    buildIfBelow(b, passes.ownRow, rows - first, passes.rows, [&] {
      Value isInside = arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                                             walk.offset + steps, walk.length);
      passes.copy(first, walk.source, {b, isInside});
    });
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Rows that may lie anywhere
//===----------------------------------------------------------------------===//

static Value shufflePointer(ImplicitLocOpBuilder &b, Value pointer, Expr lane) {
  Type i64 = b.getI64Type();
  Expr address(b, LLVM::PtrToIntOp::create(b, i64, pointer));
  auto getWord = [&](int64_t shift) {
    Expr word = shuffle(b, NVVM::ShflKind::idx,
                        (address >> shift).to(b.getI32Type()), lane);
    return (word.to(i64) & UINT32_MAX) << shift;
  };
  return LLVM::IntToPtrOp::create(b, pointer.getType(),
                                  (getWord(0) | getWord(32)).get());
}

/// Copies the `rows` that the warp's first lanes have found, from `firstRow` of
/// the buffer on. If a row must read as NaN, which is rare, they go slowly.
static void copyFoundRows(const Lowering &l, wg::CopyRowsOp op, Expr firstRow,
                          int64_t rows, bool allExist, const LaneRow &own) {
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType type = op.getBuffer().getType();
  auto write = [&] { buildIf(b, own.exists, [&] { writeRow(l, op, own); }); };
  if (!wg::isCopyable(op.getArray().getType(), {1, 1, 1, type.getColumns()}))
    return write();

  Expr inside = ballot(b, own.isInside);
  auto branch =
      scf::IfOp::create(b, equal(ballot(b, own.exists & own.isWanted), inside),
                        /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.elseYield());
  write();

  b.setInsertionPoint(branch.thenYield());
  Expr firstColumn = l.get(op.getColumn());
  Passes passes(l, {kWarpThreads, l.kernel.getLane(b)}, op.getBuffer(),
                firstRow, op.getArray(), firstColumn);
  Expr ownBytes =
      ((passes.column - firstColumn) * passes.elementBytes).to(b.getI64Type());
  Value ownSource =
      locate(b, l.kernel, op.getArray(),
             {own.page, own.slot, l.get(op.getHead()), firstColumn});
  Expr existing = allExist ? getI32(b, -1) : ballot(b, own.exists);
  for (int64_t first = 0; first < rows; first += passes.rows) {
    auto isAmong = [&](Expr lanes) {
      return equal((lanes >> passes.ownRow) & (int64_t{1} << first), 0) ^ 1;
    };
    Value source = addBytes(
        b, shufflePointer(b, ownSource, passes.ownRow + first), ownBytes);
    auto copy = [&] { passes.copy(first, source, isAmong(inside)); };
    if (allExist)
      copy();
    else
      buildIf(b, isAmong(existing), copy);
  }
}

/// Each warp of the crew takes a share of the rows, and each of its lanes looks
/// up one of them.
static Replacement lowerCopyRows(const Lowering &l, wg::CopyRowsOp op) {
  ImplicitLocOpBuilder &b = l.b;
  // No pass has more rows, so none reaches into the next warp's share.
  constexpr int64_t kShareStep = 16;
  Crew crew = l.kernel.getCrew(b, op.getBuffer());
  auto rows = static_cast<int64_t>(op.getRows());
  int64_t warps = crew.threads / kWarpThreads;
  int64_t share = llvm::divideCeilSigned(rows, warps * kShareStep) * kShareStep;
  Expr base = crew.thread / kWarpThreads * share, lane = l.kernel.getLane(b);

  // All look-ups come first, so that they wait for their tables together.
  SmallVector<LaneRow> found;
  for (int64_t first = 0; first < share; first += kWarpThreads) {
    Expr row = base + first + lane;
    found.push_back(findRow(l, op, row, (lane < share - first) & (row < rows)));
  }
  for (auto [index, own] : llvm::enumerate(found)) {
    int64_t first = static_cast<int64_t>(index) * kWarpThreads;
    copyFoundRows(l, op, base + (first + op.getRow()),
                  std::min(share - first, kWarpThreads),
                  /*allExist=*/warps * share == rows, own);
  }
  return {};
}

//===----------------------------------------------------------------------===//
// Passing buffers on
//===----------------------------------------------------------------------===//

// Every lane arrives for itself. After a branch on the lane, ptxas would no
// longer trust the rings' counters to be uniform.

static Replacement lowerRelease(const Lowering &l, wg::ReleaseOp op) {
  NVVM::MBarrierArriveOp::create(
      l.b, Type(), Kernel::toPointer(l.b, l.getBuffer(op.getBuffer()).done),
      Value());
  return {};
}

static Replacement lowerPublish(const Lowering &l, wg::PublishOp op) {
  // The lane's copies arrive for it as they land, and its own arrival releases
  // its stores. Without `noinc`, compute-sanitizer reports a missing wait.
  Value barrier = Kernel::toPointer(l.b, l.getBuffer(op.getBuffer()).done);
  NVVM::CpAsyncMBarrierArriveOp::create(l.b, barrier, /*noinc=*/true);
  auto acquire = op.getBuffer().getDefiningOp<wg::AcquireOp>();
  if (l.kernel.getRing(acquire.getRing()).isStoredTo)
    NVVM::MBarrierArriveOp::create(l.b, Type(), barrier, Value());
  return {};
}

//===----------------------------------------------------------------------===//
// The rest of the copy engine's work
//===----------------------------------------------------------------------===//

static Replacement lowerPrefetch(const Lowering &, wg::PrefetchOp) {
  return {};
}

static Replacement lowerStore(const Lowering &l, wg::StoreOp op) {
  l.kernel.requireAlignment(op.getArray());
  storeByLanes(l, op);
  return {};
}

void swa::addAmpereCopyPatterns(KernelPatterns &patterns) {
  patterns.add(lowerCopy, lowerCopyRows, lowerRelease, lowerPublish,
               lowerPrefetch, lowerStore);
}
