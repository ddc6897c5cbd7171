//===- TensorCopy.h - The tensor memory accelerator -------------*- C++ -*-===//

#ifndef SWA_LIB_SIMULATOR_TENSORCOPY_H
#define SWA_LIB_SIMULATOR_TENSORCOPY_H

#include "Block.h"
#include "swa/Runtime/KernelParameters.h"

namespace mlir::swa::sim {

/// Encodes tensor maps for the model, and refuses those that the driver would.
class SimulatedEncoder final : public ::swa::TensorMapEncoder {
public:
  ::swa::Status encode(const ::swa::TensorView &view, void *map) const override;
  void *getZeros() const override { return getZerosArray().data; }

  /// What stands in for empty arrays, which is global memory too.
  static SwaArgument getZerosArray();
};

/// A box of a tensor, by the coordinates of its first element, innermost first.
struct Box {
  uint64_t tensorMap;
  llvm::SmallVector<int32_t, SWA_MAX_RANK> coordinates;
};

void loadBox(Thread &thread, const Box &box, uint64_t sharedAddress,
             MemoryBarrier &barrier);
/// With `adds`, adds f32 to what the tensor holds.
void storeBox(Thread &thread, const Box &box, uint64_t sharedAddress,
              bool adds);
void prefetchBox(Thread &thread, const Box &box);

void commitStores(Thread &thread);
/// Completes all but the last `pending` groups of this thread's stores.
void waitForStores(Thread &thread, uint32_t pending);

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_TENSORCOPY_H
