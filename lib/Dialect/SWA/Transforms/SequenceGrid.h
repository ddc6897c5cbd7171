//===- SequenceGrid.h - Grids over the queries or the keys ------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_SEQUENCEGRID_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_SEQUENCEGRID_H

#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

namespace mlir::swa {

/// One sequence of an op. Scalars are `i32`.
struct Sequence {
  /// Its place in the batch, and where its queries and keys start in their
  /// arrays.
  Expr index, queryBase, keyBase;
  /// Its queries, and the position of the first.
  Expr qLen, qStart;
  /// Its rows of `k`, and the keys among them that exist.
  Expr storedKeys;
  Interval<Expr> keys;
  /// The anchors that its queries see.
  Expr anchors;
};

Expr getBatch(ImplicitLocOpBuilder &b, AttentionOpInterface op);

/// Reads sequence `number`. The rows before the first packed sequence and past
/// the last are two more, in which no key and no anchor exists.
Sequence readSequence(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                      Expr number);

/// The mask of `kvHead`, which is known only at run time.
HeadMask<Expr> buildHeadMask(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                             Expr kvHead);

enum class Axis : uint8_t { Queries, Keys };

/// How the points of a grid share its work.
struct Sharing {
  /// How many points share all else, and each take some of a sweep.
  Expr segments = 1;
  /// The grid's `counter`, or null.
  Value counter = nullptr;
};

struct GridShape {
  /// What is cut into tiles, and the consecutive positions of a team.
  Axis axis;
  int64_t positions;
  /// How many points share those positions and a KV head.
  int64_t lanesPerKvHead;
  int64_t team;
  ScheduleAttr schedule;
  Sharing sharing = {};
};

struct GridPoint {
  Sequence sequence;
  /// The team's first query or key, counted within the sequence.
  Expr first;
  /// Counted over all KV heads.
  Expr lane;
  Expr member;
  Expr segment = 0;
  /// The members from this one on have no rows; absent if none is left out.
  std::optional<Expr> members = std::nullopt;
};

/// Whether the heads differ in their windows.
bool hasUnevenHeads(AttentionOpInterface op);

/// Whether the work of a tile depends much on where it lies in its sequence.
bool hasUnevenWork(AttentionOpInterface op);

/// Creates a grid over all rows of `q` or of `k`, and in it calls `buildBody`.
void buildSequenceGrid(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                       const GridShape &shape,
                       function_ref<void(const GridPoint &)> buildBody);

/// Creates a grid that readies an op's `counter`, unless that is null.
void buildCounterReset(ImplicitLocOpBuilder &b, Value counter);

Expr getSize(ImplicitLocOpBuilder &b, Value array, unsigned dim);

/// The entry for `index` of an operand that is a scalar, a list of one entry
/// or a longer list.
Expr readEntry(ImplicitLocOpBuilder &b, Value operand, Expr index);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_SEQUENCEGRID_H
