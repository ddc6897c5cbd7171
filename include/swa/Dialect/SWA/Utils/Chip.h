//===- Chip.h - What each supported GPU offers ------------------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_UTILS_CHIP_H
#define SWA_DIALECT_SWA_UTILS_CHIP_H

#include "mlir/IR/Location.h"

#include <vector>

namespace mlir::swa {

inline constexpr int64_t kWarpThreads = 32;
inline constexpr int64_t kWarpgroupThreads = 128;
/// The rows of one warpgroup's matrix product.
inline constexpr int64_t kWarpgroupRows = 64;

/// How many of a tile's `columns` leave through a buffer at once.
inline int64_t countStoredColumns(int64_t columns) {
  return columns == 256 ? columns / 2 : columns;
}

struct Chip {
  StringRef name;
  /// The compute capability, times ten.
  int64_t capability;
  /// The oldest PTX that has every instruction we use, as an LLVM feature.
  StringRef ptxFeature;
  /// Of the usual card. Only the cost models read it.
  int64_t multiprocessors;
  /// What one block may use.
  int64_t sharedBytes, registers;

  /// Finds the chip, or reports at `loc` which ones there are.
  static FailureOr<Chip> get(StringRef name, Location loc);

  /// The chips whose kernels a device of this capability can run, the oldest
  /// first. The last suits it best.
  static std::vector<Chip> listFor(int64_t capability);

  /// Whether it has `wgmma` and the rest of what the Hopper lowering emits.
  /// Every chip has the instructions of the Ampere lowering.
  bool isHopper() const { return capability == 90; }
  bool convertsFP8() const { return capability >= 89; }

  /// What each of `blocks` that share a multiprocessor may use.
  int64_t getSharedBytes(int64_t blocks) const;

  /// Registers per thread, if `warpgroups` share a multiprocessor equally.
  int64_t getRegisters(int64_t warpgroups) const;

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
