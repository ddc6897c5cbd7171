//===- AmpereModel.h - What a schedule costs without wgmma ------*- C++ -*-===//
//
// All sweeps are priced alike, by the instructions of a warp and by the waits
// that the others do not hide. The constants are about cycles of an H100,
// fitted to timings of 230 schedules.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_AMPEREMODEL_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_AMPEREMODEL_H

#include "CostModel.h"

namespace mlir::swa {

/// What a member takes and does under some schedule, with one stage of each
/// kind.
struct Estimate {
  /// Its own tiles' rows, and the bytes of each in shared memory.
  int64_t rows, ownRowBytes;
  /// For each row, the bytes of its sums, of the scores of the first step and
  /// of a later one, and of the left factors.
  int64_t sumBytes, firstScoreBytes, scoreBytes, leftBytes;
  /// Shared memory of the whole team: for each stage, and beside the stages.
  int64_t stageBytes, fixedBytes;
  /// The stages that a step fills, and those that it holds at once.
  int64_t stepStages, heldStages;
  /// At one point: steps, columns of scores, and columns that the team loads.
  SweepWork work;
  /// For each score, terms of products and other instructions.
  int64_t terms;
  double arithmetic;
  /// The bytes of a loaded column.
  int64_t columnBytes;
  /// The elements that it completes.
  int64_t results;
  /// How many points there are, if they are few.
  std::optional<int64_t> points = std::nullopt;
};

class AmpereModel {
public:
  AmpereModel(AttentionOpInterface op, const Chip &chip);

  Estimate estimateForward(const Schedule &s);
  Estimate estimateQueries(const Schedule &s);
  Estimate estimateKeys(const Schedule &s);
  Estimate estimatePairs(const Schedule &s);

  /// The stages that fit; perhaps none.
  int64_t countStages(const Schedule &s, const Estimate &e) const;
  int64_t countSpills(const Schedule &s, const Estimate &e) const;
  double getCycles(const Schedule &s, const Estimate &e) const;

protected:
  int64_t getReserve(const Schedule &s, const Estimate &e) const;

  mutable AttentionOpInterface op;
  const Chip &chip;
  HeadMask<int64_t> mask;
  int64_t dim, vDim, bytes;
  bool isWidened;
  /// Whether bounds or addresses differ from point to point or from step to
  /// step, and so take registers.
  bool holdsMoreScalars;
};

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_AMPEREMODEL_H
