//===- BackwardSchedule.cpp - Choose the schedules of the backward pass ---===//
//
// Each of the two sweeps is priced by itself, over every schedule that fits the
// chip. A price is a soft maximum of the cycles that the tensor cores, one
// warpgroup's chain of steps and the L2 cache need for a member's tile, with
// constants of an H100.
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"

#include "CostModel.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

/// More stages hide no more latency.
static constexpr int64_t kMaxStages = 8;

/// Tiles of two arrays alternate in one ring if they are equally wide.
static int64_t getTilesPerStep(AttentionBackwardOp op) {
  return padHeadSize(op.getDim()) == padHeadSize(op.getVDim()) ? 2 : 1;
}

int64_t swa::chooseBufferColumns(AttentionBackwardOp op, int64_t size) {
  int64_t padded = padHeadSize(size), wide = roundUpToPanels(size);
  bool isWanted = op.getScheduleAttr()
                      ? op.getScheduleAttr().getValueTile() == wide
                      : !op.getKeyScheduleAttr() && fitToPanels(size) < padded;
  return isWanted && trimColumns(op, wide) ? wide : padded;
}

bool swa::foldsShift(AttentionBackwardOp op) {
  // The shift is divided by the scale, which must not overflow it.
  double scale = std::abs(op.getScaleOrDefault());
  return !op.getSoftcapAttr() && !op.getKScale() && scale >= 0x1p-20 &&
         scale <= 0x1p20;
}

bool swa::makesStatisticsApart(AttentionBackwardOp op) {
  return max(op.getDim(), op.getVDim()) > 128;
}

Schedule swa::getStatisticsSchedule(AttentionBackwardOp op, Schedule queries) {
  // Narrow rows pass faster than one warpgroup can work on them.
  bool isNarrow = queries.producers && op.getVDim() <= kWarpgroupRows;
  queries.team = isNarrow ? 3 : 1;
  queries.stages = queries.producers ? 6 : 2;
  if (isNarrow)
    queries.queryStages = 2;
  queries.inPlace = queries.takeTurns = false;
  return queries;
}

Schedule swa::getQuerySumSchedule(AttentionBackwardOp op, Schedule queries) {
  queries.team = 1;
  queries.keyTile = queries.edgeTile = 32;
  queries.stages = op.getKeySums() ? 3 : 5;
  queries.queryStages = 2;
  queries.inPlace = queries.overlap = queries.queryInRegisters = false;
  return queries;
}

Schedule swa::getSampleSchedule(AttentionBackwardOp op, Schedule queries) {
  queries.team = queries.queryStages = 1;
  queries.heads = std::gcd(op.getGroup(), queries.queryTile);
  queries.keyTile = queries.edgeTile = kWarpgroupRows;
  queries.stages = 4;
  queries.inPlace = queries.overlap = queries.takeTurns = false;
  queries.stagger = queries.queryInRegisters = false;
  return queries;
}

Schedule swa::getRedoSchedule(AttentionBackwardOp op, Schedule keys) {
  keys.team = 2;
  keys.queryTile = kWarpgroupRows;
  keys.heads = std::gcd(op.getGroup(), keys.queryTile);
  keys.stages = 3 * getTilesPerStep(op);
  keys.queryStages = 1;
  keys.inPlace = true;
  keys.takeTurns = false;
  return keys;
}

Schedule swa::getBandSumSchedule(AttentionBackwardOp op, Schedule keys) {
  keys.team = 1;
  keys.keyTile = min(keys.keyTile, kWarpgroupRows);
  keys.valueTile = std::gcd(padHeadSize(max(op.getDim(), op.getVDim())),
                            keys.blocks == 1 ? 64 : 32);
  keys.stages = kMaxStages;
  keys.inPlace = keys.takeTurns = false;
  return keys;
}

bool swa::sumsApart(AttentionBackwardOp op, const Schedule &keys) {
  return padHeadSize(op.getDim()) + padHeadSize(op.getVDim()) > keys.valueTile;
}

Schedule swa::getValueSweepSchedule(AttentionBackwardOp op, Schedule keys) {
  if (getTilesPerStep(op) == 1 || keys.stagger || keys.queryTile > 32)
    return keys;
  int64_t rowBytes = 2 * padHeadSize(op.getVDim());
  int64_t freed = keys.team * keys.keyTile * keys.queryStages * rowBytes;
  int64_t stages =
      (keys.stages + freed / (keys.queryTile * (rowBytes + kStatsBytes))) / 2;
  if (stages >= 4) {
    keys.queryTile *= 2;
    keys.stages = stages;
  }
  return keys;
}

Schedule swa::getSharedKeySchedule(AttentionBackwardOp op, Schedule keys,
                                   bool isAnchor) {
  int64_t rowBytes = 2 * (padHeadSize(op.getDim()) + padHeadSize(op.getVDim()));
  int64_t stepBytes = keys.queryTile * (rowBytes + kStatsBytes);
  bool isDealt = keys.stagger && keys.team > 1;
  if (isDealt)
    keys.stages *= keys.team * getTilesPerStep(op);
  keys.inPlace = keys.takeTurns = keys.stagger = false;
  bool hasTeam = keys.producers && keys.team == 2 && !sumsApart(op, keys);
  if (hasTeam && !isAnchor && op.getSinkTokens() > keys.keyTile) {
    keys.stages = min(keys.stages, kMaxStages);
    return keys;
  }
  // Two members take a chunk each, if both can load a step ahead.
  int64_t freed = (keys.team * keys.queryStages - 1) * keys.keyTile * rowBytes;
  int64_t steps =
      (keys.stages * stepBytes / getTilesPerStep(op) + freed) / stepBytes;
  keys.stagger = hasTeam && steps >= 4;
  keys.team = keys.stagger ? 2 : 1;
  keys.stages = min(keys.stagger ? steps / 2 : keys.stages, kMaxStages);
  keys.queryStages = min(keys.queryStages, 1);
  return keys;
}

FailureOr<BackwardSchedule> BackwardSchedule::of(AttentionBackwardOp op) {
  FailureOr<Schedule> queries = Schedule::of(op, op.getScheduleAttr());
  if (failed(queries))
    return failure();
  FailureOr<Schedule> keys = Schedule::of(op, op.getKeyScheduleAttr());
  Sweeps sweeps = op.getSweeps().value_or(Sweeps::Two);
  if (failed(keys) || failed(checkSweeps(op, sweeps, *keys)))
    return failure();
  return BackwardSchedule{*queries, *keys, sweeps};
}

/// `schedule` with the fields of `pinned`, and as many heads as fill its tiles.
static Schedule pinAndPack(AttentionBackwardOp op, Schedule schedule,
                           ScheduleAttr pinned) {
  schedule.pin(pinned);
  schedule.heads = std::gcd(op.getGroup(), schedule.queryTile);
  schedule.pin(pinned);
  return schedule;
}

BackwardSchedule swa::chooseBackwardForCPU(AttentionBackwardOp op) {
  // The transpose of the forward pass's tiles.
  Schedule queries = chooseForCPU(op), keys = queries;
  keys.team = 1;
  keys.keyTile = 64;
  keys.queryTile = 48;
  keys.valueTile = kMaxHeadSize;
  keys.stagger = keys.overlap = false;
  return {queries, pinAndPack(op, keys, op.getKeyScheduleAttr())};
}

namespace {
/// What a schedule takes of a multiprocessor.
struct Needs {
  /// For tiles, in each thread.
  int64_t registers;
  /// Shared memory that does not depend on `stages`, and that of each stage.
  int64_t fixedBytes, stageBytes;
  /// The stages that one step holds.
  int64_t heldStages;
};

/// The work of a member on one of its own tiles.
struct Work {
  /// Steps, and the columns of their scores.
  double steps, columns;
  /// For each column: terms of products, and cycles of arithmetic.
  double terms, arithmetic;
  /// Its share of what the team loads and stores, and cycles of waiting for it.
  double bytes, waits;
};

class BackwardModel {
public:
  BackwardModel(AttentionBackwardOp op, const Chip &chip)
      : op(op), chip(chip), mask(getWidestMask(op.getMask())),
        dim(chooseBufferColumns(op, op.getDim())),
        vDim(chooseBufferColumns(op, op.getVDim())),
        trimmed(dim - trimColumns(op, dim).value_or(dim)) {}

  FailureOr<Schedule> chooseForQueries();
  FailureOr<Schedule> chooseForKeys();

private:
  using Estimate = std::pair<Needs, Work>;
  Estimate estimateQueries(const Schedule &s);
  Estimate estimateKeys(const Schedule &s);
  FailureOr<Schedule>
  chooseBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
             Estimate (BackwardModel::*estimate)(const Schedule &));

  bool slides() const { return mask.window && mask.lookahead; }
  /// The keys of a row far from the ends; of an open band, a typical number.
  int64_t getBand() const {
    return min(slides() ? *mask.window + *mask.lookahead : kUnbounded,
               min(mask.chunk.value_or(kUnbounded), 4096));
  }
  /// Of one row of the two arrays that pass through the rings, in each stage.
  int64_t getStageRowBytes() { return 2 * (dim + vDim) / getTilesPerStep(op); }

  AttentionBackwardOp op;
  const Chip &chip;
  HeadMask<int64_t> mask;
  /// The columns of the buffers, and those of them that tiles leave out.
  int64_t dim, vDim, trimmed;
};
} // namespace

BackwardModel::Estimate BackwardModel::estimateQueries(const Schedule &s) {
  bool isApart = makesStatisticsApart(op);
  SweepShape shape = s.getSweepShape(mask);
  int64_t rows = s.team * s.queryTile, widest = max(s.keyTile, s.edgeTile);
  int64_t ownRowBytes = 2 * (dim + vDim) + (isApart ? kStatsBytes : 2 * vDim);
  // A team of one takes `out` through the ring of the values, and its
  // statistics through a ring as deep.
  int64_t statsBytes = s.team == 1 && isApart ? s.queryTile * kStatsBytes : 0;
  int64_t stageRows = max(max(s.keyTile, shape.getLoadedEdgeKeys()),
                          s.team == 1 && !isApart ? s.queryTile : 0);
  Needs needs{.registers =
                  (dim - trimmed) / 2 + widest +
                  (s.queryInRegisters ? (dim + vDim - 2 * trimmed) / 4 : 0) +
                  (s.overlap ? widest / 4 : 0) +
                  (op.getSoftcapAttr() ? widest / 2 : 0),
              .fixedBytes = rows * (s.queryStages * ownRowBytes + kStatsBytes +
                                    (s.inPlace ? 0 : 2 * dim)),
              .stageBytes = stageRows * getStageRowBytes() + statsBytes,
              .heldStages =
                  getTilesPerStep(op) + s.overlap + (s.team == 1 && !isApart)};

  HeadMask<int64_t> typical{true, getBand(), 0, std::nullopt, mask.sinkTokens};
  Sweep<int64_t> sweep(shape, {typical, {0, 4 * kUnbounded}}, 2 * kUnbounded);
  double tiles = sweep.getInteriorTiles() + sweep.getMaskedTiles();
  // A masked tile has half as much arithmetic again.
  double masked = sweep.getMaskedTiles() * s.keyTile;
  double columns = s.edgeTile + tiles * s.keyTile;
  double loaded = shape.getLoadedEdgeKeys() + tiles * s.keyTile;
  // With fewer than 64 keys, a product waits for its queries' shared memory.
  auto countBusy = [&](double keys) {
    return s.queryInRegisters ? keys : std::max(keys, 32 + keys / 2);
  };
  double waiting =
      (countBusy(s.edgeTile) + tiles * countBusy(s.keyTile)) / columns;
  bool isExposed = s.queryStages == 1 && (s.inPlace || !s.queryInRegisters);
  return {needs,
          {.steps = 1 + tiles,
           .columns = columns,
           .terms = dim - trimmed + waiting * (dim + vDim - 2 * trimmed),
           .arithmetic = 8 + 4 * masked / columns,
           .bytes = loaded * 2 * (dim + vDim) / s.team +
                    s.queryTile * (ownRowBytes + 2.0 * dim),
           .waits = isExposed ? (s.inPlace ? 3500.0 : 2000.0) : 0}};
}

BackwardModel::Estimate BackwardModel::estimateKeys(const Schedule &s) {
  bool isApart = sumsApart(op, s), isDealt = s.stagger && s.team > 1;
  int64_t rowBytes = 2 * (dim + vDim);
  int64_t scoreTiles = 2 + !foldsShift(op) + !foldsDelta(op);
  Needs needs{
      .registers =
          (isApart ? max(dim, vDim) - trimmed : dim + vDim - 2 * trimmed) / 2 +
          scoreTiles * s.queryTile / 2 + 8,
      .fixedBytes =
          s.team * s.keyTile * rowBytes * (s.queryStages + !s.inPlace),
      .stageBytes = s.queryTile * (isDealt ? s.team * (rowBytes + kStatsBytes)
                                           : getStageRowBytes() + kStatsBytes),
      .heldStages = isDealt ? 1 : getTilesPerStep(op)};

  int64_t positions = s.queryTile / s.heads, slabs = op.getGroup() / s.heads;
  auto countSteps = [&](int64_t keys) -> double {
    return countTiles(getBand() - 1 + keys, positions) * slabs;
  };
  // A member that skips a step leaves the other alone, at less than full rate.
  double own = countSteps(s.keyTile);
  double loaded = isDealt ? own * s.team : countSteps(s.keyTile * s.team);
  double steps = isDealt ? own : (3 * own + loaded) / 4;
  double columns = steps * s.queryTile, sweeps = isApart ? 2 : 1;
  return {needs,
          {.steps = sweeps * steps,
           .columns = columns,
           .terms = 2.0 * (dim + vDim - 2 * trimmed) + 32 +
                    (isApart ? dim - trimmed + 16 : 0),
           .arithmetic = 8 * sweeps,
           .bytes = sweeps * loaded / s.team * s.queryTile *
                        (rowBytes + kStatsBytes) +
                    2.0 * s.keyTile * rowBytes,
           .waits = s.queryStages == 1 ? sweeps * 3500 : 0}};
}

static double getCycles(const Schedule &s, const Needs &needs,
                        const Work &work) {
  double tensor = work.columns * work.terms / 32;
  double chain = tensor + work.columns * work.arithmetic + 350 * work.steps +
                 1500 + work.waits;
  double stepsAhead = std::max(1.0 * s.stages / needs.heldStages - 1, 0.25);
  double norm = 0;
  for (double cycles :
       {1.1 * tensor + 100 * work.steps, chain / s.team, work.bytes / 26,
        1500 * work.steps / stepsAhead / s.team})
    norm += std::pow(cycles, 5);
  // Members wait for their own tiles together.
  return std::pow(norm, 0.2) + work.waits / s.team / 2;
}

FailureOr<Schedule> BackwardModel::chooseBest(
    ArrayRef<Schedule> candidates, ScheduleAttr pinned,
    Estimate (BackwardModel::*estimate)(const Schedule &)) {
  // What ptxas needs beside the tiles not to spill; barriers and alignment.
  constexpr int64_t kSpareRegisters = 32, kSpareBytes = 3072;
  std::optional<Schedule> best;
  std::tuple<bool, int64_t, double> least;
  for (Schedule s : candidates) {
    s = pinAndPack(op, s, pinned);
    if (s.heads > s.queryTile)
      continue;
    auto [needs, work] = (this->*estimate)(s);
    int64_t room =
        (chip.sharedBytes - kSpareBytes - needs.fixedBytes) / needs.stageBytes;
    s.stages = min(room, kMaxStages);
    s.pin(pinned);
    if (s.stages > room || s.stages < needs.heldStages)
      continue;
    // Pinned fields may force products that the lowering refuses, and spills.
    std::tuple price{
        max(dim, vDim) - trimmed >
            chip.getWidestProduct(s.team, s.countHelpers(), s.blocks),
        max(needs.registers + kSpareRegisters -
                chip.splitRegisters(s.team).consumer,
            0),
        getCycles(s, needs, work)};
    if (!best || price < least) {
      best = s;
      least = price;
    }
  }
  if (!best)
    return refuseUnfit(op, pinned, chip);
  return *best;
}

FailureOr<Schedule> BackwardModel::chooseForQueries() {
  std::vector<Schedule> all(1);
  all.front().queryTile = kWarpgroupRows;
  all.front().valueTile = vDim;
  auto tiles = {16L, 32L, 48L, 64L, 80L, 96L, 112L, 128L, 144L, 160L};
  vary<int64_t>(all, &Schedule::team, std::nullopt, {1, 2, 3});
  vary<int64_t>(all, &Schedule::keyTile, std::nullopt, tiles);
  vary<int64_t>(all, &Schedule::edgeTile, std::nullopt, tiles);
  vary<int64_t>(all, &Schedule::queryStages, std::nullopt, {1, 2});
  for (bool Schedule::*field :
       {&Schedule::stagger, &Schedule::queryInRegisters, &Schedule::inPlace})
    vary<bool>(all, field, std::nullopt, {false, true});
  return chooseBest(all, op.getScheduleAttr(), &BackwardModel::estimateQueries);
}

FailureOr<Schedule> BackwardModel::chooseForKeys() {
  std::vector<Schedule> all(1);
  all.front().keyTile = all.front().edgeTile = kWarpgroupRows;
  all.front().inPlace = true;
  // Three members have registers only for steps too short to repay their cost.
  vary<int64_t>(all, &Schedule::team, std::nullopt, {1, 2});
  vary<int64_t>(all, &Schedule::queryTile, std::nullopt,
                {32, 48, 64, 80, 96, 128});
  vary<int64_t>(all, &Schedule::valueTile, std::nullopt,
                {dim + vDim, max(dim, vDim)});
  vary<int64_t>(all, &Schedule::queryStages, std::nullopt, {1, 2});
  if (slides())
    vary<bool>(all, &Schedule::stagger, std::nullopt, {false, true});
  return chooseBest(all, op.getKeyScheduleAttr(), &BackwardModel::estimateKeys);
}

FailureOr<BackwardSchedule> swa::chooseBackwardForGPU(AttentionBackwardOp op,
                                                      const Chip &chip) {
  if (failed(checkForGPU(op)))
    return failure();
  BackwardModel model(op, chip);
  FailureOr<Schedule> queries = model.chooseForQueries();
  if (failed(queries))
    return failure();
  Sweeps sweeps = chooseSweeps(op, chip);
  FailureOr<Schedule> keys = sweeps == Sweeps::Two
                                 ? model.chooseForKeys()
                                 : getKeySchedule(op, sweeps, chip);
  if (failed(keys))
    return failure();
  if (keys->keyTile != kWarpgroupRows || keys->queryTile % 16 != 0)
    return op.emitOpError()
           << "pins " << op.getKeyScheduleAttr() << " for the keys; on a GPU, "
           << "expected a 'key_tile' of " << kWarpgroupRows
           << " and a 'query_tile' that is a multiple of 16";
  // ptxas 13.0 overwrites a left factor that waits in registers for the next
  // step, if the loop makes another of the same shape: keys and weights, when a
  // step has `dim` queries. The selectors of the statistics have 16 columns.
  if (keys->queryInRegisters ||
      keys->queryTile == AttentionBackwardOp::kRowStats)
    return op.emitOpError()
           << "pins " << op.getKeyScheduleAttr() << " for the keys; on a GPU, "
           << "expected no 'query_in_registers' and a 'query_tile' above 16";
  return BackwardSchedule{*queries, *keys, sweeps};
}
