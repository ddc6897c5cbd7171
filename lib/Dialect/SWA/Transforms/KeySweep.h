//===- KeySweep.h - The loops of a query tile over its keys -----*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYSWEEP_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYSWEEP_H

#include "QueryTile.h"
#include "TileProgram.h"

namespace mlir::swa {

/// A run of keys to load. Those outside `seen` may be NaN.
struct KeyRun {
  Expr begin;
  int64_t count;
  std::optional<Interval<Expr>> seen;
};

/// Visible columns that are cheaper to apply, and right where `holds` is true.
struct SteadyMask {
  Value holds;
  SmallVector<Interval<Expr>, 3> visible;
};

/// One step of a sweep: the keys, and for each row the columns that it sees.
/// Without `visible`, every row sees all of them.
struct KeyTile {
  SmallVector<KeyRun, 3> runs;
  SmallVector<Interval<Expr>, 3> visible;
  bool isEdge = false, isAnchor = false;
  SteadyMask steady = {};
};

/// Builds the steps in which a query tile meets each of its keys once.
class KeySweep {
public:
  /// The tiles that pass from step to step.
  using State = SmallVector<Value>;
  using Step = function_ref<State(ArrayRef<Value>, const KeyTile &)>;

  KeySweep(const QueryTile &tile, const Views &views);

  /// The first step, over the edge tile, is in no loop: `state` may hold nulls.
  State overKeys(State state, Step step);
  State overAnchors(State state, Step step);

  /// The member's keys and its values, in the queries' type. Unseen values are
  /// read as zero: their weight is zero, but they may be NaN. Keys need that
  /// care only if more than the scores is made of them.
  Expr loadKeys(const KeyTile &keys, bool clearUnseen);
  Expr loadValues(const KeyTile &keys);

  /// For each row, the key in its `column` of the member's tile of `keys`.
  Expr findKeys(const KeyTile &keys, Expr column) const;

private:
  using Keys = Interval<Expr>;

  KeyTile getEdgeTile(const Sweep<Expr> &sweep);
  SteadyMask getSteadyMask();
  KeyTile getMaskedTile(const Sweep<Expr> &sweep, Expr index);
  Expr load(const RowArray &array, const KeyTile &keys, Expr column,
            int64_t columns, bool clearUnseen);
  Expr loadPaged(const RowArray &array, const KeyRun &run, Expr column,
                 int64_t columns);

  ImplicitLocOpBuilder &b;
  const QueryTile &tile;
  const Views &views;
  SweepShape shape;
  /// What each row sees, and what the whole sequence does.
  Keys rowSinkTokens, rowBand;
  MaskGeometry<Expr>::SeenKeys seen;
};

/// Sets `scores` to minus infinity outside each row's `visible` columns, unless
/// that list is empty.
Expr applyMask(ImplicitLocOpBuilder &b, Expr scores,
               ArrayRef<Interval<Expr>> visible, const SteadyMask &steady = {});

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYSWEEP_H
