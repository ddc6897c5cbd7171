//===- QueryTile.cpp - The queries at a point of the grid -----------------===//

#include "QueryTile.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::swa;

static int64_t countColumnTiles(AttentionOpInterface op,
                                const Schedule &schedule) {
  return countTiles(op.getVDim(), schedule.valueTile);
}

/// The copy engine is slow on rows that start inside a sector, as those of
/// every other head do if their size is no multiple of 16. Keys can start so
/// many zeros earlier, if their queries do.
static Expr findKeyColumn(AttentionOpInterface op, const Schedule &schedule,
                          Expr kvHead) {
  int64_t excess = op.getDim() % kSectorColumns;
  bool hasHeadsLast = op.getHeadDim(op.getK()) > op.getLengthDim(op.getK());
  // Narrower rows arrive in time as they are.
  if (excess == 0 || op.getDim() < 2 * kPanelColumns || !hasHeadsLast ||
      !isa<AttentionOp>(*op) || !schedule.producers || op.getPageTable() ||
      getKeyBits(op) != 16)
    return 0;
  return (kvHead & 1) * -excess;
}

QueryTile::QueryTile(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                     const Schedule &schedule, const GridPoint &point)
    : b(b), op(op), schedule(schedule), sequence(point.sequence),
      firstQuery(point.first), member(point.member),
      qHead(point.lane / countColumnTiles(op, schedule) * schedule.heads),
      kvHead(qHead / op.getGroup()),
      column(point.lane % countColumnTiles(op, schedule) * schedule.valueTile),
      keyColumns(trimColumns(op, schedule.valueTile)
                     .value_or(padKeyColumns(op, schedule))),
      valueColumns(
          trimColumns(op, schedule.valueTile).value_or(schedule.valueTile)),
      keyColumn(findKeyColumn(op, schedule, kvHead)),
      geometry{buildHeadMask(b, op, kvHead), sequence.keys},
      segment(point.segment),
      ownFirstQuery(firstQuery + member * schedule.countPositions()),
      row(b, RowIndexOp::create(b, getType(1, b.getI32Type()))) {
  if (point.members)
    ownFirstQuery =
        select(member < *point.members, ownFirstQuery, sequence.qLen);
  if (op.isPacked())
    storedQueries = {sequence.queryBase, sequence.queryBase + sequence.qLen};
}

Expr QueryTile::getRowOffsets() const { return row / schedule.heads; }

Expr QueryTile::getRowPositions() const {
  return sequence.qStart + ownFirstQuery + getRowOffsets();
}

Expr swa::loadSinkLogits(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                         const RowBox &box, int64_t rows) {
  Value list = op.getSinkLogits();
  auto type = RankedTensorType::get({rows, 1}, b.getI32Type());
  Value heads = box.head + Expr(b, RowIndexOp::create(b, type)) % box.heads;
  return Expr(b, GatherOp::create(b, type.clone(getElementTypeOrSelf(list)),
                                  list, heads))
      .to(b.getF32Type());
}

Expr QueryTile::loadSinkLogits() const {
  return swa::loadSinkLogits(b, op, getBox(), schedule.queryTile);
}

RowBox QueryTile::getBox() const {
  return {.outer = {sequence.index},
          .position = sequence.queryBase + ownFirstQuery,
          .positions = schedule.countPositions(),
          .head = qHead,
          .heads = schedule.heads};
}

Expr QueryTile::load(const RowArray &array, int64_t columns, Expr first) const {
  RowBox box = getBox();
  box.column = first;
  return array.load(b, box, schedule.queryTile, columns);
}

void QueryTile::store(Value tile, const RowArray &array) const {
  RowBox box = getBox();
  box.column = column;
  box.within = storedQueries;
  array.store(b, box, tile);
}

LogicalResult swa::checkPacking(AttentionOpInterface op,
                                const Schedule &schedule) {
  if (op.getGroup() % schedule.heads == 0 &&
      schedule.heads <= schedule.queryTile)
    return success();
  return op.emitOpError() << "packs " << schedule.heads
                          << " 'heads'; expected a divisor of the group of "
                          << op.getGroup() << " that fits in "
                          << schedule.queryTile << " rows";
}

/// A team that lacks members wastes time in proportion to its keys. So that
/// team is the first, which has the fewest, and the others start earlier.
static GridPoint shortenFirstTeam(GridPoint point, const Schedule &schedule) {
  int64_t team = schedule.team, positions = schedule.countPositions();
  Expr tiles = countTiles(point.sequence.qLen, positions);
  Expr lacking = countTiles(tiles, team) * team - tiles;
  point.members = team - select(equal(point.first, 0), lacking, 0);
  point.first = max(point.first - lacking * positions, 0);
  return point;
}

void swa::buildQueryGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                         const Schedule &schedule,
                         function_ref<void(const QueryTile &)> buildBody,
                         const Sharing &sharing) {
  GridShape shape{.axis = Axis::Queries,
                  .positions = schedule.team * schedule.countPositions(),
                  .lanesPerKvHead = op.getGroup() / schedule.heads *
                                    countColumnTiles(op, schedule),
                  .team = schedule.team,
                  .schedule = schedule.getAttr(b.getContext()),
                  .sharing = sharing};
  buildSequenceGrid(b, op, shape, [&](const GridPoint &point) {
    buildBody(QueryTile(b, op, schedule,
                        schedule.team > 1 && hasUnevenWork(op)
                            ? shortenFirstTeam(point, schedule)
                            : point));
  });
}
