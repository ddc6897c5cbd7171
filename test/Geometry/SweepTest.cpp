//===- SweepTest.cpp - Masks and sweeps against the formula ---------------===//
//
// Tries every small mask, key range and position. Exits with 1 at the first
// that is wrong, and else prints how many there were.
//
//===----------------------------------------------------------------------===//

#include "swa/Dialect/SWA/Utils/Sweep.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::swa;

using Geometry = MaskGeometry<int64_t>;
using Keys = Interval<int64_t>;

/// Wide enough for every key that a tile below may cover.
static constexpr Keys kAllKeys = {-96, 192};

static bool contains(Keys keys, int64_t key) {
  return keys.begin <= key && key < keys.end;
}

/// The definition, as the documentation gives it.
static bool isVisible(const Geometry &geometry, int64_t position, int64_t key) {
  const HeadMask<int64_t> &mask = geometry.mask;
  int64_t p = position - geometry.keys.begin, j = key - geometry.keys.begin;
  bool inWindow = (!mask.window || j > p - *mask.window) &&
                  (mask.causal || !mask.lookahead || j <= p + *mask.lookahead);
  bool inChunk = !mask.chunk || (p >= 0 && j / *mask.chunk == p / *mask.chunk);
  return contains(geometry.keys, key) &&
         ((inWindow && inChunk) || j < mask.sinkTokens) &&
         (j <= p || !mask.causal);
}

/// A row's two intervals hold each visible key once, and no other.
static bool checkRow(const Geometry &geometry, int64_t position) {
  Keys sinkTokens = geometry.getSinkTokens(position);
  Keys band = geometry.getBand(position);
  return llvm::all_of(
      llvm::seq(kAllKeys.begin, kAllKeys.end), [&](int64_t key) {
        return contains(sinkTokens, key) + contains(band, key) ==
               isVisible(geometry, position, key);
      });
}

/// The transpose gives each visible key this reader once, and no other key. The
/// bounds of the readers grow with the key.
static bool checkReaders(const Geometry &geometry, int64_t position) {
  Keys positions{-2, 10};
  return llvm::all_of(llvm::seq(-2, 12), [&](int64_t key) {
    Keys readers = geometry.getBandReaders(key, positions);
    Keys next = geometry.getBandReaders(key + 1, positions);
    bool inBand =
        contains(geometry.getAllBandKeys(), key) && contains(readers, position);
    bool asSinkToken =
        contains(geometry.getAllSinkTokens(), key) &&
        contains(geometry.getSinkTokenReaders(key, positions), position);
    return readers.begin <= next.begin && readers.end <= next.end &&
           inBand + asSinkToken == (contains(positions, position) &&
                                    isVisible(geometry, position, key));
  });
}

/// The seen runs hold every key that a row takes from them, and none that may
/// be NaN.
static bool checkSeenKeys(const Geometry &geometry, int64_t first,
                          int64_t last) {
  auto [aroundSinkTokens, aroundBand] = geometry.getSeenKeys(first, last);
  for (int64_t key = geometry.keys.begin - 2; key < geometry.keys.end + 2;
       ++key) {
    bool asSinkToken = false, inBand = false;
    for (int64_t position = first; position <= last; ++position) {
      asSinkToken |= contains(geometry.getSinkTokens(position), key);
      inBand |= contains(geometry.getBand(position), key);
    }
    bool isSeen = asSinkToken || inBand;
    if (contains(aroundSinkTokens, key) ? !isSeen : asSinkToken)
      return false;
    if (contains(aroundBand, key) ? !isSeen : inBand)
      return false;
  }
  return true;
}

/// Each row meets each visible key exactly once, though interior tiles are not
/// masked; and but for the edge tile, no tile lies further from the team's keys
/// than its alignment asks.
static bool checkSweep(const Geometry &geometry, const SweepShape &shape,
                       int64_t first) {
  Sweep<int64_t> sweep(shape, geometry, first);
  int64_t rows = shape.team * shape.positions;
  if (shape.edgeHoldsBand && sweep.getInteriorTiles() > 0)
    return false;
  if (shape.edgeHoldsBand && shape.edgeHoldsSinkTokens &&
      sweep.getMaskedTiles() > 0)
    return false;

  for (int64_t row = 0; row < rows; ++row) {
    Keys sinkTokens = geometry.getSinkTokens(first + row);
    Keys band = geometry.getBand(first + row);
    std::array<int8_t, kAllKeys.end - kAllKeys.begin> visits{};
    auto visit = [&](int64_t key, Keys kept) {
      if (contains(kept, key))
        ++visits.at(key - kAllKeys.begin);
    };

    int64_t column = -(row / shape.positions) * shape.sliceStep;
    for (auto [begin, keys, holdsSinkTokens] : sweep.getEdgePieces())
      for (int64_t key = begin; key < begin + keys; ++key)
        if (contains({0, shape.getEdgeTile()}, column++))
          visit(key, holdsSinkTokens ? sinkTokens : band);
    for (int64_t tile = 0; tile < sweep.getInteriorTiles(); ++tile)
      for (int64_t i = 0; i < shape.keyTile; ++i)
        visit(sweep.getInteriorBegin(tile) + i, kAllKeys);
    for (int64_t tile = 0; tile < sweep.getMaskedTiles(); ++tile)
      for (int64_t i = 0; i < shape.keyTile; ++i)
        visit(sweep.getMaskedBegin(tile) + i,
              sweep.maskedTileHoldsSinkTokens(tile) ? sinkTokens : band);

    for (auto [index, count] : llvm::enumerate(visits)) {
      int64_t key = kAllKeys.begin + static_cast<int64_t>(index);
      if (count != (contains(sinkTokens, key) || contains(band, key)))
        return false;
    }
  }

  Keys teamBand{geometry.getBand(first).begin,
                geometry.getBand(first + rows - 1).end + shape.alignment - 1};
  return llvm::all_of(llvm::seq(sweep.getMaskedTiles()), [&](int64_t tile) {
    Keys wanted = sweep.maskedTileHoldsSinkTokens(tile)
                      ? geometry.getSinkTokens(first + rows - 1)
                      : teamBand;
    int64_t begin = sweep.getMaskedBegin(tile);
    return max(begin, wanted.begin) < min(begin + shape.keyTile, wanted.end);
  });
}

/// Where the steady pattern holds, it shows the columns that the masks do.
static bool checkSteadyEdge(const Geometry &geometry, const SweepShape &shape,
                            const SteadyEdge &edge, int64_t first) {
  Sweep<int64_t> sweep(shape, geometry, first);
  return llvm::all_of(
      llvm::seq(shape.team * shape.positions), [&](int64_t row) {
        int64_t member = row / shape.positions, offset = row % shape.positions;
        auto pieces =
            sweep.getEdgeColumns(geometry.getSinkTokens(first + row),
                                 geometry.getBand(first + row), member);
        return llvm::all_of(
            llvm::seq(shape.getEdgeTile()), [&](int64_t column) {
              return llvm::any_of(pieces, [&](Keys piece) {
                       return contains(piece, column);
                     }) == llvm::any_of(edge.visible, [&](auto bounds) {
                       return contains({bounds.begin.at(member, offset),
                                        bounds.end.at(member, offset)},
                                       column);
                     });
            });
      });
}

/// The segments of a team have sweeps of their own, and share out each row's
/// keys.
static bool checkSegments(const Geometry &whole, const SweepShape &shape,
                          int64_t first, int64_t count) {
  auto segments = llvm::map_to_vector(llvm::seq(count), [&](int64_t index) {
    return Geometry{whole.mask, whole.keys,
                    cutSegment(shape, whole, first, index, count)};
  });
  auto sharesOut = [&](int64_t position) {
    return llvm::all_of(
        llvm::seq(whole.keys.begin - 2, whole.keys.end + 2), [&](int64_t key) {
          return llvm::count_if(segments, [&](const Geometry &segment) {
                   return contains(segment.getSinkTokens(position), key) ||
                          contains(segment.getBand(position), key);
                 }) == isVisible(whole, position, key);
        });
  };
  return llvm::all_of(llvm::seq(first, first + shape.team * shape.positions),
                      sharesOut) &&
         llvm::all_of(segments, [&](const Geometry &segment) {
           return checkSweep(segment, shape, first);
         });
}

/// Every mask with bounds from `bounds`, or none, and with `sinkTokens`.
static std::vector<HeadMask<int64_t>> listMasks(ArrayRef<int64_t> bounds,
                                                ArrayRef<int64_t> sinkTokens) {
  SmallVector<std::optional<int64_t>> choices(bounds.begin(), bounds.end());
  choices.emplace_back();
  std::vector<HeadMask<int64_t>> masks;
  for (int64_t sinks : sinkTokens)
    for (auto window : choices)
      for (auto chunk : choices) {
        masks.push_back({true, window, 0, chunk, sinks});
        for (auto reach : choices)
          masks.push_back({false, window,
                           reach ? std::optional(*reach - 1) : std::nullopt,
                           chunk, sinks});
      }
  return masks;
}

[[noreturn]] static void fail(StringRef what, const Geometry &geometry,
                              int64_t position) {
  const HeadMask<int64_t> &mask = geometry.mask;
  llvm::errs() << llvm::formatv(
      "wrong {0}: causal {1}, window {2}, lookahead {3}, chunk {4}, sink "
      "tokens "
      "{5}, keys {6} to {7}, position {8}\n",
      what, mask.causal, mask.window.value_or(-1), mask.lookahead.value_or(-1),
      mask.chunk.value_or(-1), mask.sinkTokens, geometry.keys.begin,
      geometry.keys.end, position);
  std::exit(1);
}

static void checkRows() {
  int64_t checked = 0;
  for (const auto &mask : listMasks({1, 2, 3, 4, 5}, {0, 1, 2, 3, 9}))
    for (int64_t begin : {0, 1, 3})
      for (int64_t end = 0; end <= 8; ++end)
        for (int64_t position = -3; position <= 11; ++position, ++checked) {
          Geometry geometry{mask, {begin, end}};
          if (!checkRow(geometry, position))
            fail("row", geometry, position);
          if (!checkReaders(geometry, position))
            fail("readers", geometry, position);
          for (int64_t rows : {1, 2, 6})
            if (!checkSeenKeys(geometry, position, position + rows - 1))
              fail("seen keys", geometry, position);
        }
  llvm::outs() << checked << " rows agree\n";
}

static void checkSweeps() {
  struct Tiles {
    int64_t team, positions, keyTile, edgeTile;
  };
  int64_t checked = 0, steady = 0;
  for (const auto &mask : listMasks({1, 9, 37}, {0, 3, 16, 35}))
    for (auto [team, positions, keyTile, edgeTile] :
         {Tiles{1, 5, 16, 16}, Tiles{2, 8, 16, 32}, Tiles{3, 9, 32, 16},
          Tiles{3, 8, 16, 48}})
      for (auto [stagger, alignment] :
           {std::pair{false, 1}, {true, 1}, {true, 16}}) {
        auto shape =
            SweepShape::get(mask, team, positions, keyTile, edgeTile, stagger);
        if (!shape.edgeHoldsBand)
          shape.alignment = alignment;
        std::optional<SteadyEdge> edge = SteadyEdge::get(shape, mask);
        for (Keys keys : {Keys{0, 0}, Keys{0, 21}, Keys{5, 90}})
          for (int64_t first = -30; first <= 100; first += 5, ++checked) {
            Geometry geometry{mask, keys};
            if (!checkSweep(geometry, shape, first))
              fail(llvm::formatv("sweep of {0} by {1}", team, positions).str(),
                   geometry, first);
            if (first % 45 == 0 && !checkSegments(geometry, shape, first, 3))
              fail("segments", geometry, first);
            if (!edge || !edge->holdsAt(first, keys))
              continue;
            if (!checkSteadyEdge(geometry, shape, *edge, first))
              fail("steady edge", geometry, first);
            ++steady;
          }
      }
  llvm::outs() << checked << " sweeps agree, " << steady << " of them steady\n";
}

int main() {
  checkRows();
  checkSweeps();
}
