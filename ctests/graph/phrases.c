/* The phrases in messages that public test suites match on. */

#include "support.h"

#define INVALID(phrase, call) REFUSED(TF_INVALID_ARGUMENT, phrase, call)

static void operations(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x");
  TF_Buffer *buffer = TF_NewBuffer();
  const char *missing = "Operation 'x' has no attr named 'size'.";
  INVALID(missing, TF_OperationGetAttrMetadata(x.oper, "size", status));
  INVALID(missing, TF_OperationGetAttrValueProto(x.oper, "size", buffer, status));
  REFUSED(TF_NOT_FOUND, "Op type not registered 'Unheard' in binary",
          TF_GraphGetOpDef(graph, "Unheard", buffer, status));
  INVALID("Input 'x' passed int32 expected bool while building NodeDef 'not'",
          TF_FinishOperation(start(graph, "LogicalNot", "not", &x, 1), status));
  TF_DeleteBuffer(buffer);
}

/* With `only`, that node is the whole body. */
static TF_Function *extract(TF_Graph *graph, const TF_Operation *only, const TF_Output *inputs,
                            int count, TF_Output output) {
  return TF_GraphToFunction(graph, "f", 0, only ? 1 : -1, &only, count, inputs, 1, &output, NULL,
                            NULL, NULL, status);
}

static void making_functions(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y = placeholder(graph, "y"), twice[] = {x, x};
  TF_Output sum = binary(graph, "Sub", "gap", x, y), pair = unary(graph, "Unique", "pair", x);
  INVALID("TF_Output x:0 appears more than once in the input list",
          extract(graph, NULL, twice, 2, sum));
  INVALID("must have a single output. Node pair has 2 outputs. Encountered while creating",
          extract(graph, NULL, &pair, 1, sum));
  INVALID("Input 1, 'y:0', of node 'gap' in function 'f' is not available",
          extract(graph, sum.oper, &x, 1, sum));
  INVALID("TF_Output gap:0 is neither in the function body nor among function inputs",
          extract(graph, pair.oper, &x, 1, sum));
  INVALID("Node is null\n\tEncountered while processing output 0 from function 'f'",
          extract(graph, NULL, &x, 1, output_of(NULL, 0)));
  x.index = 4;
  REFUSED(TF_OUT_OF_RANGE,
          "Node 'x' (type: 'Placeholder', num of outputs: 1) does not have output 4\n"
          "\tEncountered while processing input 0 into function 'f'",
          extract(graph, NULL, &x, 1, sum));
  INVALID("Cannot have duplicate output names. Name 'same'",
          TF_GraphToFunction(graph, "f", 0, -1, NULL, 0, NULL, 2, twice,
                             (const char *[]){"same", "same"}, NULL, NULL, status));
  TF_OperationDescription *waiting = start(graph, "Neg", "waiting", &y, 1);
  TF_AddControlInput(waiting, sum.oper);
  TF_Output late = finish(waiting);
  INVALID("gap:-1 -> waiting:-1] is not in the body", extract(graph, late.oper, &y, 1, late));
}

static void using_functions(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x");
  TF_Function *functions[3];
  const char *names[] = {"f", "first", "second"};
  for (int i = 0; i < 3; i++) {
    OK(functions[i] = TF_GraphToFunction(graph, names[i], 0, -1, NULL, 1, &x, 1, &x, NULL, NULL,
                                         NULL, status));
  }
  TF_Buffer *buffer = TF_NewBuffer();
  INVALID("Function 'f' has no attr named 'size'.",
          TF_FunctionGetAttrValueProto(functions[0], "size", buffer, status));
  INVALID("Invalid FunctionDef", TF_FunctionImportFunctionDef(BYTES("\xff"), status));
  INVALID("'func' argument to TF_GraphCopyFunction cannot be null",
          TF_GraphCopyFunction(graph, NULL, NULL, status));
  OK(TF_GraphCopyFunction(graph, functions[0], functions[1], status));
  INVALID("'second' to 'f' because it already has gradient function 'first'",
          TF_GraphCopyFunction(graph, functions[0], functions[2], status));
  for (int i = 0; i < 3; i++) TF_DeleteFunction(functions[i]);
  TF_DeleteBuffer(buffer);
}

static void loops(TF_Graph *graph) {
  const char *phrases[] = {"`cond_output` field isn't set", "`body_outputs[0]` field isn't set",
                           "TF_WhileParams `name` field is null"};
  TF_Output x = placeholder(graph, "x"), result;
  for (int steps = 0; steps < COUNT(phrases); steps++) {
    TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
    TF_Output value = loop.cond_inputs[0];
    if (steps > 0) loop.cond_output = binary(loop.cond_graph, "Less", "never", value, value);
    if (steps > 1) loop.body_outputs[0] = loop.body_inputs[0];
    INVALID(phrases[steps], TF_FinishWhile(&loop, status, &result));
  }
}

static void the_older_session(void) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_DeprecatedSession *session = TF_NewDeprecatedSession(options, status);
  INVALID("Session was not created with a graph before Run()!",
          TF_Run(session, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, 0, NULL, status));
  OK(TF_DeleteDeprecatedSession(session, status));
  TF_DeleteSessionOptions(options);
}

int main(void) {
  void (*const tests[])(TF_Graph *) = {operations, making_functions, using_functions, loops};
  with_fresh_graphs(tests, COUNT(tests));
  the_older_session();
}
