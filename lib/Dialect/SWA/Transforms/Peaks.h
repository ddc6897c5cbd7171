//===- Peaks.h - Keys that take most of a row's weight ----------*- C++ -*-===//
//
// `delta` comes from `out`, which has been rounded. Its error `e` adds `e * p`
// to the gradient of each score. That is as small as other roundings, unless
// one key has most of the weight: the right gradient of its score then shrinks
// with `1 - p`, and the error does not.
//
// The sweep for `dq` ends knowing `e`, since a row's `ds` should add up to a
// known number. It has also noted which key, if any, is the row's *peak*, and
// takes `e` times that key from `dq`. What is left shrinks with `1 - p` too.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_PEAKS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_PEAKS_H

#include "Gradients.h"

namespace mlir::swa {

/// Builds the search for the peaks of a query tile. They pass through its sweep
/// as a tile of one column.
class Peaks {
public:
  /// A peak has more weight than this. Exponents count from here, so that their
  /// sign tells.
  static constexpr double kLeastWeight = 0.75;

  Peaks(const Backward &pass, const QueryTile &tile, const KeySweep &sweep)
      : b(pass.b), pass(pass), tile(tile), sweep(sweep) {}

  Expr getNone() const;

  /// Adds those among `keys` to `peaks`. Returns their `exponents`, with no
  /// weight above one: the rounding of a huge `lse` could overflow it.
  Expr find(Expr exponents, const KeyTile &keys, Expr &peaks) const;

  /// `sum`, plus each row's peak times its factor: that of a key or that of an
  /// anchor.
  Expr add(Expr sum, Expr peaks, Expr keyFactor, Expr anchorFactor) const;

private:
  ImplicitLocOpBuilder &b;
  const Backward &pass;
  const QueryTile &tile;
  const KeySweep &sweep;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_PEAKS_H
