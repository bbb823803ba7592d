/* A parallel device packs tensors, runs ops and functions on each part, and keeps variables. */

#include "parallel.h"

static void ops_run_on_each_component(TFE_Context *context) {
  Handle x = pair_of(context, 3, 5);
  CHECK(is_on(PAIR, x) && TFE_TensorHandleDataType(x) == TF_FLOAT && is_pair(context, x, 3, 5));
  Handle both = RUN(on(PAIR, OP(context, "_EagerConst", float_handle(10))));
  Handle y = RUN(on(PAIR, OP(context, "Sub", both, x)));
  CHECK(is_on(PAIR, y) && is_pair(context, y, 7, 5));
  CHECK(is_on(CPU0, part(context, y, 0)) && is_on(CPU1, part(context, y, 1)));

  TFE_Op *stack = on(PAIR, OP(context, "Pack"));
  OK(TFE_OpAddInputList(stack, (Handle[]){x, y}, 2, status));
  CHECK(HOLDS(part(context, RUN(stack), 0), float, 3, 7));

  /* The parts come from another CPU, which the caller's own ops would refuse. */
  TFE_ContextSetThreadLocalDevicePlacementPolicy(context, TFE_DEVICE_PLACEMENT_EXPLICIT);
  CHECK(is_pair(context, RUN(on(PAIR, OP(context, "Neg", x))), -3, -5));
}

static void check_variables_of(TFE_Context *context, const char *device, const char *shared_name) {
  Handle variable = variable_handle(context, device, shared_name);
  Handle values = pack(context, device, float_handle(1), float_handle(2));
  RUN(on(device, OP(context, "AssignVariableOp", variable, values)));
  RUN(on(device, OP(context, "AssignAddVariableOp", variable, values)));
  CHECK(is_pair(context, RUN(on(device, read_op(context, variable))), 2, 4));
  /* Under an async executor this is still pending when the next op starts. */
  assign(context, part(context, variable, 1), 9);
  CHECK(is_pair(context, RUN(on(device, read_op(context, variable))), 2, 9));
}

static void each_component_has_its_variable(TFE_Context *context) {
  check_variables_of(context, PAIR, ANONYMOUS);
  check_variables_of(context, PAIR, "named");
  CHECK(read_variable(context, variable_handle(context, CPU1, "named")) == 9);
  add_parallel(context, OUTER, "CPU:2", "CPU:2");
  check_variables_of(context, OUTER, ANONYMOUS);
}

static void functions_run_on_each_component(TFE_Context *context) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output total = variable_argument(graph, "total");
  total = add_and_read(graph, total, shaped_placeholder(graph, "amount", TF_FLOAT, NULL, 0));
  add_function(context, function_of(graph, "accumulate", &total, 1));
  Handle totals =
      pack(context, PAIR, new_variable(context, CPU0, 10), new_variable(context, CPU1, 20));
  for (int i = 1; i < 4; i++) {
    Handle read = RUN(on(PAIR, OP(context, "accumulate", totals, pair_of(context, 1, 2))));
    CHECK(is_pair(context, read, 10 + i, 20 + 2 * i) && is_on(CPU1, part(context, read, 1)));
  }
}

static void devices_nest(TFE_Context *context) {
  add_parallel(context, OUTER, PAIR, CPU2);
  Handle x = pack(context, OUTER, pair_of(context, 1, 2), float_handle(3));
  Handle ten = RUN(on(OUTER, OP(context, "_EagerConst", float_handle(10))));
  Handle y = RUN(on(OUTER, OP(context, "Mul", x, ten)));
  Handle inner = part(context, y, 0), last = part(context, y, 1);
  CHECK(is_on(PAIR, inner) && is_pair(context, inner, 10, 20));
  CHECK(is_on(CPU2, last) && float_of(last) == 30);
  CHECK(TFE_TensorHandleNumDims(y, status) == 0);

  for (int depth = 2; depth < 64; depth++) x = pack(context, depth % 2 ? OUTER : PAIR, x, last);
  REFUSED(TF_INVALID_ARGUMENT, "nest", try_op(pack_op(context, PAIR, (Handle[]){x, last}, 2)));
}

static Handle ones(int64_t rows, int64_t columns) {
  return handle_of(make_tensor(TF_FLOAT, (int64_t[]){rows, columns}, 2, (float[]){1, 1, 1, 1}));
}

static void parts_may_differ_in_shape(TFE_Context *context) {
  Handle x = RUN(on(PAIR, OP(context, "Neg", pack(context, PAIR, ones(1, 2), ones(2, 2)))));
  OK(CHECK(TFE_TensorHandleNumDims(x, status) == 2));
  OK(CHECK(TFE_TensorHandleDim(x, 1, status) == 2));
  EXPECT(TF_UNIMPLEMENTED, TFE_TensorHandleDim(x, 0, status));
  EXPECT(TF_UNIMPLEMENTED,
         TFE_TensorHandleNumDims(pack(context, PAIR, ones(1, 1), float_handle(1)), status));
}

static void only_one_part_can_be_copied_off(TFE_Context *context) {
  Handle one = float_handle(1), x = pair_of(context, 1, 2);
  EXPECT(TF_UNIMPLEMENTED, TFE_TensorHandleCopyToDevice(one, context, PAIR, status));
  EXPECT(TF_UNIMPLEMENTED, TFE_TensorHandleCopyToDevice(x, context, CPU0, status));
  EXPECT(TF_UNIMPLEMENTED, TFE_TensorHandleResolve(x, status));
  EXPECT(TF_UNIMPLEMENTED, try_op(on(CPU0, OP(context, "Neg", x))));
  OK(WEIR_RegisterParallelDevice(context, OUTER, (const char *[]){CPU2}, 1, status));
  Handle single = RUN(pack_op(context, OUTER, &one, 1));
  CHECK(float_of(single) == 1 && is_on(CPU1, copy_to(context, CPU1, single)));
}

static void mistakes_get_a_status(TFE_Context *context) {
  Handle one = float_handle(1), x = pair_of(context, 1, 2), out;
  REFUSED(TF_INVALID_ARGUMENT, "needs 2 inputs", try_op(pack_op(context, PAIR, &one, 1)));
  REFUSED(TF_INVALID_ARGUMENT, "already on", try_op(pack_op(context, PAIR, (Handle[]){one, x}, 2)));
  EXPECT(TF_INVALID_ARGUMENT,
         try_op(on(PAIR, OP(context, "TPUReplicatedInput", one, int_handle(1)))));
  EXPECT(TF_INVALID_ARGUMENT, try_op(unpack_op(context, PAIR, x, 3)));
  EXPECT(TF_INVALID_ARGUMENT, try_op(unpack_op(context, PAIR, one, 2)));
  EXPECT(TF_INVALID_ARGUMENT, try_op(unpack_op(context, PAIR, NULL, 2)));
  EXPECT(TF_INVALID_ARGUMENT, TFE_Execute(unpack_op(context, PAIR, x, 2), &out, &(int){1}, status));
  EXPECT(TF_INVALID_ARGUMENT,
         TFE_Execute(on(PAIR, OP(context, "Neg", x)), &out, &(int){0}, status));
  REFUSED(TF_INVALID_ARGUMENT, "input 1 of Mul", try_op(on(PAIR, OP(context, "Mul", x, one))));
  EXPECT(TF_INVALID_ARGUMENT, try_op(on(PAIR, OP(context, "Mul", x))));
  EXPECT(TF_INTERNAL, try_op(OP(context, "Neg", x)));

  const char *cpus[] = {CPU0, CPU1}, *unknown[] = {CPU0, "CPU:7"}, *itself[] = {OUTER};
  EXPECT(TF_ALREADY_EXISTS, WEIR_RegisterParallelDevice(context, PAIR, cpus, 2, status));
  EXPECT(TF_ALREADY_EXISTS, WEIR_RegisterParallelDevice(context, CPU2, cpus, 2, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_RegisterParallelDevice(context, "CUSTOM:1", cpus, 2, status));
  REFUSED(TF_INVALID_ARGUMENT, "CPU:7",
          WEIR_RegisterParallelDevice(context, OUTER, unknown, 2, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_RegisterParallelDevice(context, OUTER, itself, 1, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_RegisterParallelDevice(context, OUTER, cpus, 0, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_RegisterParallelDevice(context, OUTER, cpus, -1, status));
  EXPECT(TF_INVALID_ARGUMENT, WEIR_RegisterParallelDevice(context, OUTER, NULL, 2, status));
  EXPECT(TF_INVALID_ARGUMENT,
         WEIR_RegisterParallelDevice(context, OUTER, (const char *[]){NULL}, 1, status));
  CHECK(!TFE_IsCustomDevice(context, OUTER));
  CHECK(is_pair(context, RUN(on(PAIR, OP(context, "Neg", x))), -1, -2));
}

static TFE_Context *inherited;
static Handle inherited_pair;

static void a_child_starts_its_own(void) {
  CHECK(is_pair(inherited, RUN(on(PAIR, sum_op(inherited, inherited_pair, 2, 1))), 3, 3));
  TFE_DeleteContext(inherited);
  CHECK(threads_end());
}

static void threads_come_and_go(void) {
  TFE_Context *context = new_context(2, SYNC);
  add_parallel(context, PAIR, CPU0, CPU1);
  Handle x = pair_of(context, 1, 2);
  CHECK(count_threads() == 1);
  TFE_Op *late = on(PAIR, OP(context, "Neg", RUN(on(PAIR, OP(context, "Neg", x)))));
  CHECK(count_threads() == 3);

  inherited = context, inherited_pair = x;
  check_in_child(a_child_starts_its_own);

  /* Handles and ops that outlive the context keep no thread. */
  TFE_DeleteContext(context);
  CHECK(threads_end() && TFE_TensorHandleNumDims(x, status) == 0);
  CHECK(!try_op(late) && count_threads() == 1);
  drop_all();
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      ops_run_on_each_component,       each_component_has_its_variable,
      functions_run_on_each_component, devices_nest,
      parts_may_differ_in_shape,       only_one_part_can_be_copied_off,
      mistakes_get_a_status,
  };
  with_pairs(tests, COUNT(tests));
  threads_come_and_go();
  return 0;
}
