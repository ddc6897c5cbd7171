//===- Decompose.cpp - swa.attention as linalg ----------------------------===//
//
// The letters of the dimensions:
//
//     b  sequence       h  query head     i  query     d  column of q and k
//                       g  KV head        j  key       e  column of v and out
//                                         a  anchor
//
// Packed arrays have no `b`. Their anchors do, so there each row is scored
// against the anchors of every sequence, and all but its own are hidden.
//
//===----------------------------------------------------------------------===//

#include "IndexNotation.h"
#include "swa/Dialect/SWA/Utils/HeadMasks.h"
#include "swa/Tensors/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::swa {
#define GEN_PASS_DEF_DECOMPOSEPASS
#include "swa/Tensors/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;
using Point = IndexNotation::Point;

namespace {
/// For each query: its position and the keys of its sequence, all as indices
/// into `k`, and the number of that sequence, or -1 if it is in none.
struct Places {
  Array position, keysBegin, keysEnd, sequence;
};

/// The keys or the anchors.
struct Segment {
  Array scores, values;
  /// The operand that scales the values, if any.
  Value scale;
};

class Decomposer {
public:
  explicit Decomposer(AttentionOp op)
      : op(op), b(op.getLoc(), op),
        notation(b, op.getQHeads() / op.getKvHeads()),
        rows(op.isPacked() ? "hi" : "bhi") {}

  /// Returns the values of `out` and `lse`, as tensors.
  SmallVector<Value> run();

private:
  Value asTensor(Value operand) { return tensors.lookupOrDefault(operand); }
  /// `operand`, which is shaped like `q` or like `k`.
  Array describe(Value operand, char length, char head, char column);
  Expr real(double value) { return Expr::constant(b, b.getF32Type(), value); }
  Expr widen(Expr value) { return value.to(b.getF32Type()); }
  /// Reads an operand that is a scalar, a list of one, or a list.
  Expr getEntry(Value operand, Expr index);

  Places locateQueries();
  HeadMask<Expr> lookUpMask(Expr kvHead);
  /// `isVisible` gets the elements of `inputs`.
  Array score(const Array &keys, StringRef letters, Value keyScale,
              ArrayRef<Array> inputs,
              function_ref<Expr(const Point &)> isVisible);
  SmallVector<Segment> scoreSegments();

  AttentionOp op;
  ImplicitLocOpBuilder b;
  IndexNotation notation;
  std::string rows;
  IRMapping tensors;
  Array q;
};
} // namespace

Array Decomposer::describe(Value operand, char length, char head, char column) {
  std::string letters(cast<ShapedType>(operand.getType()).getRank(), 'b');
  letters[op.getLengthDim(operand)] = length;
  letters[op.getHeadDim(operand)] = head;
  letters.back() = column;
  return notation.declare({asTensor(operand), letters});
}

Expr Decomposer::getEntry(Value operand, Expr index) {
  auto list = dyn_cast<ShapedType>(operand.getType());
  if (!list)
    return {b, operand};
  if (list.getDimSize(0) == 1)
    index = Expr::constant(b, b.getIndexType(), 0);
  return {b, tensor::ExtractOp::create(b, asTensor(operand), index.get())};
}

Places Decomposer::locateQueries() {
  Type i64 = b.getI64Type();
  auto getSize = [&](char letter) {
    return Expr(b, getValueOrCreateConstantIndexOp(b, b.getLoc(),
                                                   notation.getSize(letter)))
        .to(i64);
  };
  Expr zero = Expr::constant(b, i64, 0);
  Expr queries = getSize('i'), keys = getSize('j');
  auto clamp = [&](Expr value, Expr least, Expr most) {
    return max(min(value.to(i64), most), least);
  };

  // Each packed query tries every sequence, and keeps the one that it is in.
  SmallVector<Array> offsets;
  if (op.isPacked()) {
    Value list = asTensor(op.getCuSeqlensQ());
    OpFoldResult one = b.getIndexAttr(1);
    OpFoldResult batch =
        getAsOpFoldResult(Expr(b, b.createOrFold<tensor::DimOp>(list, 0)) - 1);
    for (Value offsetList : {list, asTensor(op.getCuSeqlensK())})
      for (OpFoldResult first : {OpFoldResult(b.getIndexAttr(0)), one})
        offsets.push_back(
            {tensor::ExtractSliceOp::create(
                 b, offsetList, ArrayRef<Range>{{first, batch, one}}),
             "b"});
  }

  Places places;
  for (Array Places::*field : {&Places::position, &Places::keysBegin,
                               &Places::keysEnd, &Places::sequence}) {
    auto locate = [&](const Point &at, Expr otherwise) {
      Expr sequence = at.get('b'), row = at.get('i').to(i64);
      Interval<Expr> own{zero, queries}, stored{zero, keys};
      if (op.isPacked()) {
        own = {clamp(at[0], 0, queries), clamp(at[1], 0, queries)};
        stored.begin = clamp(at[2], 0, keys);
        stored.end = clamp(at[3], stored.begin, keys);
      }
      auto read = [&](Value operand, Expr absent, Expr least, Expr most) {
        return operand ? clamp(getEntry(operand, sequence), least, most)
                       : absent;
      };
      Expr length = stored.end - stored.begin;
      length = read(op.getKvLen(), length, 0, length);

      Expr value = sequence.to(i64);
      if (field == &Places::position)
        value = stored.begin + row - own.begin +
                read(op.getQStart(), length - (own.end - own.begin),
                     -kMaxPosition, kMaxPosition);
      else if (field == &Places::keysBegin)
        value = stored.begin + read(op.getKvFirst(), zero, 0, length);
      else if (field == &Places::keysEnd)
        value = stored.begin + length;
      return op.isPacked() ? select((own.begin <= row) & (row < own.end), value,
                                    otherwise)
                           : value;
    };
    places.*field = notation.reduce(
        notation.fill(op.isPacked() ? "i" : "bi", Expr::constant(b, i64, -1)),
        offsets, locate);
  }
  return places;
}

HeadMask<Expr> Decomposer::lookUpMask(Expr kvHead) {
  return pickHeadMask(op.getMask(), [&](ArrayRef<int64_t> entries) -> Expr {
    if (entries.size() == 1)
      return Expr::constant(b, b.getI64Type(), entries.front());
    Value table = arith::ConstantOp::create(b, b.getI64TensorAttr(entries));
    return {b, b.createOrFold<tensor::ExtractOp>(table, kvHead.get())};
  });
}

Array Decomposer::score(const Array &keys, StringRef letters, Value keyScale,
                        ArrayRef<Array> inputs,
                        function_ref<Expr(const Point &)> isVisible) {
  std::string scored = rows + letters.str();
  SmallVector<Array> all(inputs);
  all.push_back(notation.reduce(notation.fill(scored, real(0)), {q, keys},
                                [&](const Point &at, Expr sum) {
                                  return sum + widen(at[0]) * widen(at[1]);
                                }));
  return notation.map(notation.createEmpty(scored, b.getF32Type()), all,
                      [&](const Point &at) {
                        Expr score = at[inputs.size()] * op.getScaleOrDefault();
                        if (keyScale)
                          score = score * getEntry(keyScale, at.get('g'));
                        if (FloatAttr softcap = op.getSoftcapAttr()) {
                          double cap = softcap.getValueAsDouble();
                          score = Expr::apply<math::TanhOp>(score / cap) * cap;
                        }
                        return select(isVisible(at), score, kMinusInfinity);
                      });
}

SmallVector<Segment> Decomposer::scoreSegments() {
  Array keys = describe(op.getK(), 'j', 'g', 'd');
  Places places = locateQueries();
  auto seesKey = [&](const Point &at) {
    MaskGeometry<Expr> geometry{lookUpMask(at.get('g')), {at[1], at[2]}};
    Expr key = at.get('j').to(b.getI64Type());
    auto isIn = [&](const Interval<Expr> &interval) {
      return (interval.begin <= key) & (key < interval.end);
    };
    Expr isSinkToken = isIn(geometry.getSinkTokens(at[0]));
    return isSinkToken | isIn(geometry.getBand(at[0]));
  };
  SmallVector<Segment> segments = {
      {score(keys, "j", op.getKScale(),
             {places.position, places.keysBegin, places.keysEnd}, seesKey),
       describe(op.getV(), 'j', 'g', 'e'), op.getVScale()}};
  if (!op.getKAnchor())
    return segments;

  auto seesAnchor = [&](const Point &at) {
    return equal(at.get('b').to(b.getI64Type()), at[0]);
  };
  segments.push_back(
      {score(describe(op.getKAnchor(), 'a', 'g', 'd'),
             op.isPacked() ? "ba" : "a", nullptr, places.sequence, seesAnchor),
       describe(op.getVAnchor(), 'a', 'g', 'e'), nullptr});
  return segments;
}

SmallVector<Value> Decomposer::run() {
  for (Value operand : op.getOperands())
    if (isa<MemRefType>(operand.getType()) && !tensors.contains(operand))
      tensors.map(operand,
                  bufferization::ToTensorOp::create(
                      b, memref::getTensorTypeFromMemRefType(operand.getType()),
                      operand,
                      /*restrict=*/true, /*writable=*/false));
  q = describe(op.getQ(), 'i', 'h', 'd');
  SmallVector<Segment> segments = scoreSegments();
  auto createRows = [&] { return notation.createEmpty(rows, b.getF32Type()); };

  Array sinkLogits = notation.map(createRows(), {}, [&](const Point &at) {
    return op.getSinkLogits() ? widen(getEntry(op.getSinkLogits(), at.get('h')))
                              : real(kMinusInfinity);
  });
  Array top = sinkLogits;
  for (const Segment &segment : segments)
    top = notation.reduce(top, segment.scores, [](const Point &at, Expr most) {
      return max(most, at[0]);
    });
  // An empty row would subtract minus infinity from itself.
  top = notation.map(createRows(), top, [](const Point &at) {
    return select(equal(at[0], kMinusInfinity), 0, at[0]);
  });

  auto weigh = [](const Point &at) {
    return Expr::apply<math::ExpOp>(at[0] - at[1]);
  };
  Array total = notation.map(createRows(), {sinkLogits, top}, weigh);
  Array sums = notation.fill(rows + "e", real(0));
  for (const Segment &segment : segments) {
    Array weights = notation.map(
        notation.createEmpty(segment.scores.letters, b.getF32Type()),
        {segment.scores, top}, weigh);
    total = notation.reduce(
        total, weights, [](const Point &at, Expr sum) { return sum + at[0]; });
    sums = notation.reduce(
        sums, {weights, segment.values}, [&](const Point &at, Expr sum) {
          Expr value = widen(at[1]);
          if (segment.scale)
            value = value * getEntry(segment.scale, at.get('g'));
          // A hidden value may be NaN, which a weight of zero would not hide.
          return sum + select(equal(at[0], 0), 0, at[0] * value);
        });
  }

  Type element = getElementTypeOrSelf(op.getOut());
  SmallVector<Value> results = {
      notation
          .map(describe(op.getOut(), 'i', 'h', 'e'), {sums, total},
               [&](const Point &at) {
                 return select(equal(at[1], 0), 0, at[0] / at[1]).to(element);
               })
          .value};
  if (Value lse = op.getLse())
    results.push_back(notation
                          .map({asTensor(lse), rows}, {top, total},
                               [](const Point &at) {
                                 return at[0] + Expr::apply<math::LogOp>(at[1]);
                               })
                          .value);
  return results;
}

namespace {
struct Decompose : swa::impl::DecomposePassBase<Decompose> {
  void runOnOperation() override {
    getOperation()->walk([&](AttentionOp op) {
      if (op.getPageTable()) {
        op.emitOpError() << "has a 'page_table'; expected keys that are not "
                         << "paged, to decompose";
        return signalPassFailure();
      }
      SmallVector<Value> results = Decomposer(op).run();
      IRRewriter rewriter(op);
      if (op.hasPureTensorSemantics())
        return rewriter.replaceOp(op, results);
      for (auto [result, init] : llvm::zip_equal(results, op.getDpsInits()))
        bufferization::MaterializeInDestinationOp::create(
            rewriter, op.getLoc(), TypeRange(), result, init,
            /*restrict=*/false, /*writable=*/true);
      rewriter.eraseOp(op);
    });
  }
};
} // namespace
