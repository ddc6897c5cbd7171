//===- KeyProgram.h - The sweep of a key tile over its queries --*- C++ -*-===//
//
// Rows are keys, and columns are queries with the heads of a group packed. All
// four products of a step then take their right factor as it is loaded:
//
//     s^T = k q^T        dv += p^T d_out
//     dp^T = v d_out^T   dk += ds^T q
//
// Rows never mix. So a key that no query sees may turn its own row into NaN,
// and needs no care until that row is replaced with zeros at the end.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYPROGRAM_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYPROGRAM_H

#include "Gradients.h"

namespace mlir::swa {

using Span = Interval<Expr>;

enum class KeyKind : uint8_t { Band, SinkTokens, Anchors };

/// The gradients that one sweep sums. They are also the two entries of a KV
/// head in `key_sums`.
enum KeyGradient : uint8_t { DK, DV };
using KeyGradients = ArrayRef<KeyGradient>;

/// The keys of a team, and the queries to sum over.
struct KeyRows {
  KeyKind kind;
  Sequence sequence;
  Expr kvHead, member;
  /// The team's first key, counted within the sequence or the anchors.
  Expr first;
  Span positions;
};

/// Builds the sweep of one member over its queries.
class KeyProgram {
public:
  KeyProgram(const Backward &pass, const Schedule &schedule,
             const KeyRows &rows);

  /// One f32 tile for each of `wanted`.
  SmallVector<Value> build(KeyGradients wanted);

  /// The member's keys in their array.
  RowBox getBox() const;

private:
  /// The positions that see `key`, if that exists.
  Span getReaders(Expr key) const;
  struct Tiles {
    /// How many each member visits, and the position of its lowest one.
    Expr count, begin;
    /// They are visited downwards, leaving this many of the top for the end.
    Expr deferred;
  };
  Tiles getTiles() const;
  /// The queries of a step.
  RowBox locateStep(Expr step, const Tiles &tiles) const;
  Expr mask(Expr exponents, Expr position, Span rowReaders) const;
  /// Whether `key` exists and some query sees it.
  Expr isSeen(Expr key) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionBackwardOp op;
  const Backward &pass;
  const Schedule &schedule;
  const KeyRows &rows;
  MaskGeometry<Expr> geometry;
  /// The keys of this kind that exist.
  Span keys;
  Expr ownFirst;
  /// Of a tile of queries.
  int64_t positions;
};

/// The keys of `kind` that exist.
Span getExistingKeys(KeyKind kind, const Sequence &sequence,
                     const MaskGeometry<Expr> &geometry);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYPROGRAM_H
