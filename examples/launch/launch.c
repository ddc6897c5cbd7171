/* Launches the artifact of streaming.mlir, and checks its result.
 *
 * The queries are zeros, so each averages the values that it sees. The values
 * are ones, but for the 4 sink tokens, which are 258. A query with a full
 * window of 1024 keys thus gives (1024 + 4 * 258) / 1028 = 2. */

#include "swa/Runtime/Launch.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { Queries = 100, Keys = 2000, QHeads = 32, KvHeads = 8, Dim = 128 };
enum { SinkTokens = 4 };
/* Numbers in bf16. */
enum { One = 0x3f80, Two = 0x4000, SinkValue = 0x4381 };

static void check(const char *error) {
  if (error) {
    fprintf(stderr, "error: %s\n", error);
    exit(EXIT_FAILURE);
  }
}

/* A real program has its arrays from CUDA or a framework. This one calls the
 * driver by name, so that it builds without the CUDA toolkit. */
#define CUDA(name, parameters, ...)                                            \
  check(((int(*) parameters)dlsym(dlopen("libcuda.so.1", RTLD_NOW), name))(    \
            __VA_ARGS__)                                                       \
            ? name " failed"                                                   \
            : NULL)

static void copy(void *to, const void *from, size_t count) {
  CUDA("cuMemcpyAsync", (void *, const void *, size_t, void *), to, from,
       count * sizeof(uint16_t), NULL);
  CUDA("cuStreamSynchronize", (void *), NULL);
}

static SwaArgument upload(const uint16_t *host, int64_t length, int64_t heads) {
  SwaArgument array = {.elementBytes = sizeof *host,
                       .rank = 4,
                       .sizes = {1, length, heads, Dim},
                       .strides = {length * heads * Dim, heads * Dim, Dim, 1}};
  CUDA("cuMemAlloc_v2", (void **, size_t), &array.data,
       array.strides[0] * sizeof *host);
  copy(array.data, host, array.strides[0]);
  return array;
}

static SwaProgram *load(const char *path) {
  static char artifact[1 << 22];
  FILE *file = fopen(path, "rb");
  check(file ? NULL : "cannot open the artifact");
  size_t bytes = fread(artifact, 1, sizeof artifact, file);
  fclose(file);
  SwaProgram *program = NULL;
  check(swaLoadProgram(artifact, bytes, /*device=*/0, &program));
  return program;
}

int main(int argc, char **argv) {
  check(argc == 2 ? NULL : "usage: launch streaming.swa");
  SwaProgram *program = load(argv[1]);

  void *context = NULL;
  CUDA("cuDevicePrimaryCtxRetain", (void **, int), &context, 0);
  CUDA("cuCtxSetCurrent", (void *), context);

  enum { Outputs = Queries * QHeads * Dim, Values = Keys * KvHeads * Dim };
  static uint16_t rows[Outputs], values[Values];
  for (int i = 0; i < Values; ++i)
    values[i] = i < SinkTokens * KvHeads * Dim ? SinkValue : One;
  SwaArgument keysAndValues = upload(values, Keys, KvHeads);
  SwaArgument arguments[] = {upload(rows, Queries, QHeads), keysAndValues,
                             keysAndValues, upload(rows, Queries, QHeads)};

  check(swaLaunch(program, arguments, 4, /*stream=*/NULL));
  copy(rows, arguments[3].data, Outputs);
  swaUnloadProgram(program);

  int right = 0;
  for (int i = 0; i < Outputs; ++i)
    right += rows[i] == Two;
  printf("%d of %d results are 2\n", right, Outputs);
  return right == Outputs ? EXIT_SUCCESS : EXIT_FAILURE;
}
