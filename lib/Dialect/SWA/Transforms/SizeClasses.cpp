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

bool swa::isSmall(AttentionOpInterface op) {
  std::optional<uint64_t> queries = op.getExpectedQueries();
  return queries &&
         roundExpectedQueries(std::min<int64_t>(*queries, kMaxPosition),
                              op.getQHeads(), /*isUneven=*/false);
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
