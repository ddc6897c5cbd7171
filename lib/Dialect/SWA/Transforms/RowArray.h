//===- RowArray.h - Arrays with a row per position and head -----*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_ROWARRAY_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_ROWARRAY_H

#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/SWA/Utils/MaskGeometry.h"

namespace mlir::swa {

/// Some positions of some heads. Heads are neighbours among a tile's rows.
struct RowBox {
  /// The indices before the position, starting with the sequence. An array
  /// takes as many as it has dimensions for: a packed one, none.
  SmallVector<Expr, 2> outer;
  Expr position;
  int64_t positions;
  Expr head;
  int64_t heads = 1;
  Expr column = 0;
  /// Positions outside are read as zero and are not written.
  std::optional<Interval<Expr>> within = std::nullopt;
};

/// A place in the order of `swa.accumulate`.
struct Turn {
  Value turns;
  SmallVector<Value, 3> counter;
  Value number, isFirst;
};

/// A view in the order (outer..., position, head[, column]), whatever the op's
/// layout. It is made before the grids that use it.
class RowArray {
public:
  /// `view` is in that order already, or null.
  explicit RowArray(Value view, bool hasColumns = true)
      : view(view), hasColumns(hasColumns) {}

  /// Views an array, perhaps absent, that is laid out like `q`, or like `lse`.
  static RowArray likeQ(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                        Value array);
  static RowArray likeLse(ImplicitLocOpBuilder &b, Value array);

  explicit operator bool() const { return view != nullptr; }
  Value getView() const { return view; }
  Type getElementType() const;

  Expr load(ImplicitLocOpBuilder &b, const RowBox &box, int64_t rows,
            int64_t columns) const;
  /// For each row, the one at its own position. Columns past the array's hold
  /// anything.
  Expr gather(ImplicitLocOpBuilder &b, Expr sequence, Expr positions, Expr head,
              int64_t columns) const;
  void store(ImplicitLocOpBuilder &b, const RowBox &box, Value tile) const;
  /// In a scalar program, rounds `elements` into the first row of `box`.
  void storeElements(ImplicitLocOpBuilder &b, const RowBox &box,
                     ValueRange elements) const;
  void accumulate(ImplicitLocOpBuilder &b, const RowBox &box, Value tile,
                  const Turn &turn) const;

private:
  /// The first corner of `box`, and its sizes.
  std::pair<SmallVector<Value>, SmallVector<int64_t>>
  locate(ImplicitLocOpBuilder &b, const RowBox &box, int64_t columns) const;
  int64_t getPositionDim() const;
  /// Creates an `OpTy` that accesses `box`; `first` is its tile or its type.
  template <typename OpTy, typename First>
  OpTy access(ImplicitLocOpBuilder &b, First first, const RowBox &box,
              int64_t columns) const;

  Value view;
  bool hasColumns;
};

/// The arrays that `AttentionOpInterface` names.
struct Views {
  Views(ImplicitLocOpBuilder &b, AttentionOpInterface op);
  RowArray q, k, v, kAnchor, vAnchor, out, lse;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_ROWARRAY_H
