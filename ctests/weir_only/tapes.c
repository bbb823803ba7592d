/* Gradient tapes, op by op and inside traces. */

#include "tensorflow/c/eager/c_api_unified_experimental.h"
/* Last, because it defines `status`. */
#include "training.h"

static Handle cube(TFE_Context *context, Handle x) { return DO("Mul", DO("Square", x), x); }

static void only_a_persistent_tape_is_used_twice(TFE_Context *context) {
  Handle x = float_handle(2);
  WEIR_Tape *once = watching(context, 0, x), *often = watching(context, WEIR_TAPE_PERSISTENT, x);
  Handle square = DO("Square", x), y = DO("Mul", square, x);
  CHECK(float_of(try_slope(once, y, x)) == 12);
  REFUSED(TF_FAILED_PRECONDITION, "persistent", CHECK(!try_slope(once, y, x)));
  WEIR_DeleteTape(once);
  CHECK(float_of(try_slope(often, square, x)) == 4 && float_of(try_slope(often, y, square)) == 2);
  CHECK(float_of(slope(often, y, x)) == 12);
}

static void targets_take_gradients_of_their_own(TFE_Context *context) {
  Handle x = FLOATS(1, 2), unused = float_handle(0), found[2];
  WEIR_Tape *tape = watching(context, WEIR_TAPE_PERSISTENT, x);
  Handle targets[] = {DO("Square", x), DO("Neg", x)}, sources[] = {x, unused};
  OK(WEIR_TapeGradient(tape, targets, (Handle[]){FLOATS(10, 100), NULL}, 2, sources, 2, found, NULL,
                       status));
  CHECK(HOLDS(keep(found[0]), float, 19, 399) && !found[1]);
  REFUSED(TF_INVALID_ARGUMENT, "target 0",
          WEIR_TapeGradient(tape, targets, (Handle[]){FLOATS(1, 2, 3)}, 1, sources, 1, found, NULL,
                            status));
  REFUSED(TF_INVALID_ARGUMENT, "int32", WEIR_TapeWatch(tape, int_handle(1), status));
  WEIR_DeleteTape(tape);
}

static void a_paused_tape_sees_constants(TFE_Context *context) {
  Handle x = float_handle(3);
  WEIR_Tape *tape = watching(context, 0, x);
  WEIR_TapePause(tape);
  Handle square = DO("Square", x);
  WEIR_TapeResume(tape);
  CHECK(float_of(slope(tape, DO("Mul", square, x), x)) == 9);
}

static void nested_tapes_give_higher_orders(TFE_Context *context) {
  WEIR_Trace *trace = begin(context);
  WEIR_Function *function = end(trace, cube(context, scalar_parameter(trace, TF_FLOAT)));
  for (int is_called = 0; is_called < 2; is_called++) {
    Handle x = float_handle(2);
    WEIR_Tape *tapes[3];
    for (int i = 0; i < 3; i++) tapes[i] = watching(context, 0, x);
    Handle y = is_called ? call(function, x) : cube(context, x);
    for (int i = 2; i >= 0; i--) CHECK(float_of(y = slope(tapes[i], y, x)) == (i ? 12 : 6));
  }
  WEIR_DeleteFunction(function);
}

static void a_variable_counts_with_the_value_that_was_read(TFE_Context *context) {
  Handle w = new_variable(context, NULL, 3);
  WEIR_Tape *tape = watching(context, WEIR_TAPE_WATCH_VARIABLES, NULL);
  Handle y = DO("Square", value_of(context, w));
  assign(context, w, 5);
  CHECK(float_of(slope(tape, DO("AddV2", y, DO("Square", value_of(context, w))), w)) == 16);
}

static void stopping_is_no_error_but_lacking_a_gradient_is(TFE_Context *context) {
  Handle x = FLOATS(2, 1);
  WEIR_Tape *tape = watching(context, WEIR_TAPE_PERSISTENT, x);
  OK(CHECK(!try_slope(tape, DO("StopGradient", x), x)));
  Handle lacking = DO("Unique", x);
  REFUSED(TF_NOT_FOUND, "Unique", try_slope(tape, lacking, x));
  /* Off the path, it does no harm. */
  CHECK(HOLDS(slope(tape, DO("Neg", x), x), float, -1, -1));
}

static void an_embeddings_gradient_stays_sparse(TFE_Context *context) {
  TFE_Op *op = OP(context, "VarHandleOp");
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  OK(TFE_OpSetAttrShape(op, "shape", (int64_t[]){4}, 1, status));
  Handle table = RUN(op),
         ids = handle_of(make_tensor(TF_INT32, (int64_t[]){3}, 1, (int32_t[]){3, 1, 3}));
  OK(try_op(OP(context, "AssignVariableOp", table, FLOATS(1, 2, 3, 4))));
  WEIR_Tape *tape = watching(context, WEIR_TAPE_PERSISTENT, table);
  op = OP(context, "ResourceGather", table, ids);
  TFE_OpSetAttrType(op, "dtype", TF_FLOAT);
  Handle y = DO("Square", RUN(op)), rows, indices;
  OK(WEIR_TapeGradient(tape, &y, NULL, 1, &table, 1, &rows, &indices, status));
  CHECK(HOLDS(keep(rows), float, 16, 4) && HOLDS(keep(indices), int64_t, 3, 1));
  CHECK(HOLDS(slope(tape, y, table), float, 0, 4, 0, 16));

  /* A dense step at an infinite rate would make NaN of the rows that were not looked up. */
  WEIR_Trace *trace = begin(context);
  Handle rate = scalar_parameter(trace, TF_FLOAT);
  tape = watching(context, 0, table);
  y = DO("GatherV2", value_of(context, table), ids, int_handle(0));
  OK(try_op(OP(context, "ResourceApplyGradientDescent", table, rate, slope(tape, y, table))));
  WEIR_Function *step = end(trace, y);
  call(step, float_handle(INFINITY));
  CHECK(HOLDS(value_of(context, table), float, 1, -INFINITY, 3, -INFINITY));
  WEIR_DeleteFunction(step);
}

static Handle descend(TFE_Context *context, Handle w, Handle goal) {
  WEIR_Tape *tape = watching(context, 0, w);
  Handle loss = DO("SquaredDifference", value_of(context, w), goal);
  OK(try_op(
      OP(context, "ResourceApplyGradientDescent", w, float_handle(0.25f), slope(tape, loss, w))));
  return loss;
}

static void a_whole_step_becomes_one_function(TFE_Context *context) {
  Handle w = new_variable(context, NULL, 0), output;
  WEIR_Trace *trace = begin(context);
  Handle goal = scalar_parameter(trace, TF_FLOAT), loss = descend(context, w, goal);
  REFUSED(TF_INVALID_ARGUMENT, "no value", TFE_TensorHandleResolve(loss, status));
  WEIR_Function *step = end(trace, loss);
  CHECK(WEIR_FunctionNumInputs(step) == 1 && WEIR_FunctionNumOutputs(step) == 1);
  CHECK(WEIR_FunctionNumCaptures(step) == 2 &&
        read_variable(context, WEIR_FunctionCapture(step, 0)) == 0);
  CHECK(float_of(call(step, float_handle(8))) == 64 && float_of(call(step, float_handle(8))) == 16);
  CHECK(read_variable(context, w) == 6);
  REFUSED(TF_INVALID_ARGUMENT, "input 0",
          WEIR_FunctionCall(step, (Handle[]){int_handle(1)}, 1, &output, 1, status));
  WEIR_DeleteFunction(step);

  /* A traced tensor means nothing outside its trace, and ops run again once that is gone. */
  WEIR_DeleteTrace(begin(context));
  await_op(OP(context, "Neg", goal));
  CHECK(TF_GetCode(status) != TF_OK);
  clear_error(context);
  CHECK(float_of(DO("Neg", float_handle(1))) == -1);
}

static void a_tape_follows_the_unified_api(void) {
  TF_ExecutionContext *tracing;
  WEIR_Tape *tape;
  OK(tracing = TF_CreateFunction("sine", status));
  TF_AbstractTensor *x = TF_AddFunctionParameter(tracing, TF_FLOAT, (TF_Shape){0, NULL}, status);
  OK(tape = WEIR_NewAbstractTape(tracing, 0, status));
  OK(WEIR_TapeWatch(tape, WEIR_AbstractTensorHandle(x, status), status));
  TF_AbstractOp *op = TF_NewAbstractOp(tracing);
  TF_OutputList *outputs = TF_NewOutputList();
  OK(TF_AbstractOpSetOpType(op, "Sin", status));
  OK(TF_AbstractOpSetOpName(op, "sin", status));
  OK(TF_ExecuteOperation(op, 1, &x, outputs, status));
  TF_AbstractTensor *y = TF_OutputListGet(outputs, 0);
  Handle gradient =
      slope(tape, WEIR_AbstractTensorHandle(y, status), WEIR_AbstractTensorHandle(x, status));
  CHECK(gradient && TFE_TensorHandleDataType(gradient) == TF_FLOAT);
  drop_all();
  TF_DeleteAbstractTensor(x);
  TF_DeleteAbstractTensor(y);
  TF_DeleteOutputList(outputs);
  TF_DeleteAbstractOp(op);
  TF_DeleteExecutionContext(tracing);
}

static int freed;

static void count_free(void *data, size_t length, void *argument) {
  (void)length, (void)argument;
  free(data);
  freed++;
}

static void a_tape_holds_only_what_it_needs(TFE_Context *context) {
  for (int is_needed = 0; is_needed < 2; is_needed++) {
    void *data;
    CHECK(posix_memalign(&data, 64, 4096) == 0);
    Handle other = handle_of(TF_NewTensor(TF_FLOAT, (int64_t[]){1024}, 1, memset(data, 0, 4096),
                                          4096, count_free, NULL));
    Handle x = float_handle(1);
    WEIR_Tape *tape = watching(context, 0, x);
    TFE_Op *op = OP(context, is_needed ? "Mul" : "AddV2", x, other);
    Handle y = RUN(op);
    drop_op(op);
    freed = 0;
    drop(other);
    CHECK(freed == !is_needed);
    OK(try_slope(tape, y, x));
    CHECK(freed == 1);
    WEIR_DeleteTape(tape);
  }
}

static void memory_stays_flat(TFE_Context *context) {
  Handle w = TFE_TensorHandleCopySharingTensor(new_variable(context, NULL, 0), status);
  WEIR_Trace *trace = begin(context);
  WEIR_Function *step = end(trace, descend(context, w, scalar_parameter(trace, TF_FLOAT)));
  long warm = 0;
  for (int i = 0; i < 11000; i++) {
    if (i == 1000) warm = resident_bytes();
    descend(context, w, float_handle((float)i));
    call(step, float_handle((float)i));
    drop_all();
  }
  CHECK(resident_bytes() - warm < 1 << 18);
  WEIR_DeleteFunction(step);
  TFE_DeleteTensorHandle(w);
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      only_a_persistent_tape_is_used_twice,
      targets_take_gradients_of_their_own,
      a_paused_tape_sees_constants,
      nested_tapes_give_higher_orders,
      a_variable_counts_with_the_value_that_was_read,
      stopping_is_no_error_but_lacking_a_gradient_is,
      an_embeddings_gradient_stays_sparse,
      a_whole_step_becomes_one_function,
  };
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  with_fresh_contexts(tests, COUNT(tests), ASYNC);
  a_tape_follows_the_unified_api();
  with_fresh_context(a_tape_holds_only_what_it_needs, SYNC);
  with_fresh_context(memory_stays_flat, SYNC);
  return 0;
}
