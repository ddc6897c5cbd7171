//===- Sweep.cpp - The key tiles that a team visits -----------------------===//

#include "swa/Dialect/SWA/Utils/Sweep.h"

using namespace mlir;
using namespace mlir::swa;

/// Pieces and slices start on multiples of the 8 rows that tensor cores read
/// as one block.
static constexpr int64_t kKeyBlock = 8;

/// No copy engine moves more keys at once.
static constexpr int64_t kMaxPiece = 256;

static int64_t roundUpToBlock(int64_t keys) {
  return countTiles(keys, kKeyBlock) * kKeyBlock;
}

SweepShape SweepShape::get(const HeadMask<int64_t> &mask, int64_t team,
                           int64_t positions, int64_t keyTile, int64_t edgeTile,
                           bool stagger) {
  SweepShape shape{};
  shape.team = team;
  shape.positions = positions;
  shape.keyTile = keyTile;

  // Whole tiles of sink tokens go elsewhere; so do all, if the rest would
  // leave no room for the band.
  shape.sinkKeys = roundUpToBlock(mask.sinkTokens % keyTile);
  if (shape.sinkKeys >= edgeTile)
    shape.sinkKeys = 0;
  shape.edgeHoldsSinkTokens = mask.sinkTokens <= shape.sinkKeys;

  // Slices drop keys from the outer ends of both pieces, so each piece must
  // be as wide as all that is dropped.
  int64_t bandKeys = edgeTile - shape.sinkKeys;
  bool slides = mask.window && mask.lookahead;
  if (stagger && slides && team > 1) {
    int64_t droppable = min(bandKeys, kMaxPiece - edgeTile);
    shape.sliceStep =
        min(positions, droppable / (team - 1)) / kKeyBlock * kKeyBlock;
  }
  int64_t dropped = (team - 1) * shape.sliceStep;
  bandKeys += dropped;

  // The right piece takes the diagonal, and the left piece what remains.
  int64_t ragged = team * positions - 1;
  shape.rightKeys = bandKeys;
  if (mask.window)
    shape.rightKeys = std::clamp(mask.lookahead ? roundUpToBlock(ragged) : 0,
                                 dropped, bandKeys - dropped);
  shape.leftKeys = bandKeys - shape.rightKeys;

  shape.edgeHoldsBand =
      slides && *mask.window + *mask.lookahead + ragged <= bandKeys;
  // With nothing between them, the two pieces are one.
  if (shape.edgeHoldsBand && shape.sinkKeys == 0)
    shape.rightKeys += std::exchange(shape.leftKeys, 0);
  return shape;
}
