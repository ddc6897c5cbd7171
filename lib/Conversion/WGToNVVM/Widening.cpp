//===- Widening.cpp - From a buffer of fp8 to one of 16 bits --------------===//
//
// A lane turns a chunk into two. Neighbouring lanes take neighbouring rows,
// which the swizzle puts in different banks, and a warp's *step* covers 8 or 16
// rows. The warps of a warpgroup take the steps in turn.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

static Replacement lowerConvert(const Lowering &l, wg::ConvertOp op) {
  constexpr int64_t kElements = kChunkBytes / 2, kLaneRows = 8;
  ImplicitLocOpBuilder &b = l.b;
  wg::BufferType from = op.getSource().getType(), to = op.getBuffer().getType();
  int64_t chunks = from.getRowBytes() / kChunkBytes;
  int64_t laneChunks = std::gcd(chunks, kWarpThreads / kLaneRows);
  int64_t warpRows = kWarpThreads / laneChunks;
  Crew crew = l.kernel.getCrew(b, op.getBuffer());
  int64_t stepRows = crew.threads / laneChunks;
  Expr lane = l.kernel.getLane(b);
  Expr ownRow = crew.thread / kWarpThreads * warpRows + lane % warpRows;
  Expr ownByte = lane / warpRows * kChunkBytes;

  // Loads cannot pass stores, so those of several steps come first.
  int64_t ahead = l.kernel.getTeam() == 1 ? 4 : 2,
          rowLoads = chunks / laneChunks;
  int64_t steps = std::gcd(llvm::divideCeilSigned(from.getRows(), stepRows),
                           std::max<int64_t>(ahead / rowLoads, 1));
  if (from.getRows() % stepRows != 0)
    steps = 1;
  LaneAddresses sources(l, op.getSource(), ownRow, ownByte);
  LaneAddresses targets(l, op.getBuffer(), ownRow, ownByte * 2);
  buildRolledLoop(b, from.getRows(), steps * stepRows, [&](Expr first) {
    if (from.getRows() % stepRows != 0)
      b.setInsertionPoint(
          scf::IfOp::create(b, first + ownRow < from.getRows()).thenYield());
    SmallVector<std::pair<int64_t, int64_t>> places;
    for (int64_t step : llvm::seq(steps))
      for (int64_t load : llvm::seq(rowLoads))
        places.emplace_back(step * stepRows, load * laneChunks * kChunkBytes);

    for (ArrayRef rest(places); !rest.empty();) {
      ArrayRef batch = rest.take_front(ahead);
      rest = rest.drop_front(batch.size());
      SmallVector<Value> loaded;
      for (auto [row, byte] : batch)
        loaded.push_back(LLVM::LoadOp::create(
            b, VectorType::get(kChunkBytes, b.getI8Type()),
            sources.below(first).at(row, byte), kChunkBytes));
      for (auto [place, bytes] : llvm::zip_equal(batch, loaded))
        for (int64_t half : {0, 1}) {
          Expr narrow(
              b,
              arith::BitcastOp::create(
                  b,
                  VectorType::get(kElements, from.getTile().getElementType()),
                  extractRun(b, bytes, half * kElements, kElements)));
          LLVM::StoreOp::create(
              b, narrow.to(to.getTile().getElementType()),
              targets.below(first).at(place.first,
                                      2 * place.second + half * kChunkBytes),
              kChunkBytes);
        }
    }
  });
  fenceAsyncProxy(b);
  syncWarp(b);
  return {};
}

void swa::addWideningPatterns(KernelPatterns &patterns) {
  patterns.add(lowerConvert);
}
