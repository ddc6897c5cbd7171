/*===- Launch.h - Launching artifacts from C ----------------------*- C -*-===*\
|*                                                                            *|
|* The interface of libSWARuntime, which links neither LLVM nor CUDA. It      *|
|* opens the driver when the first program is loaded.                         *|
|*                                                                            *|
|* A function returns NULL, or else a message that says what went wrong and   *|
|* that lasts until the thread's next call.                                   *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef SWA_RUNTIME_LAUNCH_H
#define SWA_RUNTIME_LAUNCH_H

#include "swa/Runtime/Argument.h"

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct SwaProgram SwaProgram;

#pragma GCC visibility push(default)

/* Loads what `swa-compile --emit=artifact` wrote into the primary context of
 * the CUDA device `device`. An artifact is code: its checksum finds damage, and
 * is no reason to trust a stranger's. */
const char *swaLoadProgram(const void *artifact, size_t bytes, int device,
                           SwaProgram **program);

/* Checks `arguments` against the function's signature, and enqueues its kernels
 * on `stream`, a `CUstream` or `cudaStream_t`. It neither allocates nor waits,
 * and several threads may call it at once. */
const char *swaLaunch(const SwaProgram *program, const SwaArgument *arguments,
                      size_t count, void *stream);

/* No launch of `program`, which may be NULL, may still be running. */
void swaUnloadProgram(SwaProgram *program);

/* What the host code of `swa-opt --swa-lower-to-gpu` calls. It runs the plan of
 * `artifact` with the kernels of `ptx` on device 0, and waits. Arrays in host
 * memory are copied there, and outputs back. `*slot` starts as NULL and keeps
 * the loaded program. After a failure, the thread's calls do nothing until it
 * has called `swaTakeError`. */
void swaRunKernels(SwaProgram **slot, const char *ptx, const void *artifact,
                   size_t bytes, const SwaArgument *arguments);

/* Reports and forgets that failure. One that is never taken is printed when the
 * thread ends. */
const char *swaTakeError(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* SWA_RUNTIME_LAUNCH_H */
