//===- DecodeSweep.h - The passes of decoding rows over keys ----*- C++ -*-===//
//
// A team's query tiles hold a few rows of one sequence, each with the heads of
// one KV head. They sweep keys in *passes*. The first pass takes the key tiles
// that are the same for all rows, once. Then each row in turn takes its own:
// those that hold its path through a tree, or all of them if the rows lie too
// far apart to share. Either way a row meets the same keys in the same columns
// in the same order, and a tile that it does not see changes no bit.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODESWEEP_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODESWEEP_H

#include "DecodeRows.h"
#include "RunningAttention.h"

namespace mlir::swa {

class DecodeSweep {
public:
  using Keys = Interval<Expr>;
  using State = RunningAttention::State;

  /// Reads the positions of the team's rows.
  DecodeSweep(DecodeOp op, const QueryTile &tile, const Views &views);

  /// What one sweep from an empty state covers.
  struct Piece {
    /// Whole tiles, for rows that share them and for a row by itself.
    Keys keys;
    function_ref<Keys(Expr position)> getOwnKeys;
    /// Other rows are left with a state that means nothing.
    Interval<Expr> queries;
    Expr withAnchors;
  };
  State sweep(const RunningAttention &attention, const Piece &piece) const;

  /// A tile with a number for each of the member's rows.
  Expr tabulate(function_ref<Expr(const DecodeRows::Row &)> get) const;

  DecodeRows rows;
  /// The team's queries.
  Interval<Expr> queries;
  /// Of the live rows: the least and the greatest position, and whether there
  /// is any.
  Expr firstPosition = 0, lastPosition = 0, isAnyLive = 0;
  /// The keys before this are swept once for all rows.
  Expr sharedEnd = 0;

private:
  /// The rows of a pass, and what they sweep.
  struct Pass {
    /// The query whose path the keys follow, unless they lie before every path.
    std::optional<Expr> query;
    /// The least and the greatest position. The rows see all that lies between
    /// the start of the one's band and the end of the other's.
    Expr first, last;
    /// Whole tiles, of which those that no row sees are skipped.
    Keys keys;
    /// For each row of the tile, its position, or -1 if it takes no part.
    Expr rowPositions;
  };

  State sweepPass(const RunningAttention &attention, const State &state,
                  const Pass &pass) const;
  State sweepAnchors(const RunningAttention &attention, State state,
                     Expr withAnchors) const;
  /// The query in a row of the member's tile; -1 if the row is spare.
  Expr getQuery(Expr row) const;

  ImplicitLocOpBuilder &b;
  mutable DecodeOp op;
  const QueryTile &tile;
  const Views &views;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_DECODESWEEP_H
