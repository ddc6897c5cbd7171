//===- TilingInterfaceImpl.cpp - Cutting swa.attention into smaller ones --===//

#include "swa/Dialect/SWA/IR/SWA.h"
#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Tensors/Interfaces.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"

using namespace mlir;
using namespace mlir::swa;

/// What each loop counts, in the names of `Extent`.
static ArrayRef<StringRef> getLoops(AttentionOp op) {
  static constexpr StringRef kLoops[] = {"batch", "kv_heads", "q_len"};
  return op.isPacked() ? ArrayRef(kLoops[1]) : ArrayRef(kLoops);
}

namespace {
/// A box of the iteration space, and what it means for each operand.
class Tile {
public:
  Tile(AttentionOp op, OpBuilder &builder, ArrayRef<OpFoldResult> offsets,
       ArrayRef<OpFoldResult> sizes)
      : op(op), b(op.getLoc(), builder) {
    for (auto [name, offset, size] : llvm::zip(getLoops(op), offsets, sizes))
      ranges[name] = {offset, size, b.getIndexAttr(1)};
    Range heads = ranges["kv_heads"];
    auto timesGroup = [&](OpFoldResult count) {
      return getAsOpFoldResult(toExpr(count) *
                               (op.getQHeads() / op.getKvHeads()));
    };
    ranges["q_heads"] = {timesGroup(heads.offset), timesGroup(heads.size),
                         heads.stride};
  }

  /// The part of `array` that the tile needs. `name` says which operand it is,
  /// since one value may be several.
  SmallVector<Range> getBox(Value array, StringRef name);

  FailureOr<TilingResult> build();

private:
  Expr toExpr(OpFoldResult index) {
    return {b, getValueOrCreateConstantIndexOp(b, b.getLoc(), index)};
  }
  MaskAttr getMask();
  Value getQStart(AttentionOp tiled);

  AttentionOp op;
  ImplicitLocOpBuilder b;
  llvm::StringMap<Range> ranges;
};
} // namespace

SmallVector<Range> Tile::getBox(Value array, StringRef name) {
  SmallVector<Range> box;
  for (OpFoldResult size : tensor::getMixedSizes(b, b.getLoc(), array))
    box.push_back({b.getIndexAttr(0), size, b.getIndexAttr(1)});
  for (const Extent &extent : op.getExtents())
    if (extent.arrayName == name && ranges.contains(extent.name))
      box[extent.dim] = ranges[extent.name];
  if (name.ends_with("_scale") && !isOneInteger(box[0].size))
    box[0] = ranges["kv_heads"];
  return box;
}

/// Null if the tile's heads are not known well enough.
MaskAttr Tile::getMask() {
  std::optional<int64_t> first = getConstantIntValue(ranges["kv_heads"].offset);
  std::optional<int64_t> count = getConstantIntValue(ranges["kv_heads"].size);
  MaskAttr mask = op.getMask();
  ArrayRef<int64_t> lists[] = {mask.getWindow(), mask.getLookahead(),
                               mask.getSinkTokens()};
  if (!count)
    return {};
  for (ArrayRef<int64_t> &list : lists) {
    if (list.size() > 1 && !first)
      return {};
    if (list.size() > 1)
      list = list.slice(*first, *count);
  }
  return MaskAttr::get(op.getContext(), mask.getCausal(), lists[0], lists[1],
                       mask.getChunk(), lists[2]);
}

/// The position of the tile's first query. The default cannot stand, since it
/// would put the tile's queries last.
Value Tile::getQStart(AttentionOp tiled) {
  auto getLength = [&](Value array) {
    return toExpr(
        tensor::getMixedSize(b, b.getLoc(), array, op.getLengthDim(array)));
  };
  Expr offset = toExpr(ranges["q_len"].offset);
  Expr keys = getLength(op.getK()), queries = getLength(op.getQ());
  auto shift = [&](Expr given) {
    if (tiled.getQStart())
      return given + offset;
    return max(min(given, keys), 0) - queries + offset;
  };

  Value given = tiled.getQStart() ? tiled.getQStart() : tiled.getKvLen();
  if (!given)
    return keys - queries + offset;
  auto list = dyn_cast<RankedTensorType>(given.getType());
  if (!list)
    return shift({b, given});
  Value init = tensor::EmptyOp::create(
      b, tensor::getMixedSizes(b, b.getLoc(), given), list.getElementType());
  auto shiftEach = [&](OpBuilder &, Location, ValueRange entries) {
    Expr entry = Expr(b, entries[0]).to(b.getIndexType());
    linalg::YieldOp::create(b, shift(entry).to(list.getElementType()).get());
  };
  return linalg::MapOp::create(b, given, init, shiftEach)->getResult(0);
}

FailureOr<TilingResult> Tile::build() {
  MaskAttr mask = getMask();
  if (!mask)
    return op.emitOpError()
           << "cannot be cut into these tiles of heads; expected a static "
           << "size, and a static offset if the heads' masks differ";

  auto tiled = cast<AttentionOp>(b.clone(*op));
  tiled.setMaskAttr(mask);
  tiled.removeExpectedQueriesAttr();
  b.setInsertionPoint(tiled);
  TilingResult result;
  auto slice = [&](const MutableOperandRange &operand, StringRef name) {
    if (operand.empty() || !isa<TensorType>(operand[0].get().getType()))
      return;
    Value array = operand[0].get();
    auto part = tensor::ExtractSliceOp::create(b, array, getBox(array, name));
    operand[0].set(part);
    result.generatedSlices.push_back(part);
  };
  slice(tiled.getQMutable(), "q");
  slice(tiled.getKMutable(), "k");
  slice(tiled.getVMutable(), "v");
  slice(tiled.getQStartMutable(), "q_start");
  slice(tiled.getKvLenMutable(), "kv_len");
  slice(tiled.getKvFirstMutable(), "kv_first");
  slice(tiled.getSinkLogitsMutable(), "sink_logits");
  slice(tiled.getKAnchorMutable(), "k_anchor");
  slice(tiled.getVAnchorMutable(), "v_anchor");
  slice(tiled.getKScaleMutable(), "k_scale");
  slice(tiled.getVScaleMutable(), "v_scale");
  slice(tiled.getOutMutable(), "out");
  slice(tiled.getLseMutable(), "lse");
  if (!op.isPacked())
    tiled.getQStartMutable().assign(getQStart(tiled));

  for (auto [value, init] : llvm::zip(tiled.getResults(), tiled.getDpsInits()))
    value.setType(init.getType());
  result.tiledOps = {tiled};
  result.tiledValues = tiled.getResults();
  return result;
}

namespace {
struct TilingModel : TilingInterface::ExternalModel<TilingModel, AttentionOp> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(
        getLoops(cast<AttentionOp>(op)).size(), utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(op);
    auto attention = cast<AttentionOp>(op);
    SmallVector<Extent> extents = attention.getExtents();
    return llvm::map_to_vector(getLoops(attention), [&](StringRef name) {
      const Extent *extent = llvm::find_if(
          extents, [&](const Extent &extent) { return extent.name == name; });
      return Range{b.getIndexAttr(0),
                   linalg::createFoldedDimOp(b, op->getLoc(), extent->array,
                                             extent->dim),
                   b.getIndexAttr(1)};
    });
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    auto attention = cast<AttentionOp>(op);
    if (!attention.hasPureTensorSemantics())
      return op->emitOpError() << "is on memrefs; expected tensors for tiling";
    return Tile(attention, b, offsets, sizes).build();
  }

  LogicalResult
  getResultTilePosition(Operation *op, OpBuilder &b, unsigned number,
                        ArrayRef<OpFoldResult> offsets,
                        ArrayRef<OpFoldResult> sizes,
                        SmallVector<OpFoldResult> &resultOffsets,
                        SmallVector<OpFoldResult> &resultSizes) const {
    auto attention = cast<AttentionOp>(op);
    std::tie(resultOffsets, resultSizes, std::ignore) =
        getOffsetsSizesAndStrides(Tile(attention, b, offsets, sizes)
                                      .getBox(attention.getDpsInits()[number],
                                              number == 0 ? "out" : "lse"));
    return success();
  }
};

struct ShapeModel
    : ReifyRankedShapedTypeOpInterface::ExternalModel<ShapeModel, AttentionOp> {
  LogicalResult reifyResultShapes(Operation *op, OpBuilder &b,
                                  ReifiedRankedShapedTypeDims &shapes) const {
    auto attention = cast<AttentionOp>(op);
    for (OpResult result : op->getResults())
      shapes.push_back(tensor::getMixedSizes(
          b, op->getLoc(), attention.getTiedOpOperand(result)->get()));
    return success();
  }
};
} // namespace

void mlir::swa::registerTilingInterfaceExternalModels(
    DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, SWADialect *) {
    context->loadDialect<linalg::LinalgDialect, tensor::TensorDialect>();
    AttentionOp::attachInterface<TilingModel, ShapeModel>(*context);
  });
}
