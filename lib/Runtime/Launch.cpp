//===- Launch.cpp - Launching artifacts from C ----------------------------===//

#include "swa/Runtime/Launch.h"

#include "swa/Runtime/Staging.h"

#include <cstdio>
#include <mutex>

using namespace swa;

struct SwaProgram {
  ArgumentRules rules;
  std::unique_ptr<Program> kernels;
};

static const char *report(const Status &status) {
  if (!status.failed())
    return nullptr;
  static thread_local std::string message;
  message = status.getMessage();
  return message.c_str();
}

/// Without an `image`, it takes the artifact's own.
static Status load(std::string_view bytes, const char *image, int ordinal,
                   SwaProgram *&program) {
  Artifact artifact;
  SWA_TRY(Artifact::read(bytes, artifact));
  const Device *device = nullptr;
  SWA_TRY(Device::get(ordinal, device));
  std::unique_ptr<Program> kernels;
  SWA_TRY(Program::load(*device, image ? image : artifact.image.c_str(),
                        std::move(artifact.plan), kernels));
  program = new SwaProgram{std::move(artifact.rules), std::move(kernels)};
  return {};
}

const char *swaLoadProgram(const void *artifact, size_t bytes, int device,
                           SwaProgram **program) {
  *program = nullptr;
  return report(load({static_cast<const char *>(artifact), bytes}, nullptr,
                     device, *program));
}

const char *swaLaunch(const SwaProgram *program, const SwaArgument *arguments,
                      size_t count, void *stream) {
  if (const char *error = report(program->rules.check({arguments, count})))
    return error;
  return report(program->kernels->launch({arguments, count},
                                         static_cast<cuda::Stream>(stream)));
}

void swaUnloadProgram(SwaProgram *program) { delete program; }

/// The first failure of this thread's host code.
static Status &getFailure() {
  struct Failure {
    ~Failure() {
      if (status.failed())
        std::fprintf(stderr, "swa: error: %s\n", status.getMessage().c_str());
    }
    Status status;
  };
  static thread_local Failure failure;
  return failure.status;
}

static Status runKernels(SwaProgram *&program, const char *ptx,
                         std::string_view artifact, const SwaArgument *first) {
  {
    static std::mutex mutex;
    std::scoped_lock lock(mutex);
    if (!program)
      SWA_TRY(load(artifact, ptx, 0, program));
  }
  std::span arguments(first, program->rules.arguments.size());
  SWA_TRY(program->rules.check(arguments));
  return runStaged(*program->kernels, program->rules, arguments);
}

void swaRunKernels(SwaProgram **slot, const char *ptx, const void *artifact,
                   size_t bytes, const SwaArgument *arguments) {
  if (Status &failure = getFailure(); !failure.failed())
    failure = runKernels(
        *slot, ptx, {static_cast<const char *>(artifact), bytes}, arguments);
}

const char *swaTakeError() { return report(std::exchange(getFailure(), {})); }
