//===- Artifact.h - Kernels and their plan as bytes -------------*- C++ -*-===//

#ifndef SWA_RUNTIME_ARTIFACT_H
#define SWA_RUNTIME_ARTIFACT_H

#include "swa/Runtime/ArgumentRules.h"
#include "swa/Runtime/LaunchPlan.h"
#include "swa/Runtime/Status.h"

#include <string_view>

namespace swa {

/// All that it takes to load a compiled function on a GPU.
struct Artifact {
  /// A cubin, or PTX.
  std::string image;
  LaunchPlan plan;
  ArgumentRules rules;

  /// The bytes carry the version of their format and a checksum.
  std::string write() const;
  static Status read(std::string_view bytes, Artifact &artifact);
};

} // namespace swa

#endif // SWA_RUNTIME_ARTIFACT_H
