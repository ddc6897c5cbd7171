//===- SizeClasses.cpp - Calls that are too small to fill a GPU -----------===//

#include "swa/Dialect/SWA/Transforms/Schedule.h"

using namespace mlir;
using namespace mlir::swa;

std::optional<int64_t>
swa::roundExpectedQueries(int64_t queries, int64_t qHeads, bool isUneven) {
  // Classes end where the query tiles fill half, one, two, three or four
  // warpgroups on each of an H100's multiprocessors, less a few for ragged
  // ends. Uneven tiles do better in two rounds than in teams of three.
  for (int64_t tiles : {64, 128, 256, isUneven ? 512 : 384, 512})
    if (queries * qHeads <= tiles * kWarpgroupRows)
      return max(tiles * kWarpgroupRows / qHeads, 1);
  return std::nullopt;
}

std::optional<int64_t> swa::roundDecodedQueries(int64_t queries,
                                                int64_t qHeads) {
  constexpr int64_t kFewRows = 1023;
  if (queries * qHeads > kFewRows)
    return std::nullopt;
  return max(kFewRows / max(qHeads, 1), 1);
}

bool swa::isSmall(AttentionOpInterface op) {
  if (!op.getExpectedQueries())
    return false;
  int64_t queries = std::min<int64_t>(*op.getExpectedQueries(), kMaxPosition);
  return isa<DecodeOp>(*op)
             ? roundDecodedQueries(queries, op.getQHeads()).has_value()
             : roundExpectedQueries(queries, op.getQHeads(), /*isUneven=*/false)
                   .has_value();
}

int64_t swa::countSweepSegments(int64_t units, int64_t rows, int64_t keys,
                                int64_t bandKeys) {
  // On an H100, storing and merging the segments costs as much as sweeping 500
  // to 1000 keys: the more rows, the more.
  constexpr int64_t kMultiprocessors = 132, kTeamRows = 2 * kWarpgroupRows;
  constexpr int64_t kLeastKeys = 2048, kSegmentKeys = 512, kMostSegments = 16;
  int64_t teams = units * countTiles(rows, kTeamRows);
  if (teams == 0 || keys < (4 * teams > kMultiprocessors ? 2 : 1) * kLeastKeys)
    return 0;
  // Each count takes a kernel, so a growing cache must not change it.
  int64_t segments = std::min(
      {kMultiprocessors / teams, bandKeys / kSegmentKeys, kMostSegments});
  return segments < 2 ? 0 : llvm::bit_floor<uint64_t>(segments);
}
