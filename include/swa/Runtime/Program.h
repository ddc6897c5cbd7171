//===- Program.h - Kernels loaded on a GPU ----------------------*- C++ -*-===//

#ifndef SWA_RUNTIME_PROGRAM_H
#define SWA_RUNTIME_PROGRAM_H

#include "swa/Runtime/Artifact.h"
#include "swa/Runtime/Device.h"

#include <memory>

namespace swa {

/// The kernels of one compiled function, loaded on one device.
class Program {
public:
  /// `image` is a cubin, or PTX that ends in a null.
  static Status load(const Device &device, const char *image, LaunchPlan plan,
                     std::unique_ptr<Program> &program);

  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;
  ~Program();

  /// Enqueues the plan on `stream`. It neither allocates nor synchronizes, so a
  /// graph can capture it, and several threads may call it at once.
  Status launch(std::span<const SwaArgument> arguments,
                cuda::Stream stream) const;

  const Device &getDevice() const { return device; }

private:
  Program(const Device &device, LaunchPlan plan)
      : device(device), plan(std::move(plan)) {}

  const Device &device;
  LaunchPlan plan;
  cuda::Module module = nullptr;
  /// One for each launch of the plan.
  std::vector<cuda::Function> functions;
};

} // namespace swa

#endif // SWA_RUNTIME_PROGRAM_H
