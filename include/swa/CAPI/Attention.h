/*===- Attention.h - Attention, compiled on first use -------------*- C -*-===*\
|*                                                                            *|
|* What the Python package binds. A call names its operands and options. The  *|
|* library checks them, finds or compiles the kernel for their kind, and runs *|
|* it. Any thread may call at any time.                                       *|
|*                                                                            *|
\*===----------------------------------------------------------------------===*/

#ifndef SWA_CAPI_ATTENTION_H
#define SWA_CAPI_ATTENTION_H

#include "swa/Runtime/Argument.h"

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum SwaStatus {
  SwaOk,
  /* The text names the argument, what it was and what is allowed. */
  SwaInvalidArgument,
  /* The target cannot address some arrays, and nothing has run. The text lists
   * their names, with spaces between. It can address any array that is
   * row-major and whose rows start at multiples of 16 bytes. */
  SwaNeedsCopy,
  /* The assembler, the driver or the compiler failed. The text says how. */
  SwaFailure,
} SwaStatus;

/* The operands of the whole ops. */
typedef enum SwaRole {
  SwaQ,
  SwaK,
  SwaV,
  SwaQStart,
  SwaKvLen,
  SwaKvFirst,
  SwaCuSeqlensQ,
  SwaCuSeqlensK,
  SwaSinkLogits,
  SwaKAnchor,
  SwaVAnchor,
  SwaKScale,
  SwaVScale,
  SwaOut,
  SwaLse,
  SwaPageTable,
  SwaPositions,
  SwaCommitted,
  SwaAncestors,
  SwaPartials,
  SwaKCache,
  SwaVCache,
  SwaDOut,
  SwaDLse,
  SwaDq,
  SwaDk,
  SwaDv,
  SwaDSinkLogits,
  SwaDkAnchor,
  SwaDvAnchor,
  SwaRowStats,
  SwaKeySums,
  SwaLogitSums,
  SwaDqSums,
  SwaTurns,
  SwaBandSums,
  SwaCounter,
  SwaSamples,
  SwaNumRoles,
} SwaRole;

enum { SwaHost = -1 };

typedef struct SwaOperand {
  /* `elementBytes` is not read. */
  SwaArgument value;
  /* A `SwaRole`. */
  int32_t role;
  /* A `mlir::swa::ElementType`. A scalar is an i64 or an f32. */
  int32_t element;
  /* Where an array is: a CUDA device, or `SwaHost`. */
  int32_t device;
  int32_t isScalar;
} SwaOperand;

/* No entry, one for all heads, or one for each KV head. `INT64_MAX` is a head
 * without the bound. */
typedef struct SwaPerHead {
  const int64_t *entries;
  size_t count;
} SwaPerHead;

typedef struct SwaAttentionOptions {
  /* Without `causal`, `lookahead` defaults to `window - 1`, and from 2^31 - 1
   * on it leaves that side open. */
  SwaPerHead window, lookahead, sinkTokens;
  /* Each is read only if its flag is set. */
  int64_t chunk;
  double softcap, scale;
  bool hasChunk, hasSoftcap, hasScale;
  bool causal;
  /* The layout is "bhsd" rather than "bshd". */
  bool headsFirst;
} SwaAttentionOptions;

/* The scratch of `swa.attention_backward` that a caller may choose. */
typedef struct SwaBackwardScratch {
  /* Of `key_sums`, and of `band_sums`, which one part does not need. */
  int64_t chunks, parts;
  /* Whether to give `dq_sums` with `turns`, `counter`, and `samples`. */
  bool dqSums, counter, samples;
} SwaBackwardScratch;

#pragma GCC visibility push(default)

/* Runs where `q` is. On a GPU it enqueues on `stream`, and after the first call
 * of a kind it neither allocates device memory nor waits. Host arrays go to the
 * CPU, or with SWA_TARGET=sim in the environment to the simulator. */
SwaStatus swaAttention(const SwaAttentionOptions *options,
                       const SwaOperand *operands, size_t count, void *stream);

/* The `segments` of the `partials` with which that call is quickest; 0 if it is
 * quickest without. No array is read. */
int64_t swaCountAttentionSegments(const SwaAttentionOptions *options,
                                  const SwaOperand *operands, size_t count);

/* Likewise, whether that call is quicker with a `counter`. */
bool swaTakesCounter(const SwaAttentionOptions *options,
                     const SwaOperand *operands, size_t count);

/* Likewise, the scratch with which the gradients of that call are quickest. */
SwaBackwardScratch swaChooseBackwardScratch(const SwaAttentionOptions *options,
                                            const SwaOperand *operands,
                                            size_t count);

/* Like `swaAttention`, for the operands of `swa.attention_backward`. */
SwaStatus swaAttentionBackward(const SwaAttentionOptions *options,
                               const SwaOperand *operands, size_t count,
                               void *stream);

/* Likewise. `k` and `v` are the cache, and `ring` says that it is one. */
SwaStatus swaDecode(const SwaAttentionOptions *options,
                    const SwaOperand *operands, size_t count, bool ring,
                    void *stream);

/* Like `swaCountAttentionSegments`, for that call. */
int64_t swaCountDecodeSegments(const SwaAttentionOptions *options,
                               const SwaOperand *operands, size_t count,
                               bool ring);

/* The fewest `segments` that a decoding step's `partials` may have, for `rows`
 * rows at positions below `capacity`; 0 if it takes no such operand. */
int64_t swaCountSegments(const SwaAttentionOptions *options, int64_t capacity,
                         int64_t rows);

/* Runs where `k` is. Of the options it reads `sinkTokens` and `headsFirst`. */
SwaStatus swaAppend(const SwaAttentionOptions *options,
                    const SwaOperand *operands, size_t count, bool ring,
                    void *stream);

/* Compiles the call for `target` without running it. That is a chip, "cpu", or
 * "" for the GPU that would take it. The text is JSON, with the keys "target",
 * "schedule", "ir", "ptx", "svg" and "wasted_share". */
SwaStatus swaExplainAttention(const SwaAttentionOptions *options,
                              const SwaOperand *operands, size_t count,
                              const char *target);

/* The text of this thread's last call that had one, until its next. */
const char *swaGetText(void);

/* How many threads the CPU target uses; 0 for one on each processor. */
void swaSetThreadCount(unsigned count);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* SWA_CAPI_ATTENTION_H */
