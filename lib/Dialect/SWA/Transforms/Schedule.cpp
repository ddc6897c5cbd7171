//===- Schedule.cpp - Complete schedules ----------------------------------===//

#include "CostModel.h"

#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"

#include "mlir/IR/TypeUtilities.h"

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
  stagger = pinned.getStagger().value_or(stagger);
  overlap = pinned.getOverlap().value_or(overlap);
  takeTurns = pinned.getTakeTurns().value_or(takeTurns);
  queryInRegisters = pinned.getQueryInRegisters().value_or(queryInRegisters);
  inPlace = pinned.getInPlace().value_or(inPlace);
  producers = pinned.getProducers().value_or(producers);
  blocks = pinned.getBlocks().value_or(blocks);
  widener = pinned.getWidener().value_or(widener);
  prefetch = pinned.getPrefetch().value_or(prefetch);
  runs = pinned.getRuns().value_or(runs);
}

ScheduleAttr Schedule::getAttr(MLIRContext *context) const {
  return ScheduleAttr::get(
      context, queryTile, heads, team, keyTile, edgeTile, valueTile, stages,
      queryStages, stagger, overlap, takeTurns, queryInRegisters, inPlace,
      producers ? std::nullopt : std::optional(false),
      blocks == 1 ? std::nullopt : std::optional(blocks),
      widener ? std::optional(true) : std::nullopt,
      prefetch == 0 ? std::nullopt : std::optional(prefetch),
      runs ? std::optional(true) : std::nullopt);
}

FailureOr<Schedule> Schedule::of(Operation *op, ScheduleAttr attr) {
  Schedule schedule{};
  schedule.pin(attr);
  if (schedule.getAttr(op->getContext()) != attr)
    return op->emitOpError() << "has no complete schedule; expected "
                             << "'swa-choose-schedule' to have run";
  return schedule;
}

Schedule swa::chooseForCPU(AttentionOpInterface op) {
  // Rows are vector lanes, 16 at most to a register. Measured on Zen 5, at head
  // sizes 64 and 128: 64 rows by 48 keys fill whole blocks of registers, and
  // taller or wider tiles only waste more of a narrow band.
  int64_t group = op.getQHeads() / op.getKvHeads();
  int64_t queries =
      std::min<uint64_t>(op.getExpectedQueries().value_or(64), 64);
  Schedule schedule{.queryTile = 16 * min(countTiles(queries * group, 16), 4),
                    .heads = 1,
                    .team = 1,
                    .keyTile = 48,
                    .edgeTile = 48,
                    .valueTile = padHeadSize(op.getVDim()),
                    .stages = 1,
                    .queryStages = 1,
                    .stagger = true,
                    .overlap = false,
                    .takeTurns = false,
                    .queryInRegisters = false,
                    .inPlace = false};
  schedule.pin(op.getScheduleAttr());
  schedule.heads = std::gcd(group, schedule.queryTile);
  schedule.edgeTile = schedule.keyTile;
  schedule.pin(op.getScheduleAttr());
  return schedule;
}

int64_t swa::getKeyBits(AttentionOpInterface op) {
  return getElementTypeOrSelf(op.getK()).getIntOrFloatBitWidth();
}

bool swa::sharesLines(AttentionOpInterface op) {
  constexpr int64_t kLineBits = 1024;
  return std::gcd(op.getDim(), op.getVDim()) * getKeyBits(op) % kLineBits != 0;
}

int64_t swa::padKeyColumns(AttentionOpInterface op, const Schedule &schedule) {
  int64_t size = op.getDim();
  if (isa<DecodeOp>(*op) && schedule.valueTile == roundUpToPanels(size))
    return schedule.valueTile;
  // A head that takes several sweeps leaves in place only through whole panels.
  if (!schedule.inPlace || !isa<AttentionOp>(*op) || size <= schedule.valueTile)
    return padHeadSize(size);
  return getKeyBits(op) == 16 ? fitToPanels(size) : roundUpToPanels(size);
}

std::optional<int64_t> swa::trimColumns(AttentionOpInterface op,
                                        int64_t valueTile) {
  int64_t size = op.getDim();
  // A single sweep splits `dq` by whole panels.
  auto backward = dyn_cast<AttentionBackwardOp>(*op);
  if (backward &&
      (isSingle(backward.getSweeps().value_or(Sweeps::Two)) ||
       getPinned(op.getContext(), op.getScheduleAttr()).getProducers() ==
           false))
    return std::nullopt;
  if (isa<DecodeOp>(*op) || size != op.getVDim() || getKeyBits(op) != 16 ||
      valueTile != roundUpToPanels(size) || fitToPanels(size) == valueTile)
    return std::nullopt;
  return fitToPanels(size);
}
