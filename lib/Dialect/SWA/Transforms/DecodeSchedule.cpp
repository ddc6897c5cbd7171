//===- DecodeSchedule.cpp - Choose a schedule for decoding ----------------===//
//
// Decoding waits for memory, so there is little to weigh: a tile takes all the
// heads that read its keys, and the rest serves to keep memory busy. The key
// tile sets the order of a row's sums, and depends only on the mask, the head
// sizes and the cache's type. The constants were tuned on an H100.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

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

/// Whether a sweep takes so few steps that its start and its ends count.
static bool isShort(DecodeOp op) {
  constexpr int64_t kShortBand = 256;
  return getBandKeys(getWidestMask(op.getMask())) <= kShortBand;
}

static int64_t chooseKeyTile(DecodeOp op, int64_t size) {
  // A step must take less time than its bytes do. But half a tile is wasted at
  // each end of a band.
  if (size <= (isWidened(op) ? 128 : 64) && !isShort(op))
    return 128;
  return size <= 256 ? 64 : 32;
}

static int64_t choosePrefetch(DecodeOp op) {
  std::optional<int64_t> segment = getSegmentKeys(getWidestMask(op.getMask()));
  if (!segment)
    return 1;
  if (op.getAncestors())
    return 0;
  // With few heads, a block's first piece may lie a hundred sequences on, and
  // the prefetcher reads each position from the L2 cache.
  constexpr int64_t kFewHeads = 4;
  if (op.getKvHeads() < kFewHeads)
    return 0;
  // Prefetches hold up the previous call's merge. After a short sweep, that
  // costs more than they save, unless they also fetch a page table.
  if (*segment < kLongSegment)
    return op.getPageTable() ? 2 : 0;
  return 3;
}

/// The stages that fit in `bytes` of shared memory.
static int64_t countStages(DecodeOp op, const Schedule &s, int64_t bytes) {
  // With more on its way, the first tile of a block comes later, and DRAM
  // finds fewer neighbours among its requests.
  // Paged fp8 needs more, as each buffer waits for its table and its widener.
  int64_t bytesInFlight = (op.getPageTable() && isWidened(op) ? 96 : 64) << 10;
  constexpr int64_t kBarriersAndPadding = 1024;
  constexpr int64_t kWidenedStages = 5, kMaxStages = 12;
  int64_t dim = padKeyColumns(op, s);
  int64_t ownBytes = 2 * s.team * s.queryTile *
                     (s.queryStages * dim +
                      (op.getPartials() ? 0 : countBufferColumns(s.valueTile)));
  int64_t stageBytes = 2 * s.keyTile * countStageColumns(dim, s.valueTile);
  int64_t room = (bytes - kBarriersAndPadding - ownBytes) / stageBytes;
  int64_t wanted = max(bytesInFlight / s.blocks / stageBytes, 4);
  if (!isWidened(op))
    return min(room, min(wanted, kMaxStages));
  // The narrow rings of fp8 take the room of one more stage.
  return min(room - 1, std::clamp(wanted + 2, kWidenedStages, kMaxStages));
}

bool swa::mergesInRegisters(DecodeOp op) {
  return !op.getPartials() && getSegmentKeys(getWidestMask(op.getMask()));
}

FailureOr<Schedule> swa::chooseForGPU(DecodeOp op, const Chip &chip) {
  bool isTree = op.getAncestors() != nullptr;
  int64_t size = max(padHeadSize(op.getDim()), op.getVDim());
  // A tree keeps a further copy of the sums in registers, and so does merging.
  Schedule s = getPlainSchedule(
      op, kWarpgroupRows, chooseKeyTile(op, size),
      splitHeadSize(op.getVDim(), isTree || mergesInRegisters(op)
                                      ? kMergedColumns
                                      : kWgmmaColumns));

  // Two warpgroups hide each other's waits. They share the keys if the rows
  // fill more than a tile, as those of a tree usually do.
  int64_t rows = cast<ShapedType>(op.getQ().getType())
                     .getDimSize(op.getLengthDim(op.getQ()));
  bool hasManyRows = ShapedType::isStatic(rows) ? rows > s.countPositions()
                                                : isTree && op.getPartials();
  if (size <= 128 && !isWidened(op)) {
    s.team = hasManyRows ? 2 : 1;
    s.blocks =
        hasManyRows || isTree || op.getPartials() || !isShort(op) ? 1 : 2;
  }
  s.runs = op.getPartials() && allowsRuns(size, isTree) && !isSmall(op);
  // Heads find the lines that they share only while they keep abreast. Few
  // panels help them to, and long runs do not, which lone heads hardly need.
  if (op.getPartials() && sharesLines(op) && !isWidened(op) &&
      size > kPanelColumns && size <= kMergedColumns) {
    s.valueTile = roundUpToPanels(s.valueTile);
    s.runs &= op.getGroup() > 1;
  }
  s.widener = isWidened(op);
  s.prefetch = choosePrefetch(op);
  s.pin(op.getScheduleAttr());
  s.queryStages = size <= (s.blocks == 1 ? 128 : 64) ? 2 : 1;
  s.pin(op.getScheduleAttr());
  s.stages = max(countStages(op, s, chip.getSharedBytes(s.blocks)), 1);
  s.pin(op.getScheduleAttr());
  return s;
}
