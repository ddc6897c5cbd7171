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
/// Of an H100, for choices that are made without a chip.
inline constexpr int64_t kMultiprocessors = 132;
/// The most columns of one `wgmma`.
inline constexpr int64_t kWgmmaColumns = 256;
/// The widest sums that leave a member of Hopper registers for its scores.
inline constexpr int64_t kMaxSumColumns = 352;
/// The columns of 16 bits in the widest panel of a buffer.
inline constexpr int64_t kPanelColumns = 64;
/// And those in a sector of global memory.
inline constexpr int64_t kSectorColumns = 16;

inline int64_t roundUpToPanels(int64_t columns) {
  return (columns + kPanelColumns - 1) / kPanelColumns * kPanelColumns;
}

/// The columns of a buffer for so many of 16 bits. Panels of 16 would be slow
/// to copy, so such rows rather end inside a panel of 64.
inline int64_t countBufferColumns(int64_t columns) {
  return columns % 32 == 16 && columns > 16 ? roundUpToPanels(columns)
                                            : columns;
}

/// The fewest columns that hold `size`, and whose buffer has the widest panels.
inline int64_t fitToPanels(int64_t size) {
  int64_t columns = (size + 15) / 16 * 16;
  while (countBufferColumns(columns) % kPanelColumns != 0)
    columns += 16;
  return columns;
}

/// Whether `part` columns of a buffer for `whole` can be a buffer themselves.
inline bool takesWholePanels(int64_t part, int64_t whole) {
  return part <= whole && part % kPanelColumns == 0 &&
         countBufferColumns(whole) % kPanelColumns == 0;
}

/// How many of a tile's `columns` leave through a buffer at once.
inline int64_t countStoredColumns(int64_t columns) {
  return columns == 256 ? columns / 2 : countBufferColumns(columns);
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

  /// Registers per thread at the start of each of `blocks` that have `team`
  /// consumer warpgroups, and `helpers` for the producers.
  int64_t getInitialRegisters(int64_t team, int64_t helpers = 1,
                              int64_t blocks = 1) const;

  /// The most columns of a product in such a block. ptxas must fit each
  /// instruction in the registers that a thread starts with.
  int64_t getWidestProduct(int64_t team, int64_t helpers, int64_t blocks) const;

  /// Registers per thread when the producers give up what they can.
  struct RegisterSplit {
    int64_t producer, consumer;
  };
  RegisterSplit splitRegisters(int64_t team, int64_t helpers = 1,
                               int64_t blocks = 1) const;
};

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_CHIP_H
