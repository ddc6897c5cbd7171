//===- Sweep.h - The key tiles that a team visits ---------------*- C++ -*-===//
//
// A team's queries see a band whose two ends are ragged and whose inside is a
// rectangle. Tiles are laid from the band's end downwards, so they follow the
// diagonal rather than multiples of the tile size. Both ragged ends and the
// sink tokens are gathered in one *edge tile*, usually the only masked one.
//
// Three members of 16 positions, window 256, 4 sink tokens, tiles of 96 keys,
// the last query at position 999:
//
//     keys     0..8     688..760   760..856   856..952   952..1000
//              sinks    left       interior   interior   right
//
//     edge tile as loaded    | left 72 | sinks 8 | right 48 |
//     member 0 multiplies    |<-------- 96 ------->|
//     member 1                  |<-------- 96 ------->|
//     member 2                     |<-------- 96 -------->|
//
// A later member needs less of the left piece and more of the right, so each
// takes its own slice: 288 keys for the 260 that a row sees.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_DIALECT_SWA_UTILS_SWEEP_H
#define SWA_DIALECT_SWA_UTILS_SWEEP_H

#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

namespace mlir::swa {

/// The part of a sweep that is known when compiling.
struct SweepShape {
  /// Members of the team, and the consecutive positions of each.
  int64_t team, positions;
  int64_t keyTile;
  /// The keys in each piece of the edge tile: multiples of 8, perhaps none.
  int64_t leftKeys, sinkKeys, rightKeys;
  /// How much later each member's slice of the edge tile starts.
  int64_t sliceStep;
  /// Whether the edge tile always holds all of the band, and all sink tokens.
  bool edgeHoldsBand, edgeHoldsSinkTokens;
  /// The band's tiles start on multiples of this, at the price of as many keys
  /// past the diagonal. Without interior tiles it is 1.
  int64_t alignment = 1;

  /// Shapes the sweep for `mask`, or for any narrower one. Each member
  /// multiplies `edgeTile` keys of the edge tile: with `stagger`, its own.
  static SweepShape get(const HeadMask<int64_t> &mask, int64_t team,
                        int64_t positions, int64_t keyTile, int64_t edgeTile,
                        bool stagger);

  int64_t getLoadedEdgeKeys() const { return leftKeys + sinkKeys + rightKeys; }
  int64_t getEdgeTile() const {
    return getLoadedEdgeKeys() - (team - 1) * sliceStep;
  }
};

/// Far from the ends of a sequence, every team finds the same pattern in its
/// edge tile, and only a few columns are ever hidden.
struct SteadyEdge {
  /// A column: `first` for the team's first row, and so much further for each
  /// later member, and for each later position within a member.
  struct Bound {
    int64_t first, perMember, perPosition;

    template <typename Int>
    Int at(Int member, Int position) const {
      Int column = member * perMember + first;
      return perPosition == 0 ? column : column + position * perPosition;
    }
    bool operator==(const Bound &) const = default;
  };

  /// None if the pattern never settles, or has no such bounds.
  static std::optional<SteadyEdge> get(const SweepShape &shape,
                                       const HeadMask<int64_t> &mask);

  /// Whether the team at `position`, of a sequence with `keys`, finds it.
  template <typename Int>
  auto holdsAt(Int position, Interval<Int> keys) const {
    Int first = keysAfter ? position : keys.end;
    return (keys.begin + keysBefore <= first) &
           (first + keysAfter.value_or(0) <= keys.end);
  }

  /// The keys that must exist before the team's position, and from it on. A
  /// band without a lookahead ends with the keys, whatever the position.
  int64_t keysBefore;
  std::optional<int64_t> keysAfter;
  SmallVector<Interval<Bound>, 3> visible;
};

/// Segment `index` of `count` that share the keys of the team at `position`.
/// They run from the band's end downwards, and fill their tiles. The last,
/// which may be short, also takes the sink tokens.
template <typename Int>
MaskGeometry<Int>::Segment cutSegment(const SweepShape &shape,
                                      const MaskGeometry<Int> &geometry,
                                      Int position, Int index, int64_t count) {
  Int begin = geometry.getBand(position).begin;
  Int end = geometry.getBand(position + (shape.team * shape.positions - 1)).end;
  int64_t edgeKeys = shape.leftKeys + shape.rightKeys;
  Int keys =
      countTiles(countTiles(end - begin, count) - edgeKeys, shape.keyTile) *
          shape.keyTile +
      edgeKeys;
  return {{end - (index + 1) * keys, end - index * keys},
          select(index < count - 1, geometry.keys.begin, geometry.keys.end)};
}

/// The tiles of the team whose first query is at `position`. Every key that a
/// row sees lies in exactly one of them, as a sink token or as part of the
/// band.
template <typename Int>
class Sweep {
public:
  Sweep(const SweepShape &shape, const MaskGeometry<Int> &geometry,
        Int position)
      : shape(shape), sinkBegin(geometry.keys.begin) {
    int64_t last = shape.team * shape.positions - 1;
    Interval<Int> firstBand = geometry.getBand(position);
    Interval<Int> lastBand = geometry.getBand(position + last);

    // The loaded keys must reach so far that each member's slice covers its
    // own band. Away from the sequence's ends, the outer members decide.
    Interval<Int> reach{firstBand.begin, lastBand.end};
    for (int64_t i = 1; i < shape.team && shape.sliceStep > 0; ++i) {
      int64_t inward = i * shape.positions, skipped = i * shape.sliceStep;
      reach = {
          min(reach.begin, geometry.getBand(position + inward).begin - skipped),
          max(reach.end,
              geometry.getBand(position + (last - inward)).end + skipped)};
    }
    rightBegin = reach.end - shape.rightKeys;
    if (shape.alignment > 1)
      rightBegin =
          floorDiv(rightBegin + (shape.alignment - 1), shape.alignment) *
          shape.alignment;
    Int tiles =
        countTiles(rightBegin - shape.leftKeys - reach.begin, shape.keyTile);
    if (shape.edgeHoldsBand)
      tiles = tiles * 0;
    leftBegin = rightBegin - tiles * shape.keyTile - shape.leftKeys;

    tilesAbove =
        min(countTiles(rightBegin - firstBand.end, shape.keyTile), tiles);
    interiorTiles =
        max(min(max(rightBegin - lastBand.begin, 0) / shape.keyTile, tiles) -
                tilesAbove,
            0);
    maskedBandTiles = tiles - interiorTiles;
    maskedTiles = maskedBandTiles;
    if (shape.edgeHoldsSinkTokens)
      return;

    auto countSinkKeys = [&](Int position) {
      return geometry.getSinkTokens(position).end - sinkBegin - shape.sinkKeys;
    };
    Int sinkTiles = countTiles(countSinkKeys(position + last), shape.keyTile);
    wholeSinkTiles = shape.edgeHoldsBand
                         ? sinkTiles * 0
                         : max(countSinkKeys(position), 0) / shape.keyTile;
    maskedTiles = maskedTiles + sinkTiles - wholeSinkTiles;
  }

  /// Consecutive keys of a tile, of which rows take either only their sink
  /// tokens or only their band.
  struct Piece {
    Int begin;
    int64_t keys;
    bool holdsSinkTokens;
  };

  /// The pieces of the edge tile, in the order in which they are stacked.
  SmallVector<Piece, 3> getEdgePieces() const {
    SmallVector<Piece, 3> pieces = {{leftBegin, shape.leftKeys, false},
                                    {sinkBegin, shape.sinkKeys, true},
                                    {rightBegin, shape.rightKeys, false}};
    llvm::erase_if(pieces, [](const Piece &piece) { return piece.keys == 0; });
    return pieces;
  }

  /// For each piece, the columns of `member`'s slice that a row sees.
  SmallVector<Interval<Int>, 3> getEdgeColumns(Interval<Int> sinkTokens,
                                               Interval<Int> band,
                                               Int member) const {
    SmallVector<Interval<Int>, 3> columns;
    Int first = member * -shape.sliceStep;
    for (auto [begin, count, holdsSinkTokens] : getEdgePieces()) {
      Interval<Int> keys = holdsSinkTokens ? sinkTokens : band;
      columns.push_back({max(keys.begin - begin, 0) + first,
                         min(keys.end - begin, count) + first});
      first = first + count;
    }
    return columns;
  }

  /// Tiles that every row sees whole.
  Int getInteriorTiles() const {
    return shape.edgeHoldsSinkTokens ? interiorTiles
                                     : interiorTiles + wholeSinkTiles;
  }
  Int getInteriorBegin(Int tile) const {
    Int begin = getBandTileBegin(tilesAbove + tile);
    if (shape.edgeHoldsSinkTokens)
      return begin;
    return select(tile < interiorTiles, begin,
                  getSinkTileBegin(tile - interiorTiles));
  }

  /// The other tiles: near the ends of a sequence or a chunk, and the last
  /// sink tokens if they are not in the edge tile.
  Int getMaskedTiles() const { return maskedTiles; }
  auto maskedTileHoldsSinkTokens(Int tile) const {
    return maskedBandTiles <= tile;
  }
  Int getMaskedBegin(Int tile) const {
    Int begin =
        getBandTileBegin(select(tile < tilesAbove, tile, tile + interiorTiles));
    if (shape.edgeHoldsSinkTokens)
      return begin;
    return select(maskedTileHoldsSinkTokens(tile),
                  getSinkTileBegin(tile - maskedBandTiles + wholeSinkTiles),
                  begin);
  }

private:
  Int getBandTileBegin(Int tile) const {
    return rightBegin - (tile + 1) * shape.keyTile;
  }

  Int getSinkTileBegin(Int tile) const {
    return sinkBegin + shape.sinkKeys + tile * shape.keyTile;
  }

  SweepShape shape;
  Int sinkBegin, leftBegin = 0, rightBegin = 0;
  /// Masked tiles between the right piece and the interior.
  Int tilesAbove = 0;
  Int interiorTiles = 0, wholeSinkTiles = 0, maskedBandTiles = 0,
      maskedTiles = 0;
};

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_SWEEP_H
