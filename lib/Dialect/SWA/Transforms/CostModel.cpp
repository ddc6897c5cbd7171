//===- CostModel.cpp - Choose a schedule for a GPU ------------------------===//
//
// Every schedule that fits the chip is priced, and the cheapest wins. The price
// of a team's query tiles is a soft maximum of what each unit must do for them
// (tensor cores, instruction issue, memory) and of the chain of steps that
// one warpgroup goes through. The constants are about cycles of an H100, fitted
// to timings of drawn shapes; docs/performance.md has the method.
//
//===----------------------------------------------------------------------===//

#include "CostModel.h"

#include <cmath>

using namespace mlir;
using namespace mlir::swa;

/// The columns of the buffers that hold all of a head of `op`, if those are
/// better wider than its tiles. The copy engine takes as long for each panel of
/// a row that does not start on a sector, so panels should then be few.
static std::optional<int64_t> getWideColumns(AttentionOp op) {
  int64_t wide = roundUpToPanels(op.getDim());
  ScheduleAttr pinned = getPinned(op.getContext(), op.getScheduleAttr());
  bool isWanted = pinned.getValueTile()
                      ? pinned.getValueTile() == wide
                      : op.getDim() % kSectorColumns != 0 && op.getDim() > 32 &&
                            fitToPanels(op.getDim()) <= kMaxSumColumns;
  return isWanted && trimColumns(op, wide) ? std::optional(wide) : std::nullopt;
}

static bool mayBeInPlace(AttentionOp op) {
  return getPinned(op.getContext(), op.getScheduleAttr()).getInPlace() != false;
}

static int64_t countKeyColumns(AttentionOp op) {
  Schedule schedule{};
  schedule.inPlace = mayBeInPlace(op);
  schedule.valueTile = kMaxSumColumns;
  return getWideColumns(op).value_or(
      countBufferColumns(padKeyColumns(op, schedule)));
}

namespace {

/// What the price of a schedule depends on.
class CostModel {
public:
  CostModel(AttentionOp op, const Chip &chip)
      : chip(chip), mask(getWidestMask(op.getMask())), qHeads(op.getQHeads()),
        group(qHeads / op.getKvHeads()), dim(countKeyColumns(op)),
        vDim(op.getVDim()), isTrimmed(trimColumns(op, dim).has_value()),
        hasAnchors(op.getKAnchor() != nullptr),
        isPaged(op.getPageTable() != nullptr), isWidened(swa::isWidened(op)),
        holdsMoreScalars(op.isPacked() || op.getQStart() || op.getKvLen() ||
                         op.getKvFirst() || op.getKScale() || op.getVScale() ||
                         mask.chunk || op.getMask().getWindow().size() > 1 ||
                         op.getMask().getSinkTokens().size() > 1),
        expectedQueries(op.getExpectedQueries()), segments(op.countSegments()) {
  }

  bool fitsRegisters(const Schedule &s) const;
  /// The most stages that shared memory holds; perhaps none.
  int64_t countStages(const Schedule &s) const;
  /// In place, the output takes the queries' buffer, or whole panels of it.
  bool canBeInPlace(const Schedule &s) const {
    return (dim == s.valueTile || takesWholePanels(s.valueTile, dim)) &&
           s.queryTile % s.heads == 0;
  }
  double getCycles(const Schedule &s) const;
  /// Whether many wide rows each see so few keys that the products take half
  /// the time of the memory.
  bool onlyStreams() const {
    return dim == 128 && vDim == dim && !expectedQueries && !holdsMoreScalars &&
           !hasAnchors && !isWidened && !isPaged &&
           mask.window.value_or(kUnbounded) +
                   mask.lookahead.value_or(kUnbounded) + mask.sinkTokens <=
               160;
  }

private:
  int64_t countPoints(const Schedule &s) const;
  /// The price of one point of the grid, if `members` of the team work on it.
  double getPointCycles(const Schedule &s, const SweepWork &work,
                        double members) const;

  const Chip &chip;
  HeadMask<int64_t> mask;
  int64_t qHeads, group, dim, vDim;
  bool isTrimmed, hasAnchors, isPaged, isWidened;
  /// Whether bounds or factors differ from point to point, and so take
  /// registers.
  bool holdsMoreScalars;
  std::optional<int64_t> expectedQueries;
  int64_t segments;
};

} // namespace

bool CostModel::fitsRegisters(const Schedule &s) const {
  // Sums and scores; the weights take the scores' place unless they overlap.
  int64_t keys = max(s.keyTile, s.edgeTile);
  int64_t tiles = min(s.valueTile, kMaxSumColumns) / 2 + keys / 2 +
                  (s.overlap ? keys / 4 : 0) +
                  (s.queryInRegisters ? dim / 4 : 0);
  // What ptxas needs beside them not to spill.
  int64_t reserve = 36 + (dim > 192 ? 4 : 0) + (holdsMoreScalars ? 8 : 0) +
                    (s.queryInRegisters ? 6 : 0);
  return tiles + reserve <=
             chip.splitRegisters(s.team, s.countHelpers()).consumer &&
         min(s.valueTile, kWgmmaColumns) <=
             chip.getWidestProduct(s.team, s.countHelpers(), 1);
}

int64_t CostModel::countStages(const Schedule &s) const {
  constexpr int64_t kBarriersAndPadding = 3072, kNarrowStages = 2;
  bool inPlace = s.inPlace && canBeInPlace(s);
  int64_t ownBytes =
      2 * s.team * s.queryTile *
      (s.queryStages * dim + (inPlace     ? 0
                              : isTrimmed ? s.valueTile
                                          : countStoredColumns(s.valueTile)));
  int64_t stageElements =
      max(s.keyTile, s.getSweepShape(mask).getLoadedEdgeKeys()) *
      countStageColumns(dim, s.valueTile);
  int64_t spare = chip.sharedBytes - kBarriersAndPadding - ownBytes -
                  (isWidened ? kNarrowStages * stageElements : 0);
  return max(spare, 0) / (2 * stageElements);
}

SweepWork swa::getWork(const Schedule &s, const HeadMask<int64_t> &mask,
                       std::optional<int64_t> expectedQueries,
                       bool hasAnchors) {
  // A band that the mask leaves open is priced at about as many keys as there
  // are queries, and its last tile as half full.
  constexpr int64_t kOpenBand = 4096, kLeastOpenBand = 512;
  HeadMask<int64_t> typical = mask;
  bool isOpen = mask.window.value_or(kUnbounded) > 4 * kOpenBand ||
                mask.lookahead.value_or(kUnbounded) > 4 * kOpenBand;
  int64_t open = min(std::clamp(expectedQueries.value_or(2 * kOpenBand) / 2,
                                kLeastOpenBand, kOpenBand),
                     mask.chunk.value_or(kUnbounded) / 2 + 1);
  if (isOpen) {
    typical.window = open;
    typical.lookahead = 0;
  }
  typical.chunk = std::nullopt;

  SweepShape shape = s.getSweepShape(mask);
  Sweep<int64_t> sweep(shape, {typical, {0, 4 * kUnbounded}}, 2 * kUnbounded);
  double masked = sweep.getMaskedTiles();
  double tiles = sweep.getInteriorTiles() + masked;
  // Where every row sees every key, lengths and anchors tend to be round.
  constexpr int64_t kRoundAnchors = 128;
  if (!mask.window && !mask.lookahead && !mask.chunk)
    tiles = countTiles(open - s.edgeTile, s.keyTile);
  else if (isOpen)
    tiles = 0.5 + static_cast<double>(max(open + s.team * shape.positions +
                                              mask.sinkTokens -
                                              shape.getLoadedEdgeKeys(),
                                          0)) /
                      s.keyTile;
  if (hasAnchors)
    tiles += countTiles(kRoundAnchors, s.keyTile);
  return {1 + tiles, s.edgeTile + tiles * s.keyTile,
          s.edgeTile + masked * s.keyTile,
          shape.getLoadedEdgeKeys() + tiles * s.keyTile};
}

double CostModel::getPointCycles(const Schedule &s, const SweepWork &work,
                                 double members) const {
  auto [steps, keys, maskedKeys, loadedKeys] = work;
  double rows = members * s.queryTile, rowBytes = 2.0 * (dim + s.valueTile);
  double products = keys * rowBytes / 64;

  // The chip runs at its power limit, where the bytes that it moves beside the
  // products slow the clock.
  double cacheBytes = (loadedKeys + rows) * rowBytes;
  double sharedBytes = (members * keys + loadedKeys + 1.5 * rows) * rowBytes +
                       (s.queryInRegisters ? 1 : steps) * rows * 2 * dim;
  double tensorCores =
      1.1 * members * products + cacheBytes / 66 + sharedBytes / 580;
  // Three members that overlap leave the fewest gaps in a long sweep.
  if (s.overlap && members > 2 && s.keyTile >= 64)
    tensorCores *= 1 - 0.06 * std::min((steps - 1) / 24, 1.0);

  double issue = members * (10.2 * keys + 1.6 * maskedKeys + 52 * steps +
                            (steps > 1 ? 615 : 465));

  double softmax = 14.5 * keys + 6 * maskedKeys;
  double chain =
      products + softmax + 800 * steps + (s.queryInRegisters ? 100 : 0);
  if (s.overlap)
    chain -=
        1.35 * std::min(softmax, keys * s.valueTile / 32) * (1 - 1 / steps);
  // With one buffer, the next point's queries wait for it to come free.
  if (s.queryStages == 1 && countPoints(s) > chip.multiprocessors)
    chain += (s.inPlace ? 80.0 : 10.0) * s.valueTile;

  int64_t memberPositions = s.queryTile / s.heads;
  double positions = members * memberPositions;
  double memory = positions * s.heads * (1 + 1.0 / group) * rowBytes / 7.7;

  double tilesAhead = s.stages * (dim == s.valueTile ? 1 : 2) -
                      (s.overlap ? 2 : 1) - (isWidened ? 2 : 0);
  double loadLatency =
      (2300 * steps + loadedKeys * rowBytes / 56) / std::max(tilesAhead, 0.5);

  double norm = 0;
  for (double cycles : {tensorCores, issue, chain, memory, loadLatency})
    norm += cycles * cycles * cycles * cycles;
  return std::sqrt(std::sqrt(norm));
}

int64_t CostModel::countPoints(const Schedule &s) const {
  // Segments are counted so as to fill one round.
  if (segments > 1)
    return chip.multiprocessors;
  // Without a hint there are so many that the last round hardly counts.
  int64_t queries = min(expectedQueries.value_or(kMaxPosition), kMaxPosition);
  return countTiles(queries, s.team * (s.queryTile / s.heads)) *
         (qHeads / s.heads) * countTiles(vDim, s.valueTile);
}

double CostModel::getCycles(const Schedule &s) const {
  int64_t points = countPoints(s);
  int64_t rounds = points / chip.multiprocessors;
  int64_t rest = points % chip.multiprocessors;

  auto price = [&](std::optional<int64_t> queries) {
    SweepWork work = getWork(s, mask, queries, hasAnchors);
    double cycles = rounds * getPointCycles(s, work, s.team);
    if (rest > 0)
      cycles += getPointCycles(s, work,
                               countTiles(s.team, chip.multiprocessors / rest));
    return cycles;
  };
  if (expectedQueries || mask.window)
    return price(expectedQueries);
  // The same kernel also serves many short sequences.
  constexpr int64_t kShortQueries = 1024;
  return std::pow(price(std::nullopt), 0.75) *
         std::pow(price(kShortQueries), 0.25);
}

/// Every schedule worth pricing that keeps `pinned`, without its stages.
static std::vector<Schedule> listSchedules(AttentionOp op, ScheduleAttr pinned,
                                           const CostModel &model) {
  int64_t group = op.getQHeads() / op.getKvHeads();
  SmallVector<int64_t> heads, valueTiles, keyTiles;
  for (int64_t count = min(group, kWarpgroupRows); count > 0; --count)
    if (group % count == 0 && heads.size() < 4)
      heads.push_back(count);
  valueTiles = {
      getWideColumns(op).value_or(splitHeadSize(op.getVDim(), kMaxSumColumns))};
  // Whole panels can leave in place.
  if (op.getVDim() > kMaxSumColumns && mayBeInPlace(op))
    valueTiles.front() = roundUpToPanels(valueTiles.front());
  if (max(op.getDim(), op.getVDim()) > kWgmmaColumns || op.getExpectedQueries())
    valueTiles.push_back(padHeadSize(valueTiles.front() / 2));
  // A small call gains little from wider tiles, and waits longer for ptxas.
  // Tiles beyond 40 KiB leave a ring too few stages.
  int64_t maxKeys =
      min(op.getExpectedQueries() ? 128 : 192,
          op.getDim() > kWgmmaColumns ? 64 : 20480 / padHeadSize(op.getDim()));
  for (int64_t keys = 16; keys <= maxKeys; keys += 16)
    keyTiles.push_back(keys);

  if (std::optional<int64_t> keys = pinned.getKeyTile(); keys > maxKeys)
    keyTiles.push_back(*keys);

  std::vector<Schedule> all = {Schedule{}};
  all.front().queryTile = kWarpgroupRows;
  all.front().widener = swa::isWidened(op);
  all.front().pin(pinned);
  vary<int64_t>(all, &Schedule::team, pinned.getTeam(), {1, 2, 3});
  vary<int64_t>(all, &Schedule::valueTile, pinned.getValueTile(), valueTiles);
  vary<int64_t>(all, &Schedule::keyTile, pinned.getKeyTile(), keyTiles);
  vary<int64_t>(all, &Schedule::edgeTile, pinned.getEdgeTile(), keyTiles);
  vary<bool>(all, &Schedule::overlap, pinned.getOverlap(), {false, true});
  vary<bool>(all, &Schedule::queryInRegisters, pinned.getQueryInRegisters(),
             {false, true});

  // These only cost speed, so pinned fields may break them.
  auto prefer = [&](function_ref<bool(const Schedule &)> holds) {
    if (llvm::any_of(all, holds))
      llvm::erase_if(all, std::not_fn(holds));
  };
  // A loop can carry only tiles of one size.
  prefer([](auto &s) { return !s.overlap || s.edgeTile == s.keyTile; });
  // Overlap loses to turns at the exponentials with wide tiles, and in a team
  // of three with small heads.
  prefer([](auto &s) {
    return !s.overlap ||
           (s.keyTile <= 128 && (s.team < 3 || s.valueTile >= 128));
  });
  // Beside a widener, a third member or queries in registers leave too few.
  prefer([](auto &s) {
    return !s.widener || (s.team <= 2 && !s.queryInRegisters);
  });
  prefer([&](auto &s) { return model.fitsRegisters(s); });
  // Whatever is preferred below must fit, with the least that it can take.
  prefer([&](Schedule s) {
    s.heads = s.queryStages = 1;
    s.inPlace = !s.queryInRegisters;
    s.pin(pinned);
    return model.countStages(s) > (s.overlap ? 1 : 0);
  });
  // The bands in a chunk have all lengths, so no edge tile holds most of them.
  HeadMask<int64_t> mask = getWidestMask(op.getMask());
  if (mask.chunk > 128 && !mask.window)
    prefer([](auto &s) { return s.keyTile >= 64; });
  // Wide queries take longer to read than to multiply with so few keys.
  if (op.getDim() > kWgmmaColumns) {
    prefer([](auto &s) { return s.keyTile > 16 && s.edgeTile > 16; });
    if (!op.getExpectedQueries()) {
      prefer([](auto &s) { return s.team == 2; });
      prefer([&](auto &s) { return s.valueTile == valueTiles.front(); });
    }
    prefer([](auto &s) { return s.keyTile > 32 && s.team <= 2; });
  }
  // Segments are counted for teams of two, and fill tiles of one size.
  if (op.getPartials())
    prefer([&](auto &s) {
      return s.team == 2 && s.valueTile == valueTiles.front() &&
             s.edgeTile == s.keyTile;
    });

  vary<int64_t>(all, &Schedule::heads, pinned.getHeads(), heads);
  vary<int64_t>(all, &Schedule::queryStages, pinned.getQueryStages(), {1, 2});
  vary<bool>(all, &Schedule::inPlace, pinned.getInPlace(), {false, true});
  vary<bool>(all, &Schedule::stagger, pinned.getStagger(), {false, true});
  prefer([&](auto &s) { return !s.stagger || !op.getPartials(); });
  // Packed sequences are often shorter than a wide band.
  if (op.isPacked() && mask.window >= 1024)
    prefer([](auto &s) { return !s.stagger; });
  prefer([&](auto &s) {
    return !s.inPlace || (model.canBeInPlace(s) && !s.queryInRegisters);
  });
  return all;
}

LogicalResult swa::checkForGPU(AttentionOpInterface op) {
  ScheduleAttr pinned = op.getScheduleAttr();
  if (!pinned)
    return success();
  if (int64_t rows = pinned.getQueryTile().value_or(kWarpgroupRows);
      rows != kWarpgroupRows || pinned.getHeads() > rows)
    return op.emitOpError()
           << "pins a 'query_tile' of " << rows << " rows with "
           << pinned.getHeads().value_or(1) << " 'heads'; on a "
           << "GPU, expected " << kWarpgroupRows << " rows and no more heads";
  return success();
}

FailureOr<Schedule> swa::chooseForGPU(AttentionOp op, const Chip &chip) {
  if (failed(checkForGPU(op)))
    return failure();
  ScheduleAttr pinned = getPinned(op.getContext(), op.getScheduleAttr());

  // More stages hide no more latency.
  constexpr int64_t kMaxStages = 8;
  CostModel model(op, chip);
  std::optional<Schedule> best;
  double leastCycles = std::numeric_limits<double>::infinity();
  for (Schedule s : listSchedules(op, pinned, model)) {
    int64_t room = model.countStages(s);
    s.stages = pinned.getStages().value_or(min(room, kMaxStages));
    // Turns spread the members over the ring, which must be deep enough.
    s.takeTurns = pinned.getTakeTurns().value_or(
        s.team > 1 && (s.overlap ? !s.queryInRegisters : s.stages > s.team));
    if (s.stages > room || room == 0 ||
        (s.overlap && s.stages < 2 && !pinned.getStages()))
      continue;
    if (double cycles = model.getCycles(s); cycles < leastCycles) {
      leastCycles = cycles;
      best = s;
    }
  }
  if (!best)
    return refuseUnfit(op, pinned, chip);
  // Where memory is the bound, loads that run far ahead only slow it.
  if (model.onlyStreams() && !pinned.getStages() && !pinned.getTakeTurns() &&
      !best->overlap) {
    best->stages = min(best->stages, 2);
    best->takeTurns = false;
  }
  return *best;
}
