//===- DecodeRuns.cpp - Points that decode runs of segments ---------------===//
//
// With many rows to a KV head, writing and reading `partials` costs a tenth of
// the memory's time. But segments are merged in order, so a point that has the
// first few of a row can merge them itself. The segments of all sequences are
// therefore laid end to end, and cut into equal *runs*:
//
//     sequence   a  a  a  a  a  b  b  c  c  c  c  c
//     segment    0  1  2  3  4  0  1  0  1  2  3  4
//     run       |<---- 0 --->|<--- 1 --->|<--- 2 ---->|
//     slot       0  0  0  0  4  0  0  0  1  2  3  4
//
// The lanes of a run go side by side, as they read the same rows of the cache.
//
//===----------------------------------------------------------------------===//

#include "DecodeGrid.h"
#include "MergeSegments.h"
#include "ScalarProgram.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

Expr swa::countMergedSegments(ImplicitLocOpBuilder &b, DecodeOp op,
                              Expr sequence, Expr query, Expr kvHead,
                              const SegmentList &list) {
  auto branch = scf::IfOp::create(
      b, 0 < getSize(b, op.getPartials(), 2),
      [&](OpBuilder &, Location) {
        Value note = loadElement(b, op.getPartials(),
                                 {sequence, query, 0, kvHead * op.getGroup(),
                                  RunningAttention::kNoteColumn});
        scf::YieldOp::create(
            b, arith::BitcastOp::create(b, b.getI32Type(), note).getResult());
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(b, toI32(b, 1).get());
      });
  // The note names the first segment that is not merged. Other rows of the tile
  // may have had more, and a dead row has no note.
  Expr next = max(Expr(b, branch.getResult(0)), 1);
  return min(next, list.leading) +
         min(max(next - list.bandFirst, 0), list.band);
}

/// Sweeps those of `segments` that the list of `tile` has, into `partials`.
static void buildRun(DecodeOp op, const QueryTile &tile, const Views &views,
                     Interval<Expr> segments) {
  ImplicitLocOpBuilder &b = tile.b;
  DecodeSweep sweep(op, tile, views);
  SlottedSegments slotted(sweep);
  const SegmentList &list = slotted.list;
  Expr end = select(sweep.isAnyLive, list.leading + list.band, 0);
  Expr count = max(min(segments.end, end) - segments.begin, 0);
  Expr merged = select(equal(segments.begin, 0) & slotted.fits, count, 1);
  Expr logits =
      op.getSinkLogits() ? tile.loadSinkLogits() : Expr(kMinusInfinity);
  RunningAttention attention(tile, views);

  auto fillSlot = [&](Expr index, ArrayRef<Value>) {
    index = segments.begin + index;
    Merger merger(
        b, select(equal(index, 0), logits, tile.splat(1, kMinusInfinity)));
    auto add = [&](Expr offset, ArrayRef<Value> state) {
      return merger.add(state, attention.getSegment(slotted.sweep(
                                   attention, list.getSegment(index + offset),
                                   sweep.queries)));
    };
    Merger::State state =
        buildSteps(b, merged,
                   merger.start(Expr::constant(b, b.getI1Type(), 0),
                                tile.splat(tile.valueColumns, 0).get()),
                   add);
    Value next = list.getSegment(index + merged);
    attention.storeSegment(
        {{b, state[Merger::Shift]},
         {b, state[Merger::Total]},
         {b, state[Merger::FirstValue]}},
        op.getPartials(), sweep.rows.getSlot(list.getSegment(index)),
        Expr(b, arith::BitcastOp::create(b, b.getF32Type(), next)));
    return SmallVector<Value>();
  };
  buildSteps(b, min(count, count - merged + 1), {}, fillSlot);
}

std::pair<Expr, Expr> DecodeGrid::findSequence(Expr share) {
  enum : uint8_t { Low, High, Before };
  SmallVector<Value> start = {toI32(b, 0), batch, toI32(b, 0)};
  auto search = scf::WhileOp::create(
      b, ValueRange(start).getTypes(), start,
      [&](OpBuilder &, Location, ValueRange at) {
        scf::ConditionOp::create(b, Expr(b, at[Low]) + 1 < Expr(b, at[High]),
                                 at);
      },
      [&](OpBuilder &, Location, ValueRange at) {
        Expr low(b, at[Low]), high(b, at[High]), before(b, at[Before]);
        Expr middle = (low + high) / 2;
        Expr passed = before + countShares({low, middle});
        Expr isLater = passed <= share;
        scf::YieldOp::create(b, ValueRange{select(isLater, middle, low),
                                           select(isLater, high, middle),
                                           select(isLater, passed, before)});
      });
  return {{b, search.getResult(Low)}, {b, search.getResult(Before)}};
}

void DecodeGrid::buildForRuns() {
  // A run of more points than this could leave many blocks of a round idle.
  constexpr int64_t kFewPoints = 32, kRounds = 4;
  Expr points = max(teams * lanes, 1), zero = toI32(b, 0);
  Expr room(b, ConcurrencyOp::create(b));
  Expr runs =
      max(select(kFewPoints < points, room * kRounds, room) / points, 1);

  OpBuilder::InsertionGuard guard(b);
  GridOp grid = createGrid({runs, teams, toI32(b, lanes)});
  auto get = [&](unsigned dim) { return Expr(b, grid.getPoint()[dim]); };
  Expr all = countShares({zero, batch}), length = (all + runs - 1) / runs;
  Interval<Expr> run{get(0) * length, min((get(0) + 1) * length, all)};
  auto [first, firstShare] = findSequence(run.begin);

  auto visit = [&, first = first](Expr index, ArrayRef<Value> carried) {
    Expr sequence = first + index, begin(b, carried.front());
    auto branch = scf::IfOp::create(
        b, max(begin, run.begin) < run.end,
        [&](OpBuilder &, Location) {
          Expr end = begin + countShares(sequence);
          // The last share has any segments that were not counted.
          buildRun(op, getTile(grid, sequence, get(1), get(2)), views,
                   {max(run.begin - begin, 0),
                    select(run.end < end, run.end - begin, kMaxPosition)});
          scf::YieldOp::create(b, end.get());
        },
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, begin.get()); });
    return SmallVector<Value>(branch.getResults());
  };
  buildSteps(b, min(length, batch - first), firstShare.get(), visit);
}
