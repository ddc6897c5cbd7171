//===- KeyGradients.h - What the grids for dk and dv share ------*- C++ -*-===//

#ifndef SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYGRADIENTS_H
#define SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYGRADIENTS_H

#include "KeyStep.h"

namespace mlir::swa {

/// What each sweep over the queries sums.
SmallVector<KeyGradients, 2> splitGradients(const Backward &pass,
                                            const Schedule &schedule);

/// A tile of keys in an array that has a partial sum for each of `count` chunks
/// of the queries.
struct ChunkSums {
  const RowArray &array;
  Expr count;
  int64_t rows, columns;
  function_ref<RowBox(Expr chunk, KeyGradient which)> getBox;
};

/// Adds the chunks of `dk` and of `dv` in order, `perStep` in flight at a time.
SmallVector<Value> addChunks(const Backward &pass, const ChunkSums &chunks,
                             int64_t perStep);

} // namespace mlir::swa

#endif // SWA_LIB_DIALECT_SWA_TRANSFORMS_KEYGRADIENTS_H
