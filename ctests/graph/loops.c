/* TensorFlow 1 loops: building, nesting, exporting and importing them. */

#include "support.h"

/* Starts a loop over a counter and a total, which goes on while the counter is positive.
 * TensorFlow reads `inputs` again when the loop is finished. */
static TF_WhileParams count_down(TF_Graph *graph, TF_Output inputs[2]) {
  TF_WhileParams loop = TF_NewWhile(graph, inputs, 2, status);
  OK(CHECK(loop.ninputs == 2 && !loop.cond_output.oper && !loop.body_outputs[1].oper));
  TF_Output zero = constant(loop.cond_graph, "zero", 0), one = constant(loop.body_graph, "one", 1);
  loop.cond_output = binary(loop.cond_graph, "Greater", "positive", loop.cond_inputs[0], zero);
  loop.body_outputs[0] = binary(loop.body_graph, "Sub", "less", loop.body_inputs[0], one);
  loop.name = "loop";
  return loop;
}

/* total + counter + (counter - 1) + ... + 1 */
static TF_Output triangle(TF_Graph *graph, TF_Output counter, TF_Output total) {
  TF_Output inputs[] = {counter, total}, outputs[2];
  TF_WhileParams loop = count_down(graph, inputs);
  loop.body_outputs[1] =
      binary(loop.body_graph, "AddV2", "more", loop.body_inputs[0], loop.body_inputs[1]);
  OK(TF_FinishWhile(&loop, status, outputs));
  return outputs[1];
}

static void a_loop_runs_and_survives_export(TF_Graph *graph) {
  TF_Output n = placeholder(graph, "n");
  TF_Output sum =
      unary(graph, "Identity", "sum", triangle(graph, n, constant(graph, "start", 100)));
  CHECK(evaluate(graph, n, 4, sum) == 110 && evaluate(graph, n, 0, sum) == 100);
  TF_Operation *back = TF_OperationInput((TF_Input){named(graph, "loop/Merge").oper, 1}).oper;
  CHECK(equal(TF_OperationOpType(back), "NextIteration"));

  TF_Buffer *def = graph_def(graph);
  TF_Graph *other = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_ImportGraphDefOptionsSetPrefix(options, "again");
  TF_ImportGraphDefOptionsAddInputMapping(options, "start", 0, constant(other, "start", 200));
  OK(TF_GraphImportGraphDef(other, def, options, status));
  CHECK(evaluate(other, named(other, "again/n"), 4, named(other, "again/sum")) == 210);
  TF_DeleteGraph(other);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteBuffer(def);
}

static void loops_nest(TF_Graph *graph) {
  TF_Output n = placeholder(graph, "n"), inputs[] = {n, constant(graph, "start", 0)}, outputs[2];
  TF_WhileParams outer = count_down(graph, inputs);
  outer.body_outputs[1] = triangle(outer.body_graph, outer.body_inputs[0], outer.body_inputs[1]);
  outer.name = "outer";
  OK(TF_FinishWhile(&outer, status, outputs));
  CHECK(evaluate(graph, n, 4, outputs[1]) == 10 + 6 + 3 + 1);
}

static void incomplete_loops_are_refused(TF_Graph *graph) {
  TF_Output n = placeholder(graph, "n"), inputs[] = {n, n}, outputs[2];
  EXPECT(TF_INVALID_ARGUMENT, TF_NewWhile(graph, NULL, 0, status));
  TF_WhileParams aborted = count_down(graph, inputs);
  TF_AbortWhile(&aborted);
  TF_WhileParams no_total = count_down(graph, inputs);
  EXPECT(TF_INVALID_ARGUMENT, TF_FinishWhile(&no_total, status, outputs));
  CHECK(count_operations(graph) == 1);
  TF_WhileParams not_bool = count_down(graph, inputs);
  not_bool.body_outputs[1] = not_bool.body_inputs[1];
  not_bool.cond_output = not_bool.cond_inputs[0];
  EXPECT(TF_INVALID_ARGUMENT, TF_FinishWhile(&not_bool, status, outputs));
}

static void a_loops_name_may_be_taken_or_empty(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "loop"), inputs[] = {x, x}, outputs[2];
  CHECK(equal(TF_OperationName(triangle(graph, x, x).oper), "loop_1/Exit_1"));
  TF_WhileParams loop = count_down(graph, inputs);
  loop.body_outputs[1] = loop.body_inputs[1];
  loop.name = "";
  OK(TF_FinishWhile(&loop, status, outputs));
  CHECK(same_output(outputs[0], named(graph, "Exit")) && named(graph, "body/less").oper);
}

int main(void) {
  void (*tests[])(TF_Graph *) = {incomplete_loops_are_refused, a_loop_runs_and_survives_export,
                                 loops_nest, a_loops_name_may_be_taken_or_empty};
  with_fresh_graphs(tests, COUNT(tests));
}
