//===- SizeClasses.cpp - Calls that are too small to fill a GPU -----------===//

#include "swa/Dialect/SWA/Transforms/Schedule.h"

using namespace mlir;
using namespace mlir::swa;

static constexpr int kMostSmallTiles = 512;

/// The most queries that have no more than `rows`, if `queries` are so few.
static std::optional<int64_t> roundToOneClass(int64_t queries, int64_t qHeads,
                                              int64_t rows) {
  if (queries * qHeads > rows)
    return std::nullopt;
  return max(rows / max(qHeads, 1), 1);
}

std::optional<int64_t>
swa::roundExpectedQueries(int64_t queries, int64_t qHeads, bool isUneven) {
  // Classes end where the query tiles fill half, one, two, three or four
  // warpgroups on each of an H100's multiprocessors, less a few for ragged
  // ends. Uneven tiles do better in two rounds than in teams of three.
  for (int64_t tiles :
       {64, 128, 256, isUneven ? kMostSmallTiles : 384, kMostSmallTiles})
    if (auto rounded = roundToOneClass(queries, qHeads, tiles * kWarpgroupRows))
      return rounded;
  return std::nullopt;
}

std::optional<int64_t> swa::roundDecodedQueries(int64_t queries,
                                                int64_t qHeads) {
  constexpr int64_t kFewRows = 1023;
  return roundToOneClass(queries, qHeads, kFewRows);
}

std::optional<int64_t>
swa::roundBackwardQueries(int64_t queries, int64_t qHeads, int64_t kvHeads) {
  // Runs of the sliding sweep repeat two blocks, which under three do not
  // repay.
  constexpr int64_t kFewBlocks = 384;
  return std::max(
      roundToOneClass(queries, qHeads, kMostSmallTiles * kWarpgroupRows),
      roundToOneClass(queries, kvHeads, kFewBlocks * kWarpgroupRows));
}

bool swa::isSmall(AttentionOpInterface op) {
  std::optional<uint64_t> expected = op.getExpectedQueries();
  if (auto q = cast<ShapedType>(op.getQ().getType());
      !expected && isa<AttentionBackwardOp>(*op) && q.hasStaticShape())
    expected = q.getNumElements() / op.getQHeads() / op.getDim();
  if (!expected)
    return false;
  int64_t queries = std::min<int64_t>(*expected, kMaxPosition);
  int64_t qHeads = op.getQHeads();
  if (isa<DecodeOp>(*op))
    return roundDecodedQueries(queries, qHeads).has_value();
  if (isa<AttentionBackwardOp>(*op))
    return roundBackwardQueries(queries, qHeads, op.getKvHeads()).has_value();
  return roundExpectedQueries(queries, qHeads, /*isUneven=*/false).has_value();
}

int64_t swa::countSweepSegments(int64_t units, int64_t rows, int64_t keys,
                                int64_t bandKeys) {
  // On an H100, storing and merging the segments costs as much as sweeping 500
  // to 1000 keys: the more rows, the more.
  constexpr int64_t kTeamRows = 2 * kWarpgroupRows;
  constexpr int64_t kLeastKeys = 2048, kSegmentKeys = 512, kMostSegments = 16;
  int64_t teams = units * countTiles(rows, kTeamRows);
  if (teams == 0 || keys < (4 * teams > kMultiprocessors ? 2 : 1) * kLeastKeys)
    return 0;
  // Each count takes a kernel, so a growing cache must not change it.
  int64_t segments = std::min(
      {kMultiprocessors / teams, bandKeys / kSegmentKeys, kMostSegments});
  return segments < 2 ? 0 : llvm::bit_floor<uint64_t>(segments);
}
