/* The gradients that TensorFlow's C library lacks, and what a refused call leaves behind. */

#include "support.h"

static TF_Output gradient(TF_Graph *graph, TF_Output y, TF_Output x) {
  TF_Output dx = {NULL, 0};
  TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &dx);
  return dx;
}

/* Deletes `body`, whose inputs are its first operations. */
static TF_Function *to_function(TF_Graph *body, const char *name, int count, TF_Output y) {
  TF_Output inputs[2];
  size_t position = 0;
  for (int i = 0; i < count; i++) inputs[i] = output_of(TF_GraphNextOperation(body, &position), 0);
  TF_Function *function;
  OK(function = TF_GraphToFunction(body, name, 0, -1, NULL, count, inputs, 1, &y, NULL, NULL, NULL,
                                   status));
  TF_DeleteGraph(body);
  return function;
}

static TF_Function *cube(void) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, "x");
  return to_function(body, "cube", 1,
                     binary(body, "Mul", "y", x, binary(body, "Mul", "square", x, x)));
}

static void give(TF_Graph *graph, TF_Function *function, TF_Function *its_gradient) {
  OK(TF_GraphCopyFunction(graph, function, its_gradient, status));
  TF_DeleteFunction(function);
  TF_DeleteFunction(its_gradient);
}

static void calls_have_gradients_of_any_order_even_in_a_running_session(TF_Graph *graph) {
  give(graph, cube(), NULL);
  TF_Output x = placeholder(graph, "x"), y = unary(graph, "cube", "call", x);
  TF_Session *session = new_session(graph);
  TF_Tensor *five = int_scalar(5);
  const int32_t derivatives[] = {125, 75, 30, 6};
  for (int order = 0; order < COUNT(derivatives); order++) {
    TF_Tensor *result = run_one(session, x, five, y);
    CHECK(*(int32_t *)TF_TensorData(result) == derivatives[order]);
    TF_DeleteTensor(result);
    OK(y = gradient(graph, y, x));
  }
  TF_DeleteTensor(five);
  OK(TF_DeleteSession(session, status));
}

static void a_gradient_function_replaces_the_true_gradient(TF_Graph *graph) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, "x"), dy = placeholder(body, "dy"), dx;
  give(graph, cube(), to_function(body, "custom", 2, binary(body, "Sub", "dx", dy, x)));
  x = placeholder(graph, "x");
  OK(dx = gradient(graph, unary(graph, "cube", "call", x), x));
  CHECK(evaluate(graph, x, 5, dx) == 1 - 5);
}

static void recursion_is_refused(TF_Graph *graph) {
  TF_Graph *body = TF_NewGraph();
  give(body, cube(), NULL);
  TF_Output x = placeholder(body, "x");
  give(graph, to_function(body, "cube", 1, unary(body, "cube", "y", x)), NULL);
  x = placeholder(graph, "x");
  TF_Output y = unary(graph, "cube", "call", x);
  REFUSED(TF_UNIMPLEMENTED, "'cube' is recursive", gradient(graph, y, x));
}

static TF_Output symbolic_gradient(TF_Graph *graph, const char *function, TF_Output x) {
  TF_OperationDescription *description = start(graph, "SymbolicGradient", "symbolic", NULL, 0);
  TF_AddInputList(description, (TF_Output[]){x, x}, 2);
  TF_SetAttrTypeList(description, "Tout", (TF_DataType[]){TF_INT32}, 1);
  TF_SetAttrFuncName(description, "f", function, strlen(function));
  return finish(description);
}

static void a_function_that_is_its_own_gradient_fails_to_run(TF_Graph *graph) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, "x");
  give(graph, to_function(body, "circular", 1, symbolic_gradient(body, "circular", x)), NULL);
  TF_Output y = unary(graph, "circular", "call", constant(graph, "one", 1));
  TF_Session *session = new_session(graph);
  TF_Tensor *result = NULL;
  EXPECT(TF_NOT_FOUND,
         TF_SessionRun(session, NULL, NULL, NULL, 0, &y, &result, 1, NULL, 0, NULL, status));
  OK(TF_DeleteSession(session, status));
}

static void symbolic_gradients_take_ops_too(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x");
  CHECK(evaluate(graph, x, 5, symbolic_gradient(graph, "Square", x)) == 2 * 5 * 5);
}

/* Squares `x` until it is 100 or more. */
static TF_Output squaring_loop(TF_Graph *graph, TF_Output x) {
  TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
  TF_Output limit = constant(loop.cond_graph, "limit", 100), now = loop.body_inputs[0], y;
  loop.cond_output = binary(loop.cond_graph, "Less", "less", loop.cond_inputs[0], limit);
  loop.body_outputs[0] = binary(loop.body_graph, "Mul", "square", now, now);
  loop.name = "loop";
  OK(TF_FinishWhile(&loop, status, &y));
  return y;
}

static void a_loop_remembers_each_iteration(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y = squaring_loop(graph, x), slope, bend;
  OK(slope = gradient(graph, y, x));
  OK(bend = gradient(graph, slope, x));
  CHECK(evaluate(graph, x, 2, slope) == 8 * 128 && evaluate(graph, x, 2, bend) == 8 * 7 * 64);
  CHECK(evaluate(graph, x, 10, slope) == 20 && evaluate(graph, x, 100, slope) == 1);
  EXPECT(TF_INVALID_ARGUMENT, gradient(graph, y, named(graph, "loop/body/square")));
}

static TF_Output enter(TF_Graph *graph, const char *op, TF_Output x, int is_constant) {
  TF_OperationDescription *description = start(graph, op, op, &x, 1);
  TF_SetAttrString(description, "frame_name", BYTES("frame"));
  TF_SetAttrBool(description, "is_constant", is_constant);
  return finish(description);
}

/* The values that the variable had are gone by the time that the gradient would read them. */
static void a_reference_that_its_loop_assigns_is_refused(TF_Graph *graph) {
  TF_OperationDescription *description = start(graph, "VariableV2", "variable", NULL, 0);
  TF_SetAttrType(description, "dtype", TF_INT32);
  TF_SetAttrShape(description, "shape", NULL, 0);
  TF_Output factor = enter(graph, "RefEnter", finish(description), 1), x = placeholder(graph, "x");
  TF_Output first = enter(graph, "Enter", x, 0);
  description = start(graph, "Merge", "now", NULL, 0);
  TF_AddInputList(description, (TF_Output[]){first, first}, 2);
  TF_Output now = finish(description);
  TF_Output goes_on =
      unary(graph, "LoopCond", "goes_on", binary(graph, "Less", "less", factor, now));
  TF_Output last = binary(graph, "Switch", "switch", now, goes_on);
  TF_Output product = binary(graph, "Mul", "product", output_of(last.oper, 1), factor);
  binary(graph, "Assign", "assign", factor, product);
  OK(TF_UpdateEdge(graph, unary(graph, "NextIteration", "next", product), (TF_Input){now.oper, 1},
                   status));
  EXPECT(TF_UNIMPLEMENTED, gradient(graph, unary(graph, "Exit", "y", last), x));
}

static void a_refused_call_changes_nothing(TF_Graph *graph) {
  give(graph, cube(), NULL);
  TF_Output x = placeholder(graph, "x"), dx;
  TF_Output rest = binary(graph, "Mod", "rest", x, constant(graph, "seven", 7));
  TF_Output y = squaring_loop(graph, unary(graph, "cube", "call", rest));
  TF_Buffer *before = graph_def(graph);
  EXPECT(TF_NOT_FOUND, gradient(graph, y, x));
  CHECK(consume_buffer(graph_def(graph), before->data, before->length));
  TF_DeleteBuffer(before);
  OK(dx = gradient(graph, y, rest));
  CHECK(evaluate(graph, x, 10, dx) == 6 * 243);

  TF_Output real = shaped_placeholder(graph, "real", TF_FLOAT, NULL, 0);
  EXPECT(TF_INVALID_ARGUMENT, TF_AddGradients(graph, &y, 1, &rest, 1, &real, status, &dx));
  EXPECT(TF_INVALID_ARGUMENT, TF_AddGradients(graph, &y, -1, &rest, 1, NULL, status, &dx));
  EXPECT(TF_INVALID_ARGUMENT, TF_AddGradients(graph, &y, 1, &rest, 1, NULL, status, NULL));
  EXPECT(TF_OUT_OF_RANGE, gradient(graph, y, output_of(rest.oper, 1)));
}

static void a_long_chain_needs_no_stack(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y = x, dx;
  for (int i = 0; i < 50001; i++) {
    char name[32];
    snprintf(name, sizeof name, "link%d", i);
    y = unary(graph, "Neg", name, y);
  }
  OK(dx = gradient(graph, y, x));
  CHECK(evaluate(graph, x, 3, dx) == -1);
}

int main(void) {
  void (*const tests[])(TF_Graph *) = {
      calls_have_gradients_of_any_order_even_in_a_running_session,
      a_gradient_function_replaces_the_true_gradient,
      recursion_is_refused,
      a_function_that_is_its_own_gradient_fails_to_run,
      symbolic_gradients_take_ops_too,
      a_loop_remembers_each_iteration,
      a_reference_that_its_loop_assigns_is_refused,
      a_refused_call_changes_nothing,
      a_long_chain_needs_no_stack,
  };
  with_fresh_graphs(tests, COUNT(tests));
  return 0;
}
