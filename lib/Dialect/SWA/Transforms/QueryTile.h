//===- QueryTile.h - The queries at a point of the grid ---------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYTILE_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYTILE_H

#include "RowArray.h"
#include "SequenceGrid.h"

#include "swa/Dialect/SWA/Transforms/Schedule.h"

namespace mlir::swa {

/// What one member of a team works on. Row `r` holds query head `qHead + r %
/// heads` of the query `r / heads` after the member's first.
class QueryTile {
public:
  QueryTile(ImplicitLocOpBuilder &b, AttentionOpInterface op,
            const Schedule &schedule, const GridPoint &point);

  /// A tile with a row for each of this one's.
  RankedTensorType getType(int64_t columns, Type element) const {
    return RankedTensorType::get({schedule.queryTile, columns}, element);
  }
  Expr splat(int64_t columns, double value) const {
    return Expr::constant(b, getType(columns, b.getF32Type()), value);
  }

  /// How far each row lies after the member's first query.
  Expr getRowOffsets() const;
  /// Each row's position, and its sink logit in f32.
  Expr getRowPositions() const;
  Expr loadSinkLogits() const;

  /// Where the member's rows lie.
  RowBox getBox() const;
  /// So many `columns` of the member's rows. Those past a packed sequence's
  /// own hold the next one's.
  Expr load(const RowArray &array, int64_t columns, Expr first = 0) const;
  /// Stores the member's rows, from `column` on.
  void store(Value tile, const RowArray &array) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionOpInterface op;
  const Schedule &schedule;
  Sequence sequence;
  /// The team's first query, counted within the sequence.
  Expr firstQuery;
  Expr member;
  /// The first of the query heads that share the rows, and their KV head.
  Expr qHead, kvHead;
  /// The first output column.
  Expr column;
  /// The columns of its tiles of queries and keys, and of values and results.
  int64_t keyColumns, valueColumns;
  /// The first column of its queries and keys. Where negative, zeros lead.
  Expr keyColumn;
  MaskGeometry<Expr> geometry;
  /// Which of the points that share these queries it is.
  Expr segment;
  /// The member's first query.
  Expr ownFirstQuery;
  /// If set, only these rows of the arrays are stored.
  std::optional<Interval<Expr>> storedQueries;

private:
  /// Each row's number.
  Expr row;
};

/// The sink logit, in f32, of each of the `rows` of a tile of `box`.
Expr loadSinkLogits(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                    const RowBox &box, int64_t rows);

/// Checks that `schedule` can pack the heads of `op`.
LogicalResult checkPacking(AttentionOpInterface op, const Schedule &schedule);

/// Creates a grid over all queries of `op`, and in it calls `buildBody`.
void buildQueryGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                    const Schedule &schedule,
                    function_ref<void(const QueryTile &)> buildBody,
                    const Sharing &sharing = {});

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYTILE_H
