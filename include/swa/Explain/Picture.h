//===- Picture.h - The mask and its tiles, drawn ----------------*- C++ -*-===//

#ifndef SWA_EXPLAIN_PICTURE_H
#define SWA_EXPLAIN_PICTURE_H

#include "swa/Dialect/SWA/IR/SWA.h"

namespace mlir::swa {

/// The sequence to draw. Its numbers mean what the op's operands do.
struct PictureSizes {
  int64_t qLen, kvLen;
  std::optional<int64_t> qStart = std::nullopt;
  int64_t kvFirst = 0, anchors = 0;
};

struct Picture {
  std::string svg;
  /// The share of the computed scores that no query sees, over all heads.
  double wastedShare;
};

/// Draws the keys that each query sees and the tiles that cover them: the whole
/// sequence, and its last queries enlarged. `op` has a complete schedule.
FailureOr<Picture> drawTiles(AttentionOp op, const PictureSizes &sizes);

/// A length at which `mask` shows all of its parts: the window has left the
/// sink tokens behind and passed once more, and the last tile is ragged.
int64_t getTellingLength(MaskAttr mask);

} // namespace mlir::swa

#endif // SWA_EXPLAIN_PICTURE_H
