//===- PairedGradients.cpp - dk and dv of wide heads in one sweep ---------===//
//
// Above head size 128, a member's registers hold `dk` or `dv` but not both. Two
// members then share one tile of keys, and make two products each:
//
//     member 0    s^T = k q^T        dv += p^T d_out
//                          \ p
//     member 1    dp^T = v d_out^T   dk += ds^T q
//
//===----------------------------------------------------------------------===//

#include "QuerySweep.h"
#include "ScalarProgram.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::swa;

void swa::buildPairedSweep(const KeySet &set, const Schedule &schedule,
                           Expr first, Expr member) {
  const Backward &pass = set.pass;
  ImplicitLocOpBuilder &b = pass.b;
  int64_t height = schedule.keyTile, columns = getColumns(pass.op, DK);
  Type element = pass.q.getElementType();
  RowBox box = set.getKeyBox(first, height);
  Value k = pass.k.load(b, box, height, columns);
  Value v = pass.v.load(b, box, height, columns);
  KeyStep keys(set, schedule, first, k, v, /*sumsRows=*/false);

  using Tiles = SmallVector<Value>;
  auto byMember = [&](function_ref<Tiles()> forValues,
                      function_ref<Tiles()> forKeys) {
    return scf::IfOp::create(
               b, equal(member, 0),
               [&](OpBuilder &, Location) {
                 scf::YieldOp::create(b, forValues());
               },
               [&](OpBuilder &, Location) {
                 scf::YieldOp::create(b, forKeys());
               })
        .getResults();
  };
  auto step = [&](const KeyStep::Queries &queries,
                  ArrayRef<Value> sum) -> Tiles {
    // What a member keeps, and what it passes on.
    ValueRange made = byMember(
        [&]() -> Tiles {
          ScoreGradient::Weights weights =
              keys.getWeights(keys.startScores(queries), queries);
          return {weights.p, weights.getSlopes().to(element)};
        },
        [&]() -> Tiles {
          return {keys.getDifferences(keys.startDifferences(queries)),
                  pass.getZeros(height, schedule.queryTile).to(element)};
        });
    Expr kept(b, made[0]), passed = stackTiles(b, schedule.team, made[1]);
    return byMember(
        [&]() -> Tiles {
          return {multiplyAdd(b, kept.to(element), queries.dOut, sum.front())};
        },
        [&]() -> Tiles {
          Expr ds =
              kept *
              takeRows(b, passed, pass.getI32(0), height).to(b.getF32Type());
          return {multiplyAdd(b, ds.to(element), queries.q, sum.front())};
        });
  };
  Schedule alone = schedule;
  alone.team = 1;
  Value sum = sweepQueries(set, alone, keys, first,
                           getBandTiles(set, alone, first, pass.getI32(0)),
                           getEmptySum(pass, schedule, DK), step)
                  .front();
  sum = clearUnseen(set, first, sum).front();
  for (auto [holder, which] : {std::pair{0, DV}, {1, DK}})
    buildGuarded(b, equal(member, holder), [&, which = which] {
      set.store(which, first, keys.scale(which, sum));
    });
}
