//===- Staging.h - Launching on arrays in host memory -----------*- C++ -*-===//

#ifndef SWA_RUNTIME_STAGING_H
#define SWA_RUNTIME_STAGING_H

#include "swa/Runtime/Program.h"

namespace swa {

/// Runs `program` on the default stream, and waits for it. Arrays in host
/// memory are copied to the device, and the outputs among them back.
/// `arguments` must fit `rules`.
Status runStaged(const Program &program, const ArgumentRules &rules,
                 std::span<const SwaArgument> arguments);

} // namespace swa

#endif // SWA_RUNTIME_STAGING_H
