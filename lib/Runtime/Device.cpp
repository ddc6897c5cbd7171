//===- Device.cpp - A GPU and its primary context -------------------------===//

#include "swa/Runtime/Device.h"

#include <bit>
#include <map>
#include <memory>
#include <mutex>

using namespace swa;
using cuda::driver;

/// The version of CUDA whose cubins we load, as `cuDriverGetVersion` counts.
static constexpr int kOldestDriver = 13000;

Status Device::get(int ordinal, const Device *&device) {
  SWA_TRY(cuda::openDriver());
  static std::mutex mutex;
  // Never destroyed: programs may outlive the destructors of statics.
  static auto &devices = *new std::map<int, std::unique_ptr<Device>>;
  std::scoped_lock lock(mutex);
  std::unique_ptr<Device> &known = devices[ordinal];
  if (!known) {
    std::unique_ptr<Device> opened(new Device);
    SWA_TRY(opened->open(ordinal));
    known = std::move(opened);
  }
  device = known.get();
  return {};
}

/// Allocates `bytes` of zeros without touching any stream of the caller.
static Status allocateZeros(void *&data, size_t bytes) {
  cuda::Stream stream = nullptr;
  SWA_TRY(driver().allocate(&data, bytes));
  SWA_TRY(driver().createStream(&stream, cuda::kStreamNonBlocking));
  SWA_TRY(driver().fill(data, 0, bytes, stream));
  SWA_TRY(driver().synchronize(stream));
  return driver().destroyStream(stream);
}

Status Device::open(int ordinal) {
  int version = 0;
  SWA_TRY(driver().getVersion(&version));
  if (version < kOldestDriver)
    return Status::error("the CUDA driver supports CUDA " +
                         std::to_string(version / 1000) + "." +
                         std::to_string(version % 1000 / 10) +
                         "; expected 13.0 or later (driver 580)");

  int handle = 0, major = 0, minor = 0;
  SWA_TRY(driver().getDevice(&handle, ordinal));
  for (auto [value, attribute] :
       {std::pair{&multiprocessors, cuda::kDeviceMultiprocessors},
        {&l2Bytes, cuda::kDeviceL2Bytes},
        {&major, cuda::kDeviceCapabilityMajor},
        {&minor, cuda::kDeviceCapabilityMinor}})
    SWA_TRY(driver().getDeviceAttribute(value, attribute, handle));
  capability = major * 10 + minor;

  std::array<char, 256> text{};
  SWA_TRY(driver().getDeviceName(text.data(), text.size() - 1, handle));
  name = text.data();

  SWA_TRY(driver().retainContext(&context, handle));
  return setUp([&] { return allocateZeros(zeros, kTensorMapBytes); });
}

Status Device::encode(const TensorView &view, void *map) const {
  // The driver's codes. TMA may add elements of four bytes, which are f32. It
  // only moves the others, as unsigned integers: 0 and 1 stand for 1 and 2
  // bytes.
  constexpr int kF32 = 7;
  int type = view.elementBytes == 4 ? kF32 : view.elementBytes / 2;
  // 1, 2 and 3 stand for 32, 64 and 128 bytes.
  int swizzle = std::bit_width(view.swizzleBytes / 32);
  constexpr int kNoInterleave = 0, kFillZeros = 0;
  constexpr std::array<uint32_t, SWA_MAX_RANK> kEveryElement{1, 1, 1, 1, 1};
  // 2 and 3 have the L2 cache fetch 128 and 256 bytes at once. More than a row
  // would be another head's.
  int promotion = view.sizes[0] * view.elementBytes % 256 == 0 ? 3 : 2;
  return driver().encodeTensorMap(
      map, type, view.rank, view.data, view.sizes.data(), &view.strideBytes[1],
      view.box.data(), kEveryElement.data(), kNoInterleave, swizzle, promotion,
      kFillZeros);
}
