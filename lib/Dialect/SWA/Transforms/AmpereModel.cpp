//===- AmpereModel.cpp - What a schedule costs without wgmma --------------===//

#include "AmpereModel.h"

#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

AmpereModel::AmpereModel(AttentionOpInterface op, const Chip &chip)
    : op(op), chip(chip), mask(getWidestMask(op.getMask())),
      dim(padHeadSize(op.getDim())), vDim(padHeadSize(op.getVDim())),
      bytes(getElementTypeOrSelf(op.getQ()).getIntOrFloatBitWidth() / 8),
      isWidened(swa::isWidened(op)),
      holdsMoreScalars(op.isPacked() || op.getKvLen() || op.getKvFirst() ||
                       op.getPageTable() || mask.chunk || isWidened) {}

//===----------------------------------------------------------------------===//
// What each sweep needs
//===----------------------------------------------------------------------===//

Estimate AmpereModel::estimateForward(const Schedule &s) {
  SweepShape shape = s.getSweepShape(mask);
  bool hasOneStep = shape.edgeHoldsBand && shape.edgeHoldsSinkTokens &&
                    !op.getKAnchor() && !isa<DecodeOp>(*op);
  int64_t keys = max(hasOneStep ? 0 : s.keyTile, shape.getLoadedEdgeKeys());
  int64_t stageBytes = keys * countStageColumns(dim, s.valueTile) * bytes;
  int64_t stepStages = dim == s.valueTile ? 2 : 1;
  std::optional<int64_t> queries = op.getExpectedQueries(), points;
  if (queries)
    points = countTiles(min(*queries, kMaxPosition),
                        s.team * (s.queryTile / s.heads)) *
             (op.getQHeads() / s.heads) * countTiles(vDim, s.valueTile);
  return {.rows = s.queryTile,
          .ownRowBytes = dim * bytes,
          .sumBytes = 4 * (s.valueTile + 12),
          .firstScoreBytes = 4 * s.edgeTile,
          .scoreBytes = hasOneStep ? 0 : 4 * s.keyTile,
          .leftBytes = dim * bytes,
          .stageBytes = stageBytes,
          // The narrow rings of fp8 take the room of one more stage.
          .fixedBytes = isWidened ? stageBytes : 0,
          .stepStages = stepStages,
          .heldStages = stepStages,
          .work = getWork(s, mask, queries, op.getKAnchor() != nullptr),
          .terms = dim + s.valueTile,
          .arithmetic = 5,
          .columnBytes = (dim + s.valueTile) * bytes,
          .results = s.queryTile / s.heads * s.heads *
                     (vDim / countTiles(vDim, s.valueTile)),
          .points = points};
}

Estimate AmpereModel::estimateQueries(const Schedule &s) {
  auto backward = cast<AttentionBackwardOp>(*op);
  Estimate e = estimateForward(s);
  e.ownRowBytes = e.leftBytes = (dim + vDim) * bytes;
  e.sumBytes = 4 * (dim + 8);
  for (int64_t *scores : {&e.firstScoreBytes, &e.scoreBytes})
    *scores *= op.getSoftcapAttr() ? 3 : 2;
  e.terms = 2 * dim + vDim;
  e.points = std::nullopt;
  // The first step also works out the statistics.
  e.firstScoreBytes += e.firstScoreBytes / 4;
  if (s.queryStages == 0)
    return e;

  // Unless the statistics are made apart, `out` has a ring in 16 bits. A team
  // of one shares that of the values.
  bool isApart = makesStatisticsApart(backward);
  int64_t outBytes = isApart || bytes == 4 ? 0 : 2 * vDim;
  if (s.team > 1) {
    e.ownRowBytes += outBytes;
  } else if (outBytes > 0) {
    int64_t keys = e.stageBytes / (countStageColumns(dim, vDim) * bytes);
    e.stageBytes += max(s.queryTile - keys, 0) * outBytes;
    ++e.heldStages;
  }
  // The grid of the statistics must fit as well.
  if (isApart && bytes == 2)
    e.fixedBytes = max(
        s.queryTile * (getStatisticsSchedule(backward, s).stages * 2 * vDim -
                       s.team * s.queryStages * e.ownRowBytes),
        0);
  return e;
}

Estimate AmpereModel::estimateKeys(const Schedule &s) {
  constexpr int64_t kOpenBand = 4096;
  auto backward = cast<AttentionBackwardOp>(*op);
  bool isApart = sumsApart(backward, s), isDealt = s.stagger && s.team > 1;
  int64_t band =
      min(mask.window.value_or(kOpenBand) + mask.lookahead.value_or(kOpenBand),
          min(mask.chunk.value_or(kOpenBand), kOpenBand));
  int64_t slabs = op.getGroup() / s.heads;
  auto countSteps = [&](int64_t keys) -> double {
    return countTiles(band - 1 + keys, s.queryTile / s.heads) * slabs;
  };
  double own = countSteps(s.keyTile), sweeps = isApart ? 2 : 1;
  double loaded = isDealt ? own * s.team : countSteps(s.keyTile * s.team);
  // A member that skips a step leaves the other alone, at less than full rate.
  double steps = isDealt ? own : (own + loaded) / 2;
  int64_t scoreTiles = 2 + !foldsShift(backward) + !foldsDelta(backward);
  int64_t stepStages = dim == vDim && !isDealt ? 2 : 1;
  return {.rows = s.keyTile,
          .ownRowBytes = (dim + vDim) * bytes,
          .sumBytes = 4 * ((isApart ? max(dim, vDim) : dim + vDim) + 16),
          .firstScoreBytes = 0,
          .scoreBytes = 4 * scoreTiles * s.queryTile,
          .leftBytes = (dim + vDim) * bytes,
          .stageBytes = s.queryTile * (isDealt ? s.team : 1) *
                        ((dim + vDim) * bytes / stepStages + kStatsBytes),
          .fixedBytes = 0,
          .stepStages = stepStages,
          .heldStages = stepStages,
          .work = {sweeps * steps, steps * s.queryTile, 0,
                   sweeps * loaded * s.queryTile},
          .terms = 2 * (dim + vDim) + 32 + (isApart ? dim + 16 : 0),
          .arithmetic = 5 * sweeps,
          .columnBytes = (dim + vDim) * bytes + kStatsBytes,
          .results = s.keyTile * (dim + vDim)};
}

/// Two members share one tile of keys, and each makes half the products.
Estimate AmpereModel::estimatePairs(const Schedule &s) {
  Schedule alone = s;
  alone.team = 1;
  alone.valueTile = dim + vDim;
  Estimate e = estimateKeys(alone);
  for (int64_t *whole : {&e.ownRowBytes, &e.sumBytes, &e.leftBytes, &e.terms})
    *whole /= 2;
  e.fixedBytes = 2 * s.keyTile * s.queryTile * bytes;
  return e;
}

//===----------------------------------------------------------------------===//
// Prices
//===----------------------------------------------------------------------===//

int64_t AmpereModel::countStages(const Schedule &s, const Estimate &e) const {
  constexpr int64_t kBarriersAndPadding = 1024;
  return (chip.getSharedBytes(s.blocks) - kBarriersAndPadding - e.fixedBytes -
          s.team * s.queryStages * e.rows * e.ownRowBytes) /
         e.stageBytes;
}

/// The registers that ptxas needs beside the tiles, found by assembling.
int64_t AmpereModel::getReserve(const Schedule &s, const Estimate &e) const {
  // It splits the factors of many products of f32 at once.
  if (bytes == 4)
    return 128;
  int64_t forEachSlab =
      (holdsMoreScalars ? 8 : 0) + (op.getSoftcapAttr() ? 20 : 0);
  // The tensor cores of these two are too slow to repay the last registers.
  if (chip.capability == 86 || chip.capability == 89)
    forEachSlab += s.team > 1 ? 44 : 28;
  return 30 + (s.team > 1 ? 6 : 0) + (s.producers ? 16 : 0) +
         (chip.capability >= 100 ? 2 : 0) +
         forEachSlab * e.rows / kWarpgroupRows;
}

int64_t AmpereModel::countSpills(const Schedule &s, const Estimate &e) const {
  bool holdsLeft = s.queryInRegisters || s.queryStages == 0;
  // In a loop, some weights are made while all scores are still there. A single
  // step has its sums only once its scores have shrunk to weights.
  int64_t rowBytes =
      (e.scoreBytes == 0
           ? max(e.firstScoreBytes + e.sumBytes / 2,
                 e.firstScoreBytes / 2 + e.sumBytes)
           : e.sumBytes + max(e.firstScoreBytes, e.scoreBytes * 5 / 4)) +
      (holdsLeft ? e.leftBytes : 0);
  return max(e.rows * rowBytes / (4 * kWarpgroupThreads) + getReserve(s, e) -
                 chip.getRegisters((s.team + s.producers) * s.blocks),
             0);
}

double AmpereModel::getCycles(const Schedule &s, const Estimate &e) const {
  auto [steps, columns, masked, loaded] = e.work;
  double slabs = static_cast<double>(e.rows) / kWarpgroupRows;
  bool readsLeft = !s.queryInRegisters && s.queryStages > 0;

  // The instructions of one warp.
  double products = slabs * columns * e.terms / 128 * (bytes == 4 ? 6 : 1);
  double reads = (columns * e.terms * bytes +
                  (readsLeft ? steps : 1) * slabs * 16 * e.leftBytes) /
                 512;
  double others = slabs * (columns * e.arithmetic + 0.5 * masked) / 2 +
                  50 * steps + 1.3 * slabs * e.sumBytes;
  if (s.queryStages == 0)
    others += (bytes == 4 ? 2 : 0.5) * slabs * e.ownRowBytes;
  double loadedBytes = loaded * e.columnBytes / s.team + e.rows * e.ownRowBytes;
  // Shared memory serves the four warps 128 bytes a cycle, at best.
  double busy =
      std::max(6 * products + 2.75 * reads + 3.3 * others + loadedBytes / 450,
               18 * reads + loadedBytes / 128);
  double stepsAhead = std::max(1.0 * s.stages / e.stepStages - 0.5, 0.5);
  double waits = 400 + steps * (65 + 90 / stepsAhead) + 0.8 * others;

  int64_t members = s.team * s.blocks;
  double rounds = 1;
  if (e.points) {
    int64_t each = countTiles(*e.points, chip.multiprocessors);
    members = s.team * min(each, s.blocks);
    // Cards with one chip differ in their multiprocessors, so half rounds up.
    rounds = s.team * (each + 1.0 * *e.points / chip.multiprocessors) / 2;
  }
  // With one step, the copies run a whole point ahead.
  double cycles = (busy + waits / members) * (e.scoreBytes == 0 ? 0.9 : 1);
  // A lone warp leaves the tensor cores idle during its softmax, and the
  // members of one block do theirs at the same time.
  if (members == 1)
    cycles *= 1.3;
  else if (s.blocks == 1)
    cycles = 1.08 * cycles + 1000;
  return rounds * cycles;
}
