//===- Registration.h - Dialects and passes of the compiler -----*- C++ -*-===//

#ifndef SWA_COMPILER_REGISTRATION_H
#define SWA_COMPILER_REGISTRATION_H

namespace mlir {
class DialectRegistry;

namespace swa {

/// Adds every dialect and extension that the pipelines read or produce.
void registerDialects(DialectRegistry &registry);

/// Makes the passes and pipelines available by name.
void registerPasses();

} // namespace swa
} // namespace mlir

#endif // SWA_COMPILER_REGISTRATION_H
