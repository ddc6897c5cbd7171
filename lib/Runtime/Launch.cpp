//===- Launch.cpp - Launching artifacts from C ----------------------------===//

#include "swa/Runtime/Launch.h"

#include "swa/Runtime/Program.h"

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

static Status load(std::string_view bytes, int ordinal, SwaProgram &program) {
  Artifact artifact;
  SWA_TRY(Artifact::read(bytes, artifact));
  const Device *device = nullptr;
  SWA_TRY(Device::get(ordinal, device));
  program.rules = std::move(artifact.rules);
  return Program::load(*device, std::move(artifact), program.kernels);
}

const char *swaLoadProgram(const void *artifact, size_t bytes, int device,
                           SwaProgram **program) {
  auto loaded = std::make_unique<SwaProgram>();
  const char *error = report(
      load({static_cast<const char *>(artifact), bytes}, device, *loaded));
  *program = error ? nullptr : loaded.release();
  return error;
}

const char *swaLaunch(const SwaProgram *program, const SwaArgument *arguments,
                      size_t count, void *stream) {
  if (const char *error = report(program->rules.check({arguments, count})))
    return error;
  return report(program->kernels->launch({arguments, count},
                                         static_cast<cuda::Stream>(stream)));
}

void swaUnloadProgram(SwaProgram *program) { delete program; }
