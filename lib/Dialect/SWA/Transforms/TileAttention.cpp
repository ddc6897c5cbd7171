//===- TileAttention.cpp - The tile program of the forward pass -----------===//

#include "QueryTile.h"

#include "swa/Dialect/SWA/Transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::swa {
#define GEN_PASS_DEF_TILEATTENTIONPASS
#include "swa/Dialect/SWA/Transforms/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

namespace {

using Keys = Interval<Expr>;

/// The op's arrays as views in the order ([batch,] position, head[, column]).
struct Views {
  Views(ImplicitLocOpBuilder &b, AttentionOp op);
  Value q, k, v, kAnchor, vAnchor, out, lse;
};

/// A run of keys to load. Values outside `seen` are read as zero: their weight
/// is zero, but they may be NaN. Such keys need no care, since the mask
/// replaces their scores.
struct KeyRun {
  Expr begin;
  int64_t count;
  std::optional<Keys> seen;
};

/// One step of a sweep: the keys, and for each row the columns that it sees.
/// Without `visible`, every row sees all of them.
struct KeyTile {
  SmallVector<KeyRun, 3> runs;
  SmallVector<Keys, 3> visible;
  bool isEdge = false, isAnchor = false;
};

/// The running softmax and the weighted sum of values so far.
struct State {
  Value max, sum, out;
};

/// Builds the program of one query tile.
class ForwardProgram {
public:
  ForwardProgram(ImplicitLocOpBuilder &b, AttentionOp op,
                 const Schedule &schedule, const Views &views,
                 const QueryTile &tile);
  void build();

private:
  KeyTile getEdgeTile(const Sweep<Expr> &sweep);
  KeyTile getMaskedTile(const Sweep<Expr> &sweep, Expr index);
  KeyTile getAnchorTile(Expr index);

  State sweepOver(Expr count, State state, function_ref<KeyTile(Expr)> getTile);
  State step(State state, const KeyTile &keys);
  Value getScores(const KeyTile &keys);
  void finish(State state);

  Value loadKeys(Value array, const KeyTile &keys, bool isValues);
  void storeRows(Value value, Value array);

  /// The indices and the box of `positions` by `heads` rows of `array`.
  struct Access {
    SmallVector<Value> indices;
    SmallVector<int64_t> box;
    IntegerAttr positionDim;
  };
  Access getAccess(bool isBatched, Expr position, int64_t positions, Expr head,
                   int64_t heads, Expr column, int64_t columns);
  Access getRowAccess(Expr column, int64_t columns);

  RankedTensorType getRowsType(int64_t columns, Type element) {
    return RankedTensorType::get({schedule.queryTile, columns}, element);
  }
  Expr splat(int64_t columns, double value) {
    return Expr::constant(b, getRowsType(columns, b.getF32Type()), value);
  }
  Expr zero() { return Expr::constant(b, b.getI32Type(), 0); }

  ImplicitLocOpBuilder &b;
  AttentionOp op;
  const Schedule &schedule;
  const Views &views;
  const QueryTile &tile;
  SweepShape shape;
  Type element;
  /// The member's first query within the sequence, and each row's number.
  Expr firstQuery, row;
  /// What each row sees, and what the whole sequence does.
  Keys rowSinkTokens, rowBand;
  MaskGeometry<Expr>::SeenKeys seen;
  /// The scale is applied in the softmax, where it is free. That takes the
  /// maximum before scaling, so a scale that is not positive goes to the
  /// scores.
  double scoreFactor = 1, softmaxScale;
  Value queries;
};

} // namespace

Views::Views(ImplicitLocOpBuilder &b, AttentionOp op) {
  auto swapDims = [&](Value array, unsigned first) -> Value {
    SmallVector<unsigned> order = llvm::to_vector(
        llvm::seq<unsigned>(cast<MemRefType>(array.getType()).getRank()));
    std::swap(order[first], order[first + 1]);
    return memref::TransposeOp::create(
        b, array,
        AffineMapAttr::get(
            AffineMap::getPermutationMap(order, b.getContext())));
  };
  auto view = [&](Value array) {
    return array && op.getLengthDim(array) == 2 ? swapDims(array, 1) : array;
  };
  q = view(op.getQ());
  k = view(op.getK());
  v = view(op.getV());
  kAnchor = view(op.getKAnchor());
  vAnchor = view(op.getVAnchor());
  out = view(op.getOut());
  if (op.getLse())
    lse = swapDims(op.getLse(), op.isPacked() ? 0 : 1);
}

ForwardProgram::ForwardProgram(ImplicitLocOpBuilder &b, AttentionOp op,
                               const Schedule &schedule, const Views &views,
                               const QueryTile &tile)
    : b(b), op(op), schedule(schedule), views(views), tile(tile),
      shape(schedule.getSweepShape(getWidestMask(op.getMask()))),
      element(getElementTypeOrSelf(op.getQ())),
      firstQuery(tile.firstQuery + tile.member * shape.positions),
      row(b, RowIndexOp::create(b, getRowsType(1, b.getI32Type()))),
      rowSinkTokens{0, 0}, rowBand{0, 0},
      seen(tile.geometry.getSeenKeys(tile.qStart, tile.qStart + tile.qLen - 1)),
      softmaxScale(op.getScaleOrDefault()) {
  Expr position = tile.qStart + firstQuery + row / schedule.heads;
  rowSinkTokens = tile.geometry.getSinkTokens(position);
  rowBand = tile.geometry.getBand(position);

  if (FloatAttr softcap = op.getSoftcapAttr()) {
    scoreFactor = softmaxScale / softcap.getValueAsDouble();
    softmaxScale = softcap.getValueAsDouble();
  } else if (softmaxScale < 0x1p-100) {
    std::swap(scoreFactor, softmaxScale);
  }
}

void ForwardProgram::build() {
  int64_t dim = padHeadSize(op.getDim());
  Access access = getRowAccess(zero(), dim);
  queries =
      LoadOp::create(b, getRowsType(dim, element), views.q, access.indices,
                     access.box, nullptr, nullptr, nullptr);

  // Eight partial sums per row need no exchange between threads.
  State state{splat(1, -std::numeric_limits<double>::infinity()), splat(8, 0),
              nullptr};
  Sweep<Expr> sweep(shape, tile.geometry, tile.qStart + tile.firstQuery);
  state = step(state, getEdgeTile(sweep));
  if (!shape.edgeHoldsBand)
    state = sweepOver(sweep.getInteriorTiles(), state, [&](Expr index) {
      return KeyTile{
          .runs = {{sweep.getInteriorBegin(index), shape.keyTile, {}}},
          .visible = {}};
    });
  if (!shape.edgeHoldsBand || !shape.edgeHoldsSinkTokens)
    state = sweepOver(sweep.getMaskedTiles(), state,
                      [&](Expr index) { return getMaskedTile(sweep, index); });

  if (Value scale = op.getVScale())
    state.out = Expr(b, state.out) * readEntry(b, scale, tile.kvHead);
  if (views.kAnchor)
    state = sweepOver(countTiles(tile.anchors, shape.keyTile), state,
                      [&](Expr index) { return getAnchorTile(index); });
  finish(state);
}

//===----------------------------------------------------------------------===//
// The tiles of a sweep
//===----------------------------------------------------------------------===//

KeyTile ForwardProgram::getEdgeTile(const Sweep<Expr> &sweep) {
  KeyTile edge{.runs = {}, .visible = {}, .isEdge = true};
  Expr column = tile.member * -shape.sliceStep;
  for (auto [begin, count, holdsSinkTokens] : sweep.getEdgePieces()) {
    edge.runs.push_back(
        {begin, count,
         holdsSinkTokens ? seen.aroundSinkTokens : seen.aroundBand});
    Keys keys = holdsSinkTokens ? rowSinkTokens : rowBand;
    edge.visible.push_back({max(keys.begin - begin, 0) + column,
                            min(keys.end - begin, count) + column});
    column = column + count;
  }
  return edge;
}

KeyTile ForwardProgram::getMaskedTile(const Sweep<Expr> &sweep, Expr index) {
  auto choose = [&](Keys ofSinkTokens, Keys ofBand) -> Keys {
    if (shape.edgeHoldsSinkTokens)
      return ofBand;
    Expr holdsSinkTokens = sweep.maskedTileHoldsSinkTokens(index);
    return {select(holdsSinkTokens, ofSinkTokens.begin, ofBand.begin),
            select(holdsSinkTokens, ofSinkTokens.end, ofBand.end)};
  };
  Expr begin = sweep.getMaskedBegin(index);
  Keys keys = choose(rowSinkTokens, rowBand);
  return {.runs = {{begin, shape.keyTile,
                    choose(seen.aroundSinkTokens, seen.aroundBand)}},
          .visible = {{keys.begin - begin, keys.end - begin}}};
}

KeyTile ForwardProgram::getAnchorTile(Expr index) {
  Expr begin = index * shape.keyTile;
  return {.runs = {{begin, shape.keyTile, {}}},
          .visible = {{zero(), tile.anchors - begin}},
          .isAnchor = true};
}

//===----------------------------------------------------------------------===//
// The algorithm
//===----------------------------------------------------------------------===//

State ForwardProgram::sweepOver(Expr count, State state,
                                function_ref<KeyTile(Expr)> getTile) {
  auto loop = scf::ForOp::create(
      b, zero(), count, zero() + 1, ValueRange{state.max, state.sum, state.out},
      [&](OpBuilder &, Location, Value index, ValueRange carried) {
        State next =
            step({carried[0], carried[1], carried[2]}, getTile({b, index}));
        scf::YieldOp::create(b, ValueRange{next.max, next.sum, next.out});
      });
  return {loop.getResult(0), loop.getResult(1), loop.getResult(2)};
}

Value ForwardProgram::getScores(const KeyTile &keys) {
  Value k = loadKeys(keys.isAnchor ? views.kAnchor : views.k, keys,
                     /*isValues=*/false);
  Expr zeros = splat(cast<ShapedType>(k.getType()).getDimSize(0), 0);
  Expr scores(b, DotOp::create(b, queries, k, zeros, /*transposed=*/true));

  Expr factor = Expr::constant(b, b.getF32Type(), scoreFactor);
  if (op.getKScale() && !keys.isAnchor)
    factor = factor * readEntry(b, op.getKScale(), tile.kvHead);
  scores = scores * factor;
  if (op.getSoftcapAttr())
    scores = Expr::apply<math::TanhOp>(scores);
  if (keys.visible.empty())
    return scores;

  SmallVector<Value> begins, ends;
  for (const Keys &columns : keys.visible) {
    begins.push_back(columns.begin.broadcastTo(row.getType()));
    ends.push_back(columns.end.broadcastTo(row.getType()));
  }
  return MaskOp::create(b, scores, begins, ends);
}

State ForwardProgram::step(State state, const KeyTile &keys) {
  auto softmax = SoftmaxStepOp::create(b, getScores(keys), state.max, state.sum,
                                       b.getF64FloatAttr(softmaxScale));
  Expr out = state.out ? Expr(b, state.out) * Expr(b, softmax.getRescale())
                       : splat(schedule.valueTile, 0);
  Expr weights = Expr(b, softmax.getWeights()).to(element);
  Value v = loadKeys(keys.isAnchor ? views.vAnchor : views.v, keys,
                     /*isValues=*/true);
  return {softmax.getNewMax(), softmax.getNewSum(),
          DotOp::create(b, weights, v, out, /*transposed=*/false)};
}

void ForwardProgram::finish(State state) {
  Value sinkLogits;
  if (Value list = op.getSinkLogits()) {
    Value logits =
        GatherOp::create(b, getRowsType(1, getElementTypeOrSelf(list)), list,
                         tile.qHead + row % schedule.heads);
    sinkLogits = Expr(b, logits).to(b.getF32Type());
  }
  auto softmax = SoftmaxFinishOp::create(b, state.max, state.sum, sinkLogits,
                                         b.getF64FloatAttr(softmaxScale));
  storeRows((Expr(b, state.out) * Expr(b, softmax.getFactor())).to(element),
            views.out);
  if (views.lse)
    storeRows(softmax.getLse(), views.lse);
}

//===----------------------------------------------------------------------===//
// Addressing
//===----------------------------------------------------------------------===//

ForwardProgram::Access ForwardProgram::getAccess(bool isBatched, Expr position,
                                                 int64_t positions, Expr head,
                                                 int64_t heads, Expr column,
                                                 int64_t columns) {
  Access access{{tile.sequence, position, head, column},
                {1, positions, heads, columns},
                b.getI64IntegerAttr(isBatched ? 1 : 0)};
  if (!isBatched) {
    access.indices.erase(access.indices.begin());
    access.box.erase(access.box.begin());
  }
  // An array of one number per row has no dimension for columns.
  if (columns == 1) {
    access.indices.pop_back();
    access.box.pop_back();
  }
  return access;
}

ForwardProgram::Access ForwardProgram::getRowAccess(Expr column,
                                                    int64_t columns) {
  return getAccess(!op.isPacked(), tile.queryBase + firstQuery, shape.positions,
                   tile.qHead, schedule.heads, column, columns);
}

Value ForwardProgram::loadKeys(Value array, const KeyTile &keys,
                               bool isValues) {
  int64_t columns = isValues ? schedule.valueTile : padHeadSize(op.getDim());
  auto getType = [&](int64_t rows) {
    return RankedTensorType::get({rows, columns}, getElementTypeOrSelf(array));
  };
  Expr base = keys.isAnchor ? zero() : tile.keyBase;
  SmallVector<Value> parts;
  for (const KeyRun &run : keys.runs) {
    Access access =
        getAccess(keys.isAnchor || !op.isPacked(), base + run.begin, run.count,
                  tile.kvHead, 1, isValues ? tile.column : zero(), columns);
    bool bounded = isValues && run.seen;
    parts.push_back(
        LoadOp::create(b, getType(run.count), array, access.indices, access.box,
                       bounded ? (base + run.seen->begin).get() : nullptr,
                       bounded ? (base + run.seen->end).get() : nullptr,
                       bounded ? access.positionDim : nullptr));
  }
  if (!keys.isEdge)
    return Expr(b, parts.front()).to(element);

  Expr loaded(
      b, b.createOrFold<ConcatOp>(getType(shape.getLoadedEdgeKeys()), parts));
  return b.createOrFold<SliceOp>(getType(schedule.edgeTile).clone(element),
                                 loaded.to(element), tile.member,
                                 shape.sliceStep);
}

void ForwardProgram::storeRows(Value value, Value array) {
  Access access = getRowAccess(tile.column,
                               cast<ShapedType>(value.getType()).getDimSize(1));
  // The rows after a packed sequence's own belong to the next one.
  bool bounded = op.isPacked();
  StoreOp::create(b, value, array, access.indices, access.box,
                  bounded ? tile.queryBase.get() : nullptr,
                  bounded ? (tile.queryBase + tile.qLen).get() : nullptr,
                  bounded ? access.positionDim : nullptr);
}

static LogicalResult tileAttention(AttentionOp op) {
  if (!op.hasPureBufferSemantics())
    return op.emitOpError() << "works on tensors; expected it to be bufferized";
  FailureOr<Schedule> schedule = Schedule::of(op);
  if (failed(schedule))
    return failure();
  int64_t group = op.getQHeads() / op.getKvHeads();
  if (group % schedule->heads != 0 || schedule->heads > schedule->queryTile)
    return op.emitOpError()
           << "packs " << schedule->heads << " 'heads'; expected a divisor of "
           << "the group of " << group << " that fits in "
           << schedule->queryTile << " rows";

  ImplicitLocOpBuilder b(op.getLoc(), op);
  Views views(b, op);
  buildQueryGrid(b, op, *schedule, [&](const QueryTile &tile) {
    ForwardProgram(b, op, *schedule, views, tile).build();
  });
  op.erase();
  return success();
}

namespace {
struct TileAttention : swa::impl::TileAttentionPassBase<TileAttention> {
  void runOnOperation() override {
    getOperation()->walk([&](AttentionOp op) {
      if (failed(tileAttention(op)))
        signalPassFailure();
    });
  }
};
} // namespace
