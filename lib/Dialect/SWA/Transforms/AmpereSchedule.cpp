//===- AmpereSchedule.cpp - Choose schedules for the Ampere lowering ------===//
//
// Here the warps that multiply also issue the copies and read the factors, and
// nothing overlaps within a warp. What hides one warp's softmax, barriers and
// first loads is another warp, best of another block. So a schedule trades the
// registers and the memory of each block against the number of blocks.
//
//===----------------------------------------------------------------------===//

#include "AmpereSchedule.h"

#include "AmpereModel.h"

#include "swa/Dialect/SWA/Utils/Segments.h"

#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::swa;

/// Wider tiles of keys are no faster, unless one holds the whole band.
static constexpr int64_t kWidestTile = 64;

bool swa::takesAmpereSchedule(AttentionOpInterface op, const Chip &chip) {
  auto loadsItself = [](NamedAttribute attribute) {
    auto pinned = dyn_cast<ScheduleAttr>(attribute.getValue());
    return pinned && pinned.getProducers() == false;
  };
  return !chip.isHopper() || getElementTypeOrSelf(op.getQ()).isF32() ||
         llvm::any_of(op->getAttrDictionary(), loadsItself);
}

namespace {
/// Lists the candidates of each sweep, and takes the cheapest.
class AmpereChoice : AmpereModel {
public:
  using AmpereModel::AmpereModel;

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

  std::optional<Schedule>
  findBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
           Estimate (AmpereModel::*estimate)(const Schedule &));
  /// The same, but reports why there is none.
  FailureOr<Schedule>
  chooseBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
             Estimate (AmpereModel::*estimate)(const Schedule &));
};
} // namespace

std::optional<Schedule>
AmpereChoice::findBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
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
AmpereChoice::chooseBest(ArrayRef<Schedule> candidates, ScheduleAttr pinned,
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

std::vector<Schedule> AmpereChoice::listBlocks(ScheduleAttr pinned) const {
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

std::vector<Schedule> AmpereChoice::listKeySweeps(ScheduleAttr pinned) const {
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

FailureOr<Schedule> AmpereChoice::chooseForward() {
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

FailureOr<Schedule> AmpereChoice::chooseForQueries() {
  ScheduleAttr pinned = getPinned(op.getContext(), op.getScheduleAttr());
  std::vector<Schedule> all = listKeySweeps(pinned);
  vary<int64_t>(all, &Schedule::valueTile, pinned.getValueTile(), vDim);
  vary<int64_t>(all, &Schedule::heads, pinned.getHeads(),
                std::gcd(op.getGroup(), kWarpgroupRows));
  return chooseBest(all, pinned, &AmpereModel::estimateQueries);
}

FailureOr<Schedule> AmpereChoice::chooseForKeys() {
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

std::optional<Schedule> AmpereChoice::chooseForPairs() {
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
FailureOr<Schedule> AmpereChoice::chooseForDecoding() {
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
  // Only merging keeps it beside the scores, and 128 columns then spill with
  // the widest tile.
  int64_t copies = 1 + isTree + merges;
  s.valueTile = splitHeadSize(
      vDim, copies == 1                                          ? 256
            : copies == 2 && (isTree || s.keyTile < kWidestTile) ? 128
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
  return AmpereChoice(op, chip).chooseForward();
}

FailureOr<Schedule> swa::chooseForAmpere(DecodeOp op, const Chip &chip) {
  return AmpereChoice(op, chip).chooseForDecoding();
}

FailureOr<BackwardSchedule> swa::chooseForAmpere(AttentionBackwardOp op,
                                                 const Chip &chip) {
  AmpereChoice model(op, chip);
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
