/* Prints the FLOP/s of one core at multiply-adds of its widest f32 vectors, or 0 if it has neither
 * AVX-512 nor AVX2. */

#include "measure.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Twelve independent chains keep two units busy through a latency of up to six cycles. */
enum { CHAINS = 12, STEPS = 200000, BURSTS = 500 };

/* The empty assembly keeps the compiler from merging the chains or dropping them. */
#define BURST(vector, splat, multiply_add)                      \
  vector sums[CHAINS], half = splat(0.5f);                      \
  for (int i = 0; i < CHAINS; i++) sums[i] = splat((float)i);   \
  for (int step = 0; step < STEPS; step++) {                    \
    _Pragma("GCC unroll 12") for (int i = 0; i < CHAINS; i++) { \
      vector sum = multiply_add(sums[i], half, half);           \
      __asm__ volatile("" : "+v"(sum));                         \
      sums[i] = sum;                                            \
    }                                                           \
  }

__attribute__((target("avx512f"))) static void burst_avx512(void) {
  BURST(__m512, _mm512_set1_ps, _mm512_fmadd_ps)
}

__attribute__((target("avx2,fma"))) static void burst_avx2(void) {
  BURST(__m256, _mm256_set1_ps, _mm256_fmadd_ps)
}

static double best_rate(void (*burst)(void), int lanes) {
  double best = 0;
  for (int i = 0; i < BURSTS; i++) {
    double start = now();
    burst();
    double rate = 2.0 * lanes * CHAINS * STEPS / (now() - start);
    if (rate > best) best = rate;
  }
  return best;
}
#endif

int main(void) {
  double rate = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) {
    rate = best_rate(burst_avx512, 16);
  } else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    rate = best_rate(burst_avx2, 8);
  }
#endif
  printf("%g\n", rate);
}
