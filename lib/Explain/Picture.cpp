//===- Picture.cpp - The mask and its tiles, drawn ------------------------===//
//
// The tiles come from `Sweep`, the formulas that the kernels are built from, so
// the picture cannot drift from the code.
//
//===----------------------------------------------------------------------===//

#include "swa/Explain/Picture.h"

#include "swa/Dialect/SWA/Transforms/Schedule.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::swa;
using llvm::formatv;

using Span = Interval<int64_t>;

static int64_t sizeOf(Span span) { return max(span.end - span.begin, 0); }

int64_t swa::getTellingLength(MaskAttr mask) {
  // A wider bound is as good as none at any length worth waiting for.
  constexpr int64_t kWidest = 16384, kRagged = 77;
  int64_t reach = 128, chunk = mask.getChunk().value_or(0);
  for (ArrayRef<int64_t> bounds : {mask.getWindow(), mask.getLookahead(),
                                   mask.getSinkTokens(), ArrayRef(chunk)})
    for (int64_t bound : bounds)
      if (bound <= kWidest)
        reach = max(reach, bound);
  return 2 * reach + kRagged;
}

namespace {
/// One KV head's view of the sequence. Queries are counted from 0.
class HeadTiles {
public:
  HeadTiles(const SweepShape &shape, const HeadMask<int64_t> &mask,
            const PictureSizes &sizes)
      : shape(shape), geometry{mask, {sizes.kvFirst, sizes.kvLen}},
        qLen(sizes.qLen), qStart(sizes.qStart.value_or(sizes.kvLen - qLen)) {}

  int64_t getTeamQueries() const { return shape.team * shape.positions; }
  int64_t getTeams() const { return countTiles(qLen, getTeamQueries()); }

  std::array<Span, 2> getVisible(int64_t query) const {
    return {geometry.getSinkTokens(qStart + query),
            geometry.getBand(qStart + query)};
  }

  /// The keys that each query of `team` is multiplied with.
  int64_t countComputed(int64_t team) const {
    Sweep<int64_t> sweep = getSweep(team);
    return shape.getEdgeTile() +
           (sweep.getInteriorTiles() + sweep.getMaskedTiles()) * shape.keyTile;
  }

  struct Tile {
    Span queries, keys;
  };
  /// Interior tiles are joined if there are more than `mostInterior`.
  SmallVector<Tile> getTiles(int64_t team, int64_t mostInterior) const;

private:
  Sweep<int64_t> getSweep(int64_t team) const {
    return {shape, geometry, qStart + team * getTeamQueries()};
  }

  SweepShape shape;
  MaskGeometry<int64_t> geometry;
  int64_t qLen, qStart;
};

struct Panel {
  int64_t x, width;
  Span queries, keys;
};
} // namespace

SmallVector<HeadTiles::Tile> HeadTiles::getTiles(int64_t team,
                                                 int64_t mostInterior) const {
  Sweep<int64_t> sweep = getSweep(team);
  int64_t first = team * getTeamQueries();
  SmallVector<Tile> tiles;
  auto add = [&](int64_t begin, int64_t count) {
    tiles.push_back(
        {{first, first + getTeamQueries()}, {begin, begin + count}});
  };
  int64_t interior = sweep.getInteriorTiles();
  if (interior > mostInterior)
    add(sweep.getInteriorBegin(interior - 1), interior * shape.keyTile);
  else
    for (int64_t tile : llvm::seq(interior))
      add(sweep.getInteriorBegin(tile), shape.keyTile);
  for (int64_t tile : llvm::seq(min(sweep.getMaskedTiles(), 256)))
    add(sweep.getMaskedBegin(tile), shape.keyTile);

  for (int64_t member : llvm::seq(shape.team)) {
    int64_t query = first + member * shape.positions;
    // Where the piece starts within this member's slice of the edge tile.
    int64_t column = -member * shape.sliceStep;
    for (auto piece : sweep.getEdgePieces()) {
      Span keys{piece.begin + max(-column, 0),
                piece.begin + min(shape.getEdgeTile() - column, piece.keys)};
      tiles.push_back({{query, query + shape.positions}, keys});
      column += piece.keys;
    }
  }
  return tiles;
}

//===----------------------------------------------------------------------===//
// Drawing
//===----------------------------------------------------------------------===//

static constexpr int64_t kWidth = 960, kHeight = 420, kTop = 76, kSide = 280;
static constexpr StringLiteral kVisible = "#2563eb", kWasted = "#fbbf24",
                               kInk = "#111827", kPaper = "#f3f4f6";

static void drawText(raw_ostream &os, int64_t x, int64_t y, const Twine &text,
                     StringRef anchor = "start") {
  os << formatv(R"(<text x="{0}" y="{1}" text-anchor="{2}">)", x, y, anchor);
  llvm::printHTMLEscaped(text.str(), os);
  os << "</text>\n";
}

static void drawPanel(raw_ostream &os, const HeadTiles &head,
                      const Panel &panel, bool outlinesTiles) {
  int64_t keys = max(sizeOf(panel.keys), 1);
  int64_t queries = max(sizeOf(panel.queries), 1);
  auto toPixels = [](int64_t at, Span shown, double origin, double scale) {
    return origin +
           scale * (max(min(at, shown.end), shown.begin) - shown.begin);
  };
  auto addBox = [&](std::string &path, Span rows, Span columns) {
    auto x = [&](int64_t key) {
      return toPixels(key, panel.keys, panel.x, 1.0 * panel.width / keys);
    };
    auto y = [&](int64_t query) {
      return toPixels(query, panel.queries, kTop, 1.0 * kSide / queries);
    };
    if (x(columns.begin) < x(columns.end) && y(rows.begin) < y(rows.end))
      path += formatv("M{0} {1}H{2}V{3}H{0}z", x(columns.begin), y(rows.begin),
                      x(columns.end), y(rows.end));
  };

  // Of more rows than there are pixels, each one drawn stands for its fellows.
  std::string visited, visible;
  int64_t perTeam = head.getTeamQueries();
  int64_t teamStep = max(countTiles(queries / perTeam, kSide), 1);
  for (int64_t team = panel.queries.begin / perTeam;
       team * perTeam < panel.queries.end; team += teamStep)
    for (auto tile : head.getTiles(team, outlinesTiles ? 64 : 1))
      addBox(visited,
             {tile.queries.begin, tile.queries.end + (teamStep - 1) * perTeam},
             tile.keys);
  int64_t rowStep = countTiles(queries, 2 * kSide);
  for (int64_t row = panel.queries.begin; row < panel.queries.end;
       row += rowStep)
    for (Span span : head.getVisible(row))
      addBox(visible, {row, row + rowStep}, span);

  std::string paper;
  addBox(paper, panel.queries, panel.keys);
  for (auto [color, path] :
       {std::pair{kPaper, &paper}, {kWasted, &visited}, {kVisible, &visible}})
    os << formatv(R"(<path fill="{0}" d="{1}"/>)", color, *path) << "\n";
  if (outlinesTiles)
    os << formatv(R"(<path fill="none" stroke="{0}" d="{1}"/>)", kInk, visited)
       << "\n";
  drawText(os, panel.x, kTop + kSide + 16, Twine(panel.keys.begin));
  drawText(os, panel.x + panel.width, kTop + kSide + 16, Twine(panel.keys.end),
           "end");
}

/// Draws the last two teams. Sink tokens that lie far from their band get a
/// strip of their own.
static void drawCloseUp(raw_ostream &os, const HeadTiles &head,
                        const PictureSizes &sizes) {
  constexpr int64_t kLeft = 340, kFullWidth = 600, kStrip = 60, kGap = 20;
  int64_t firstTeam = max(head.getTeams() - 2, 0);
  Span queries{firstTeam * head.getTeamQueries(), sizes.qLen};
  SmallVector<Span> spans;
  for (int64_t team : llvm::seq(firstTeam, head.getTeams()))
    for (auto tile : head.getTiles(team, 1))
      if (sizeOf(tile.keys) > 0)
        spans.push_back(tile.keys);
  if (spans.empty())
    return;
  llvm::sort(spans, [](Span a, Span b) { return a.begin < b.begin; });
  Span left = spans.front();
  std::optional<Span> right;
  for (Span span : spans) {
    if (!right && span.begin > left.end + head.getTeamQueries())
      right = span;
    Span &hull = right ? *right : left;
    hull.end = max(hull.end, span.end);
  }

  drawText(os, kLeft, kTop - 8,
           formatv("queries {0} to {1}, enlarged", queries.begin, queries.end));
  int64_t width = kFullWidth;
  if (right) {
    width = max(kFullWidth * sizeOf(left) / (sizeOf(left) + sizeOf(*right)),
                kStrip);
    width = min(width, kFullWidth - kGap - 2 * kStrip);
    drawPanel(
        os, head,
        {kLeft + width + kGap, kFullWidth - width - kGap, queries, *right},
        /*outlinesTiles=*/true);
  }
  drawPanel(os, head, {kLeft, width, queries, left}, /*outlinesTiles=*/true);
}

static double getWastedShare(AttentionOp op, const Schedule &schedule,
                             const SweepShape &shape,
                             const PictureSizes &sizes) {
  MaskAttr mask = op.getMask();
  bool isPerHead =
      std::max({mask.getWindow().size(), mask.getLookahead().size(),
                mask.getSinkTokens().size()}) > 1;
  int64_t anchorKeys = countTiles(sizes.anchors, shape.keyTile) * shape.keyTile;
  // A tile's rows are all computed, whether or not its heads fill them.
  double rows =
      static_cast<double>(schedule.team * schedule.queryTile) / schedule.heads;
  double seen = 0, computed = 0;
  for (int64_t kvHead : llvm::seq<int64_t>(isPerHead ? op.getKvHeads() : 1)) {
    HeadTiles head(shape, getHeadMask(mask, kvHead), sizes);
    for (int64_t team : llvm::seq(head.getTeams()))
      computed += rows * (head.countComputed(team) + anchorKeys);
    for (int64_t query : llvm::seq(sizes.qLen)) {
      auto [sinkTokens, band] = head.getVisible(query);
      seen += sizeOf(sinkTokens) + sizeOf(band) + sizes.anchors;
    }
  }
  return computed == 0 ? 0 : 1 - seen / computed;
}

FailureOr<Picture> swa::drawTiles(AttentionOp op, const PictureSizes &sizes) {
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule))
    return failure();
  if (schedule->heads > schedule->queryTile)
    return op.emitOpError() << "packs more 'heads' than a tile has rows";
  SweepShape shape = schedule->getSweepShape(getWidestMask(op.getMask()));
  Picture picture{"", getWastedShare(op, *schedule, shape, sizes)};

  llvm::raw_string_ostream os(picture.svg);
  os << formatv(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" )"
      R"(height="{1}" viewBox="0 0 {0} {1}" font-family="sans-serif" )"
      R"(font-size="13" fill="{2}">)"
      R"(<rect width="{0}" height="{1}" fill="white"/>)"
      "\n",
      kWidth, kHeight, kInk);
  drawText(os, 20, 22, formatv("{0}", op.getMask()));
  drawText(
      os, 20, 42,
      formatv("{0:P1} of the computed scores are wasted", picture.wastedShare));

  HeadTiles head(shape, getHeadMask(op.getMask(), 0), sizes);
  drawText(
      os, 20, kTop - 8,
      formatv("{0} queries by {1} keys, KV head 0", sizes.qLen, sizes.kvLen));
  drawPanel(os, head, {20, kSide, {0, sizes.qLen}, {0, sizes.kvLen}},
            /*outlinesTiles=*/false);
  drawCloseUp(os, head, sizes);

  for (auto [x, color, label] : {std::tuple{20, kVisible, "visible"},
                                 {110, kWasted, "computed, then masked"},
                                 {310, kPaper, "never computed"}}) {
    os << formatv(
        R"(<rect x="{0}" y="{1}" width="12" height="12" fill="{2}"/>)", x,
        kHeight - 28, color);
    drawText(os, x + 18, kHeight - 18, label);
  }
  os << "</svg>\n";
  return picture;
}
