//===- SweepChoice.cpp - How the backward pass sums its gradients ---------===//
//
// Two sweeps serve every op. The other ways need a particular team and tile, so
// each has one schedule, and a rule says where it is faster on an H100.
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

static constexpr int64_t kRows = kWarpgroupRows;

/// The keys before or after its own that a row may see.
static int64_t getReach(AttentionBackwardOp op) {
  HeadMask<int64_t> mask = getWidestMask(op.getMask());
  return mask.window && mask.lookahead ? *mask.window + *mask.lookahead - 1
                                       : kUnbounded;
}

/// What `sweeps` needs that `op` and `keys` lack; empty if nothing.
static StringRef findLack(AttentionBackwardOp op, Sweeps sweeps,
                          const Schedule &keys) {
  int64_t dim = padHeadSize(op.getDim()), teamKeys = keys.team * keys.keyTile;
  if (sweeps == Sweeps::Two)
    return {};
  if (keys.keyTile != kRows || keys.heads > kRows || keys.stagger)
    return "a 'key_tile' of 64, at most 64 'heads' and no 'stagger'";
  if (sweeps != Sweeps::Ordered && keys.takeTurns)
    return "no 'take_turns'";
  if (sweeps == Sweeps::Paired)
    return keys.team == 2 && dim == padHeadSize(op.getVDim())
               ? ""
               : "a 'team' of 2, and keys as wide as the values";

  if (sweeps == Sweeps::Sliding) {
    if (op.isPacked() || op.getQStart() || op.getKeySums())
      return "no 'cu_seqlens', 'q_start', sink tokens or anchors";
    return keys.queryTile == kRows && getReach(op) <= teamKeys - kRows
               ? ""
               : "a 'query_tile' of 64, and a 'team' whose keys cover its band";
  }

  if (!op.getDqSums() || !op.getDqSums().getType().isLastDimUnitStride())
    return "'dq_sums', with a last stride of 1";
  return keys.team > 1 && (keys.queryTile == teamKeys ||
                           (keys.queryTile == kRows && dim == teamKeys))
             ? ""
             : "a 'team' that can split a step's 'dq' into parts of 64 rows or "
               "64 columns";
}

LogicalResult swa::checkSweeps(AttentionBackwardOp op, Sweeps sweeps,
                               const Schedule &keys) {
  StringRef lack = findLack(op, sweeps, keys);
  if (lack.empty())
    return success();
  return op.emitOpError() << "has 'sweeps' " << stringifySweeps(sweeps)
                          << "; for those, expected " << lack;
}

Schedule swa::getKeySchedule(AttentionBackwardOp op, Sweeps sweeps,
                             const Chip &chip) {
  constexpr int64_t kSpareBytes = 3072, kMaxStages = 8;
  int64_t dim = chooseBufferColumns(op, op.getDim()),
          vDim = chooseBufferColumns(op, op.getVDim());
  bool isSliding = sweeps == Sweeps::Sliding,
       isPaired = sweeps == Sweeps::Paired;
  Schedule s{};
  s.keyTile = s.edgeTile = s.queryTile = kRows;
  s.valueTile = isPaired ? dim : dim + vDim;
  s.team = isSliding && getReach(op) > kRows ? 3 : 2;
  s.queryStages = isSliding ? 2 : 1;
  s.inPlace = !isSliding;
  s.takeTurns = sweeps == Sweeps::Ordered;
  if (sweeps == Sweeps::Ordered && dim + vDim <= 2 * kRows)
    s.queryTile *= 2;
  s.pin(op.getKeyScheduleAttr());
  s.heads =
      sweeps == Sweeps::Ordered ? 1 : std::gcd(op.getGroup(), s.queryTile);
  s.pin(op.getKeyScheduleAttr());

  // Shared memory holds the keys and values, the members' exchange, and the
  // tiles that leave by themselves. The rest is for queries.
  int64_t rowBytes = 2 * (dim + vDim), teamKeys = s.team * kRows;
  int64_t heldBytes = s.queryStages * (isPaired ? kRows : teamKeys) * rowBytes +
                      teamKeys * 2 * s.queryTile;
  // If the keys are the values, they come as one tile that both members read,
  // and no gradient can take its place.
  bool isTied = op.getK() == op.getV();
  int64_t leavingBytes = isSliding  ? kRows * (rowBytes + 2 * dim)
                         : isPaired ? (isTied ? kRows * 2 * dim : 0)
                                    : 2 * s.queryTile * 4 * dim;
  // A sliding team exchanges its statistics too, and stores some.
  if (isSliding)
    heldBytes += 2 * (teamKeys + kRows) * kStatsBytes;
  int64_t room = chip.sharedBytes - kSpareBytes - heldBytes - leavingBytes;
  int64_t stageBytes = s.queryTile * ((dim == vDim ? 2 * dim : rowBytes) +
                                      (isSliding ? 0 : kStatsBytes));
  s.stages = std::clamp<int64_t>(room / stageBytes, 1, kMaxStages);
  s.pin(op.getKeyScheduleAttr());
  return s;
}

/// The fastest sweeps for many rows.
static Sweeps findFastest(AttentionBackwardOp op, const Chip &chip) {
  auto allows = [&](Sweeps sweeps) {
    return findLack(op, sweeps, getKeySchedule(op, sweeps, chip)).empty();
  };
  int64_t dim = padHeadSize(op.getDim()), vDim = padHeadSize(op.getVDim());
  // Up to this width, one member still holds both sums beside short steps.
  constexpr int64_t kWidestUnpaired = 160;
  if (max(dim, vDim) > 2 * kRows)
    return dim > kWidestUnpaired && allows(Sweeps::Paired) ? Sweeps::Paired
                                                           : Sweeps::Two;
  // Statistics that are not addends take registers that these have not.
  if (!op.getSamples() || dim != vDim || !foldsShift(op) || !foldsDelta(op))
    return Sweeps::Two;
  if (dim == kRows && allows(Sweeps::Sliding))
    return Sweeps::Sliding;
  return allows(Sweeps::Ordered) ? Sweeps::Ordered : Sweeps::Two;
}

bool swa::dependsOnSize(AttentionBackwardOp op, const Chip &chip) {
  return chip.isHopper() && findFastest(op, chip) == Sweeps::Sliding;
}

Sweeps swa::chooseSweeps(AttentionBackwardOp op, const Chip &chip) {
  if (op.getSweeps() || op.getKeyScheduleAttr())
    return op.getSweeps().value_or(Sweeps::Two);
  return isSmall(op) && dependsOnSize(op, chip) ? Sweeps::Two
                                                : findFastest(op, chip);
}
