/* Adding operations, and reading back how they are wired. */

#include "support.h"

static void refuse(TF_Graph *graph, TF_OperationDescription *description) {
  int before = count_operations(graph);
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TF_FinishOperation(description, status)));
  CHECK(count_operations(graph) == before);
}

static void operations_know_their_wiring(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), three = constant(graph, "three", 3), inputs[3];
  TF_Operation *gate = finish(TF_NewOperation(graph, "NoOp", "gate")).oper, *controls[2];
  TF_OperationDescription *description = TF_NewOperation(graph, "AddN", "sum");
  TF_AddInputList(description, (TF_Output[]){x, three, x}, 3);
  TF_AddControlInput(description, gate);
  TF_AddControlInput(description, gate);
  TF_SetDevice(description, "/cpu:0");
  TF_Output sum = finish(description);

  CHECK(equal(TF_OperationName(sum.oper), "sum") && equal(TF_OperationOpType(sum.oper), "AddN"));
  CHECK(equal(TF_OperationDevice(sum.oper), "/cpu:0") && equal(TF_OperationDevice(gate), ""));
  CHECK(TF_GraphOperationByName(graph, "sum") == sum.oper && !TF_GraphOperationByName(graph, "z"));
  CHECK(TF_OperationNumInputs(sum.oper) == 3 && TF_OperationNumOutputs(sum.oper) == 1);
  CHECK(TF_OperationInputType((TF_Input){sum.oper, 2}) == TF_INT32);
  CHECK(same_output(TF_OperationInput((TF_Input){sum.oper, 1}), three));
  TF_OperationAllInputs(sum.oper, inputs, 3);
  CHECK(same_output(inputs[0], x) && same_output(inputs[1], three) && same_output(inputs[2], x));
  OK(CHECK(TF_OperationInputListLength(sum.oper, "inputs", status) == 3));
  OK(CHECK(TF_OperationOutputListLength(sum.oper, "sum", status) == 1));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(TF_OperationInputListLength(sum.oper, "z", status) == -1));

  TF_Input consumers[2] = {{NULL, 0}, {NULL, 0}};
  CHECK(TF_OperationOutputNumConsumers(x) == 2 && TF_OperationOutputNumConsumers(sum) == 0);
  CHECK(TF_OperationOutputConsumers(x, consumers, 1) == 2 && !consumers[1].oper);
  CHECK(TF_OperationOutputConsumers(x, consumers, 2) == 2 && consumers[1].oper == sum.oper);
  CHECK(consumers[0].index + consumers[1].index == 2);
  CHECK(TF_OperationNumControlInputs(sum.oper) == 1 && TF_OperationNumControlOutputs(gate) == 1);
  CHECK(TF_OperationGetControlInputs(sum.oper, controls, 2) == 1 && controls[0] == gate);
  CHECK(TF_OperationGetControlOutputs(gate, controls, 2) == 1 && controls[0] == sum.oper);
  CHECK(evaluate(graph, x, 10, sum) == 23);
}

static void mistakes_are_refused(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x");
  TF_Output pair = shaped_placeholder(graph, "pair", TF_FLOAT, (int64_t[]){2}, 1);
  TF_Output triple = shaped_placeholder(graph, "triple", TF_FLOAT, (int64_t[]){3}, 1);
  refuse(graph, TF_NewOperation(graph, "NoSuchOp", "bad"));
  refuse(graph, TF_NewOperation(graph, "NoOp", "x"));
  refuse(graph, TF_NewOperation(graph, "Placeholder", "bad"));
  refuse(graph, start(graph, "AddV2", "bad", &x, 1));
  refuse(graph, start(graph, "Neg", "bad", (TF_Output[]){x, x}, 2));
  refuse(graph, start(graph, "AddV2", "bad", (TF_Output[]){x, pair}, 2));
  refuse(graph, start(graph, "AddV2", "bad", (TF_Output[]){pair, triple}, 2));
  refuse(graph, start(graph, "AddN", "bad", &x, 1));
  refuse(graph, start(graph, "Neg", "bad", &(TF_Output){x.oper, 1}, 1));
  refuse(graph, start(graph, "Neg", "bad", &(TF_Output){x.oper, -1}, 1));
  refuse(graph, start(graph, "Sqrt", "bad", &x, 1));
  refuse(graph, start(graph, "Assign", "bad", (TF_Output[]){x, x}, 2));
  TF_OperationDescription *description = start(graph, "Neg", "bad", &x, 1);
  TF_SetAttrType(description, "T", TF_FLOAT);
  refuse(graph, description);
  description = TF_NewOperation(graph, "Neg", "bad");
  TF_AddInputList(description, &x, 1);
  refuse(graph, description);
  CHECK(TF_OperationOutputNumConsumers(x) == 0 && TF_OperationOutputNumConsumers(pair) == 0);
}

static void colocation_is_a_sorted_attribute(TF_Graph *graph) {
  TF_Output a = constant(graph, "a", 1), b = constant(graph, "b", 2);
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "beside");
  TF_ColocateWith(description, b.oper);
  TF_ColocateWith(description, a.oper);
  TF_Buffer *groups = TF_NewBuffer();
  OK(TF_OperationGetAttrValueProto(finish(description).oper, "_class", groups, status));
  CHECK_BUFFER(groups, "\x0a\x10\x12\x06loc:@a\x12\x06loc:@b");
}

static void a_reference_has_a_type_of_its_own(TF_Graph *graph) {
  TF_OperationDescription *description = TF_NewOperation(graph, "VariableV2", "variable");
  TF_SetAttrType(description, "dtype", TF_INT32);
  TF_SetAttrShape(description, "shape", NULL, 0);
  TF_Output variable = finish(description);
  CHECK((int)TF_OperationOutputType(variable) == TF_INT32 + 100);
  CHECK(TF_OperationOutputType(unary(graph, "Neg", "negated", variable)) == TF_INT32);
  TF_Output assign = binary(graph, "Assign", "assign", variable, constant(graph, "five", 5));
  CHECK(evaluate(graph, NO_FEED, assign) == 5);
}

int main(void) {
  void (*tests[])(TF_Graph *) = {operations_know_their_wiring, mistakes_are_refused,
                                 colocation_is_a_sorted_attribute,
                                 a_reference_has_a_type_of_its_own};
  with_fresh_graphs(tests, COUNT(tests));
}
