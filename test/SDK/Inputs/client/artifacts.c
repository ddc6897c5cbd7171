/* Compiles the module in argv[1], then loads and launches it in good and bad
 * ways. Prints what comes of each. */

#include "swa/CAPI/Compile.h"
#include "swa/Runtime/Launch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *output;
static size_t size;

static void keep(const char *data, size_t bytes, void *user) {
  free(output);
  output = calloc(bytes + 1, 1);
  memcpy(output, data, size = bytes);
}

static void compile(const char *source, const char *entry, const char *chip) {
  bool done =
      swaCompileArtifact(source, strlen(source), entry, chip, keep, NULL);
  printf("compile: %s\n", done ? "ok" : output);
}

/* Loads the first `bytes`, with `change` added to the byte at `at`. */
static SwaProgram *load(size_t bytes, size_t at, int change) {
  SwaProgram *program = NULL;
  output[at] += change;
  const char *error = swaLoadProgram(output, bytes, 0, &program);
  output[at] -= change;
  printf("load: %s\n", error ? error : "ok");
  return program;
}

static void launch(SwaProgram *program, SwaArgument *arguments, size_t count) {
  const char *error = swaLaunch(program, arguments, count, NULL);
  printf("launch: %s\n", error ? error : "ok");
}

int main(int argc, char **argv) {
  compile("func.func @", "f", "sm_90a");
  compile(argv[1], "g", "sm_90a");
  compile(argv[1], "f", "sm_1");
  compile(argv[1], "f", "sm_90a");

  enum { VersionAt = 12 };
  load(0, 0, 0);
  load(VersionAt + 1, 0, 0);
  load(size - 1, 0, 0);
  load(size, VersionAt, 100);
  load(size, size / 2, 1);
  SwaProgram *program = load(size, 0, 0);

  static _Alignas(16) uint16_t data[2 * 64];
  SwaArgument array = {data, sizeof *data, 4, {1, 2, 1, 64}, {128, 64, 64, 1}};
  SwaArgument arguments[] = {array, array};
  launch(program, arguments, 1);
  launch(program, arguments, 2);
  arguments[1].sizes[1] = 1;
  launch(program, arguments, 2);
  swaUnloadProgram(program);
  return 0;
}
