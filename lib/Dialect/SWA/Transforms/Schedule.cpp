//===- Schedule.cpp - Complete schedules ----------------------------------===//

#include "swa/Dialect/SWA/Transforms/Schedule.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

void Schedule::pin(ScheduleAttr pinned) {
  if (!pinned)
    return;
  queryTile = pinned.getQueryTile().value_or(queryTile);
  heads = pinned.getHeads().value_or(heads);
  team = pinned.getTeam().value_or(team);
  keyTile = pinned.getKeyTile().value_or(keyTile);
  edgeTile = pinned.getEdgeTile().value_or(edgeTile);
  valueTile = pinned.getValueTile().value_or(valueTile);
  stages = pinned.getStages().value_or(stages);
  queryStages = pinned.getQueryStages().value_or(queryStages);
  overlap = pinned.getOverlap().value_or(overlap);
  takeTurns = pinned.getTakeTurns().value_or(takeTurns);
  queryInRegisters = pinned.getQueryInRegisters().value_or(queryInRegisters);
}

ScheduleAttr Schedule::getAttr(MLIRContext *context) const {
  return ScheduleAttr::get(context, queryTile, heads, team, keyTile, edgeTile,
                           valueTile, stages, queryStages, overlap, takeTurns,
                           queryInRegisters);
}

FailureOr<Schedule> Schedule::of(AttentionOp op) {
  Schedule schedule{};
  schedule.pin(op.getScheduleAttr());
  if (schedule.getAttr(op.getContext()) != op.getScheduleAttr())
    return op.emitOpError() << "has no complete schedule; expected "
                            << "'swa-choose-schedule' to have run";
  return schedule;
}

Schedule swa::chooseForCPU(AttentionOp op) {
  Schedule schedule{.queryTile = 64,
                    .heads = 1,
                    .team = 1,
                    .keyTile = 64,
                    .edgeTile = 64,
                    .valueTile = padHeadSize(op.getVDim()),
                    .stages = 1,
                    .queryStages = 1,
                    .overlap = false,
                    .takeTurns = false,
                    .queryInRegisters = false};
  schedule.pin(op.getScheduleAttr());
  schedule.heads =
      std::gcd(op.getQHeads() / op.getKvHeads(), schedule.queryTile);
  schedule.edgeTile = schedule.keyTile;
  schedule.pin(op.getScheduleAttr());
  return schedule;
}
