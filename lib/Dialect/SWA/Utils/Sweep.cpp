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

std::optional<SteadyEdge> SteadyEdge::get(const SweepShape &shape,
                                          const HeadMask<int64_t> &mask) {
  // Chunks, alignment, and a band that only starts with the position, move its
  // ends against the tiles.
  if (mask.chunk || (mask.window && !mask.lookahead) || shape.alignment > 1)
    return std::nullopt;
  int64_t rows = shape.team * shape.positions;
  SteadyEdge edge{
      mask.sinkTokens + mask.window.value_or(shape.rightKeys), {}, {}};
  if (mask.lookahead)
    edge.keysAfter = rows + *mask.lookahead;
  MaskGeometry<int64_t> shortest{
      mask, {0, edge.keysBefore + edge.keysAfter.value_or(0)}};
  if (shortest.keys.end > kMaxPosition)
    return std::nullopt;

  Sweep<int64_t> sweep(shape, shortest, edge.keysBefore);
  auto columnsOfRow = llvm::map_to_vector(llvm::seq(rows), [&](int64_t row) {
    int64_t position = edge.keysBefore + row;
    return sweep.getEdgeColumns(shortest.getSinkTokens(position),
                                shortest.getBand(position),
                                row / shape.positions);
  });
  auto fit = [&](size_t piece,
                 int64_t Interval<int64_t>::*side) -> std::optional<Bound> {
    auto get = [&](int64_t row) {
      return columnsOfRow[row % rows][piece].*side;
    };
    Bound bound{get(0), get(shape.positions) - get(0),
                get(1 % shape.positions) - get(0)};
    for (int64_t row : llvm::seq(rows))
      if (bound.at(row / shape.positions, row % shape.positions) != get(row))
        return std::nullopt;
    return bound;
  };
  auto isNeverInverted = [&](size_t piece) {
    return llvm::all_of(columnsOfRow, [&](const auto &columns) {
      return columns[piece].begin <= columns[piece].end;
    });
  };

  for (size_t piece : llvm::seq(columnsOfRow.front().size())) {
    std::optional<Bound> begin = fit(piece, &Interval<int64_t>::begin);
    std::optional<Bound> end = fit(piece, &Interval<int64_t>::end);
    if (!begin || !end)
      return std::nullopt;
    if (piece > 0 && edge.visible.back().end == *begin &&
        isNeverInverted(piece - 1) && isNeverInverted(piece))
      edge.visible.back().end = *end;
    else
      edge.visible.push_back({*begin, *end});
  }
  return edge;
}
