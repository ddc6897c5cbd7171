//===- RaiseAttention.cpp - Find attention in linalg ----------------------===//

#include "AttentionMatch.h"
#include "MaskFitting.h"
#include "swa/Tensors/Passes.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

#include <cmath>

namespace mlir::swa {
#define GEN_PASS_DEF_RAISEATTENTIONPASS
#include "swa/Tensors/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;
using linalg::LinalgOp;

/// The most pairs of query and key at which a mask is evaluated.
static constexpr int64_t kMaxPairs = int64_t{1} << 28;

static bool isProduct(Operation *op) {
  auto linalgOp = dyn_cast<LinalgOp>(op);
  return linalgOp && linalgOp.hasPureTensorSemantics() &&
         linalg::isaContractionOpInterface(linalgOp);
}

/// Whether something like a softmax lies between `product` and the products
/// before it. Only then is a failure to match worth a remark.
static bool followsSoftmax(Operation *product) {
  BackwardSliceOptions options;
  options.omitBlockArguments = true;
  options.omitUsesFromAbove = false;
  options.filter = [&](Operation *op) {
    return op == product || !(isProduct(op) || isa<AttentionOp>(op));
  };
  SetVector<Operation *> slice;
  (void)getBackwardSlice(product, &slice, options);
  bool hasPower = false, hasSum = false;
  for (Operation *op : slice) {
    if (isa<linalg::SoftmaxOp>(op))
      return true;
    if (auto linalgOp = dyn_cast<LinalgOp>(op)) {
      hasPower |= !linalgOp.getBlock()->getOps<math::ExpOp>().empty();
      hasSum |= linalgOp.getNumReductionLoops() != 0;
    }
  }
  return hasPower && hasSum;
}

static LogicalResult leave(Operation *product, const Twine &reason) {
  emitRemark(product->getLoc()) << "not raised to attention: " << reason;
  return failure();
}

/// Front ends fold the batch and the heads into one dimension, so this tries
/// each way to divide it. The largest group reads the fewest keys, and among
/// those the best needs the fewest copies.
static FailureOr<std::unique_ptr<AttentionMatch>>
findBestMatch(LinalgOp product) {
  Value result = product->getResult(0);
  auto type = cast<ShapedType>(result.getType());
  if (product.hasDynamicShape())
    return leave(product, "its shapes are dynamic");
  std::optional<int64_t> keys =
      Tracer(type.getContext()).getReductionExtent({result, {}});
  if (!keys || *keys == 0 || type.getRank() < 2 || type.getNumElements() == 0)
    return leave(product, "it is not a product of matrices");

  auto rate = [](const AttentionMatch &match) {
    return std::pair(match.split.group,
                     !!match.q.laidOut + !!match.k.laidOut + !!match.v.laidOut);
  };
  std::unique_ptr<AttentionMatch> best;
  std::string reason;
  int64_t all = llvm::product_of(type.getShape().drop_back(2));
  for (int64_t heads = all; heads >= 1; --heads)
    for (int64_t group = heads; all % heads == 0 && group >= 1; --group) {
      if (heads % group != 0)
        continue;
      auto match = std::make_unique<AttentionMatch>(
          result, HeadSplit{all / heads, heads / group, group}, *keys);
      if (failed(match->run()))
        reason = match->reason;
      else if (!best || rate(*best) < rate(*match))
        best = std::move(match);
    }
  if (!best)
    return leave(product, reason);
  return best;
}

/// Checks what the op's verifier would.
static LogicalResult checkLimits(Operation *product,
                                 const AttentionMatch &match) {
  Type element = getElementTypeOrSelf(match.q.source.value);
  if (!isa<Float16Type, BFloat16Type, Float32Type>(element) ||
      getElementTypeOrSelf(match.k.source.value) != element ||
      getElementTypeOrSelf(match.v.source.value) != element)
    return leave(product, "its operands are not all f16, bf16 or f32");
  for (int64_t size : {match.k.shape.back(), match.v.shape.back()})
    if (size == 0 || size % 8 != 0 || size > kMaxHeadSize)
      return leave(product, "a head size is " + Twine(size) +
                                "; expected a multiple of 8 up to " +
                                Twine(kMaxHeadSize));
  if (!std::isfinite(static_cast<float>(match.scale)) ||
      !std::isnormal(static_cast<float>(match.softcap.value_or(1))))
    return leave(product, "its scale or cap is outside the range of f32");
  if (match.q.shape[2] > kMaxPairs / match.k.shape[2])
    return leave(product, "it has more than " + Twine(kMaxPairs) +
                              " pairs of query and key to check");
  return success();
}

/// `product`, or a later tensor that holds the same numbers in the same order,
/// rounded to `element`.
static Value findRounded(Value product, Type element) {
  Tracer tracer(product.getContext());
  AffineExpr number =
      tracer.addVariable(cast<ShapedType>(product.getType()).getNumElements());
  auto getElement = [&](Value tensor) {
    return Element{tensor,
                   tracer.delinearize(
                       number, cast<ShapedType>(tensor.getType()).getShape())};
  };
  Value tensor = product;
  while (getElementTypeOrSelf(tensor) != element) {
    Operation *user = tensor.hasOneUse() ? *tensor.user_begin() : nullptr;
    if (!user || user->getNumResults() != 1)
      return nullptr;
    tensor = user->getResult(0);
    auto type = dyn_cast<RankedTensorType>(tensor.getType());
    if (!type || !type.hasStaticShape() ||
        type.getNumElements() != tracer.getExtent(number))
      return nullptr;
    Element source = tracer.followRounded(getElement(tensor));
    if (source.value != product ||
        !llvm::equal(source.at, getElement(product).at,
                     [&](AffineExpr lhs, AffineExpr rhs) {
                       return tracer.areEqual(lhs, rhs);
                     }))
      return nullptr;
  }
  return tensor;
}

/// `operand` as a tensor in layout `bhsd`, copied there if need be.
static Value layOut(ImplicitLocOpBuilder &b, const AttentionMatch &match,
                    const AttentionMatch::Operand &operand) {
  if (operand.laidOut)
    return operand.laidOut;
  AffineExpr head = b.getAffineDimExpr(1);
  int64_t group = operand.shape[1] / match.split.kvHeads;
  DenseMap<AffineExpr, AffineExpr> loops = {
      {match.b, b.getAffineDimExpr(0)},
      {match.g, head.floorDiv(group)},
      {match.r, head % group},
      {operand.at[2], b.getAffineDimExpr(2)},
      {operand.at[3], b.getAffineDimExpr(3)}};
  // A variable with a single value is this constant.
  loops.erase(b.getAffineConstantExpr(0));
  auto indices = llvm::map_to_vector(operand.source.at, [&](AffineExpr index) {
    return index.replace(loops);
  });

  Value source = operand.source.value;
  Value init =
      tensor::EmptyOp::create(b, operand.shape, getElementTypeOrSelf(source));
  return linalg::GenericOp::create(
             b, init.getType(), source, init,
             ArrayRef{AffineMap::get(4, 0, indices, b.getContext()),
                      b.getMultiDimIdentityMap(4)},
             SmallVector<utils::IteratorType>(4, utils::IteratorType::parallel),
             [&](OpBuilder &, Location, ValueRange elements) {
               linalg::YieldOp::create(b, elements.front());
             })
      .getResult(0);
}

static void replace(Value result, const AttentionMatch &match,
                    const FittedMask &fitted) {
  ImplicitLocOpBuilder b(result.getLoc(), result.getDefiningOp());
  Value q = layOut(b, match, match.q), k = layOut(b, match, match.k),
        v = layOut(b, match, match.v);
  SmallVector<int64_t> shape = match.q.shape;
  shape.back() = match.v.shape.back();
  Value init = tensor::EmptyOp::create(b, shape, getElementTypeOrSelf(q));
  Value qStart;
  if (fitted.qStart != match.k.shape[2] - match.q.shape[2])
    qStart = arith::ConstantIndexOp::create(b, fitted.qStart);

  Value none;
  Value out = AttentionOp::create(
                  b, init.getType(), q, k, v, qStart, none, none, none, none,
                  none, none, none, none, none, none, init, none, none, none,
                  fitted.mask, Layout::BHSD, b.getF64FloatAttr(match.scale),
                  match.softcap ? b.getF64FloatAttr(*match.softcap) : nullptr,
                  /*expected_queries=*/nullptr, /*schedule=*/nullptr)
                  .getResult(0);

  // Canonicalization merges these with the front end's own reshapes.
  auto allDims = [](Value tensor) {
    return SmallVector<ReassociationIndices>{
        ReassociationIndices(llvm::to_vector(
            llvm::seq(cast<ShapedType>(tensor.getType()).getRank())))};
  };
  out = tensor::CollapseShapeOp::create(b, out, allDims(out));
  if (out.getType() != result.getType())
    out = tensor::ExpandShapeOp::create(b, result.getType(), out,
                                        allDims(result));
  result.replaceAllUsesWith(out);
}

namespace {
struct RaiseAttention : swa::impl::RaiseAttentionPassBase<RaiseAttention> {
  void runOnOperation() override {
    SmallVector<LinalgOp> products;
    getOperation()->walk([&](LinalgOp op) {
      if (isProduct(op) && followsSoftmax(op))
        products.push_back(op);
    });
    bool changed = false;
    for (LinalgOp product : products)
      changed |= succeeded(raise(product));
    knownMasks.clear();
    IRRewriter rewriter(&getContext());
    if (changed)
      (void)runRegionDCE(rewriter, getOperation()->getRegions());
  }

  LogicalResult raise(LinalgOp product);
  FailureOr<FittedMask> findMask(Operation *product, AttentionMatch &match);

  /// The layers of a model mostly share one mask, which is evaluated once.
  using MaskKey = std::tuple<MaskProgram::Sources, AffineExpr, AffineExpr,
                             int64_t, int64_t, bool>;
  SmallVector<std::pair<MaskKey, FittedMask>, 0> knownMasks;
};
} // namespace

FailureOr<FittedMask> RaiseAttention::findMask(Operation *product,
                                               AttentionMatch &match) {
  int64_t queries = match.q.shape[2], keys = match.k.shape[2];
  MaskKey key{match.mask.getSources(), match.i, match.j, queries, keys,
              match.guardsEmptyRows};
  for (const auto &[known, fitted] : knownMasks)
    if (known == key)
      return fitted;

  std::vector<llvm::BitVector> rows;
  for (int64_t query : llvm::seq(queries)) {
    FailureOr<llvm::BitVector> row = match.mask.evaluate(query);
    if (failed(row))
      return leave(product, "the mask adds something other than 0 or -inf to "
                            "query " +
                                Twine(query));
    if (row->none() && !match.guardsEmptyRows)
      return leave(product, "query " + Twine(query) +
                                " sees no key, which gives NaN and not zeros");
    rows.push_back(std::move(*row));
  }
  std::optional<FittedMask> fitted = fitMask(&getContext(), rows);
  if (!fitted)
    return leave(product, "the mask is not a window with sink tokens");
  knownMasks.emplace_back(std::move(key), *fitted);
  return *fitted;
}

LogicalResult RaiseAttention::raise(LinalgOp product) {
  FailureOr<std::unique_ptr<AttentionMatch>> found = findBestMatch(product);
  if (failed(found) || failed(checkLimits(product, **found)))
    return failure();
  AttentionMatch &match = **found;
  Value result = findRounded(product->getResult(0),
                             getElementTypeOrSelf(match.q.source.value));
  if (!result)
    return leave(product, "its result is not rounded to its operands' type");
  FailureOr<FittedMask> fitted = findMask(product, match);
  if (failed(fitted))
    return failure();
  replace(result, match, *fitted);
  return success();
}
