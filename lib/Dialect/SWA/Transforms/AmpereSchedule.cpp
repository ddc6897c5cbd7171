//===- AmpereSchedule.cpp - Choose schedules for the Ampere lowering ------===//
//
// Here the warps that multiply also issue the copies and read the factors, and
// nothing overlaps within a warp. What hides one warp's softmax, barriers and
// first loads is another warp, best of another block. So a schedule trades the
// registers and the memory of each block against the number of blocks.
//
// All sweeps are priced alike, by the instructions of a warp and by the waits
// that the others do not hide. The constants are about cycles of an H100,
// fitted to timings of 230 schedules.
//
//===----------------------------------------------------------------------===//

#include "AmpereSchedule.h"

#include "CostModel.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

static constexpr int64_t kStatsBytes = 2 * AttentionBackwardOp::kRowStats;

/// Wider tiles of keys are no faster, unless one holds the whole band.
static constexpr int64_t kWidestTile = 64;

static int64_t getElementBytes(Value array) {
  return getElementTypeOrSelf(array).getIntOrFloatBitWidth() / 8;
}

bool swa::takesAmpereSchedule(AttentionOpInterface op, const Chip &chip) {
  auto loadsItself = [](NamedAttribute attribute) {
    auto pinned = dyn_cast<ScheduleAttr>(attribute.getValue());
    return pinned && pinned.getProducers() == false;
  };
  return !chip.isHopper() || getElementTypeOrSelf(op.getQ()).isF32() ||
         llvm::any_of(op->getAttrDictionary(), loadsItself);
}

namespace {
/// What a member takes and does under some schedule, with one stage of each
/// kind.
struct Estimate {
  /// Its own tiles' rows, and the bytes of each in shared memory.
  int64_t rows, ownRowBytes;
  /// For each row, the bytes of its sums, of the scores of the first step and
  /// of a later one, and of the left factors.
  int64_t sumBytes, firstScoreBytes, scoreBytes, leftBytes;
  /// Shared memory of the whole team: for each stage, and beside the stages.
  int64_t stageBytes, fixedBytes;
  /// The stages that a step fills, and those that it holds at once.
  int64_t stepStages, heldStages;
  /// At one point: steps, columns of scores, and columns that the team loads.
  SweepWork work;
  /// For each score, terms of products and other instructions.
  int64_t terms;
  double arithmetic;
  /// The bytes of a loaded column.
  int64_t columnBytes;
  /// The elements that it completes.
  int64_t results;
  /// How many points there are, if they are few.
  std::optional<int64_t> points = std::nullopt;
};

class AmpereModel {
public:
  AmpereModel(AttentionOpInterface op, const Chip &chip)
      : op(op), chip(chip), mask(getWidestMask(op.getMask())),
        dim(padHeadSize(op.getDim())), vDim(padHeadSize(op.getVDim())),
        bytes(getElementBytes(op.getQ())),
        isWidened(getElementBytes(op.getK()) < bytes),
        holdsMoreScalars(op.isPacked() || op.getKvLen() || op.getKvFirst() ||
                         op.getPageTable() || mask.chunk || isWidened) {}

  FailureOr<Schedule> chooseForward();
  FailureOr<Schedule> chooseForQueries();
  FailureOr<Schedule> chooseForKeys();
  /// The schedule of the paired sweep, if the op allows it and the chip has
  /// room.
  std::optional<Schedule> chooseForPairs();
  FailureOr<Schedule> chooseForDecoding();

private:
  /// Schedules with each of the teams, blocks and places of left factors.
  std::vector<Schedule> listBlocks(ScheduleAttr pinned) const;
  /// The same, with tiles for a sweep over keys.
  std::vector<Schedule> listKeySweeps(ScheduleAttr pinned) const;

  Estimate estimateForward(const Schedule &s);
  Estimate estimateQueries(const Schedule &s);
  Estimate estimateKeys(const Schedule &s);
  Estimate estimatePairs(const Schedule &s);

  /// The stages that fit; perhaps none.
  int64_t countStages(const Schedule &s, const Estimate &e) const;
  int64_t getReserve(const Schedule &s, const Estimate &e) const;
  int64_t countSpills(const Schedule &s, const Estimate &e) const;
  double getCycles(const Schedule &s, const Estimate &e) const;
  std::optional<Schedule>
  findBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
           Estimate (AmpereModel::*estimate)(const Schedule &));
  /// The same, but reports why there is none.
  FailureOr<Schedule>
  chooseBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
             Estimate (AmpereModel::*estimate)(const Schedule &));

  mutable AttentionOpInterface op;
  const Chip &chip;
  HeadMask<int64_t> mask;
  int64_t dim, vDim, bytes;
  bool isWidened;
  /// Whether bounds or addresses differ from point to point or from step to
  /// step, and so take registers.
  bool holdsMoreScalars;
};
} // namespace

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

std::optional<Schedule>
AmpereModel::findBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
                      Estimate (AmpereModel::*estimate)(const Schedule &)) {
  std::optional<Schedule> best;
  std::pair<int64_t, double> least;
  for (Schedule s : candidates) {
    if (s.heads > s.queryTile)
      continue;
    Estimate e = (this->*estimate)(s);
    if (!pinned.getEdgeTile() && e.scoreBytes > 0 && e.firstScoreBytes > 0 &&
        s.edgeTile > kWidestTile)
      continue;
    // Blocks without a point would crowd those with one onto few
    // multiprocessors.
    if (e.points && !pinned.getBlocks() &&
        s.blocks > countTiles(*e.points, chip.multiprocessors))
      continue;
    int64_t room = countStages(s, e);
    // A copy starts at most one step ahead.
    s.stages = pinned.getStages().value_or(
        min(room, max(2 * e.stepStages, e.heldStages)));
    if (s.stages > room || room < (pinned.getStages() ? 1 : e.heldStages))
      continue;
    // Spills only cost speed, so pinned fields and large heads may force them.
    std::pair price{countSpills(s, e),
                    getCycles(s, e) / (e.points ? 1 : e.results)};
    if (!best || price < least) {
      best = s;
      least = price;
    }
  }
  return best;
}

FailureOr<Schedule>
AmpereModel::chooseBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
                        Estimate (AmpereModel::*estimate)(const Schedule &)) {
  std::optional<Schedule> best = findBest(candidates, pinned, estimate);
  if (!best)
    return refuseUnfit(op, pinned, chip);
  bool isKeys = estimate == &AmpereModel::estimateKeys;
  if (int64_t rows = isKeys ? best->keyTile : best->queryTile;
      rows != kWarpgroupRows && rows != 2 * kWarpgroupRows)
    return op.emitOpError() << "pins " << pinned << "; on a GPU, expected a '"
                            << (isKeys ? "key_tile" : "query_tile") << "' of "
                            << kWarpgroupRows << " or " << 2 * kWarpgroupRows;
  return *best;
}

//===----------------------------------------------------------------------===//
// Candidates
//===----------------------------------------------------------------------===//

std::vector<Schedule> AmpereModel::listBlocks(ScheduleAttr pinned) const {
  // Fields that only `wgmma` and TMA have a use for stay false.
  std::vector<Schedule> all(1);
  all.front().stagger = pinned.getStagger().value_or(false);
  // Only producers widen fp8.
  all.front().producers = pinned.getProducers().value_or(isWidened);
  vary<int64_t>(all, &Schedule::team, pinned.getTeam(), {1, 2});
  vary<int64_t>(all, &Schedule::blocks, pinned.getBlocks(), {1, 2, 3, 4});
  vary<int64_t>(all, &Schedule::queryStages, pinned.getQueryStages(), {1, 0});
  // ptxas would split f32 queries ahead of the sweep, into twice the registers.
  vary<bool>(all, &Schedule::queryInRegisters, pinned.getQueryInRegisters(),
             {false, bytes == 2});
  // No chip holds more warpgroups with enough registers for a product.
  llvm::erase_if(all, [](const Schedule &s) {
    return s.blocks > 1 && (s.team + s.producers) * s.blocks > 4;
  });
  return all;
}

std::vector<Schedule> AmpereModel::listKeySweeps(ScheduleAttr pinned) const {
  std::vector<Schedule> all = listBlocks(pinned);
  // Products of f32 take six times the code, which ptxas is slow to assemble.
  SmallVector<int64_t> rows = {kWarpgroupRows}, keys = {16};
  if (bytes == 2 || isa<AttentionOp>(*op))
    keys.push_back(32);
  if (bytes == 2) {
    rows.push_back(2 * kWarpgroupRows);
    keys.append({48, kWidestTile});
  }

  SmallVector<int64_t> edges = keys;
  if (bytes == 2 && mask.window && mask.lookahead)
    for (int64_t edge = kWidestTile + 16; edge <= 192; edge += 16)
      edges.push_back(edge);
  vary<int64_t>(all, &Schedule::queryTile, pinned.getQueryTile(), rows);
  vary<int64_t>(all, &Schedule::keyTile, pinned.getKeyTile(), keys);
  vary<int64_t>(all, &Schedule::edgeTile, pinned.getEdgeTile(), edges);
  return all;
}

/// The most heads of a group that fit in `rows`.
static int64_t countMostHeads(AttentionOpInterface op, int64_t rows) {
  int64_t heads = min(op.getGroup(), rows);
  while (op.getGroup() % heads != 0)
    --heads;
  return heads;
}

FailureOr<Schedule> AmpereModel::chooseForward() {
  constexpr int64_t kWidestSums = 256;
  ScheduleAttr pinned = getPinned(op.getContext(), op.getScheduleAttr());
  std::vector<Schedule> all = listKeySweeps(pinned);
  SmallVector<int64_t, 2> valueTiles = {splitHeadSize(vDim, kWidestSums)};
  if (max(dim, vDim) > kWidestSums / 2)
    valueTiles.push_back(padHeadSize(valueTiles.front() / 2));
  vary<int64_t>(all, &Schedule::valueTile, pinned.getValueTile(), valueTiles);
  SmallVector<int64_t, 2> heads = {countMostHeads(op, kWarpgroupRows)};
  if (kWarpgroupRows % heads.front() != 0)
    heads.push_back(std::gcd(op.getGroup(), kWarpgroupRows));
  vary<int64_t>(all, &Schedule::heads, pinned.getHeads(), heads);
  return chooseBest(all, pinned, &AmpereModel::estimateForward);
}

FailureOr<Schedule> AmpereModel::chooseForQueries() {
  ScheduleAttr pinned = getPinned(op.getContext(), op.getScheduleAttr());
  std::vector<Schedule> all = listKeySweeps(pinned);
  vary<int64_t>(all, &Schedule::valueTile, pinned.getValueTile(), vDim);
  vary<int64_t>(all, &Schedule::heads, pinned.getHeads(),
                std::gcd(op.getGroup(), kWarpgroupRows));
  return chooseBest(all, pinned, &AmpereModel::estimateQueries);
}

FailureOr<Schedule> AmpereModel::chooseForKeys() {
  ScheduleAttr pinned = getPinned(
      op.getContext(), cast<AttentionBackwardOp>(*op).getKeyScheduleAttr());
  std::vector<Schedule> all = listBlocks(pinned);
  SmallVector<int64_t> rows = {kWarpgroupRows}, queries = {16};
  if (bytes == 2) {
    rows.push_back(2 * kWarpgroupRows);
    queries.append({32, 64, 96, 128});
  }
  vary<int64_t>(all, &Schedule::keyTile, pinned.getKeyTile(), rows);
  vary<int64_t>(all, &Schedule::queryTile, pinned.getQueryTile(), queries);
  vary<int64_t>(all, &Schedule::valueTile, pinned.getValueTile(),
                {dim + vDim, max(dim, vDim)});
  for (Schedule &s : all) {
    s.edgeTile = s.keyTile;

    s.heads = pinned.getHeads().value_or(std::gcd(op.getGroup(), s.queryTile));
  }
  // More positions than keys would widen the band that a member multiplies.
  if (!pinned.getQueryTile())
    llvm::erase_if(all, [](const Schedule &s) {
      return s.queryTile / s.heads > kWarpgroupRows;
    });
  return chooseBest(all, pinned, &AmpereModel::estimateKeys);
}

std::optional<Schedule> AmpereModel::chooseForPairs() {
  auto backward = cast<AttentionBackwardOp>(*op);
  bool isWanted = backward.getSweeps() ? backward.getSweeps() == Sweeps::Paired
                                       : dim > 2 * kWarpgroupRows &&
                                             !backward.getKeyScheduleAttr();
  if (!isWanted || dim != vDim || bytes != 2)
    return std::nullopt;
  ScheduleAttr pinned =
      getPinned(op.getContext(), backward.getKeyScheduleAttr());
  std::vector<Schedule> all(1);
  Schedule &pair = all.front();
  pair.keyTile = pair.edgeTile = kWarpgroupRows;
  pair.valueTile = dim;
  pair.team = 2;
  pair.queryStages = 1;
  pair.producers = false;
  vary<int64_t>(all, &Schedule::queryTile, pinned.getQueryTile(), {16, 32, 64});
  for (Schedule &s : all)
    s.heads = pinned.getHeads().value_or(std::gcd(op.getGroup(), s.queryTile));
  return findBest(all, pinned, &AmpereModel::estimatePairs);
}

/// Decoding waits for memory, so producers run several steps ahead.
/// The key tile sets the order of a row's sums, and depends only on the
/// head sizes and the types.
FailureOr<Schedule> AmpereModel::chooseForDecoding() {
  constexpr int64_t kStageBytes = 16384, kBytesInFlight = 65536;
  ScheduleAttr pinned = getPinned(op.getContext(), op.getScheduleAttr());
  auto decode = cast<DecodeOp>(*op);
  bool isTree = decode.getAncestors() != nullptr,
       merges = mergesInRegisters(decode);
  int64_t keys = kStageBytes / (max(dim, vDim) * bytes) / (bytes / 2);
  // Wide heads of fp8 leave no registers for more.
  if (isWidened && max(dim, vDim) > 128)
    keys /= 2;
  Schedule s{};
  s.queryTile = kWarpgroupRows;
  s.keyTile = std::clamp<int64_t>(llvm::bit_floor<uint64_t>(keys), 16, 64);
  // A tree keeps a further copy of the sums in registers, and so does merging.
  // Beside the scores of the widest tile, two copies of 128 columns spill.
  int64_t copies = 1 + isTree + merges;
  s.valueTile =
      splitHeadSize(vDim, copies == 1                              ? 256
                          : copies == 2 && s.keyTile < kWidestTile ? 128
                                                                   : 64);
  s.team = s.queryStages = 1;
  // The sweep over a short band is mostly latency, which a second block hides.
  bool isShort = getBandKeys(mask) <= 256 && max(dim, vDim) * bytes <= 128 &&
                 !isWidened && !isTree;
  s.blocks = isShort ? 2 : 1;
  s.queryInRegisters = dim * bytes <= 256 && !isShort && !isTree && !merges;
  // A widener leaves each thread 168 registers.
  s.widener = isWidened && max(dim, vDim) <= 128 && !isTree && !merges;
  s.queryInRegisters &= !s.widener;
  s.pin(pinned);
  s.heads = pinned.getHeads().value_or(countMostHeads(op, s.queryTile));
  s.edgeTile = s.keyTile;
  s.overlap = s.takeTurns = s.inPlace = false;

  Estimate e = estimateForward(s);
  if (!pinned.getQueryStages() && countStages(s, e) < e.heldStages)
    s.queryStages = 0;
  // With more on its way, the first tile would come later.
  s.stages = pinned.getStages().value_or(std::clamp<int64_t>(
      countStages(s, e), 1,
      isWidened ? 4 : max(kBytesInFlight / s.blocks / e.stageBytes, 4)));
  return s;
}

FailureOr<Schedule> swa::chooseForAmpere(AttentionOp op, const Chip &chip) {
  return AmpereModel(op, chip).chooseForward();
}

FailureOr<Schedule> swa::chooseForAmpere(DecodeOp op, const Chip &chip) {
  return AmpereModel(op, chip).chooseForDecoding();
}

FailureOr<BackwardSchedule> swa::chooseForAmpere(AttentionBackwardOp op,
                                                 const Chip &chip) {
  AmpereModel model(op, chip);
  FailureOr<Schedule> queries = model.chooseForQueries();
  if (failed(queries))
    return failure();
  if (std::optional<Schedule> pairs = model.chooseForPairs())
    return BackwardSchedule{*queries, *pairs, Sweeps::Paired};
  FailureOr<Schedule> keys = model.chooseForKeys();
  if (failed(keys))
    return failure();
  return BackwardSchedule{*queries, *keys};
}
