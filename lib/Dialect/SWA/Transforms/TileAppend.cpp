//===- TileAppend.cpp - The program that stores new keys ------------------===//

#include "Cache.h"
#include "ScalarProgram.h"
#include "SequenceGrid.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::swa {
#define GEN_PASS_DEF_TILEAPPENDPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

/// How many columns of a key, and of a value, one lane stores.
static constexpr int64_t kColumns = 4;

static Expr reinterpret(ImplicitLocOpBuilder &b, Expr value, Type type) {
  return {b, arith::BitcastOp::create(b, type, value.get())};
}

/// Rounds an f32 to the nearest even fp8, saturating. Every target gets the
/// same bits, since this needs only one addition and integer arithmetic.
static Expr quantize(ImplicitLocOpBuilder &b, Expr x, FloatType type) {
  constexpr int64_t kMantissaBits = 23, kBias = 127, kInfinity = 0x7F800000;
  constexpr int64_t kNaN = 0x7F, kSign = 0x80;
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int64_t kept = APFloat::semanticsPrecision(format) - 1;
  int64_t leastExponent = APFloat::semanticsMinExponent(format) + kBias;
  auto largest =
      llvm::bit_cast<int32_t>(APFloat::getLargest(format).convertToFloat());

  Expr bits = reinterpret(b, x, b.getI32Type());
  Expr magnitude = bits & INT32_MAX, clamped = min(magnitude, largest);
  // The last place of `big` is that of the result, so adding it rounds, and
  // leaves the count of such places in the low bits.
  Expr exponent = max(clamped >> kMantissaBits, leastExponent);
  Expr big = (exponent + (kMantissaBits - kept)) << kMantissaBits;
  Expr sum =
      reinterpret(b, clamped, x.getType()) + reinterpret(b, big, x.getType());
  Expr code = reinterpret(b, sum, bits.getType()) - big +
              ((exponent - leastExponent) << kept);
  code = select(kInfinity < magnitude, kNaN, code) | ((bits >> 24) & kSign);
  return reinterpret(b, code.to(b.getI8Type()), type);
}

/// `x / scale`, as `stored` holds it.
static Expr convert(ImplicitLocOpBuilder &b, Expr x, Value scale, Expr head,
                    FloatType stored) {
  // A GPU's division in f32 is approximate; rounding the one in f64 is not.
  Type f32 = b.getF32Type(), f64 = b.getF64Type();
  if (scale)
    x = (x.to(f32).to(f64) / readEntry(b, scale, head).to(f64)).to(f32);
  return stored.getWidth() == 8 ? quantize(b, x.to(f32), stored) : x.to(stored);
}

static void tileAppend(AppendOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Cache cache(b, op.getKCache(), op.getLengthDim(), op.getPageTable(),
              op.getRing() ? std::optional<int64_t>(op.getSinkTokens())
                           : std::nullopt);
  auto countLanes = [](Value array) {
    return cast<MemRefType>(array.getType()).getShape().back() / kColumns;
  };
  int64_t lanesPerHead = max(countLanes(op.getK()), countLanes(op.getV()));
  int64_t heads = op.getK().getType().getDimSize(op.getHeadDim());

  auto append = [&](Expr sequence, Expr query, Expr lane) {
    Expr head = lane / lanesPerHead, first = lane % lanesPerHead;
    CacheSlot place = cache.locate(
        sequence, readTable(b, op.getPositions(), {sequence, query}));
    auto getIndices = [&](Expr outer, Expr position, Expr column) {
      SmallVector<Expr> indices = {outer, position, head, column};
      std::swap(indices[1], indices[op.getLengthDim()]);
      return indices;
    };
    auto copy = [&](Value from, Value scale, Value to) {
      int64_t lanes = countLanes(from);
      buildGuarded(b, place.isInside & (first < lanes), [&] {
        // All loads come first, so that they wait for memory together.
        auto elements =
            llvm::map_to_vector(llvm::seq(kColumns), [&](int64_t i) {
              return convert(
                  b,
                  loadElement(b, from,
                              getIndices(sequence, query, first + i * lanes)),
                  scale, head, cast<FloatType>(getElementTypeOrSelf(to)));
            });
        for (int64_t i : llvm::seq(kColumns))
          storeElement(b, elements[i], to,
                       getIndices(place.page, place.slot, first + i * lanes));
      });
    };
    copy(op.getK(), op.getKScale(), op.getKCache());
    copy(op.getV(), op.getVScale(), op.getVCache());
  };
  buildLaneGrid(b, getSize(b, op.getPositions(), 0),
                getSize(b, op.getPositions(), 1), heads * lanesPerHead, append);
  op.erase();
}

namespace {
struct TileAppend : swa::impl::TileAppendPassBase<TileAppend> {
  void runOnOperation() override { getOperation()->walk(tileAppend); }
};
} // namespace
