/*===- Compile.h - From MLIR text to an artifact ------------------*- C -*-===*/

#ifndef SWA_CAPI_COMPILE_H
#define SWA_CAPI_COMPILE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Receives bytes that last only until it returns. */
typedef void (*SwaSink)(const char *data, size_t bytes, void *user);

#pragma GCC visibility push(default)

/* Compiles the function `entry` of `source`, MLIR text or bytecode, for `chip`.
 * On success `sink` gets an artifact for `swaLoadProgram`, and on failure the
 * diagnostics. The library has an MLIR of its own, so the caller's may be of
 * any version. */
bool swaCompileArtifact(const char *source, size_t bytes, const char *entry,
                        const char *chip, SwaSink sink, void *user);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* SWA_CAPI_COMPILE_H */
