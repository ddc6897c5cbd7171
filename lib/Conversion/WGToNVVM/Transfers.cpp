//===- Transfers.cpp - Moving tiles into and out of shared memory ---------===//

#include "Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::swa;

/// Calls `move` with the number and the tensor-map coordinates, innermost
/// first, of each panel of a box.
static void forEachPanel(const Lowering &l, Value array, ArrayRef<Expr> indices,
                         ArrayRef<int64_t> box,
                         function_ref<void(int64_t, Value, ValueRange)> move) {
  int64_t elementBytes =
      cast<MemRefType>(array.getType()).getElementTypeBitWidth() / 8;
  int64_t columns = box.back();
  int64_t panelColumns = getPanelBytes(columns, elementBytes) / elementBytes;
  Value map = l.kernel.getTensorMap(array, box);
  for (int64_t panel = 0; panel * panelColumns < columns; ++panel) {
    SmallVector<Value> coordinates(indices.rbegin(), indices.rend());
    coordinates.front() = indices.back() + panel * panelColumns;
    move(panel, map, coordinates);
  }
}

/// Shares the first `rows` of a buffer, in pieces, among `crew`.
/// All lanes take every step: after a loop that they leave apart, ptxas no
/// longer trusts the producer's scalars to be uniform.
static void forEachPiece(const Lowering &l, Crew crew, int64_t rows,
                         int64_t rowBytes, int64_t pieceBytes,
                         function_ref<void(Expr row, Expr byte)> visit) {
  int64_t stepBytes = crew.threads * pieceBytes;
  ImplicitLocOpBuilder &b = l.b;
  int64_t bytes = rows * rowBytes;
  buildRolledLoop(b, bytes, stepBytes, [&](Expr first) {
    Expr byte = first + crew.thread * pieceBytes;
    if (bytes % stepBytes != 0)
      b.setInsertionPoint(scf::IfOp::create(b, byte < bytes).thenYield());
    visit(byte / rowBytes, byte % rowBytes);
  });
}

Value swa::locateInBuffer(const Lowering &l, Value buffer, Expr row,
                          Expr byte) {
  BufferLayout layout(cast<wg::BufferType>(buffer.getType()));
  return Kernel::toPointer(l.b,
                           l.getBuffer(buffer).data +
                               layout.swizzle(layout.getOffset(row, byte)));
}

LaneAddresses::LaneAddresses(const Lowering &l, Value buffer, Expr row,
                             Expr byte)
    : b(l.b), layout(cast<wg::BufferType>(buffer.getType())),
      data(l.getBuffer(buffer).data),
      own(layout.swizzle(row * layout.panelBytes + byte)) {}

LaneAddresses LaneAddresses::below(Expr rows) const {
  LaneAddresses lower = *this;
  lower.data = data + rows * layout.panelBytes;
  return lower;
}

Value LaneAddresses::at(int64_t rows, int64_t bytes) const {
  int64_t near = layout.getOffset(rows % 8, bytes % layout.panelBytes);
  return Kernel::toPointer(b, data + (own ^ layout.swizzle(near)) +
                                  (layout.getOffset(rows, bytes) - near));
}

//===----------------------------------------------------------------------===//
// Global to shared memory
//===----------------------------------------------------------------------===//

static Value getCachePolicy(ImplicitLocOpBuilder &b, bool nontemporal) {
  // What `createpolicy.fractional.L2::evict_first` returns for all accesses.
  constexpr int64_t kEvictFirst = 0x12F0'0000'0000'0000;
  return nontemporal ? Expr::constant(b, b.getI64Type(), kEvictFirst) : Value();
}

void swa::startBox(const Lowering &l, Value array, ArrayRef<Expr> indices,
                   ArrayRef<int64_t> box, wg::BufferType type, Expr data,
                   Expr barrier, bool nontemporal) {
  ImplicitLocOpBuilder &b = l.b;
  Value policy = getCachePolicy(b, nontemporal);
  auto clusterPointer = LLVM::LLVMPointerType::get(
      b.getContext(),
      static_cast<unsigned>(NVVM::NVVMMemorySpace::SharedCluster));
  Value pointer = Kernel::toPointer(b, barrier);
  NVVM::MBarrierExpectTxOp::create(
      b, pointer,
      getI32(b, wg::countRows(box) * BufferLayout(type).getRowBytes()));
  forEachPanel(l, array, indices, box,
               [&](int64_t panel, Value map, ValueRange coordinates) {
                 Value target = LLVM::AddrSpaceCastOp::create(
                     b, clusterPointer,
                     Kernel::toPointer(
                         b, data + panel * BufferLayout(type).panelStride));
                 NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
                     b, target, map, coordinates, pointer,
                     /*im2colOffsets=*/ValueRange(),
                     /*multicastMask=*/Value(), policy, NVVM::TMALoadMode::TILE,
                     /*isCTAOnly=*/false,
                     /*group=*/nullptr,
                     /*predicate=*/Value());
               });
}

/// A member's own rows pass the L2 cache once. Where they are wide, they would
/// push out the keys that other blocks still need; narrow ones lose by a hint.
static bool isNontemporal(Value buffer) {
  constexpr int64_t kWideRowBytes = 512;
  Operation *source = buffer.getDefiningOp();
  auto ring = isa_and_present<wg::AcquireOp, wg::ReceiveOp>(source)
                  ? source->getOperand(0).getDefiningOp<wg::RingOp>()
                  : nullptr;
  auto isWide = [](wg::RingOp other) {
    return other.getDealt() &&
           other.getType().getBuffer().getRowBytes() >= kWideRowBytes;
  };
  return ring && ring.getDealt() &&
         llvm::any_of(ring->getBlock()->getOps<wg::RingOp>(), isWide);
}

static void startCopy(const Lowering &l, wg::CopyOp op, Expr data,
                      Expr barrier) {
  buildInOneLane(l.b, [&] {
    startBox(l, op.getArray(), l.get(op.getIndices()), op.getBox(),
             op.getBuffer().getType(), data, barrier,
             isNontemporal(op.getBuffer()));
  });
}

void swa::copyByLanes(const Lowering &l, wg::CopyOp op) {
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType type = op.getBuffer().getType();
  size_t rowDims = op.getBox().size() - 1;
  int64_t elementBytes = type.getRowBytes() / type.getColumns();
  Type bits = b.getIntegerType(8 * elementBytes);
  forEachPiece(
      l, l.kernel.getCrew(b, op.getBuffer()), wg::countRows(op.getBox()),
      type.getRowBytes(), elementBytes, [&](Expr row, Expr byte) {
        auto [indices, inside] = locateRow(l, op, row, rowDims);
        indices.back() = indices.back() + byte / elementBytes;
        Value target =
            locateInBuffer(l, op.getBuffer(), row + op.getRow(), byte);
        LLVM::StoreOp::create(b, Expr::constant(b, bits, 0), target);
        buildIf(b,
                inside & l.kernel.isInside(b, op.getArray(), rowDims,
                                           indices.back()),
                [&] {
                  Value source = locate(b, l.kernel, op.getArray(), indices);
                  LLVM::StoreOp::create(
                      b, LLVM::LoadOp::create(b, bits, source), target);
                });
      });
  fenceAsyncProxy(b);
  syncWarp(b);
}

/// The copy engine fills with zeros only outside the array. When a box also
/// holds rows outside its bounds, which is rare, the producer waits for the
/// copy itself and clears them, so that readers never know.
static Replacement lowerCopy(const Lowering &l, wg::CopyOp op) {
  ImplicitLocOpBuilder &b = l.b;
  if (!wg::isCopyable(op.getArray().getType(), op.getBox())) {
    copyByLanes(l, op);
    return {};
  }
  BufferHandle buffer = l.getBuffer(op.getBuffer());
  BufferLayout layout(op.getBuffer().getType());
  Expr data =
      buffer.data + layout.getOffset(static_cast<int64_t>(op.getRow()), 0);
  std::optional<uint64_t> dim = op.getDim();
  if (!dim) {
    startCopy(l, op, data, buffer.done);
    return {};
  }

  // An empty array is mapped as one row of anything.
  Expr size = max(l.kernel.getSize(b, op.getArray(), *dim), 1);
  Expr begin = l.get(op.getBegin()), end = l.get(op.getEnd());
  Expr first = l.get(op.getIndices()[*dim]);
  int64_t count = op.getBox()[*dim];
  Expr low = max(first, 0), high = min(first + count, size);
  Expr spills = (low < high) & ((low < begin) | (end < high));

  const Ring &ring =
      l.kernel.getRing(op.getBuffer().getDefiningOp<wg::AcquireOp>().getRing());
  Expr ownBarrier = l.kernel.getAddress(b, ring.ownBarrier);
  startCopy(l, op, data, select(spills, ownBarrier, buffer.done));
  buildIf(b, spills, [&] {
    Expr phase(b, LLVM::LoadOp::create(b, b.getI32Type(), ring.ownPhase));
    LLVM::StoreOp::create(b, phase ^ 1, ring.ownPhase);
    arrive(b, ownBarrier);
    waitForPhase(b, ownBarrier, phase);

    int64_t rowsPerIndex = wg::countRows(op.getBox().drop_front(*dim + 1));
    forEachPiece(l, l.kernel.getCrew(b, op.getBuffer()),
                 wg::countRows(op.getBox()), layout.getRowBytes(), kChunkBytes,
                 [&](Expr row, Expr byte) {
                   Expr index = first + row / rowsPerIndex % count;
                   // Whole rows are cleared, so the swizzle does not matter.
                   buildIf(b, (index < begin) | (end <= index), [&] {
                     zeroChunk(b, data + layout.getOffset(row, byte));
                   });
                 });
    fenceAsyncProxy(b);
    syncWarp(b);
  });
  return {};
}

static void prefetchByLanes(const Lowering &l, wg::PrefetchOp op) {
  ImplicitLocOpBuilder &b = l.b;
  int64_t elements = ShapedType::getNumElements(op.getBox());
  buildRolledLoop(b, elements, kWarpThreads, [&](Expr first) {
    auto [indices, inside] =
        locateRow(l, op, first + l.kernel.getLane(b), op.getBox().size());
    buildIf(b, inside, [&] {
      NVVM::PrefetchOp::create(
          b,
          NVVM::PrefetchCacheLevelAttr::get(b.getContext(),
                                            NVVM::PrefetchCacheLevel::L2),
          /*evictPriority=*/nullptr,
          locate(b, l.kernel, op.getArray(), indices), /*predicate=*/nullptr);
    });
  });
}

static Replacement lowerPrefetch(const Lowering &l, wg::PrefetchOp op) {
  if (!wg::isCopyable(op.getArray().getType(), op.getBox())) {
    prefetchByLanes(l, op);
    return {};
  }
  buildInOneLane(l.b, [&] {
    forEachPanel(l, op.getArray(), l.get(op.getIndices()), op.getBox(),
                 [&](int64_t, Value map, ValueRange coordinates) {
                   NVVM::CpAsyncBulkTensorPrefetchOp::create(
                       l.b, map, coordinates, /*im2colOffsets=*/ValueRange(),
                       NVVM::TMALoadMode::TILE, /*l2CacheHint=*/Value());
                 });
  });
  return {};
}

//===----------------------------------------------------------------------===//
// Between shared memory and registers
//===----------------------------------------------------------------------===//

/// `ldmatrix` and `stmatrix` move 16 columns of a warp's rows as four
/// registers. Calls `move` with this lane's address for each such step.
static void forEachMatrixStep(const Lowering &l, wg::BufferType type, Expr data,
                              function_ref<void(int64_t, Value)> move) {
  constexpr int64_t kStepBytes = 2 * kChunkBytes;
  BufferLayout layout(type);
  Expr lane = l.kernel.getLane(l.b);
  Expr first =
      data +
      layout.swizzle(layout.getOffset(l.kernel.getWarpRow(l.b) + lane % 16, 0) +
                     lane / 16 * kChunkBytes);
  for (int64_t byte = 0; byte < type.getRowBytes(); byte += kStepBytes) {
    // The swizzle is an XOR, so a step within a panel is one too.
    int64_t inPanel = byte % layout.panelBytes;
    move(byte / kStepBytes,
         Kernel::toPointer(l.b, (first ^ inPanel) +
                                    layout.getOffset(0, byte - inPanel)));
  }
}

static NVVM::LdStMatrixShapeAttr getMatrixShape(OpBuilder &b) {
  return NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8);
}

/// A thread moves f32 a pair at a time. Two neighbouring rows would then meet
/// in the same banks, so odd rows swap each block of columns with the second
/// after it. Calls `move` with the address of each pair, and the first of its
/// elements in an even row and in an odd one.
static void forEachPair(const Lowering &l, Value buffer,
                        function_ref<void(Value, int64_t, int64_t)> move) {
  constexpr int64_t kBlockBytes = 8 * sizeof(float), kSwap = 2;
  auto type = cast<wg::BufferType>(buffer.getType());
  BufferLayout layout(type);
  Expr row = l.kernel.getRow(l.b);
  Expr first = l.getBuffer(buffer).data +
               layout.swizzle(layout.getOffset(row, 0) +
                              (row & 1) * (kSwap * kBlockBytes) +
                              l.kernel.getColumn(l.b) * sizeof(float));
  for (int64_t block = 0; block < type.getColumns() / 8; ++block) {
    int64_t byte = block * kBlockBytes, inPanel = byte % layout.panelBytes;
    for (int64_t half = 0; half < 2; ++half)
      move(Kernel::toPointer(l.b,
                             (first ^ inPanel) +
                                 layout.getOffset(8 * half, byte - inPanel)),
           4 * block + 2 * half, 4 * (block ^ kSwap) + 2 * half);
  }
}

static constexpr unsigned kPairBytes = 2 * sizeof(float);

static Expr isEvenRow(const Lowering &l) {
  return equal(l.kernel.getRow(l.b) & 1, 0);
}

static Value readPairs(const Lowering &l, wg::ReadOp op) {
  ImplicitLocOpBuilder &b = l.b;
  VectorType fragment = l.getFragment(op.getTile());
  SmallVector<Value> even(fragment.getNumElements()), odd(even);
  forEachPair(l, op.getBuffer(),
              [&](Value pointer, int64_t ifEven, int64_t ifOdd) {
                Value pair = LLVM::LoadOp::create(
                    b, VectorType::get(2, b.getF32Type()), pointer, kPairBytes);
                for (int64_t i = 0; i < 2; ++i)
                  even[ifEven + i] = odd[ifOdd + i] =
                      vector::ExtractOp::create(b, pair, i);
              });
  return select(isEvenRow(l),
                {b, vector::FromElementsOp::create(b, fragment, even)},
                {b, vector::FromElementsOp::create(b, fragment, odd)});
}

static void writePairs(const Lowering &l, wg::WriteOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Expr isEven = isEvenRow(l), tile = l.get(op.getTile());
  forEachPair(l, op.getBuffer(),
              [&](Value pointer, int64_t ifEven, int64_t ifOdd) {
                Expr even(b, extractRun(b, tile, ifEven, 2)),
                    odd(b, extractRun(b, tile, ifOdd, 2));
                LLVM::StoreOp::create(b, select(isEven, even, odd), pointer,
                                      kPairBytes);
              });
}

static Value readMatrices(const Lowering &l, wg::ReadOp op) {
  ImplicitLocOpBuilder &b = l.b;
  Type i32 = b.getI32Type();
  auto quad =
      LLVM::LLVMStructType::getLiteral(b.getContext(), {i32, i32, i32, i32});
  SmallVector<Value> registers;
  forEachMatrixStep(
      l, op.getBuffer().getType(), l.getBuffer(op.getBuffer()).data,
      [&](int64_t, Value pointer) {
        Value loaded = NVVM::LdMatrixOp::create(
            b, quad, pointer, 4, NVVM::MMALayout::row, getMatrixShape(b),
            NVVM::LdStMatrixEltType::B16);
        for (int64_t i = 0; i < 4; ++i)
          registers.push_back(LLVM::ExtractValueOp::create(b, loaded, i));
      });
  return fromRegisters(b, l.getFragment(op.getTile()), registers);
}

static Replacement lowerRead(const Lowering &l, wg::ReadOp op) {
  Value tile = op.getType().getElementType().isF32() ? readPairs(l, op)
                                                     : readMatrices(l, op);
  // Releasing the buffer does not wait for these loads, and the copy engine
  // could overwrite it before them. The next read's fence may serve both.
  auto later =
      llvm::make_range(std::next(op->getIterator()), op->getBlock()->end());
  auto next = llvm::find_if(later, [](Operation &other) {
    return !isMemoryEffectFree(&other) && !isa<wg::WaitOp>(other);
  });
  if (next == later.end() || !isa<wg::ReadOp>(*next)) {
    fenceAsyncProxy(l.b);
    syncWarp(l.b);
  }
  return {tile};
}

static void writeMatrices(const Lowering &l, wg::WriteOp op) {
  ImplicitLocOpBuilder &b = l.b;

  Value registers = toRegisters(b, l.get(op.getTile()));
  forEachMatrixStep(l, op.getBuffer().getType(),
                    l.getBuffer(op.getBuffer()).data,
                    [&](int64_t step, Value pointer) {
                      auto four = vector::ToElementsOp::create(
                          b, extractRun(b, registers, 4 * step, 4));
                      NVVM::StMatrixOp::create(
                          b, pointer, four.getElements(), NVVM::MMALayout::row,
                          getMatrixShape(b), NVVM::LdStMatrixEltType::B16);
                    });
}

static Replacement lowerWrite(const Lowering &l, wg::WriteOp op) {
  ImplicitLocOpBuilder &b = l.b;
  // A slower warp's product may still be reading a buffer that is reused.
  auto slice = op.getBuffer().getDefiningOp<wg::SliceOp>();
  Value whole = slice ? slice.getSource() : op.getBuffer();
  auto receive = whole.getDefiningOp<wg::ReceiveOp>();
  bool isReused = !whole.getDefiningOp<wg::AcquireOp>();
  bool isOwn =
      !slice ||
      (receive && receive.getRing().getDefiningOp<wg::RingOp>().getDealt());
  if (isReused && isOwn)
    syncAt(b, l.kernel.getWarpgroupBarrier(l.kernel.getMember(b)),
           kWarpgroupThreads);
  else if (isReused)
    syncAt(b, getI32(b, l.kernel.getTeamBarrier()),
           l.kernel.getTeam() * kWarpgroupThreads);
  if (l.kernel.isAmpere())
    writeByLanes(l, op);
  else if (op.getTile().getType().getElementType().isF32())
    writePairs(l, op);
  else
    writeMatrices(l, op);
  fenceAsyncProxy(b);
  syncWarp(b);
  return {};
}

//===----------------------------------------------------------------------===//
// Shared to global memory
//===----------------------------------------------------------------------===//

static void storeByEngine(const Lowering &l, wg::StoreOp op) {
  ImplicitLocOpBuilder &b = l.b;
  BufferLayout layout(op.getBuffer().getType());
  Expr data = l.getBuffer(op.getBuffer()).data;
  buildInOneLane(b, [&] {
    forEachPanel(l, op.getArray(), l.get(op.getIndices()), op.getBox(),
                 [&](int64_t panel, Value map, ValueRange coordinates) {
                   Value source =
                       Kernel::toPointer(b, data + panel * layout.panelStride);
                   if (op.getAdd())
                     NVVM::CpAsyncBulkTensorReduceOp::create(
                         b, map, source, NVVM::TMAReduxKind::ADD,
                         NVVM::TMAStoreMode::TILE, coordinates,
                         /*l2CacheHint=*/Value());
                   else
                     NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
                         b, map, source,

                         coordinates,
                         getCachePolicy(b, isNontemporal(op.getBuffer())),
                         NVVM::TMAStoreMode::TILE,
                         /*predicate=*/Value());
                 });
    NVVM::CpAsyncBulkCommitGroupOp::create(b);
    NVVM::CpAsyncBulkWaitGroupOp::create(b, 0, /*read=*/b.getUnitAttr());
  });
}

/// The copy engine needs the same alignment, so whole chunks can be stored.
void swa::storeByLanes(const Lowering &l, wg::StoreOp op) {
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType type = op.getBuffer().getType();
  size_t rowDims = op.getBox().size() - 1;
  int64_t elementBytes = type.getRowBytes() / type.getColumns();
  forEachPiece(
      l, {kWarpThreads, l.kernel.getLane(b)}, wg::countRows(op.getBox()),
      type.getRowBytes(), kChunkBytes, [&](Expr row, Expr byte) {
        auto [indices, inside] = locateRow(l, op, row, rowDims);
        indices.back() = indices.back() + byte / elementBytes;
        buildIf(
            b,
            inside &
                l.kernel.isInside(b, op.getArray(), rowDims, indices.back()),
            [&] {
              Value chunk = LLVM::LoadOp::create(
                  b, VectorType::get(4, b.getI32Type()),
                  locateInBuffer(l, op.getBuffer(), row, byte), kChunkBytes);
              LLVM::StoreOp::create(b, chunk,
                                    locate(b, l.kernel, op.getArray(), indices),
                                    kChunkBytes);
            });
      });
  // The copy engine may fill the buffer next.
  fenceAsyncProxy(b);
  syncWarp(b);
}

/// Whether the unused end of a last panel could lie inside the array.
static bool overhangs(wg::StoreOp op) {
  wg::BufferType type = op.getBuffer().getType();
  int64_t width = op.getArray().getType().getShape().back();
  return BufferLayout(type).getRowBytes() > type.getRowBytes() &&
         (ShapedType::isDynamic(width) || width > type.getColumns() ||
          !matchPattern(op.getIndices().back(), m_Zero()));
}

/// The copy engine stops only at the array's own ends.
static Replacement lowerStore(const Lowering &l, wg::StoreOp op) {
  if (overhangs(op)) {
    storeByLanes(l, op);
    return {};
  }
  std::optional<uint64_t> dim = op.getDim();
  if (!dim) {
    storeByEngine(l, op);
    return {};
  }
  Expr first = l.get(op.getIndices()[*dim]);
  Expr whole = (l.get(op.getBegin()) <= first) &
               (first + op.getBox()[*dim] <= l.get(op.getEnd()));
  buildIf(l.b, whole, [&] { storeByEngine(l, op); });
  buildIf(l.b, whole ^ 1, [&] { storeByLanes(l, op); });
  return {};
}

void swa::addTransferPatterns(KernelPatterns &patterns) {
  patterns.add(lowerCopy, lowerPrefetch, lowerRead, lowerWrite, lowerStore);
}
