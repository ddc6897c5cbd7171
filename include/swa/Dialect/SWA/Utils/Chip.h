//===- Chip.h - What each supported GPU offers ------------------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_UTILS_CHIP_H
#define SWA_DIALECT_SWA_UTILS_CHIP_H

#include "mlir/IR/Location.h"

namespace mlir::swa {

inline constexpr int64_t kWarpThreads = 32;
inline constexpr int64_t kWarpgroupThreads = 128;
/// The rows of one warpgroup's matrix product.
inline constexpr int64_t kWarpgroupRows = 64;

struct Chip {
  StringRef name;
  /// The oldest PTX that has every instruction we use, as an LLVM feature.
  StringRef ptxFeature;
  /// Of the usual card. Only the cost model reads it.
  int64_t multiprocessors;
  /// What one block may use.
  int64_t sharedBytes, registers;

  /// Finds the chip, or reports at `loc` which ones there are.
  static FailureOr<Chip> get(StringRef name, Location loc);

  /// Registers per thread at the start of a block with `team` consumer
  /// warpgroups.
  int64_t getInitialRegisters(int64_t team) const;

  /// Registers per thread when one producer warpgroup gives up what it can to
  /// `team` consumer warpgroups.
  struct RegisterSplit {
    int64_t producer, consumer;
  };
  RegisterSplit splitRegisters(int64_t team) const;
};

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_CHIP_H
