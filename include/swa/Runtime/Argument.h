/*===- Argument.h - An argument of a compiled function ------------*- C -*-===*/

#ifndef SWA_RUNTIME_ARGUMENT_H
#define SWA_RUNTIME_ARGUMENT_H

#include <stdint.h>

#define SWA_MAX_RANK 5

/* The function's signature says which fields are read. */
typedef struct SwaArgument {
  /* An array: its first element, its element size and its shape. */
  void *data;
  int32_t elementBytes;
  int32_t rank;
  int64_t sizes[SWA_MAX_RANK];
  int64_t strides[SWA_MAX_RANK]; /* In elements. */
  /* An `index` or an integer. */
  int64_t integer;
  /* An `f32`. */
  float real;
} SwaArgument;

#endif /* SWA_RUNTIME_ARGUMENT_H */
