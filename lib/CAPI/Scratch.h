//===- Scratch.h - The optional scratch that speeds a call up ---*- C++ -*-===//

#ifndef SWA_LIB_CAPI_SCRATCH_H
#define SWA_LIB_CAPI_SCRATCH_H

#include "Call.h"

namespace mlir::swa {

/// Answers from the sizes of a call, which need not have been checked.
class ScratchChoice {
public:
  ScratchChoice(const Call &call, const Target &target);

  /// The `segments` of `partials`; 0 for none.
  int64_t countSegments() const;
  /// Whether the forward pass gains from a `counter`.
  bool takesCounter() const;
  /// For the gradients of a call of attention.
  SwaBackwardScratch chooseForBackward() const;

private:
  /// Whether the work is too uneven for fixed shares.
  bool isUneven() const;
  bool takesOneSweep() const;
  int64_t countChunks(bool runsBesideBand) const;
  int64_t countParts(bool hasOneSweep) const;

  const Call &call;
  bool isGPU, isHopper, isPacked;
  HeadMask<int64_t> mask;
  int64_t batch, kvHeads, group, dim, vDim;
  /// The length of `q`, that of one sequence, and the rows of all heads.
  int64_t qLength, queries, rows;
  /// Sink tokens and anchors.
  int64_t sharedKeys;
};

} // namespace mlir::swa

#endif // SWA_LIB_CAPI_SCRATCH_H
