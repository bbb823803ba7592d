/* What the C benchmarks share. Include it first, since it asks for POSIX. */

#ifndef WEIR_BENCHES_MEASURE_H_
#define WEIR_BENCHES_MEASURE_H_

#define _POSIX_C_SOURCE 200809L

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* Evaluates `call`, which sets the program's `status`, and requires success. */
#define OK(call) ((void)(call), require(TF_GetCode(status) == TF_OK, TF_Message(status)))

/* It skips the destructors, which TensorFlow's own threads may not survive. */
static inline void require(int holds, const char *otherwise) {
  if (holds) return;
  fprintf(stderr, "%s\n", otherwise);
  _Exit(EXIT_FAILURE);
}

static inline int64_t nanoseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

/* In seconds. */
static inline double now(void) { return 1e-9 * (double)nanoseconds(); }

static inline int by_size(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* It sorts the values. */
static inline double median(double *values, int count) {
  qsort(values, (size_t)count, sizeof *values, by_size);
  return values[count / 2];
}

#endif
