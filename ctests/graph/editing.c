/* Changing operations that are in a graph already. */

#include "support.h"

static int node_def_contains(TF_Operation *oper, const void *bytes, size_t length) {
  TF_Buffer *def = TF_NewBuffer();
  OK(TF_OperationToNodeDef(oper, def, status));
  int is_there = contains(def, bytes, length);
  TF_DeleteBuffer(def);
  return is_there;
}

static void set_attr(TF_Graph *graph, TF_Operation *oper, const char *name, const void *proto,
                     size_t length) {
  TF_Buffer value = {proto, length, NULL};
  OK(TF_SetAttr(graph, oper, name, &value, status));
}

static void an_edge_can_be_moved(TF_Graph *graph) {
  TF_Output one = constant(graph, "one", 1), two = constant(graph, "two", 2);
  TF_Output sum = binary(graph, "AddV2", "sum", one, two),
            negated = unary(graph, "Neg", "neg", sum);
  TF_Output pair = shaped_placeholder(graph, "pair", TF_INT32, (int64_t[]){2}, 1);
  TF_Output ten = constant(graph, "ten", 10);
  TF_Input second = {sum.oper, 1};
  EXPECT(TF_INVALID_ARGUMENT, TF_UpdateEdge(graph, pair, second, status));
  EXPECT(TF_OUT_OF_RANGE, TF_UpdateEdge(graph, output_of(ten.oper, 1), second, status));
  OK(TF_UpdateEdge(graph, ten, second, status));
  CHECK(same_output(TF_OperationInput(second), ten) && node_def_contains(sum.oper, BYTES("ten")));
  CHECK(TF_OperationOutputNumConsumers(two) == 0 && TF_OperationOutputNumConsumers(ten) == 1);
  CHECK(evaluate(graph, NO_FEED, negated) == -11);
}

static void controls_can_be_added_and_removed(TF_Graph *graph) {
  TF_Operation *one = constant(graph, "one", 1).oper, *two = constant(graph, "two", 2).oper;
  TF_AddOperationControlInput(graph, one, two);
  TF_AddOperationControlInput(graph, one, two);
  CHECK(TF_OperationNumControlInputs(one) == 1 && TF_OperationNumControlOutputs(two) == 1);
  CHECK(node_def_contains(one, BYTES("^two")));
  TF_RemoveAllControlInputs(graph, one);
  CHECK(TF_OperationNumControlInputs(one) == 0 && TF_OperationNumControlOutputs(two) == 0);
  CHECK(!node_def_contains(one, BYTES("^two")));
}

static void attributes_devices_and_types_can_change(TF_Graph *graph) {
  int64_t value;
  TF_Output one = constant(graph, "one", 1);
  set_attr(graph, one.oper, "_note", BYTES("\x18\x07"));
  OK(TF_OperationGetAttrInt(one.oper, "_note", &value, status));
  CHECK(value == 7 && node_def_contains(one.oper, BYTES("_note")));
  OK(TF_ClearAttr(graph, one.oper, "_note", status));
  CHECK(!node_def_contains(one.oper, BYTES("_note")));

  /* tensor { dtype: DT_INT32 int_val: 9 } */
  TF_Output negated = unary(graph, "Neg", "negated", one);
  set_attr(graph, one.oper, "value", BYTES("\x42\x05\x08\x03\x3a\x01\x09"));
  TF_SetRequestedDevice(graph, one.oper, "/cpu:0");
  CHECK(equal(TF_OperationDevice(one.oper), "/cpu:0") && evaluate(graph, NO_FEED, negated) == -9);

  /* type_id: TFT_PRODUCT */
  TF_SetFullType(graph, one.oper, &(TF_Buffer){BYTES("\x08\x03"), NULL});
  CHECK(node_def_contains(one.oper, BYTES("\x3a\x02\x08\x03")));
}

static void a_while_can_be_given_another_input(TF_Graph *graph) {
  TF_Output one = constant(graph, "one", 1), two = constant(graph, "two", 2);
  TF_OperationDescription *description = TF_NewOperation(graph, "While", "loop");
  TF_AddInputList(description, &one, 1);
  TF_SetAttrFuncName(description, "cond", BYTES("cond"));
  TF_SetAttrFuncName(description, "body", BYTES("body"));
  TF_Operation *loop = finish(description).oper;
  EXPECT(TF_INTERNAL, TF_AddWhileInputHack(graph, two, one.oper, status));
  set_attr(graph, loop, "T", BYTES("\x0a\x04\x32\x02\x03\x03"));
  OK(TF_AddWhileInputHack(graph, two, loop, status));
  CHECK(TF_OperationNumInputs(loop) == 2 && TF_OperationNumOutputs(loop) == 2);
  CHECK(same_output(TF_OperationInput((TF_Input){loop, 1}), two));
}

int main(void) {
  void (*tests[])(TF_Graph *) = {an_edge_can_be_moved, controls_can_be_added_and_removed,
                                 attributes_devices_and_types_can_change,
                                 a_while_can_be_given_another_input};
  with_fresh_graphs(tests, COUNT(tests));
}
