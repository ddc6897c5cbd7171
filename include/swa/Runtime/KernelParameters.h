//===- KernelParameters.h - From arguments to parameters --------*- C++ -*-===//
//
// The GPU launcher and the simulator pack parameters with this one piece of
// code. They differ only in the 128 bytes that stand for a tensor map.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_RUNTIME_KERNELPARAMETERS_H
#define SWA_RUNTIME_KERNELPARAMETERS_H

#include "swa/Runtime/Argument.h"
#include "swa/Runtime/LaunchPlan.h"
#include "swa/Runtime/Status.h"

#include <array>
#include <cstddef>
#include <span>

namespace swa {

inline constexpr size_t kTensorMapBytes = 128;

/// A view that TMA can address. Dimensions are innermost first, as in the
/// driver's API and in the coordinates of `cp.async.bulk.tensor`.
struct TensorView {
  /// Aligned to 16 bytes.
  void *data;
  unsigned elementBytes;
  unsigned rank;
  /// At least 1.
  std::array<uint64_t, SWA_MAX_RANK> sizes;
  /// The first is `elementBytes`; the others are multiples of 16, or 0.
  std::array<uint64_t, SWA_MAX_RANK> strideBytes;
  std::array<uint32_t, SWA_MAX_RANK> box;
  unsigned swizzleBytes;
};

/// Makes the tensor maps of one target.
class TensorMapEncoder {
public:
  virtual ~TensorMapEncoder() = default;

  /// Writes the `kTensorMapBytes` at `map`, which is aligned to their size.
  virtual Status encode(const TensorView &view, void *map) const = 0;

  /// Sixteen aligned bytes of zeros in the target's memory. A tensor map cannot
  /// be empty, so an empty array becomes the one element at this address.
  virtual void *getZeros() const = 0;
};

/// Says why TMA cannot address `array`, whose contiguous dimension is
/// `innerDim`. The message continues a sentence that starts with its name.
Status checkAddressable(const SwaArgument &array, unsigned innerDim);

/// The parameter values of one launch. They live in this object, so packing
/// them allocates nothing.
class KernelParameters {
public:
  KernelParameters() = default;
  KernelParameters(const KernelParameters &) = delete;
  KernelParameters &operator=(const KernelParameters &) = delete;

  /// `arguments` must fit the signature of the function that `launch` is from.
  Status pack(const KernelLaunch &launch,
              std::span<const SwaArgument> arguments,
              const TensorMapEncoder &encoder);

  /// The address of each parameter's value, as `cuLaunchKernel` and the packed
  /// interface of `mlir::ExecutionEngine` take them.
  void **getAddresses() { return addresses.data(); }

private:
  /// What every chip and driver can pass to a kernel.
  static constexpr size_t kMaxBytes = 4096;
  static constexpr size_t kScalarBytes = 8;

  alignas(kTensorMapBytes) std::array<std::byte, kMaxBytes> values;
  std::array<void *, kMaxBytes / kScalarBytes> addresses;
};

} // namespace swa

#endif // SWA_RUNTIME_KERNELPARAMETERS_H
