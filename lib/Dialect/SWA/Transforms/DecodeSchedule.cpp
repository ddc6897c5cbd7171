//===- DecodeSchedule.cpp - Choose a schedule for decoding ----------------===//
//
// Decoding waits for memory, so there is little to weigh: a tile takes all the
// heads that read its keys, and stages take the rest of shared memory. The key
// tile sets the order of a row's sums, and depends only on the head sizes.
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/Transforms/Schedule.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

/// A schedule without overlap, with as many heads as `rows` hold.
static Schedule getPlainSchedule(DecodeOp op, int64_t rows, int64_t keyTile,
                                 int64_t valueTile) {
  Schedule schedule{};
  schedule.queryTile = rows;
  schedule.keyTile = keyTile;
  schedule.valueTile = valueTile;
  schedule.team = schedule.stages = schedule.queryStages = 1;
  schedule.pin(op.getScheduleAttr());
  schedule.heads = min(op.getGroup(), schedule.queryTile);
  while (op.getGroup() % schedule.heads != 0)
    --schedule.heads;
  schedule.pin(op.getScheduleAttr());
  schedule.edgeTile = schedule.keyTile;
  return schedule;
}

Schedule swa::chooseForCPU(DecodeOp op) {
  constexpr int64_t kLanes = 16, kMostRows = 64, kKeyTile = 64;
  return getPlainSchedule(
      op, min(countTiles(op.getGroup(), kLanes) * kLanes, kMostRows), kKeyTile,
      padHeadSize(op.getVDim()));
}

FailureOr<Schedule> swa::chooseForGPU(DecodeOp op, const Chip &chip) {
  // A tree keeps a second copy of the sums in registers.
  int64_t dim = padHeadSize(op.getDim()), size = max(dim, op.getVDim());
  int64_t parts = countTiles(op.getVDim(), op.getAncestors() ? 128 : 256);
  Schedule s = getPlainSchedule(op, kWarpgroupRows,
                                size <= 64    ? 128
                                : size <= 256 ? 64
                                              : 32,
                                padHeadSize(countTiles(op.getVDim(), parts)));

  constexpr int64_t kBarriersAndPadding = 3072, kMaxStages = 12;
  s.queryStages = size <= 128 ? 2 : 1;
  s.pin(op.getScheduleAttr());
  int64_t ownBytes =
      2 * s.team * s.queryTile *
      (s.queryStages * dim + (op.getPartials() ? 0 : s.valueTile));
  int64_t stageBytes =
      2 * s.keyTile * (dim == s.valueTile ? dim : dim + s.valueTile);
  // The narrow rings of fp8 take the room of one more stage.
  bool isWidened = getElementTypeOrSelf(op.getK()).getIntOrFloatBitWidth() == 8;
  int64_t room =
      (chip.sharedBytes - kBarriersAndPadding - ownBytes) / stageBytes;
  s.stages = std::clamp<int64_t>(room - (isWidened ? 1 : 0), 1, kMaxStages);
  s.pin(op.getScheduleAttr());
  return s;
}
