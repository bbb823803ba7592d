/* Gradients that the caller supplies, and the check that finds a wrong one. */

#include "training.h"

typedef struct Rule {
  /* Zero makes it fail. */
  float factor;
  int deletions;
} Rule;

static void scale(TFE_Context *context, const TFE_Op *op, const Handle *inputs, int num_inputs,
                  const Handle *outputs, const Handle *dy, int num_outputs, Handle *dx, void *data,
                  TF_Status *outcome) {
  CHECK(op && inputs[0] && outputs[0] && num_inputs == 1 && num_outputs == 1);
  float factor = ((Rule *)data)->factor;
  if (factor == 0) {
    TF_SetStatus(outcome, TF_ABORTED, "no slope today");
    return;
  }
  dx[0] = TFE_TensorHandleCopySharingTensor(DO("Mul", dy[0], float_handle(factor)), outcome);
}

static void delete_rule(void *data) { ((Rule *)data)->deletions++; }

static Handle attach(TFE_Context *context, Handle x, Handle y, Rule *rule) {
  Handle result;
  OK(WEIR_AttachGradient(context, &x, 1, &y, 1, scale, rule, delete_rule, &result, status));
  return keep(result);
}

static float slope_of_round(TFE_Context *context, WEIR_Function *rounding) {
  Handle x = float_handle(1.25f);
  WEIR_Tape *tape = watching(context, 0, x);
  Handle gradient = slope(tape, rounding ? call(rounding, x) : DO("Round", x), x);
  return gradient ? float_of(gradient) : 0;
}

static void an_op_type_gets_a_gradient(TFE_Context *context) {
  Rule rule = {7, 0};
  WEIR_Trace *trace = begin(context);
  WEIR_Function *rounding = end(trace, DO("Round", scalar_parameter(trace, TF_FLOAT)));
  CHECK(slope_of_round(context, NULL) == 0 && slope_of_round(context, rounding) == 0);
  OK(WEIR_RegisterGradient(context, "Round", scale, &rule, delete_rule, status));
  CHECK(slope_of_round(context, NULL) == 7 && slope_of_round(context, rounding) == 7);
  OK(WEIR_RegisterGradient(context, "Round", NULL, NULL, NULL, status));
  CHECK(slope_of_round(context, NULL) == 0 && slope_of_round(context, rounding) == 0);
  CHECK(rule.deletions == 1);
  REFUSED(TF_NOT_FOUND, "Rund",
          WEIR_RegisterGradient(context, "Rund", scale, &rule, delete_rule, status));
  CHECK(rule.deletions == 2);
  WEIR_DeleteFunction(rounding);
}

static void one_call_gets_a_gradient(TFE_Context *context) {
  Rule rule = {100, 0};
  Handle x = float_handle(3);
  WEIR_Tape *tape = watching(context, 0, x);
  Handle y = DO("AddV2", attach(context, x, DO("Square", x), &rule), DO("Square", x));
  CHECK(float_of(y) == 18 && float_of(slope(tape, y, x)) == 106 && rule.deletions == 1);

  WEIR_Trace *trace = begin(context);
  Handle parameter = scalar_parameter(trace, TF_FLOAT);
  WEIR_Function *function = end(trace, attach(context, parameter, DO("Square", parameter), &rule));
  tape = watching(context, 0, x);
  y = call(function, x);
  CHECK(float_of(y) == 9 && float_of(slope(tape, y, x)) == 100 && rule.deletions == 2);
  WEIR_DeleteFunction(function);
}

static void a_failure_reaches_the_caller(TFE_Context *context) {
  Rule rule = {0, 0};
  Handle x = float_handle(3);
  WEIR_Tape *tape = watching(context, 0, x);
  Handle y = attach(context, x, DO("Square", x), &rule);
  REFUSED(TF_ABORTED, "no slope today", try_slope(tape, y, x));
  WEIR_DeleteTape(tape);
  CHECK(rule.deletions == 1);
}

/* Twice its input, with the gradient of `data` if there is one. */
static Handle doubled(TFE_Context *context, const Handle *inputs, int count, void *data,
                      TF_Status *outcome) {
  CHECK(count == 1);
  Handle x =
      TFE_TensorHandleDataType(inputs[0]) == TF_RESOURCE ? value_of(context, inputs[0]) : inputs[0];
  Handle y = DO("AddV2", x, x);
  return TFE_TensorHandleCopySharingTensor(data ? attach(context, x, y, data) : y, outcome);
}

static void the_check_measures_the_error(TFE_Context *context) {
  Rule wrong = {2.5f, 0};
  Handle inputs[] = {FLOATS(1, 2, 3), new_variable(context, NULL, 4)};
  for (int i = 0; i < 2; i++) {
    OK(CHECK(WEIR_CheckGradient(context, doubled, NULL, inputs + i, 1, 0.25, status) == 0));
    OK(CHECK(WEIR_CheckGradient(context, doubled, &wrong, inputs + i, 1, 0.25, status) == 0.5));
  }
  CHECK(read_variable(context, inputs[1]) == 4);
  REFUSED(TF_INVALID_ARGUMENT, "rounding",
          CHECK(isnan(WEIR_CheckGradient(context, doubled, NULL, inputs, 1, 1e-12, status))));
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      an_op_type_gets_a_gradient,
      one_call_gets_a_gradient,
      a_failure_reaches_the_caller,
      the_check_measures_the_error,
  };
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  return 0;
}
