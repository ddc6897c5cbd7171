//===- Program.cpp - Kernels loaded on a GPU ------------------------------===//

#include "swa/Runtime/Program.h"

using namespace swa;
using cuda::driver;

Status Program::load(const Device &device, const char *image, LaunchPlan plan,
                     std::unique_ptr<Program> &program) {
  std::unique_ptr<Program> loaded(new Program(device, std::move(plan)));
  SWA_TRY(device.setUp([&] {
    SWA_TRY(driver().loadModule(&loaded->module, image));
    for (const KernelLaunch &launch : loaded->plan) {
      cuda::Function &function = loaded->functions.emplace_back();
      SWA_TRY(driver().getFunction(&function, loaded->module,
                                   launch.kernel.c_str()));
      SWA_TRY(driver().setFunctionAttribute(
          function, cuda::kFunctionMaxDynamicSharedBytes, launch.sharedBytes));
    }
    return Status();
  }));
  program = std::move(loaded);
  return {};
}

Program::~Program() {
  // A failure means that the context is gone, and the module with it.
  if (module)
    (void)device.withContext([&] { return driver().unloadModule(module); });
}

Status Program::launch(std::span<const SwaArgument> arguments,
                       cuda::Stream stream) const {
  return device.withContext([&] {
    KernelParameters parameters;
    cuda::LaunchAttribute overlap{cuda::kLaunchProgrammaticSerialization, {1}};
    for (size_t index = 0; index < plan.size(); ++index) {
      const KernelLaunch &launch = plan[index];
      SWA_TRY(parameters.pack(launch, arguments, device));
      unsigned blocks =
          launch.blocksPerMultiprocessor * device.getMultiprocessors();
      cuda::LaunchConfig config{
          {blocks, 1, 1},     {launch.threads, 1, 1},
          launch.sharedBytes, stream,
          &overlap,           launch.overlapsPrevious ? 1u : 0u};
      SWA_TRY(driver().launch(&config, functions[index],
                              parameters.getAddresses(), nullptr));
    }
    return Status();
  });
}
