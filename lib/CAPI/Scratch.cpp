//===- Scratch.cpp - The optional scratch that speeds a call up -----------===//
//
// The constants are of an H100.
//
//===----------------------------------------------------------------------===//

#include "Scratch.h"

#include "swa/Dialect/SWA/Transforms/Schedule.h"
#include "swa/Dialect/SWA/Utils/Segments.h"

using namespace mlir;
using namespace mlir::swa;

/// The keys of a member, and the queries of its steps.
static constexpr int64_t kTile = kWarpgroupRows;

ScratchChoice::ScratchChoice(const Call &call, const Target &target)
    : call(call), isGPU(target.kind != Target::Kind::CPU),
      isHopper(target.chip == "sm_90a" &&
               getElement(*call[SwaQ]) != ElementType::F32),
      isPacked(call[SwaCuSeqlensQ] != nullptr),
      mask(getWidestMask(call.getOptions())),
      batch(limitSize(isPacked ? call[SwaCuSeqlensQ]->value.sizes[0] - 1
                               : call[SwaQ]->value.sizes[0])),
      kvHeads(limitSize(call.countHeads(SwaK))),
      group(limitSize(call.countHeads(SwaQ) / kvHeads)),
      dim(call.getHeadSize(SwaQ)), vDim(call.getHeadSize(SwaV)),
      qLength(limitSize(call.getLength(SwaQ))),
      // Only the device knows packed sequences, so they are taken to be alike.
      queries(isPacked ? countTiles(qLength, batch) : qLength),
      rows(limitSize(limitSize(batch * queries) * call.countHeads(SwaQ))),
      sharedKeys(mask.sinkTokens + limitCount(call.getLength(SwaKAnchor))) {}

int64_t ScratchChoice::countSegments() const {
  if (dim == 0 || vDim == 0)
    return 0;
  int64_t units = limitSize(batch * kvHeads);
  int64_t unitRows = limitSize(queries * group);
  if (call.getFunction() == Function::Decode) {
    int64_t capacity =
        call.isRing() ? kMaxPosition : min(call.countSlots(), kMaxPosition);
    // Only Hopper has registers to spare for merging, and sweeps the keys twice
    // for wide values.
    bool hasRuns = allowsRuns(max(dim, vDim), call[SwaAncestors] != nullptr);
    int64_t sweeps = units * countTiles(limitSize(vDim), kMergedColumns);
    return !isHopper ||
                   spreadsSegments(mask, capacity, sweeps, unitRows, hasRuns)
               ? swa::countSegments(mask, capacity, queries)
               : 0;
  }
  int64_t band = getBandKeys(mask), keys = limitSize(call.countSlots());
  if (call[SwaK]->value.rank == 3)
    keys = countTiles(keys, batch);
  return isGPU ? countSweepSegments(units, unitRows, min(band, keys), band) : 0;
}

bool ScratchChoice::isUneven() const {
  for (SwaRole role : {SwaQStart, SwaKvLen, SwaKvFirst, SwaCuSeqlensQ})
    if (call[role] && !call[role]->isScalar)
      return true;
  // Equal shares do better fixed, for blocks can then split those of the last
  // round. Under a narrow window, all take about as long.
  constexpr int64_t kNarrowWindow = 256;
  return mask.window > kNarrowWindow && !showsAll(call.getOptions());
}

bool ScratchChoice::takesCounter() const {
  // Segments fill one round, unless packing adds points that have no work.
  if (countSegments() > 0)
    return isPacked;
  // Fewer rows take only a few rounds.
  constexpr int64_t kManyRows = 1 << 17;
  return isGPU && rows >= kManyRows && isUneven();
}

bool ScratchChoice::takesOneSweep() const {
  // The mean keys to a row from which one sweep repays its passes over
  // `dq_sums`. With sink tokens or anchors those also read `q` and `d_out`.
  constexpr int64_t kWideAt64 = 1400, kWideAt128 = 2200, kForSharedKeys = 500;
  // Few rows do not fill the GPU evenly.
  constexpr int64_t kLeastRows = 3 << 15;
  const SwaAttentionOptions &options = call.getOptions();
  if (!isHopper || isPacked || rows < kLeastRows || options.hasSoftcap ||
      call[SwaKScale] || call[SwaVScale] || dim != vDim ||
      (dim != 64 && dim != 128))
    return false;
  int64_t longest =
      min(min(queries, limitSize(call.countSlots())), limitSize(*mask.chunk));
  int64_t band = longest;
  for (int64_t window : getEntries(options.window))
    band = min(band, limitSize(window));
  int64_t mean = options.causal ? band - band * band / (2 * longest) : band;
  return mean >= (dim == 64 ? kWideAt64 : kWideAt128) +
                     (sharedKeys > 0 ? kForSharedKeys : 0);
}

int64_t ScratchChoice::countChunks(bool runsBesideBand) const {
  // Two members on each multiprocessor fill the GPU. Packed sequences, which
  // may be of any length, take four rounds of them. A shorter chunk would not
  // repay its own cost.
  constexpr int64_t kPackedRounds = 4, kLeastChunk = 256;
  int64_t members = 2 * kMultiprocessors, tiles = countTiles(sharedKeys, kTile);
  if (isPacked) {
    members *= kPackedRounds;
  } else if (runsBesideBand) {
    // On few multiprocessors they wait less for memory, but they must end
    // before the band does.
    int64_t bandTiles = 1 + min(getBandKeys(mask), queries) / kTile;
    members = std::clamp(3 * members * tiles / (2 * (bandTiles + tiles)),
                         members / 4, members);
  }
  // Nor would one that has less to read than to write.
  int64_t most =
      qLength / max(kLeastChunk, 8 * min(sharedKeys, 2 * kTile) / group);
  int64_t chunks =
      min(members / limitSize(limitSize(batch * kvHeads) * tiles), most);
  // Unless two members share out the sink tokens, they take a chunk each.
  return max(
      mask.sinkTokens > kTile || most < 2 ? chunks : max(chunks / 2, 1) * 2, 1);
}

namespace {
/// The teams of the sweep over the keys. Each takes `steps`, but for the last
/// `shortTeams`, whose steps fall evenly to none. Times are in steps.
struct KeyTeams {
  /// Of the busiest of some blocks. They take the points in rounds, to and fro.
  double getTime(int64_t parts) const;
  /// With one sweep, where each part takes whole heads of the `group`.
  double getOrderedTime(int64_t parts, int64_t group) const;

  int64_t teams, shortTeams;
  double steps;
};
} // namespace

double KeyTeams::getTime(int64_t parts) const {
  // A point's start and end take as long as three steps.
  constexpr double kEnds = 3;
  int64_t points = teams * parts;
  double falling = max(shortTeams * parts, 1), busiest = 0;
  for (int64_t block : {0L, 44L, 88L, kMultiprocessors - 1}) {
    double time = 0;
    for (int64_t first : {block, 2 * kMultiprocessors - 1 - block})
      for (int64_t point = first; point < points; point += 2 * kMultiprocessors)
        time +=
            kEnds + steps / parts * std::min((points - point) / falling, 1.0);
    busiest = std::max(busiest, time);
  }
  // Where some multiprocessors rest, the others run at a higher clock.
  if (parts == 1)
    return 0.93 * busiest;
  // The parts' sums are written, and a kernel reads them one after another.
  return busiest + 9.0 * points / kMultiprocessors + 1.5 + parts / 2.0;
}

double KeyTeams::getOrderedTime(int64_t parts, int64_t group) const {
  double longest = steps * countTiles(group, parts) / group;
  double mean = steps * (teams - shortTeams / 2.0) / kMultiprocessors;
  // Blocks draw their points, so they end a fraction of one apart.
  return std::max(mean, longest) + longest / 4 +
         (parts > 1 ? 7.0 * teams * parts / kMultiprocessors : 0);
}

int64_t ScratchChoice::countParts(bool hasOneSweep) const {
  // So many teams fill the GPU evenly without parts.
  constexpr int64_t kManyTeams = 512, kMostParts = 16;
  int64_t teamKeys = max(dim, vDim) > 2 * kTile ? kTile : 2 * kTile;
  int64_t keys = limitSize(call.countSlots());
  int64_t teams =
      limitSize(isPacked ? keys : batch * keys) * kvHeads / teamKeys;
  if (!isGPU || teams == 0 || teams >= kManyTeams)
    return 1;
  // The longest packed sequence is taken to be up to four times the mean.
  int64_t longest =
      isPacked ? min(qLength, 4 * qLength / (batch + 1)) : qLength;
  int64_t band = min(getBandKeys(mask), longest);
  int64_t steps = group * min(band + teamKeys, longest) / kTile;
  // The last keys of a causal sequence have fewer queries than a band holds.
  KeyTeams sweep{teams,
                 call.getOptions().causal ? teams * band / max(keys, band) : 0,
                 static_cast<double>(steps)};
  auto getTime = [&](int64_t parts) {
    return hasOneSweep ? sweep.getOrderedTime(parts, group)
                       : sweep.getTime(parts);
  };
  int64_t best = 1;
  for (int64_t parts = 2; parts <= kMostParts; ++parts)
    if ((hasOneSweep ? parts <= group : llvm::isPowerOf2_64(parts)) &&
        getTime(parts) < getTime(best))
      best = parts;
  return best;
}

SwaBackwardScratch ScratchChoice::chooseForBackward() const {
  // From here on, a counter repays the kernel that clears it. On Hopper it also
  // lets the chunks run beside the band.
  constexpr int64_t kManyRows = 1 << 16;
  bool hasOneSweep = takesOneSweep();
  bool hasCounter = isGPU && !hasOneSweep && rows >= kManyRows &&
                    (isUneven() || (isHopper && sharedKeys > 0));
  // The compiler has the last word on that.
  bool maySlide = isHopper && !isPacked && padHeadSize(dim) == kTile &&
                  mask.window <= 2 * kTile + 1;
  return {countChunks(isHopper && (hasOneSweep || hasCounter)),
          countParts(hasOneSweep), hasOneSweep, hasCounter,
          hasOneSweep || maySlide};
}
