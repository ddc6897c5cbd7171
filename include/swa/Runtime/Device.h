//===- Device.h - A GPU and its primary context -----------------*- C++ -*-===//

#ifndef SWA_RUNTIME_DEVICE_H
#define SWA_RUNTIME_DEVICE_H

#include "swa/Runtime/Driver.h"
#include "swa/Runtime/KernelParameters.h"

namespace swa {

/// A GPU. Its context is the primary one, which the CUDA runtime and so every
/// framework uses too: their pointers and streams are valid here.
class Device final : public TensorMapEncoder {
public:
  /// Finds the device, opening it on first use. It lasts as long as the
  /// process.
  static Status get(int ordinal, const Device *&device);

  const std::string &getName() const { return name; }
  /// The compute capability, times ten.
  int getCapability() const { return capability; }
  unsigned getMultiprocessors() const { return multiprocessors; }
  size_t getL2Bytes() const { return l2Bytes; }

  Status encode(const TensorView &view, void *map) const override;
  void *getZeros() const override { return zeros; }

  /// Returns `body()`, called with the device's context current. The thread
  /// then gets back the context that it had.
  template <typename Body>
  Status withContext(Body &&body) const {
    cuda::Context previous = nullptr;
    SWA_TRY(cuda::driver().getContext(&previous));
    if (previous == context)
      return body();
    SWA_TRY(cuda::driver().setContext(context));
    Status status = body();
    Status restored = cuda::driver().setContext(previous);
    return status.failed() ? status : restored;
  }

  /// Like `withContext`, for work done once. It may allocate and load modules
  /// even while the caller is capturing a graph.
  template <typename Body>
  Status setUp(Body &&body) const {
    return withContext([&] {
      int mode = cuda::kCaptureRelaxed;
      SWA_TRY(cuda::driver().exchangeCaptureMode(&mode));
      Status status = body();
      Status restored = cuda::driver().exchangeCaptureMode(&mode);
      return status.failed() ? status : restored;
    });
  }

private:
  Device() = default;
  Status open(int ordinal);

  cuda::Context context = nullptr;
  std::string name;
  int capability = 0, multiprocessors = 0, l2Bytes = 0;
  void *zeros = nullptr;
};

} // namespace swa

#endif // SWA_RUNTIME_DEVICE_H
