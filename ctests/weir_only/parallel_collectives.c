/* The components of a parallel device meet in collective ops, and none waits for one that failed.
 */

#include "parallel.h"

static Handle sum(TFE_Context *context, Handle x) {
  return RUN(on(PAIR, sum_op(context, x, 2, 1)));
}

static void all_reduce(TFE_Context *context) {
  /* Under an async executor the parts are still pending. */
  Handle a = RUN(OP(context, "Neg", float_handle(1))), b = RUN(OP(context, "Neg", float_handle(2)));
  Handle x = pack(context, PAIR, a, b);
  for (int round = 0; round < 4; round++) x = sum(context, x);
  CHECK(is_pair(context, x, -24, -24) && is_on(CPU1, part(context, x, 1)));
}

static void gather(TFE_Context *context) {
  Handle x = pack(context, PAIR, matrix_handle(), RUN(OP(context, "Neg", matrix_handle())));
  TFE_Op *op = on(PAIR, collective_op(context, "CollectiveGather", x, 2, 1));
  OK(TFE_OpSetAttrShape(op, "shape", NULL, -1, status));
  Handle rows = RUN(op);
  CHECK(TFE_TensorHandleDim(rows, 0, status) == 4);
  for (int i = 0; i < 2; i++)
    CHECK(HOLDS(part(context, rows, i), float, 1, 2, 3, 4, -1, -2, -3, -4));
}

static void add_broadcast_end(TFE_Context *context, const char *name, int input_count) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = shaped_placeholder(graph, "x", TF_FLOAT, NULL, 0);
  const char *op = input_count ? "CollectiveBcastSend" : "CollectiveBcastRecv";
  TF_OperationDescription *end = start(graph, op, "y", &x, input_count);
  TF_SetAttrType(end, "T", TF_FLOAT);
  TF_SetAttrInt(end, "group_size", 2);
  TF_SetAttrInt(end, "group_key", 2);
  TF_SetAttrInt(end, "instance_key", 1);
  TF_SetAttrShape(end, "shape", NULL, 0);
  TF_Output y = finish(end);
  add_function(context, function_of(graph, name, &y, 1));
}

/* Every component runs the same op, so a branch picks the one that sends. */
static void broadcast(TFE_Context *context) {
  add_broadcast_end(context, "send", 1);
  add_broadcast_end(context, "receive", 0);
  for (int source = 0; source < 2; source++) {
    Handle sends = pack(context, PAIR, bool_handle(source == 0), bool_handle(source == 1));
    TFE_Op *op = on(PAIR, OP(context, "If", sends));
    OK(TFE_OpAddInputList(op, (Handle[]){pair_of(context, 5, 6)}, 1, status));
    TFE_OpSetAttrTypeList(op, "Tout", (TF_DataType[]){TF_FLOAT}, 1);
    TFE_OpSetAttrFunctionName(op, "then_branch", BYTES("send"));
    TFE_OpSetAttrFunctionName(op, "else_branch", BYTES("receive"));
    CHECK(is_pair(context, RUN(op), 5 + source, 5 + source));
  }
}

static void nested_devices_form_one_group(TFE_Context *context) {
  add_parallel(context, OUTER, PAIR, CPU2);
  Handle x = pack(context, OUTER, pair_of(context, 1, 2), float_handle(4));
  Handle y = RUN(on(OUTER, sum_op(context, x, 3, 1)));
  CHECK(is_pair(context, part(context, y, 0), 7, 7) && float_of(part(context, y, 1)) == 7);
}

static void a_failure_cancels_the_others(TFE_Context *context) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = shaped_placeholder(graph, "x", TF_FLOAT, NULL, 0);
  TF_OperationDescription *checked = start(graph, "CheckNumerics", "checked", &x, 1);
  TF_SetAttrString(checked, "message", BYTES("out of bounds"));
  TF_Output y = finish(start_sum(graph, "y", finish(checked), 1));
  add_function(context, function_of(graph, "checked_sum", &y, 1));

  const float bad = __builtin_inff();
  for (int round = 0; round < 6; round++) {
    Handle spoiled = round % 2 ? pair_of(context, 1, bad) : pair_of(context, bad, 1);
    CHECK(!try_op(on(PAIR, OP(context, "checked_sum", spoiled))));
    REFUSED(TF_INVALID_ARGUMENT, "out of bounds",
            CHECK(strstr(TF_Message(status), round % 2 ? "component 1" : "component 0")));
    Handle total = RUN(on(PAIR, OP(context, "checked_sum", pair_of(context, round, 10))));
    CHECK(is_pair(context, total, round + 10, round + 10));
  }
}

static void a_timeout_ends_every_component(TFE_Context *context) {
  TFE_Op *op = on(PAIR, sum_op(context, pair_of(context, 1, 2), 3, 1));
  TFE_OpSetAttrFloat(op, "timeout_seconds", 0.05f);
  EXPECT(TF_DEADLINE_EXCEEDED, try_op(op));
}

static void the_caller_cancels_every_component(TFE_Context *context) {
  add_parallel(context, OUTER, PAIR, CPU2);
  Handle x = pack(context, OUTER, pair_of(context, 1, 2), float_handle(4));
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  pthread_t canceller;
  CHECK(pthread_create(&canceller, NULL, cancel_soon, manager) == 0);
  /* The fourth member never comes. The second time, the manager is cancelled already. */
  for (int round = 0; round < 2; round++) {
    TFE_Op *op = on(OUTER, sum_op(context, x, 4, 1));
    OK(TFE_OpSetCancellationManager(op, manager, status));
    EXPECT(TF_CANCELLED, try_op(op));
  }
  CHECK(pthread_join(canceller, NULL) == 0);
  TFE_DeleteCancellationManager(manager);
  CHECK(is_pair(context, sum(context, pair_of(context, 1, 2)), 3, 3));
}

static void *keep_summing(void *context) {
  static int callers;
  float mine = 1000 * __atomic_add_fetch(&callers, 1, __ATOMIC_RELAXED);
  for (int round = 0; round < 200; round++) {
    CHECK(
        is_pair(context, sum(context, pair_of(context, mine, round)), mine + round, mine + round));
    drop_all();
  }
  return NULL;
}

static void concurrent_callers_get_their_own_sums(TFE_Context *context) {
  pthread_t callers[3];
  for (int i = 0; i < 3; i++) CHECK(pthread_create(&callers[i], NULL, keep_summing, context) == 0);
  for (int i = 0; i < 3; i++) CHECK(pthread_join(callers[i], NULL) == 0);
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      all_reduce,
      gather,
      broadcast,
      nested_devices_form_one_group,
      a_failure_cancels_the_others,
      a_timeout_ends_every_component,
      the_caller_cancels_every_component,
      concurrent_callers_get_their_own_sums,
  };
  with_pairs(tests, COUNT(tests));
  return 0;
}
