/* Mistakes in eager calls give a status, and leave the context usable. */

#include "wrapping_device.h"

static void inputs_must_be_there_and_few_enough(TFE_Context *context) {
  Handle x = float_handle(1);
  EXPECT(TF_INVALID_ARGUMENT, try_op(OP(context, "Neg", x, x, x)));
  EXPECT(TF_INVALID_ARGUMENT, try_op(OP(context, "NoOp", x)));
  EXPECT(TF_INVALID_ARGUMENT, try_op(OP(context, "DestroyResourceOp", x, x)));
  TFE_Op *op = OP(context, "AddN");
  EXPECT(TF_INVALID_ARGUMENT, TFE_OpAddInput(op, NULL, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_OpAddInputList(op, (Handle[]){x, NULL}, 2, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_OpAddInputList(op, &x, -1, status));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_OpGetFlatInput(op, 0, status)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_OpGetFlatInput(op, -1, status)));
  OK(TFE_OpAddInputList(op, (Handle[]){x, x}, 2, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_OpAddInputList(op, &x, 1, status));
  CHECK(float_of(RUN(op)) == 2);

  op = OP(context, "AddN");
  OK(TFE_OpAddInputList(op, NULL, 0, status));
  CHECK(!try_op(op) && TF_GetCode(status) != TF_OK);
}

static void outputs_need_room(TFE_Context *context) {
  Handle results[2] = {NULL, NULL};
  TFE_Op *op = OP(context, "Unique", handle_of(make_tensor(TF_INT32, &(int64_t){1}, 1, &(int){4})));
  EXPECT(TF_INVALID_ARGUMENT, TFE_Execute(op, results, &(int){1}, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_Execute(op, results, &(int){-1}, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_Execute(op, NULL, &(int){2}, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_Execute(op, results, NULL, status));
  CHECK(!results[0] && !results[1] && HOLDS(RUN(op), int32_t, 4));
}

/* Most setters have no status, so their mistakes come out when the op is executed. */
static void attributes_must_make_sense(TFE_Context *context) {
  Handle x = float_handle(1);
  TFE_Op *op = OP(context, "Cast", x);
  TFE_OpSetAttrType(op, "DstT", (TF_DataType)999);
  EXPECT(TF_INVALID_ARGUMENT, try_op(op));

  op = OP(context, "Squeeze", x);
  TFE_OpSetAttrIntList(op, "squeeze_dims", NULL, 3);
  EXPECT(TF_INVALID_ARGUMENT, try_op(op));
  EXPECT(TF_INVALID_ARGUMENT, TFE_OpSetAttrShape(OP(context, "NoOp"), "shape", NULL, 2, status));

  op = OP(context, "Split", int_handle(0), x);
  TFE_OpSetAttrInt(op, "num_split", INT64_MAX);
  EXPECT(TF_INVALID_ARGUMENT, try_op(op));

  op = OP(context, "NoOp");
  TFE_OpAddAttrs(op, TFE_OpGetAttrs(op));
  TFE_OpSetAttrFunction(op, "itself", op);
  RUN(op);
}

static void function_attributes_cannot_nest_without_end(TFE_Context *context) {
  for (int uses = 1; uses <= 2; uses++) {
    TFE_Op *op = OP(context, "NoOp");
    for (int depth = 0; depth < 100; depth++) {
      char name[16];
      sprintf(name, "f%d", depth);
      TFE_OpSetAttrFunctionList(op, name, (const TFE_Op *[]){op, op}, uses);
    }
    REFUSED(TF_INVALID_ARGUMENT, "function", try_op(op));
  }
}

static void a_refused_op_is_no_part_of_its_step(TFE_Context *context) {
  TFE_Executor *executor = TFE_NewExecutor(true, true, 1);
  TFE_ContextSetExecutorForThread(context, executor);
  for (int i = 0; i < 200; i++) {
    TFE_ContextStartStep(context);
    TFE_Op *stack = OP(context, "StackV2", int_handle(4));
    TFE_OpSetAttrType(stack, "elem_type", TF_FLOAT);
    RUN(OP(context, "MatMul", float_handle(1), float_handle(1)));
    EXPECT(TF_INVALID_ARGUMENT, try_op(stack));
    TFE_ContextEndStep(context);
    TFE_ExecutorClearError(executor);
    drop_all();
  }
  TFE_DeleteExecutor(executor);
}

static void ops_that_belong_in_graphs_are_refused(TFE_Context *context) {
  Handle x = float_handle(1);
  TFE_Op *variable = OP(context, "VariableV2"), *placeholder = OP(context, "Placeholder");
  TFE_OpSetAttrType(variable, "dtype", TF_FLOAT);
  TFE_OpSetAttrType(placeholder, "dtype", TF_FLOAT);
  OK(TFE_OpSetAttrShape(variable, "shape", NULL, 0, status));
  TFE_Op *ops[] = {variable, placeholder, OP(context, "Switch", x, bool_handle(1)),
                   OP(context, "NextIteration", x), OP(context, "TPUOrdinalSelector")};
  for (int i = 0; i < COUNT(ops); i++) {
    await_op(ops[i]);
    CHECK(TF_GetCode(status) != TF_OK && TF_GetCode(status) != TF_INTERNAL);
    clear_error(context);
  }
}

static void count_return(void *data, size_t length, void *returns) {
  (void)data, (void)length;
  ++*(int *)returns;
}

static void handles_check_their_arguments(TFE_Context *context) {
  Handle m = matrix_handle();
  EXPECT(TF_INVALID_ARGUMENT, CHECK(TFE_TensorHandleDim(m, 2, status) == -1));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(TFE_TensorHandleDim(m, -1, status) == -1));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_TensorHandleDevicePointer(string_handle("a"), status)));
  EXPECT(TF_INVALID_ARGUMENT, TFE_CreatePackedTensorHandle(context, &m, &(int){0}, status));
  EXPECT(TF_INVALID_ARGUMENT, TFE_AllocateHostTensor(context, TF_FLOAT, &(int64_t){-1}, 1, status));
  CHECK(!TFE_AllocateHostTensor(context, TF_FLOAT, &(int64_t){1LL << 60}, 1, status));

  TFE_TensorDebugInfo *info = TFE_TensorHandleTensorDebugInfo(m, status);
  CHECK(TFE_TensorDebugInfoOnDeviceDim(info, 2) == -1);
  TFE_DeleteTensorDebugInfo(info);

  int returns = 0;
  float too_short[2] __attribute__((aligned(64)));
  EXPECT(TF_INVALID_ARGUMENT,
         TFE_NewTensorHandleFromDeviceMemory(context, CPU0, TF_FLOAT, &(int64_t){3}, 1, too_short,
                                             sizeof too_short, count_return, &returns, status));
  CHECK(returns == 1);
}

static void a_failed_handle_has_its_status(TFE_Context *context) {
  Handle failed = RUN(OP(context, "MatMul", float_handle(1), float_handle(1)));
  EXPECT(TF_INVALID_ARGUMENT, await_executor(context));
  EXPECT(TF_INVALID_ARGUMENT, TFE_TensorHandleGetStatus(failed, status));
}

static void an_op_outlasts_its_function_without_running_another(TFE_Context *context) {
  add_function(context, with_itself("f", "Mul"));
  TFE_Op *op = OP(context, "f", float_handle(3));
  OK(TFE_ContextRemoveFunction(context, "f", status));
  EXPECT(TF_NOT_FOUND, try_op(op));

  TF_Graph *graph = TF_NewGraph();
  TF_Output same = placeholder(graph, "an_int");
  add_function(context, function_of(graph, "f", &same, 1));
  EXPECT(TF_INVALID_ARGUMENT, await_op(op));
}

static void endless_recursion_is_stopped(TFE_Context *context) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "x");
  TF_OperationDescription *call = TF_NewOperation(graph, "PartitionedCall", "again");
  TF_AddInputList(call, &x, 1);
  TF_SetAttrFuncName(call, "f", BYTES("f"));
  TF_SetAttrTypeList(call, "Tout", (TF_DataType[]){TF_INT32}, 1);
  TF_Output y = finish(call);
  add_function(context, function_of(graph, "f", &y, 1));
  EXPECT(TF_RESOURCE_EXHAUSTED, await_op(OP(context, "f", int_handle(1))));
}

static Handle copy_nothing(TFE_Context *context, Handle tensor, TF_Status *outcome, void *info) {
  (void)context, (void)tensor, (void)outcome, (void)info;
  return NULL;
}

static void give_nothing(const TFE_Op *op, int *count, Handle *outputs, TF_Status *outcome,
                         void *info) {
  (void)op, (void)count, (void)outputs, (void)outcome, (void)info;
}

static void a_custom_device_may_break_its_promises(TFE_Context *context) {
  static Wrapping device;
  device = (Wrapping){.name = CUSTOM0};
  TFE_CustomDevice callbacks = wrapping_callbacks();
  callbacks.copy_tensor_to_device = copy_nothing;
  callbacks.execute = give_nothing;
  OK(TFE_RegisterCustomDevice(context, callbacks, CUSTOM0, &device, status));
  Handle x = float_handle(1);
  CHECK(!TFE_TensorHandleCopyToDevice(x, context, CUSTOM0, status) && TF_GetCode(status) != TF_OK);
  CHECK(!try_op(on(CUSTOM0, OP(context, "Neg", x))) && TF_GetCode(status) != TF_OK);

  callbacks.execute = NULL;
  EXPECT(TF_INVALID_ARGUMENT,
         TFE_RegisterCustomDevice(context, callbacks, CUSTOM1, &device, status));
  CHECK(device.deletions == 1);
}

static void scalars_need_plain_bytes_of_their_size(void) {
  int64_t value = 0;
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_NewTensorHandleFromScalar(TF_INT64, &value, 4, status)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_NewTensorHandleFromScalar(TF_INT64, NULL, 8, status)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_NewTensorHandleFromScalar(TF_STRING, &value, 8, status)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TFE_NewTensorHandleFromScalar(TF_VARIANT, &value, 8, status)));
}

static void refuse_buckets(double scale, double growth, int count) {
  TFE_MonitoringBuckets *buckets = TFE_MonitoringNewExponentialBuckets(scale, growth, count);
  REFUSED(TF_INVALID_ARGUMENT, "bucket",
          CHECK(!TFE_MonitoringNewSampler0("/s", buckets, status, "")));
  TFE_MonitoringDeleteBuckets(buckets);
}

static void buckets_must_grow_and_be_few_enough(void) {
  refuse_buckets(1, 2, 0);
  refuse_buckets(1, 0.5, 3);
  refuse_buckets(1, 2, 1 << 30);
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      inputs_must_be_there_and_few_enough, outputs_need_room,
      attributes_must_make_sense,          ops_that_belong_in_graphs_are_refused,
      handles_check_their_arguments,       an_op_outlasts_its_function_without_running_another,
      endless_recursion_is_stopped,        a_custom_device_may_break_its_promises,
  };
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  with_fresh_contexts(tests, COUNT(tests), ASYNC);
  with_fresh_context(function_attributes_cannot_nest_without_end, SYNC);
  with_fresh_context(a_refused_op_is_no_part_of_its_step, SYNC);
  with_fresh_context(a_failed_handle_has_its_status, ASYNC);
  scalars_need_plain_bytes_of_their_size();
  buckets_must_grow_and_be_few_enough();
}
