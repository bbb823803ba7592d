/* In a forked child sync contexts work, and executors whose thread is gone say so. */

#include "eager.h"

static TFE_Context *sync_context, *async_context;
static Handle variable, pending, finished;
static int should_stop;

static void compute(TFE_Context *context) {
  CHECK(HOLDS(RUN(OP(context, "product", matrix_handle())), float, 7, 10, 15, 22));
  RUN(OP(context, "AssignAddVariableOp", variable, float_handle(0)));
  CHECK(read_variable(context, variable) == 3);
}

static TFE_Context *context_with_product(Mode mode) {
  TFE_Context *context = new_context(1, mode);
  add_function(context, with_itself("product", "MatMul"));
  return context;
}

static void use_what_is_inherited(void) {
  compute(sync_context);
  CHECK(float_of(finished) == -1);
  EXPECT(TF_FAILED_PRECONDITION, TFE_TensorHandleResolve(pending, status));
  EXPECT(TF_FAILED_PRECONDITION, try_op(OP(sync_context, "Neg", pending)));
  EXPECT(TF_FAILED_PRECONDITION, try_op(OP(async_context, "Neg", finished)));
  EXPECT(TF_FAILED_PRECONDITION, TFE_ContextAsyncWait(async_context, status));
  TFE_DeleteContext(async_context);
  compute(context_with_product(ASYNC));
  drop_all();
  TFE_DeleteContext(sync_context);
}

static void *keep_computing(void *unused) {
  while (!__atomic_load_n(&should_stop, __ATOMIC_RELAXED)) {
    compute(sync_context);
    drop_all();
  }
  return unused;
}

int main(void) {
  sync_context = context_with_product(SYNC);
  async_context = new_context(1, ASYNC);
  variable = new_variable(sync_context, NULL, 3);
  finished = RUN(OP(async_context, "Neg", float_handle(1)));
  Handle gate = new_gate(async_context);
  pending = RUN(gate_op(async_context, gate));

  pthread_t runner;
  CHECK(pthread_create(&runner, NULL, keep_computing, NULL) == 0);
  for (int i = 0; i < 20; i++) check_in_child(use_what_is_inherited);
  __atomic_store_n(&should_stop, 1, __ATOMIC_RELAXED);
  pthread_join(runner, NULL);

  open_gate(async_context, gate);
  CHECK(float_of(pending) == 1);
  drop_all();
  TFE_DeleteContext(sync_context);
  TFE_DeleteContext(async_context);
}
