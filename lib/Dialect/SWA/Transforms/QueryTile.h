//===- QueryTile.h - The queries at a point of the grid ---------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYTILE_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYTILE_H

#include "swa/Dialect/SWA/Transforms/Schedule.h"
#include "swa/Dialect/SWA/Utils/Expr.h"

namespace mlir::swa {

/// What one team works on. Scalars are `i32`.
struct QueryTile {
  /// The sequence, and where its queries and keys start in their arrays.
  Expr sequence, queryBase, keyBase;
  /// The sequence's queries, and the position of its first one.
  Expr qLen, qStart;
  /// The team's first query, counted within the sequence.
  Expr firstQuery;
  Expr member;
  /// The first of the query heads that share the rows, and their KV head.
  Expr qHead, kvHead;
  /// The first output column.
  Expr column;
  MaskGeometry<Expr> geometry;
  /// The anchors that the rows see.
  Expr anchors;
};

/// Creates a grid over all queries of `op`, and in it calls `buildBody`.
void buildQueryGrid(ImplicitLocOpBuilder &b, AttentionOp op,
                    const Schedule &schedule,
                    function_ref<void(const QueryTile &)> buildBody);

/// The entry for `index` of an operand that is a scalar, a list of one entry
/// or a longer list.
Expr readEntry(ImplicitLocOpBuilder &b, Value operand, Expr index);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_QUERYTILE_H
