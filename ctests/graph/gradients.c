/* Adding gradients: their values, their names, and what is refused. */

#include "support.h"

static int is_under(TF_Output output, const char *prefix) {
  return strncmp(TF_OperationName(output.oper), prefix, strlen(prefix)) == 0;
}

static TF_Output gradient(TF_Graph *graph, const char *prefix, TF_Output y, TF_Output x) {
  TF_Output dx = {NULL, 0};
  TF_AddGradientsWithPrefix(graph, prefix, &y, 1, &x, 1, NULL, status, &dx);
  return dx;
}

static void every_path_from_every_output_counts(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), w = constant(graph, "w", 5);
  TF_Output square = binary(graph, "Mul", "square", x, x);
  TF_Output ys[] = {square, binary(graph, "Mul", "scaled", x, w)}, xs[] = {x, w}, dxs[2];
  OK(TF_AddGradients(graph, ys, 2, xs, 2, NULL, status, dxs));
  CHECK(evaluate(graph, x, 3, dxs[0]) == 2 * 3 + 5 && evaluate(graph, x, 3, dxs[1]) == 3);

  TF_Output dys[] = {constant(graph, "ten", 10), constant(graph, "hundred", 100)};
  OK(TF_AddGradients(graph, ys, 2, xs, 2, dys, status, dxs));
  CHECK(evaluate(graph, x, 3, dxs[0]) == 60 + 500 && evaluate(graph, x, 3, dxs[1]) == 300);
}

static void gradients_have_gradients(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), slope, bend;
  TF_Output cube = binary(graph, "Mul", "cube", x, binary(graph, "Mul", "square", x, x));
  OK(slope = gradient(graph, NULL, cube, x));
  CHECK(evaluate(graph, x, 4, slope) == 3 * 4 * 4);
  TF_Output y = binary(graph, "Mul", "y", x, constant(graph, "two", 2)), dy = cube;
  OK(TF_AddGradients(graph, &y, 1, &x, 1, &dy, status, &slope));
  OK(bend = gradient(graph, NULL, slope, named(graph, "square")));
  CHECK(evaluate(graph, x, 4, bend) == 2 * 4);
}

static void names_begin_with_a_prefix_of_their_own(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y = unary(graph, "Neg", "outer/y", x), dx;
  OK(dx = gradient(graph, NULL, y, x));
  CHECK(is_under(dx, "gradients/") && named(graph, "gradients/OnesLike").oper);
  OK(dx = gradient(graph, NULL, y, x));
  CHECK(is_under(dx, "gradients_1/"));
  OK(dx = gradient(graph, "out", y, x));
  CHECK(is_under(dx, "out/"));
  OK(dx = gradient(graph, "out/more", y, x));
  CHECK(is_under(dx, "out/more/"));
  const char *taken[] = {"gradients", "out", "outer", "outer/y", "x"};
  for (int i = 0; i < COUNT(taken); i++) {
    EXPECT(TF_INVALID_ARGUMENT, gradient(graph, taken[i], y, x));
  }
}

static void a_stopped_gradient_is_null(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), stopped = unary(graph, "StopGradient", "stopped", x), dx;
  OK(dx = gradient(graph, NULL, unary(graph, "Neg", "y", stopped), x));
  CHECK(dx.oper == NULL && dx.index == -1);
  OK(dx = gradient(graph, NULL, binary(graph, "Mul", "product", x, stopped), x));
  CHECK(evaluate(graph, x, 7, dx) == 7);
}

static void missing_paths_and_formulas_are_errors(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), apart = placeholder(graph, "apart");
  gradient(graph, NULL, unary(graph, "Neg", "y", x), apart);
  REFUSED(TF_INVALID_ARGUMENT, "unreachable", CHECK(strstr(TF_Message(status), "'apart'")));
  TF_Output best = binary(graph, "ArgMax", "best", x, constant(graph, "axis", 0));
  REFUSED(TF_NOT_FOUND, "No gradient defined for op: ArgMax", gradient(graph, NULL, best, x));
  EXPECT(TF_NOT_FOUND, gradient(graph, NULL, unary(graph, "PreventGradient", "barred", x), x));
}

static void reference_variables_have_gradients(TF_Graph *graph) {
  TF_OperationDescription *description = start(graph, "VariableV2", "variable", NULL, 0);
  TF_SetAttrType(description, "dtype", TF_INT32);
  TF_SetAttrShape(description, "shape", NULL, 0);
  TF_Output variable = finish(description), x = placeholder(graph, "x"), slope;
  TF_Output assign = binary(graph, "Assign", "assign", variable, x);
  OK(slope = gradient(graph, NULL, binary(graph, "Mul", "y", variable, variable), variable));
  TF_Session *session = new_session(graph);
  TF_Tensor *six = int_scalar(6), *result;
  TF_DeleteTensor(run_one(session, x, six, assign));
  result = run_one(session, x, six, slope);
  CHECK(*(int32_t *)TF_TensorData(result) == 12);
  TF_DeleteTensor(result);
  TF_DeleteTensor(six);
  OK(TF_DeleteSession(session, status));
}

/* Negates x while it is negative. In a loop, TensorFlow's gradients cannot read forward values. */
static void loops_are_differentiated(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y, dx;
  TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
  TF_Output limit = constant(loop.cond_graph, "limit", 0);
  loop.cond_output = binary(loop.cond_graph, "Less", "less", loop.cond_inputs[0], limit);
  loop.body_outputs[0] = unary(loop.body_graph, "Neg", "negated", loop.body_inputs[0]);
  loop.name = "loop";
  OK(TF_FinishWhile(&loop, status, &y));
  OK(dx = gradient(graph, NULL, y, x));
  CHECK(evaluate(graph, x, -13, dx) == -1 && evaluate(graph, x, 13, dx) == 1);
}

int main(void) {
  void (*const tests[])(TF_Graph *) = {
      every_path_from_every_output_counts,
      gradients_have_gradients,
      names_begin_with_a_prefix_of_their_own,
      a_stopped_gradient_is_null,
      missing_paths_and_formulas_are_errors,
      reference_variables_have_gradients,
      loops_are_differentiated,
  };
  with_fresh_graphs(tests, COUNT(tests));
  return 0;
}
