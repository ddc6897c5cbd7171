//===- Peaks.cpp - Keys that take most of a row's weight ------------------===//

#include "Peaks.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::swa;

/// A peak is a key's number, or an anchor's counted down from the second.
static constexpr int64_t kNoPeak = -1, kFirstAnchor = -2;

Expr Peaks::getNone() const {
  return Expr::constant(b, tile.getType(1, b.getI32Type()), kNoPeak);
}

/// Each row's last column whose element is positive; a negative number if none.
static Expr findPositive(ImplicitLocOpBuilder &b, Expr tile) {
  auto getColumns = [&](Expr of) {
    auto type = cast<ShapedType>(of.getType()).clone(b.getI32Type());
    return Expr(b, ColumnIndexOp::create(b, type));
  };
  // A thread knows when compiling in which block each of its columns lies.
  Type f32 = b.getF32Type();
  Expr blockStart = (getColumns(tile) & -kThreadColumns).to(f32);
  Expr starts =
      reduce(b, Combiner::Max, select(0 < tile, blockStart, -kThreadColumns),
             kThreadColumns);
  return reduce(b, Combiner::Max, starts + getColumns(starts).to(f32))
      .to(b.getI32Type());
}

Expr Peaks::find(Expr exponents, const KeyTile &keys, Expr &peaks) const {
  Expr top = reduce(b, Combiner::PositiveMax, exponents, kThreadColumns);
  auto note = [&]() -> SmallVector<Value> {
    Expr column = findPositive(b, exponents);
    Expr key = sweep.findKeys(keys, column);
    return {
        min(exponents, -std::log2(kLeastWeight)),
        select(column < 0, peaks, keys.isAnchor ? kFirstAnchor - key : key)};
  };
  SmallVector<Value> noted =
      amend(b, AnyOp::create(b, 0 < top), {exponents, peaks}, note);
  peaks = {b, noted.back()};
  return {b, noted.front()};
}

Expr Peaks::add(Expr sum, Expr peaks, Expr keyFactor, Expr anchorFactor) const {
  const Sequence &sequence = tile.sequence;
  auto addFrom = [&](const RowArray &array, Expr base, Expr count, Expr key,
                     Expr factor) {
    // Rows past the last query have peaks too, among keys that may not exist.
    Expr exists = (0 <= key) & (key < count);
    auto addRows = [&]() -> SmallVector<Value> {
      Expr rows = array.gather(b, sequence.index, base + select(exists, key, 0),
                               tile.kvHead, countColumns(sum));
      return {select(
          exists,
          Expr::apply<math::FmaOp>(rows.to(b.getF32Type()), factor, sum), sum)};
    };
    sum = {b, amend(b, AnyOp::create(b, exists), sum.get(), addRows)[0]};
  };
  addFrom(pass.k, sequence.keyBase, sequence.keys.end, peaks, keyFactor);
  if (pass.kAnchor)
    addFrom(pass.kAnchor, 0, sequence.anchors, kFirstAnchor - peaks,
            anchorFactor);
  return sum;
}
