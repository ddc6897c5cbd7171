//===- MaskFitting.cpp - From the keys of each row to a mask --------------===//
//
// Guesses are cheap and may be wrong. Only `showsExactly` decides.
//
//===----------------------------------------------------------------------===//

#include "MaskFitting.h"

#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

using namespace mlir;
using namespace mlir::swa;
using llvm::BitVector;

static bool showsExactly(const FittedMask &guess, ArrayRef<BitVector> rows) {
  int64_t keys = rows.front().size();
  MaskGeometry<int64_t> geometry{getHeadMask(guess.mask, 0), {0, keys}};
  for (auto [query, row] : llvm::enumerate(rows)) {
    int64_t position = guess.qStart + query;
    BitVector shown(keys);
    for (auto [begin, end] :
         {geometry.getSinkTokens(position), geometry.getBand(position)})
      if (begin < end)
        shown.set(begin, end);
    if (shown != row)
      return false;
  }
  return true;
}

/// The masks with these sink tokens whose band is as narrow as `rows` allow,
/// the simplest first.
static SmallVector<FittedMask>
guessMasks(MLIRContext *context, ArrayRef<BitVector> rows, int64_t sinkTokens) {
  // The least and the most that a key of the band lies after its query.
  int64_t keys = rows.front().size();
  int64_t least = kMaxPosition, most = -kMaxPosition;
  for (auto [query, row] : llvm::enumerate(rows)) {
    int64_t first = row.find_first_in(sinkTokens, keys);
    if (first < 0)
      continue;
    least = std::min<int64_t>(least, first - query);
    most = std::max<int64_t>(most, row.find_last() - query);
  }
  if (least > most)
    return {};

  SmallVector<FittedMask> guesses;
  auto guess = [&](bool causal, int64_t qStart, ArrayRef<int64_t> window,
                   ArrayRef<int64_t> lookahead) {
    guesses.push_back(
        {MaskAttr::get(context, causal, window, lookahead, std::nullopt,
                       ArrayRef(sinkTokens).take_front(sinkTokens != 0)),
         qStart});
  };
  int64_t last = keys - std::ssize(rows);
  int64_t middle = std::clamp(last, least, most);
  guess(false, last, {}, {});
  guess(true, most, {}, {});
  guess(false, middle, middle - least + 1, {});
  guess(true, most, most - least + 1, {});
  guess(false, middle, {}, most - middle);
  guess(false, middle, middle - least + 1, most - middle);
  return guesses;
}

std::optional<FittedMask> mlir::swa::fitMask(MLIRContext *context,
                                             ArrayRef<BitVector> rows) {
  // The band lies far from the sink tokens in the last row. Without causality,
  // they may also be all that the first row sees.
  auto countLeading = [](const BitVector &row) {
    return std::max(row.find_first_unset(), 0);
  };
  for (int64_t sinkTokens :
       {0, countLeading(rows.back()), countLeading(rows.front())})
    for (const FittedMask &guess : guessMasks(context, rows, sinkTokens))
      if (showsExactly(guess, rows))
        return guess;
  return std::nullopt;
}
