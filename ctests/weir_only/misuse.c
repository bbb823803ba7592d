/* What crashes TensorFlow's library, or goes unnoticed there, gives a status or the right result.
 * The Python tests also pass null and wrong numbers to every function. */

#include "support.h"

static void null_arguments_are_named(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output one = constant(graph, "one", 1);
  TF_Session *session = new_session(graph);
  TF_Tensor *result = (TF_Tensor *)graph;
  TF_SessionRun(NULL, NULL, NULL, NULL, 0, &one, &result, 1, NULL, 0, NULL, status);
  CHECK(equal(TF_Message(status), "session is null") && !result);
  EXPECT(TF_INVALID_ARGUMENT, run_one(session, one, NULL, one));
  EXPECT(TF_INVALID_ARGUMENT, run_one(session, output_of(NULL, 0), NULL, output_of(NULL, 0)));
  EXPECT(TF_INVALID_ARGUMENT,
         TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, &result, 1, NULL, 0, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT,
         TF_SessionRun(session, NULL, NULL, NULL, 0, &one, NULL, 1, NULL, 0, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT,
         TF_SessionRun(session, NULL, NULL, NULL, -1, &one, &result, 1, NULL, 0, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT,
         CHECK(!TF_FinishOperation(TF_NewOperation(graph, "NoOp", NULL), status)));

  TF_SessionRun(session, NULL, NULL, NULL, 0, &one, &result, 1, NULL, 0, NULL, NULL);
  CHECK(*(int32_t *)TF_TensorData(result) == 1);
  TF_DeleteTensor(result);
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(graph);
  CHECK(equal(TF_Message(NULL), "") && equal(TF_OperationName(NULL), ""));
}

static void another_graphs_operations_are_refused(void) {
  TF_Graph *graph = TF_NewGraph(), *other = TF_NewGraph();
  TF_Output own = constant(graph, "own", 1), foreign = constant(other, "foreign", 2);
  TF_Session *session = new_session(graph);
  EXPECT(TF_INVALID_ARGUMENT, run_one(session, output_of(NULL, 0), NULL, foreign));
  EXPECT(TF_OUT_OF_RANGE, run_one(session, output_of(NULL, 0), NULL, output_of(own.oper, -1)));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphGetTensorNumDims(graph, foreign, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_FinishOperation(start(graph, "Neg", "n", &foreign, 1), status));
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsAddControlDependency(options, foreign.oper);
  EXPECT(TF_INVALID_ARGUMENT,
         TF_GraphImportGraphDef(graph, &(TF_Buffer){"", 0, NULL}, options, status));
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(graph);
  TF_DeleteGraph(other);
}

static void impossible_tensors_are_refused(void) {
  CHECK(!TF_AllocateTensor(TF_FLOAT, (int64_t[]){-1}, 1, 0));
  CHECK(!TF_AllocateTensor(TF_FLOAT, (int64_t[]){INT64_MAX, 4}, 2, 0));
  CHECK(!TF_AllocateTensor(TF_UINT8, (int64_t[]){INT64_MAX / 2}, 1, INT64_MAX / 2));
  CHECK(!TF_AllocateTensor((TF_DataType)999, NULL, 0, 4));
  Model model = load(LINEAR);
  TF_Tensor *x = linear_input(1);
  CHECK(TF_Dim(x, 2) == -1 && TF_Dim(x, -1) == -1);
  TF_SetShape(x, (int64_t[]){1000, 3}, 2);
  EXPECT(TF_INVALID_ARGUMENT, run_linear(model, x));
  TF_DeleteTensor(x);
  unload(model);
}

static void a_cycle_fails_the_run(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output first = unary(graph, "Neg", "first", constant(graph, "one", 1));
  TF_Output second = unary(graph, "Neg", "second", first);
  OK(TF_UpdateEdge(graph, second, (TF_Input){first.oper, 0}, status));
  TF_Session *session = new_session(graph);
  EXPECT(TF_INVALID_ARGUMENT, run_one(session, output_of(NULL, 0), NULL, second));
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(graph);
}

static void a_refused_loop_changes_nothing(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "x"), result;
  for (int is_set = 0; is_set <= 1; is_set++) {
    TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
    loop.cond_output = shaped_placeholder(loop.cond_graph, "go", TF_BOOL, NULL, 0);
    if (is_set)
      loop.body_outputs[0] = shaped_placeholder(loop.body_graph, "real", TF_FLOAT, NULL, 0);
    loop.name = "loop";
    EXPECT(TF_INVALID_ARGUMENT, TF_FinishWhile(&loop, status, &result));
    CHECK(count_operations(graph) == 1 && TF_OperationOutputNumConsumers(x) == 0);
  }
  TF_DeleteGraph(graph);
}

static void a_session_sees_an_edit(void) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output negated = unary(graph, "Neg", "negated", constant(graph, "one", 1));
  TF_Session *session = new_session(graph);
  for (int expected = -1; expected >= -2; expected--) {
    TF_Tensor *result = run_one(session, output_of(NULL, 0), NULL, negated);
    CHECK(result && *(int32_t *)TF_TensorData(result) == expected);
    TF_DeleteTensor(result);
    TF_Output two = constant(graph, expected == -1 ? "two" : "unused", 2);
    OK(TF_UpdateEdge(graph, two, (TF_Input){negated.oper, 0}, status));
  }
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(graph);
}

static void count_call(void *data, size_t length, void *calls) {
  CHECK(data && length == SIZE_MAX);
  ++*(int *)calls;
}

static void a_negative_length_is_refused(void) {
  static float data[16] __attribute__((aligned(64)));
  int calls = 0;
  CHECK(!TF_NewTensor(TF_FLOAT, NULL, 0, data, SIZE_MAX, count_call, &calls) && calls == 1);
  TF_TString string;
  TF_StringInit(&string);
  TF_StringAssignView(&string, "text", SIZE_MAX);
  CHECK(TF_StringGetSize(&string) == 0);
}

int main(void) {
  a_negative_length_is_refused();
  null_arguments_are_named();
  another_graphs_operations_are_refused();
  impossible_tensors_are_refused();
  a_cycle_fails_the_run();
  a_refused_loop_changes_nothing();
  a_session_sees_an_edit();
}
