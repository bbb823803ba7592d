#include "support.h"

void with_fresh_graphs(void (*const tests[])(TF_Graph *), int count) {
  for (int i = 0; i < count; i++) {
    TF_Graph *graph = TF_NewGraph();
    tests[i](graph);
    TF_DeleteGraph(graph);
  }
}

TF_Output finish(TF_OperationDescription *description) {
  TF_Operation *oper;
  OK(oper = TF_FinishOperation(description, status));
  return output_of(oper, 0);
}

TF_Output constant_of(TF_Graph *graph, const char *name, TF_Tensor *consumed) {
  TF_OperationDescription *description = TF_NewOperation(graph, "Const", name);
  TF_SetAttrType(description, "dtype", TF_TensorType(consumed));
  OK(TF_SetAttrTensor(description, "value", consumed, status));
  TF_DeleteTensor(consumed);
  return finish(description);
}

TF_Output constant(TF_Graph *graph, const char *name, int32_t value) {
  return constant_of(graph, name, int_scalar(value));
}

TF_Output shaped_placeholder(TF_Graph *graph, const char *name, TF_DataType dtype,
                             const int64_t *dims, int rank) {
  TF_OperationDescription *description = TF_NewOperation(graph, "Placeholder", name);
  TF_SetAttrType(description, "dtype", dtype);
  TF_SetAttrShape(description, "shape", dims, rank);
  return finish(description);
}

TF_Output placeholder(TF_Graph *graph, const char *name) {
  return shaped_placeholder(graph, name, TF_INT32, NULL, -1);
}

TF_OperationDescription *start(TF_Graph *graph, const char *op, const char *name,
                               const TF_Output *inputs, int count) {
  TF_OperationDescription *description = TF_NewOperation(graph, op, name);
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return description;
}

TF_Output unary(TF_Graph *graph, const char *op, const char *name, TF_Output x) {
  return finish(start(graph, op, name, &x, 1));
}

TF_Output binary(TF_Graph *graph, const char *op, const char *name, TF_Output x, TF_Output y) {
  return finish(start(graph, op, name, (TF_Output[]){x, y}, 2));
}

TF_Output endless_loop(TF_Graph *graph, TF_Output x) {
  TF_WhileParams loop = TF_NewWhile(graph, &x, 1, status);
  loop.cond_output =
      binary(loop.cond_graph, "Equal", "always", loop.cond_inputs[0], loop.cond_inputs[0]);
  loop.body_outputs[0] = unary(loop.body_graph, "Neg", "next", loop.body_inputs[0]);
  loop.name = "endless";
  TF_Output never;
  OK(TF_FinishWhile(&loop, status, &never));
  return never;
}

int count_operations(TF_Graph *graph) {
  int count = 0;
  for (size_t position = 0; TF_GraphNextOperation(graph, &position);) count++;
  return count;
}

TF_Buffer *graph_def(TF_Graph *graph) {
  TF_Buffer *buffer = TF_NewBuffer();
  OK(TF_GraphToGraphDef(graph, buffer, status));
  return buffer;
}

TF_Session *new_session(TF_Graph *graph) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session;
  OK(session = TF_NewSession(graph, options, status));
  TF_DeleteSessionOptions(options);
  return session;
}

int32_t evaluate(TF_Graph *graph, TF_Output input, int32_t value, TF_Output output) {
  TF_Session *session = new_session(graph);
  TF_Tensor *feed = int_scalar(value), *result;
  OK(result = run_one(session, input, feed, output));
  CHECK(TF_TensorType(result) == TF_INT32 && TF_NumDims(result) == 0);
  int32_t answer = *(int32_t *)TF_TensorData(result);
  TF_DeleteTensor(feed);
  TF_DeleteTensor(result);
  OK(TF_DeleteSession(session, status));
  return answer;
}

enum { SIDE = 256 };

Model squaring_model(const void *config, size_t config_length) {
  Model model = {TF_NewGraph(), NULL};
  TF_Output x = shaped_placeholder(model.graph, "x", TF_FLOAT, (int64_t[]){SIDE, SIDE}, 2);
  binary(model.graph, "MatMul", "square", x, x);
  TF_SessionOptions *options = TF_NewSessionOptions();
  OK(TF_SetConfig(options, config, config_length, status));
  OK(model.session = TF_NewSession(model.graph, options, status));
  TF_DeleteSessionOptions(options);
  return model;
}

void check_squaring(Model model) {
  TF_Tensor *x = TF_AllocateTensor(TF_FLOAT, (int64_t[]){SIDE, SIDE}, 2,
                                   SIDE * SIDE * sizeof(float)),
            *y;
  for (int i = 0; i < SIDE * SIDE; i++) ((float *)TF_TensorData(x))[i] = 1;
  OK(y = run_one(model.session, named(model.graph, "x"), x, named(model.graph, "square")));
  for (int i = 0; i < SIDE * SIDE; i++) CHECK(((float *)TF_TensorData(y))[i] == SIDE);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
}
