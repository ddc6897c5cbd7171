//===- Segments.cpp - How decoding cuts the keys of a row -----------------===//

#include "swa/Dialect/SWA/Utils/Segments.h"

#include "swa/Dialect/SWA/Utils/Chip.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::swa;

std::optional<int64_t> swa::getSegmentKeys(const HeadMask<int64_t> &mask) {
  // Changing these changes the bits of every result.
  constexpr int64_t kFewKeys = 640, kWideBand = 8192;
  int64_t keys = mask.sinkTokens + getBandKeys(mask);
  if (keys <= kFewKeys)
    return std::nullopt;
  return keys < kWideBand ? kShortSegment : kLongSegment;
}

int64_t swa::countSegments(const HeadMask<int64_t> &mask, int64_t capacity,
                           int64_t rows) {
  std::optional<int64_t> keys = getSegmentKeys(mask);
  if (!keys)
    return 0;
  // Anchors need a leading segment, even without sink tokens.
  int64_t leading = max(countTiles(mask.sinkTokens, *keys), 1);
  int64_t band = countTiles(getBandKeys(mask) + rows - 2, *keys) + 1;
  return max(min(leading + band, countTiles(capacity, *keys)), 1);
}

bool swa::spreadsSegments(const HeadMask<int64_t> &mask, int64_t capacity,
                          int64_t sweeps, int64_t rows, bool hasRuns) {
  // One long sequence could outlast all others together.
  constexpr int64_t kLongestSweep = 4352;
  int64_t keys = min(mask.sinkTokens + getBandKeys(mask), capacity);
  if (keys > kLongestSweep)
    return true;
  // Short of a window, sequences differ in length. Segments even that out, and
  // cost little in runs or with few rows.
  constexpr int64_t kFewRows = 8;
  if ((hasRuns || rows <= kFewRows) && keys == capacity &&
      keys > 2 * kLongSegment)
    return true;
  // In the time that an H100's memory needs for one sweep. However few run,
  // each takes 86 of those; scratch costs a share for each row, and a kernel.
  constexpr int64_t kLoneSweep = 86, kCutSweeps = 40;
  int64_t lastRound = (sweeps - 1) % kMultiprocessors + 1;
  double merged = sweeps + max(kLoneSweep - lastRound, 0);
  int64_t stored = hasRuns ? min(sweeps, kCutSweeps) : sweeps;
  double spread =
      sweeps + stored * min(rows, 64) / 80.0 + 28000.0 / max(keys, 1);
  return spread < merged;
}

llvm::Error swa::checkRing(const HeadMask<int64_t> &mask, int64_t slots,
                           int64_t rows) {
  int64_t least = getLeastRing(mask, rows);
  if (slots >= least)
    return llvm::Error::success();
  return llvm::createStringError(llvm::formatv(
      "'ring' has {0} slots; expected at least {1}, for {2} sink tokens, a "
      "window or chunk of {3} and {4} rows",
      slots, least, mask.sinkTokens, getBandKeys(mask), rows));
}
