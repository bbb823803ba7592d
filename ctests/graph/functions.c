/* Making functions from graphs, and calling them. */

#include "support.h"

static TF_Function *to_function(TF_Graph *graph, const char *name, TF_Output x, TF_Output y) {
  return TF_GraphToFunction(graph, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
}

/* A function that applies `op` to its argument, twice over if `op` takes two. */
static TF_Function *simple(const char *name, const char *op, int arity) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, "x");
  TF_Function *function;
  OK(function =
         to_function(body, name, x, finish(start(body, op, "y", (TF_Output[]){x, x}, arity))));
  TF_DeleteGraph(body);
  return function;
}

static void give(TF_Graph *graph, TF_Function *consumed) {
  OK(TF_GraphCopyFunction(graph, consumed, NULL, status));
  TF_DeleteFunction(consumed);
}

static TF_Buffer *function_def(TF_Function *function) {
  TF_Buffer *def = TF_NewBuffer();
  OK(TF_FunctionToFunctionDef(function, def, status));
  return def;
}

static void functions_are_called_by_name_and_nest(TF_Graph *graph) {
  TF_Graph *body = TF_NewGraph();
  give(body, simple("square", "Mul", 2));
  TF_Output x = placeholder(body, "x");
  TF_Output y = unary(body, "square", "twice", unary(body, "square", "once", x));
  give(graph, to_function(body, "fourth", x, y));
  give(graph, simple("square", "Mul", 2));
  TF_DeleteGraph(body);
  CHECK(evaluate(graph, NO_FEED, unary(graph, "fourth", "call", constant(graph, "three", 3))) ==
        81);

  TF_Buffer *def = graph_def(graph);
  TF_Graph *copy = TF_NewGraph();
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  OK(TF_GraphImportGraphDef(copy, def, options, status));
  CHECK(TF_GraphNumFunctions(copy) == 2 && evaluate(copy, NO_FEED, named(copy, "call")) == 81);
  TF_DeleteImportGraphDefOptions(options);
  TF_DeleteGraph(copy);
  TF_DeleteBuffer(def);
}

static void a_listed_body_keeps_names_and_control_outputs(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "1/Odd-Name"), unused = placeholder(graph, "unused");
  TF_Output y = unary(graph, "Neg", "y", x);
  const TF_Operation *opers[] = {y.oper, finish(TF_NewOperation(graph, "NoOp", "effect")).oper};
  const char *names[] = {"result", "result"}, *control = "must_run";
  TF_Function *function;
  OK(function =
         TF_GraphToFunctionWithControlOutputs(graph, "f", 1, 2, opers, 1, &x, 1, &y, names, 1,
                                              opers + 1, &control, NULL, "Negates.", status));
  CHECK(strncmp(TF_FunctionName(function), "f_", 2) == 0 && strlen(TF_FunctionName(function)) > 8);
  TF_Buffer *def = function_def(function);
  CHECK(contains(def, BYTES("\x08odd_name")) && contains(def, BYTES("Negates.")));
  CHECK(contains(def, BYTES("\x0a\x06result\x12\x05y:y:0")) && !contains(def, BYTES("unused")));
  CHECK(contains(def, BYTES("\x0a\x08must_run\x12\x06"
                            "effect")));
  TF_DeleteBuffer(def);
  TF_DeleteFunction(function);

  TF_Output twice[] = {x, x};
#define REFUSE(...)           \
  EXPECT(TF_INVALID_ARGUMENT, \
         CHECK(!TF_GraphToFunction(graph, "f", 0, __VA_ARGS__, NULL, NULL, status)))
  REFUSE(1, opers, 1, &unused, 1, &y, NULL);
  REFUSE(1, opers, 1, &x, 1, &unused, NULL);
  REFUSE(1, opers, 2, twice, 1, &y, NULL);
  REFUSE(1, opers, 1, &x, 2, twice, names);
  EXPECT(TF_OUT_OF_RANGE, CHECK(!to_function(graph, "f", x, output_of(y.oper, 1))));
}

static void attributes_can_be_left_to_the_caller(TF_Graph *graph) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, "x");
  TF_OperationDescription *description = start(body, "PreventGradient", "guarded", &x, 1);
  TF_SetAttrPlaceholder(description, "message", "why");
  give(graph, to_function(body, "guard", x, finish(description)));
  TF_DeleteGraph(body);

  TF_Buffer *signature = TF_NewBuffer();
  OK(TF_GraphGetOpDef(graph, "guard", signature, status));
  CHECK(contains(signature, BYTES("\x0a\x03why\x12\x06string")));
  TF_DeleteBuffer(signature);
  TF_Output four = constant(graph, "four", 4);
  description = start(graph, "guard", "call", &four, 1);
  TF_SetAttrString(description, "why", BYTES("because"));
  CHECK(evaluate(graph, NO_FEED, finish(description)) == 4);
}

static void so_can_types_and_what_shapes_depend_on(TF_Graph *graph) {
  TF_Graph *body = TF_NewGraph();
  TF_Output x = placeholder(body, "x");
  TF_OperationDescription *description = TF_NewOperation(body, "Pack", "packed");
  TF_AddInputList(description, (TF_Output[]){x, x, x}, 3);
  TF_SetAttrPlaceholder(description, "axis", "where");
  TF_Output size = unary(body, "Size", "size", finish(description));
  description = start(body, "Cast", "unused", &x, 1);
  TF_SetAttrPlaceholder(description, "DstT", "kind");
  finish(description);
  give(graph, to_function(body, "count", x, size));
  TF_DeleteGraph(body);

  TF_Output four = constant(graph, "four", 4);
  description = start(graph, "count", "call", &four, 1);
  TF_SetAttrInt(description, "where", 0);
  TF_SetAttrType(description, "kind", TF_FLOAT);
  CHECK(evaluate(graph, NO_FEED, finish(description)) == 3);
}

static void definitions_and_attributes_round_trip(TF_Graph *graph) {
  TF_Function *function = simple("negate", "Neg", 1), *copy;
  TF_Buffer *value = TF_NewBuffer();
  EXPECT(TF_INVALID_ARGUMENT, TF_FunctionGetAttrValueProto(function, "_note", value, status));
  EXPECT(TF_INVALID_ARGUMENT,
         TF_FunctionSetAttrValueProto(function, "_note", BYTES("\x18"), status));
  OK(TF_FunctionSetAttrValueProto(function, "_note", BYTES("\x18\x01"), status));
  OK(TF_FunctionSetAttrValueProto(function, "_note", BYTES("\x18\x02"), status));
  TF_Buffer *def = function_def(function);
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TF_FunctionImportFunctionDef(def->data, 5, status)));
  OK(copy = TF_FunctionImportFunctionDef(def->data, def->length, status));
  OK(TF_FunctionGetAttrValueProto(copy, "_note", value, status));
  CHECK_BUFFER(value, "\x18\x02");
  give(graph, copy);
  give(graph, function);
  TF_DeleteBuffer(def);

  size_t length;
  OK(CHECK(TF_GraphGetFunctions(graph, &copy, 1, status) == 1));
  char *text = TF_FunctionDebugString(copy, &length);
  CHECK(equal(TF_FunctionName(copy), "negate") && strstr(text, "Neg") && strlen(text) == length);
  free(text);
  TF_DeleteFunction(copy);
  OK(TF_GraphRemoveFunction(graph, "negate", status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphRemoveFunction(graph, "negate", status));
  CHECK(TF_GraphNumFunctions(graph) == 0);
}

static void names_and_gradients_must_not_conflict(TF_Graph *graph) {
  TF_Function *all[] = {simple("f", "Neg", 1), simple("g", "Neg", 1), simple("h", "Neg", 1),
                        simple("f", "Abs", 1), simple("Neg", "Neg", 1)};
  OK(TF_GraphCopyFunction(graph, all[0], all[1], status));
  OK(TF_GraphCopyFunction(graph, all[0], all[1], status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphCopyFunction(graph, all[0], all[2], status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphCopyFunction(graph, all[3], NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphCopyFunction(graph, all[4], NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphCopyFunction(graph, NULL, NULL, status));
  TF_Buffer *def = graph_def(graph);
  CHECK(contains(def, BYTES("\x12\x06\x0a\x01"
                            "f\x12\x01g")));
  TF_DeleteBuffer(def);
  for (int i = 0; i < COUNT(all); i++) TF_DeleteFunction(all[i]);
}

int main(void) {
  void (*tests[])(TF_Graph *) = {
      functions_are_called_by_name_and_nest, a_listed_body_keeps_names_and_control_outputs,
      attributes_can_be_left_to_the_caller,  so_can_types_and_what_shapes_depend_on,
      definitions_and_attributes_round_trip, names_and_gradients_must_not_conflict};
  with_fresh_graphs(tests, COUNT(tests));
}
