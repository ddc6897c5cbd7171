//===- KernelParameters.cpp - From arguments to parameters ----------------===//

#include "swa/Runtime/KernelParameters.h"

#include "swa/Runtime/ArgumentRules.h"

#include <cstring>

using namespace swa;

/// The unit of addresses and strides of TMA and of `cp.async`, and TMA's bound
/// on a stride, in bytes.
static constexpr int64_t kAlignment = 16;
static constexpr int64_t kStrideLimit = int64_t{1} << 40;

Status swa::checkAddressable(const SwaArgument &array, unsigned innerDim) {
  if (isEmpty(array))
    return {};
  if (auto excess = reinterpret_cast<uintptr_t>(array.data) % kAlignment)
    return Status::error(
        "starts " + std::to_string(excess) +
        " bytes past a multiple of 16; kernels need an address "
        "that is a multiple of 16");
  for (unsigned dim = 0; dim < static_cast<unsigned>(array.rank); ++dim) {
    if (array.sizes[dim] == 1)
      continue;
    int64_t stride = array.strides[dim];
    auto refuse = [&](const char *need) {
      return Status::error("has stride " + std::to_string(stride) +
                           " along dimension " + std::to_string(dim) +
                           "; kernels need " + need);
    };
    if (dim == innerDim) {
      if (stride != 1)
        return refuse("stride 1 there");
    } else if (stride < 0 || stride >= kStrideLimit / array.elementBytes) {
      return refuse("a stride from 0 to below 2^40 bytes");
    } else if (stride * array.elementBytes % kAlignment != 0) {
      return refuse("a multiple of 16 bytes");
    }
  }
  return {};
}

/// Checks an array that `parameter` moves in chunks along its last dimension.
static Status checkChunks(const KernelParameter &parameter,
                          const SwaArgument &array) {
  Status status = checkAddressable(array, parameter.dims.back());
  return status.failed()
             ? Status::error("argument " + std::to_string(parameter.argument) +
                             " " + status.getMessage())
             : status;
}

static Status encodeTensorMap(const KernelParameter &parameter,
                              const SwaArgument &array,
                              const TensorMapEncoder &encoder, void *map) {
  SWA_TRY(checkChunks(parameter, array));
  bool empty = isEmpty(array);
  TensorView view{};
  view.data = empty ? encoder.getZeros() : array.data;
  view.elementBytes = array.elementBytes;
  view.rank = parameter.dims.size();
  view.swizzleBytes = parameter.swizzleBytes;
  for (unsigned inner = 0; inner < view.rank; ++inner) {
    unsigned outer = view.rank - 1 - inner, dim = parameter.dims[outer];
    view.box[inner] = parameter.box[outer];
    view.sizes[inner] = empty ? 1 : array.sizes[dim];
    // The stride of a single element is never used, and may be anything.
    view.strideBytes[inner] = view.sizes[inner] == 1
                                  ? kAlignment
                                  : array.strides[dim] * array.elementBytes;
  }
  view.strideBytes[0] = array.elementBytes;
  return encoder.encode(view, map);
}

Status KernelParameters::pack(const KernelLaunch &launch,
                              std::span<const SwaArgument> arguments,
                              const TensorMapEncoder &encoder) {
  using Kind = KernelParameter::Kind;
  // Tensor maps grow from the front and scalars from the back, so that neither
  // needs padding.
  size_t front = 0, back = kMaxBytes, count = 0;
  for (const KernelParameter &parameter : launch.parameters) {
    bool isMap = parameter.kind == Kind::TensorMap;
    if (back - front < (isMap ? kTensorMapBytes : kScalarBytes))
      return Status::error("the parameters of '" + launch.kernel +
                           "' take more than 4096 bytes");
    void *slot = isMap ? &values[std::exchange(front, front + kTensorMapBytes)]
                       : &values[back -= kScalarBytes];
    addresses[count++] = slot;
    auto store = [&](auto value) {
      std::memcpy(slot, static_cast<const void *>(&value), sizeof value);
    };

    const SwaArgument &argument = arguments[parameter.argument];
    switch (parameter.kind) {
    case Kind::Integer:
      store(argument.integer);
      break;
    case Kind::Float:
      store(argument.real);
      break;
    case Kind::Pointer:
      if (!parameter.dims.empty())
        SWA_TRY(checkChunks(parameter, argument));
      store(argument.data);
      break;
    case Kind::Size:
      store(static_cast<int32_t>(argument.sizes[parameter.dims[0]]));
      break;
    case Kind::Stride:
      store(argument.strides[parameter.dims[0]]);
      break;
    case Kind::TensorMap:
      SWA_TRY(encodeTensorMap(parameter, argument, encoder, slot));
      break;
    }
  }
  return {};
}
