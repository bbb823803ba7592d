/* Short ways to use tapes and traces. The handles that come back are kept, as in eager.h. */

#ifndef WEIR_CTESTS_TRAINING_H_
#define WEIR_CTESTS_TRAINING_H_

#include <math.h>

#include "weir/function.h"
#include "weir/tape.h"
/* Last, because it defines `status`. */
#include "eager.h"

#define DO(...) RUN(OP(context, __VA_ARGS__))
#define FLOATS(...)                                                                \
  handle_of(make_tensor(TF_FLOAT, (int64_t[]){COUNT(((float[]){__VA_ARGS__}))}, 1, \
                        (float[]){__VA_ARGS__}))

static inline Handle long_handle(int64_t value) {
  return handle_of(make_tensor(TF_INT64, NULL, 0, &value));
}

static inline Handle value_of(TFE_Context *context, Handle variable) {
  return RUN(read_op(context, variable));
}

/* `source` may be null. */
static inline WEIR_Tape *watching(TFE_Context *context, uint32_t flags, Handle source) {
  WEIR_Tape *tape;
  OK(tape = WEIR_NewTape(context, flags, status));
  if (source) OK(WEIR_TapeWatch(tape, source, status));
  return tape;
}

/* Leaves the outcome in `status`. Null is no gradient. */
static inline Handle try_slope(WEIR_Tape *tape, Handle y, Handle x) {
  Handle gradient;
  WEIR_TapeGradient(tape, &y, NULL, 1, &x, 1, &gradient, NULL, status);
  return gradient ? keep(gradient) : NULL;
}

/* Also deletes the tape. */
static inline Handle slope(WEIR_Tape *tape, Handle y, Handle x) {
  Handle gradient;
  OK(gradient = try_slope(tape, y, x));
  WEIR_DeleteTape(tape);
  return gradient;
}

static inline WEIR_Trace *begin(TFE_Context *context) {
  WEIR_Trace *trace;
  OK(trace = WEIR_BeginTrace(context, "traced", status));
  return trace;
}

static inline Handle scalar_parameter(WEIR_Trace *trace, TF_DataType dtype) {
  Handle parameter;
  OK(parameter = WEIR_TraceParameter(trace, dtype, NULL, 0, status));
  return keep(parameter);
}

static inline WEIR_Function *end(WEIR_Trace *trace, Handle result) {
  WEIR_Function *function;
  OK(function = WEIR_EndTrace(trace, &result, 1, status));
  return function;
}

static inline Handle call(WEIR_Function *function, Handle input) {
  Handle output;
  OK(WEIR_FunctionCall(function, &input, 1, &output, 1, status));
  return keep(output);
}

#endif
