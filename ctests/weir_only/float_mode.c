/* The host's floating-point traps never fire in the library, and its mode and flags are kept. */

#include <fenv.h>
#include <math.h>

#include "support.h"

#define TRAPS (FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW | FE_INEXACT)

static TF_Tensor *floats(float a, float b, float c) {
  return make_tensor(TF_FLOAT, (int64_t[]){3}, 1, (float[]){a, b, c});
}

/* A division that overflows, divides by zero and is invalid, both when building and when running.
 */
static void divide(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = shaped_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  TF_Output divisor = constant_of(graph, "divisor", floats(1e-30f, 0, 0));
  TF_Output dividend = constant_of(graph, "dividend", floats(1e30f, 1, 0));
  TF_Output quotients[] = {binary(graph, "RealDiv", "fed", x, divisor),
                           binary(graph, "RealDiv", "folded", dividend, divisor)};
  TF_Session *session = new_session(graph);
  for (int i = 0; i < COUNT(quotients); i++) {
    TF_Tensor *input = floats(1e30f, 1, 0), *output;
    OK(output = run_one(session, x, input, quotients[i]));
    /* As bits, since comparing a NaN would trap here. */
    const uint32_t *bits = TF_TensorData(output), infinity = 0x7f800000;
    CHECK(bits[0] == infinity && bits[1] == infinity && (bits[2] & 0x7fffffff) > infinity);
    TF_DeleteTensor(input);
    TF_DeleteTensor(output);
  }
  OK(TF_DeleteSession(session, status));
  TF_DeleteGraph(graph);
}

static void use_the_library(void) {
  divide();
  Model linear = load(LINEAR), squaring = squaring_model(BYTES("\x10\x02"));
  check_linear(linear, 1);
  check_squaring(squaring);
  unload(linear);
  unload(squaring);
}

int main(void) {
  fesetround(FE_DOWNWARD);
  feclearexcept(FE_ALL_EXCEPT);
  /* Some processors have no traps. */
  int traps = feenableexcept(TRAPS) == -1 ? 0 : TRAPS;
  use_the_library();
  CHECK(fegetexcept() == traps && fegetround() == FE_DOWNWARD && !fetestexcept(FE_ALL_EXCEPT));

  fedisableexcept(TRAPS);
  feraiseexcept(FE_DIVBYZERO);
  use_the_library();
  CHECK(fetestexcept(FE_ALL_EXCEPT) == FE_DIVBYZERO);
  volatile float tiny = 1e-38f;
  CHECK(fpclassify(tiny / 100) == FP_SUBNORMAL);
}
