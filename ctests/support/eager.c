#include "eager.h"

#include <stdarg.h>

enum { MOST_KEPT = 1024, MOST_RESULTS = 8, MOST_ARGUMENTS = 8 };

typedef struct Kept {
  void *items[MOST_KEPT];
  int count;
} Kept;

static __thread Kept handles, ops;

static void *remember(Kept *kept, void *item) {
  CHECK(kept->count < MOST_KEPT);
  if (item) kept->items[kept->count++] = item;
  return item;
}

static void *forget(Kept *kept, void *item) {
  int index = kept->count - 1;
  while (index >= 0 && kept->items[index] != item) index--;
  CHECK(index >= 0);
  kept->items[index] = kept->items[--kept->count];
  return item;
}

Handle keep(Handle handle) { return remember(&handles, handle); }
TFE_Op *keep_op(TFE_Op *op) { return remember(&ops, op); }
void drop(Handle kept) { TFE_DeleteTensorHandle(forget(&handles, kept)); }
void drop_op(TFE_Op *kept) { TFE_DeleteOp(forget(&ops, kept)); }

void drop_all(void) {
  while (ops.count > 0) TFE_DeleteOp(ops.items[--ops.count]);
  while (handles.count > 0) TFE_DeleteTensorHandle(handles.items[--handles.count]);
}

TFE_Context *new_context(int cpus, Mode mode) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TF_Buffer *config = TF_CreateConfig(0, 0, (unsigned)cpus);
  OK(TFE_ContextOptionsSetConfig(options, config->data, config->length, status));
  TFE_ContextOptionsSetAsync(options, mode == ASYNC);
  TFE_Context *context;
  OK(context = TFE_NewContext(options, status));
  TF_DeleteBuffer(config);
  TFE_DeleteContextOptions(options);
  return context;
}

void with_fresh_context(void (*test)(TFE_Context *), Mode mode) {
  TFE_Context *context = new_context(2, mode);
  test(context);
  drop_all();
  TFE_DeleteContext(context);
}

void with_fresh_contexts(void (*const tests[])(TFE_Context *), int count, Mode mode) {
  for (int i = 0; i < count; i++) with_fresh_context(tests[i], mode);
}

Handle handle_of(TF_Tensor *consumed) {
  Handle handle;
  OK(handle = TFE_NewTensorHandle(consumed, status));
  TF_DeleteTensor(consumed);
  return keep(handle);
}

Handle float_handle(float value) { return handle_of(make_tensor(TF_FLOAT, NULL, 0, &value)); }
Handle int_handle(int32_t value) { return handle_of(int_scalar(value)); }
Handle bool_handle(int value) { return handle_of(make_tensor(TF_BOOL, NULL, 0, &(bool){value})); }

Handle string_handle(const char *text) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, NULL, 0, sizeof(TF_TString));
  TF_StringInit(TF_TensorData(tensor));
  TF_StringCopy(TF_TensorData(tensor), text, strlen(text));
  return handle_of(tensor);
}

Handle matrix_handle(void) {
  return handle_of(make_tensor(TF_FLOAT, (int64_t[]){2, 2}, 2, (float[]){1, 2, 3, 4}));
}

Handle copy_to(TFE_Context *context, const char *device, Handle handle) {
  OK(handle = TFE_TensorHandleCopyToDevice(handle, context, device, status));
  return keep(handle);
}

static TF_Tensor *resolve(Handle handle) {
  TF_Tensor *tensor;
  OK(tensor = TFE_TensorHandleResolve(handle, status));
  return tensor;
}

static void read_scalar(Handle handle, TF_DataType dtype, void *value) {
  TF_Tensor *tensor = resolve(handle);
  CHECK(TF_TensorType(tensor) == dtype && TF_NumDims(tensor) == 0);
  memcpy(value, TF_TensorData(tensor), TF_DataTypeSize(dtype));
  TF_DeleteTensor(tensor);
}

float float_of(Handle scalar) {
  float value;
  read_scalar(scalar, TF_FLOAT, &value);
  return value;
}

int32_t int_of(Handle scalar) {
  int32_t value;
  read_scalar(scalar, TF_INT32, &value);
  return value;
}

int holds_bytes(Handle handle, const void *bytes, size_t length) {
  TF_Tensor *tensor = resolve(handle);
  int is_same =
      TF_TensorByteSize(tensor) == length && !memcmp(TF_TensorData(tensor), bytes, length);
  TF_DeleteTensor(tensor);
  return is_same;
}

int holds_string(Handle handle, int index, const char *text) {
  TF_Tensor *tensor = resolve(handle);
  CHECK(TF_TensorType(tensor) == TF_STRING && index < TF_TensorElementCount(tensor));
  const TF_TString *cell = (TF_TString *)TF_TensorData(tensor) + index;
  int is_same = TF_StringGetSize(cell) == strlen(text) &&
                !memcmp(TF_StringGetDataPointer(cell), text, strlen(text));
  TF_DeleteTensor(tensor);
  return is_same;
}

int is_on(const char *device, Handle handle) {
  const char *name;
  OK(name = TFE_TensorHandleDeviceName(handle, status));
  return equal(name, device);
}

TFE_Op *op_of(TFE_Context *context, const char *name, ...) {
  TFE_Op *op;
  OK(op = TFE_NewOp(context, name, status));
  va_list inputs;
  va_start(inputs, name);
  for (Handle input; (input = va_arg(inputs, Handle));) OK(TFE_OpAddInput(op, input, status));
  va_end(inputs);
  return keep_op(op);
}

TFE_Op *on(const char *device, TFE_Op *op) {
  if (device) OK(TFE_OpSetDevice(op, device, status));
  return op;
}

Handle try_op(TFE_Op *op) {
  Handle results[MOST_RESULTS] = {NULL};
  int count = MOST_RESULTS;
  TFE_Execute(op, results, &count, status);
  if (TF_GetCode(status) != TF_OK) return NULL;
  for (int i = 0; i < count; i++) keep(results[i]);
  return results[0];
}

Handle succeeded(Handle result, const char *file, int line) {
  check_code(TF_OK, file, line);
  return result;
}

void await_op(TFE_Op *op) {
  Handle result = try_op(op);
  if (result) TF_DeleteTensor(TFE_TensorHandleResolve(result, status));
}

Handle variable_handle(TFE_Context *context, const char *device, const char *shared_name) {
  TFE_Op *op = on(device, OP(context, "VarHandleOp"));
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  OK(TFE_OpSetAttrShape(op, "shape", NULL, 0, status));
  TFE_OpSetAttrString(op, "shared_name", shared_name, strlen(shared_name));
  return RUN(op);
}

Handle new_variable(TFE_Context *context, const char *device, float value) {
  Handle variable = variable_handle(context, device, ANONYMOUS);
  assign(context, variable, value);
  return variable;
}

TFE_Op *read_op(TFE_Context *context, Handle variable) {
  TFE_Op *op = OP(context, "ReadVariableOp", variable);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  return op;
}

float read_variable(TFE_Context *context, Handle variable) {
  return float_of(RUN(read_op(context, variable)));
}

void assign(TFE_Context *context, Handle variable, float value) {
  RUN(OP(context, "AssignVariableOp", variable, float_handle(value)));
}

TF_Function *function_of(TF_Graph *consumed, const char *name, const TF_Output *results,
                         int count) {
  TF_Output arguments[MOST_ARGUMENTS];
  int arity = 0;
  size_t position = 0;
  for (TF_Operation *oper; (oper = TF_GraphNextOperation(consumed, &position));) {
    if (equal(TF_OperationOpType(oper), "Placeholder")) arguments[arity++] = output_of(oper, 0);
  }
  TF_Function *function;
  OK(function = TF_GraphToFunction(consumed, name, 0, -1, NULL, arity, arguments, count, results,
                                   NULL, NULL, NULL, status));
  TF_DeleteGraph(consumed);
  return function;
}

void add_function(TFE_Context *context, TF_Function *consumed) {
  OK(TFE_ContextAddFunction(context, consumed, status));
  TF_DeleteFunction(consumed);
}

TF_Function *with_itself(const char *name, const char *op) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = shaped_placeholder(graph, "x", TF_FLOAT, NULL, -1);
  TF_Output y = binary(graph, op, "y", x, x);
  return function_of(graph, name, &y, 1);
}

TF_Output variable_argument(TF_Graph *graph, const char *name) {
  return shaped_placeholder(graph, name, TF_RESOURCE, NULL, -1);
}

TF_Output float_constant(TF_Graph *graph, const char *name, float value) {
  return constant_of(graph, name, make_tensor(TF_FLOAT, NULL, 0, &value));
}

TF_OperationDescription *start_read(TF_Graph *graph, const char *name, TF_Output variable) {
  TF_OperationDescription *read = start(graph, "ReadVariableOp", name, &variable, 1);
  TF_SetAttrType(read, "dtype", TF_FLOAT);
  return read;
}

TF_Output add_and_read(TF_Graph *graph, TF_Output variable, TF_Output amount) {
  TF_Output added = binary(graph, "AssignAddVariableOp", "add", variable, amount);
  TF_OperationDescription *read = start_read(graph, "read", variable);
  TF_AddControlInput(read, added.oper);
  return finish(read);
}

/* The gate is a variable, and its op is a loop that spins while that is zero. */
Handle new_gate(TFE_Context *context) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output gate = variable_argument(graph, "gate"), zero = float_constant(graph, "zero", 0);
  /* A run need not look again at a variable that it does not write. */
  TF_Output is_shut = binary(graph, "Equal", "is_shut", add_and_read(graph, gate, zero), zero);
  add_function(context, function_of(graph, "is_shut", &is_shut, 1));

  graph = TF_NewGraph();
  gate = unary(graph, "Identity", "same", variable_argument(graph, "gate"));
  add_function(context, function_of(graph, "spin", &gate, 1));

  graph = TF_NewGraph();
  gate = variable_argument(graph, "gate");
  TF_OperationDescription *loop = TF_NewOperation(graph, "While", "loop");
  TF_AddInputList(loop, &gate, 1);
  TF_SetAttrFuncName(loop, "cond", BYTES("is_shut"));
  TF_SetAttrFuncName(loop, "body", BYTES("spin"));
  TF_Output value = finish(start_read(graph, "value", finish(loop)));
  add_function(context, function_of(graph, "pass_gate", &value, 1));
  Handle variable = new_variable(context, NULL, 0);
  CHECK(read_variable(context, variable) == 0);
  return variable;
}

TFE_Op *gate_op(TFE_Context *context, Handle gate) { return OP(context, "pass_gate", gate); }

void open_gate(TFE_Context *context, Handle gate) {
  TFE_Executor *own = TFE_ContextGetExecutorForThread(context);
  TFE_Executor *bypass = TFE_NewExecutor(false, false, 0);
  TFE_ContextSetExecutorForThread(context, bypass);
  RUN(OP(context, "AssignAddVariableOp", gate, float_handle(1)));
  TFE_ContextSetExecutorForThread(context, own);
  TFE_DeleteExecutor(bypass);
  TFE_DeleteExecutor(own);
}

void await_executor(TFE_Context *context) {
  TFE_Executor *executor = TFE_ContextGetExecutorForThread(context);
  TFE_ExecutorWaitForAllPendingNodes(executor, status);
  TFE_DeleteExecutor(executor);
}

void clear_error(TFE_Context *context) {
  TFE_Executor *executor = TFE_ContextGetExecutorForThread(context);
  /* TensorFlow fails an op's outputs before its executor, so an error that has been seen in a
   * handle may not be there to clear yet. */
  TF_Status *cleared = TF_NewStatus();
  TFE_ExecutorWaitForAllPendingNodes(executor, cleared);
  TF_DeleteStatus(cleared);
  TFE_ExecutorClearError(executor);
  TFE_DeleteExecutor(executor);
}

void *cancel_soon(void *manager) {
  usleep(50000);
  TFE_CancellationManagerStartCancel(manager);
  return NULL;
}

int has_attr(const TFE_Op *op, const char *name, const char *value, size_t length) {
  TF_Buffer *attrs = TF_NewBuffer();
  OK(TFE_OpAttrsSerialize(TFE_OpGetAttrs(op), attrs, status));
  char entry[128];
  size_t size = (size_t)sprintf(entry, "\x0a%c%s\x12%c", (int)strlen(name), name, (int)length);
  memcpy(entry + size, value, length);
  int is_found = contains(attrs, entry, length > 0 ? size + length : size - 1);
  TF_DeleteBuffer(attrs);
  return is_found;
}
