//===- Gradients.h - The tile programs of the backward pass -----*- C++ -*-===//
//
// Every sum has a fixed order. With `sweeps = two`:
//
//   1. A grid over the queries sweeps the keys as the forward pass does. It
//      sums `dq`, and leaves each row's statistics in `row_stats`.
//   2. A grid over the keys sweeps the queries that see them, of all heads of
//      the group, and sums `dk` and `dv`. With `band_sums` it leaves them in
//      parts, which a further grid adds.
//   3. Every query sees the sink tokens and the anchors. The program of step 2
//      sums their gradients over chunks of queries, and a grid adds the chunks.
//   4. Two small grids add up the rows' gradients of the sink logits.
//
// A single sweep sums `dq` in step 2, and leaves at most the statistics to
// step 1. With `samples`, steps 1 to 3 of two sweeps follow it, for the heads
// whose `delta` was too coarse.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_GRADIENTS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_GRADIENTS_H

#include "KeySweep.h"

#include "swa/Dialect/SWA/Transforms/BackwardSchedule.h"

namespace mlir::swa {

/// The op, and views of its arrays.
struct Backward : Views {
  Backward(ImplicitLocOpBuilder &b, AttentionBackwardOp op);

  Expr getI32(int64_t value) const {
    return Expr::constant(b, b.getI32Type(), value);
  }
  Expr getZeros(int64_t rows, int64_t columns) const {
    return Expr::constant(
        b, RankedTensorType::get({rows, columns}, b.getF32Type()), 0);
  }

  /// When redoing, has the rest of a point run only if `samples` doubts the
  /// gradients of `kvHead`.
  void skipUnlessDue(Expr kvHead) const;

  ImplicitLocOpBuilder &b;
  mutable AttentionBackwardOp op;
  RowArray dOut, dLse, dq, dk, dv, dkAnchor, dvAnchor;
  RowArray rowStats, keySums, bandSums, logitSums, dqSums, samples;
  /// Whether the grids being built follow a single sweep.
  bool isRedo = false;
};

/// The arithmetic between the products, for tiles of either orientation.
class ScoreGradient {
public:
  ScoreGradient(const Backward &pass, Expr kvHead, bool isAnchor);

  struct Weights {
    /// The weights times the derivative of the cap: the factors of `ds`.
    Expr getSlopes() const { return slope ? p * *slope : p; }

    Expr p;
    std::optional<Expr> slope;
  };
  /// From the products of queries and keys, which hold the stored shift unless
  /// `shift` is given. `mask` hides and bounds the exponents.
  Weights getWeights(Expr products, std::optional<Expr> shift,
                     function_ref<Expr(Expr)> mask) const;

  /// `dp - delta`, from the products of `d_out` and values, which hold `-delta`
  /// unless that is given.
  Expr getDifferences(Expr products, std::optional<Expr> minusDelta) const;

  /// f32 scalars: the factors of the stored keys and values.
  Expr kScale, vScale;

private:
  mutable AttentionBackwardOp op;
};

/// Writes `row_stats`.
void buildStatistics(const Backward &pass, const Schedule &schedule);

/// The two sweeps. The first also writes `row_stats`.
void buildQueryGradients(const Backward &pass, const Schedule &schedule);
void buildKeyGradients(const Backward &pass, const Schedule &schedule);
void buildPairedGradients(const Backward &pass, const Schedule &schedule);

/// Adds the parts that the sweep over the keys has left in `band_sums`.
void buildBandSums(const Backward &pass, const Schedule &schedule);

/// The single sweeps. The ordered one needs its `turns` cleared first. It
/// leaves `dq_sums`, which a further grid rounds to `dq` after adding the
/// shares of sink tokens and anchors.
void buildSlidingGradients(const Backward &pass, const Schedule &schedule);
void buildTurnReset(const Backward &pass, const Schedule &schedule);
void buildOrderedGradients(const Backward &pass, const Schedule &schedule);
void buildQuerySums(const Backward &pass, const Schedule &schedule);

/// Measure in `samples` what the rounding of `out` costs some rows, and judge
/// each head by its rows.
void buildSamples(const Backward &pass, const Schedule &queries);
void buildSampleSums(const Backward &pass);

/// Sum the gradients of sink tokens and anchors over each chunk of queries, and
/// add the chunks.
void buildSharedKeyChunks(const Backward &pass, const Schedule &schedule);
void buildSharedKeySums(const Backward &pass, const Schedule &schedule);

void buildLogitGradients(const Backward &pass, const Schedule &schedule);

/// Replaces `op` with the grids of all steps.
LogicalResult tileBackward(AttentionBackwardOp op);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_GRADIENTS_H
