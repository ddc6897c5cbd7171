//===- KeyGradients.cpp - The grids for the band's dk and dv --------------===//

#include "QuerySweep.h"

using namespace mlir;
using namespace mlir::swa;

/// Creates a grid over the band's keys, `keys` of them to a point. Its body
/// writes every row of `dk` or `dv`; those of sink tokens as zeros.
static void
buildBandGrid(const Backward &pass, const Schedule &schedule, int64_t keys,
              function_ref<void(const KeySet &, const GridPoint &)> buildBody) {
  AttentionBackwardOp op = pass.op;
  Value parts = op.getBandSums();
  // Blocks that share a multiprocessor even out a plain band by themselves, and
  // have no registers to spare for a counter.
  bool isPlain = !op.isPacked() && !op.getKvLen() && !op.getKvFirst() &&
                 !op.getMask().getChunk() && !hasUnevenHeads(op);
  Value counter = schedule.blocks > 1 && isPlain ? Value() : op.getCounter();
  GridShape shape{.axis = Axis::Keys,
                  .positions = keys,
                  .lanesPerKvHead = 1,
                  .team = schedule.team,
                  .schedule = schedule.getAttr(pass.op.getContext()),
                  .sharing = {parts ? getSize(pass.b, parts, 0) : 1, counter}};
  buildSequenceGrid(pass.b, pass.op, shape, [&](const GridPoint &point) {
    pass.skipUnlessDue(point.lane);
    KeySet set(pass, point.sequence, point.lane);
    if (parts)
      set.part = {point.segment, shape.sharing.segments};
    buildBody(set, point);
  });
}

void swa::buildBandSums(const Backward &pass, const Schedule &schedule) {
  ImplicitLocOpBuilder &b = pass.b;
  AttentionBackwardOp op = pass.op;
  Schedule own = getBandSumSchedule(op, schedule);
  int64_t width = max(op.getDim(), op.getVDim());
  // Every row has been written, so packed sequences need not be told apart.
  auto grid = GridOp::create(
      b,
      ValueRange{op.isPacked() ? pass.getI32(1) : getBatch(b, op),
                 countTiles(getSize(b, op.getK(), op.getLengthDim(op.getK())),
                            own.keyTile),
                 pass.getI32(op.getKvHeads()),
                 pass.getI32(countTiles(width, own.valueTile))},
      /*team=*/1, own.getAttr(b.getContext()));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(grid.getBody());
  auto get = [&](unsigned dim) { return Expr(b, grid.getPoint()[dim]); };
  RowBox box{.outer = {get(0)},
             .position = get(1) * own.keyTile,
             .positions = own.keyTile,
             .head = get(2),
             .column = get(3) * own.valueTile};
  auto addPart = [&](Expr part, ArrayRef<Value> sums) {
    SmallVector<Expr> terms;
    for (KeyGradient which : {DK, DV}) {
      RowBox partial = box;
      partial.outer = {part, get(0)};
      partial.head = getSumsHead(box.head, which);
      terms.push_back(
          pass.bandSums.load(b, partial, own.keyTile, own.valueTile));
    }
    return SmallVector<Value>{Expr(b, sums[DK]) + terms[DK],
                              Expr(b, sums[DV]) + terms[DV]};
  };
  Value zeros = pass.getZeros(own.keyTile, own.valueTile);
  SmallVector<Value> sums =
      buildSteps(b, getSize(b, op.getBandSums(), 0), {zeros, zeros}, addPart);
  pass.dk.store(b, box, Expr(b, sums[DK]).to(pass.q.getElementType()));
  pass.dv.store(b, box, Expr(b, sums[DV]).to(pass.q.getElementType()));
}

void swa::buildKeyGradients(const Backward &pass, const Schedule &schedule) {
  for (KeyGradients wanted : splitGradients(pass, schedule)) {
    Schedule own = llvm::is_contained(wanted, DK)
                       ? schedule
                       : getValueSweepSchedule(pass.op, schedule);
    buildBandGrid(pass, own, own.team * own.keyTile,
                  [&](const KeySet &set, const GridPoint &point) {
                    Expr first = point.first + point.member * own.keyTile;
                    SmallVector<Value> sums = sumKeyGradients(
                        set, own, first,
                        getBandTiles(set, own, point.first, point.member),
                        wanted);
                    for (auto [which, sum] : llvm::zip_equal(wanted, sums))
                      set.store(which, first, {pass.b, sum});
                  });
  }
}

void swa::buildPairedGradients(const Backward &pass, const Schedule &schedule) {
  buildBandGrid(pass, schedule, schedule.keyTile,
                [&](const KeySet &set, const GridPoint &point) {
                  buildPairedSweep(set, schedule, point.first, point.member);
                });
}
