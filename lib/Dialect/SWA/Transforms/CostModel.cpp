//===- CostModel.cpp - Choose a schedule for a GPU ------------------------===//

#include "swa/Dialect/SWA/Transforms/Schedule.h"

using namespace mlir;
using namespace mlir::swa;

FailureOr<Schedule> swa::chooseForGPU(AttentionOp op, const Chip &chip) {
  Schedule schedule = chooseForCPU(op);
  schedule.team = 2;
  schedule.stages = 3;
  schedule.valueTile = std::min<int64_t>(schedule.valueTile, 256);
  schedule.pin(op.getScheduleAttr());
  return schedule;
}

std::optional<int64_t> swa::roundExpectedQueries(int64_t queries,
                                                 int64_t qHeads) {
  // Classes end where the query tiles fill one, two, three or four warpgroups
  // on each of an H100's multiprocessors, less a few for ragged ends.
  constexpr int64_t kRowsPerClass = 128 * kWarpgroupRows, kClasses = 4;
  int64_t index = max(countTiles(queries * qHeads, kRowsPerClass), 1);
  if (index > kClasses)
    return std::nullopt;
  return max(index * kRowsPerClass / qHeads, 1);
}
