//===- Matrices.h - Products, ldmatrix and stmatrix -------------*- C++ -*-===//
//
// Each function here acts for a whole warp, and is called by one lane inside
// `Thread::converge`.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_SIMULATOR_MATRICES_H
#define SWA_LIB_SIMULATOR_MATRICES_H

#include "Block.h"

#include <variant>

namespace mlir::swa::sim {

/// An `ldmatrix` or `stmatrix` of 8 x 8 matrices with 16-bit elements.
struct MatrixMove {
  Direction direction;
  unsigned matrices;
  bool transposed;
  Slot<uint64_t> rowAddress;
  /// One for each matrix.
  Slot<uint32_t> registers;
};

void moveMatrices(Thread &thread, const MatrixMove &move);

/// A `wgmma` of shape 64 x `columns` x 16.
struct Product {
  using Descriptor = Slot<uint64_t>;
  using Registers = Slot<uint32_t>;

  bool isBFloat;
  unsigned columns;
  std::variant<Descriptor, Registers> a;
  Descriptor b;
  bool isAMMajor, isBNMajor;
  std::optional<Slot<float>> addend;
  Slot<float> result;
};

/// Computes this warp's 16 rows at once. Nothing can tell: the buffers stay
/// owned, and the sums may not be read, until the wait for the product's group.
void multiply(Thread &thread, const Product &product);

/// An `mma.sync` of shape 16 x 8 x 16, or 16 x 8 x 8 in TF32.
struct WarpProduct {
  bool isTF32, isBFloat;
  Slot<uint32_t> a, b;
  Slot<float> addend, result;
};

void multiply(Thread &thread, const WarpProduct &product);

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_MATRICES_H
