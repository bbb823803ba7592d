/* The members of a collective op meet from threads or in one function, and can be made to give up.
 */

#include "collectives.h"

typedef struct Member {
  TFE_Context *context;
  const char *device;
  float value;
  TFE_CancellationManager *manager;
  TF_Code code;
  pthread_t thread;
} Member;

static void *take_part(void *argument) {
  Member *member = argument;
  TFE_Op *op = on(member->device, sum_op(member->context, float_handle(member->value), 2, 1));
  if (member->manager) OK(TFE_OpSetCancellationManager(op, member->manager, status));
  Handle sum = try_op(op);
  member->code = TF_GetCode(status);
  if (sum) member->value = float_of(sum);
  drop_all();
  return NULL;
}

static void send_off(Member *member) {
  CHECK(pthread_create(&member->thread, NULL, take_part, member) == 0);
}

static TF_Code outcome(Member *member) {
  CHECK(pthread_join(member->thread, NULL) == 0);
  return member->code;
}

static void threads_meet(TFE_Context *context) {
  for (int round = 0; round < 20; round++) {
    Member other = {.context = context, .device = CPU1, .value = (float)round};
    send_off(&other);
    CHECK(float_of(RUN(on(CPU0, sum_op(context, float_handle(100), 2, 1)))) == 100 + round);
    CHECK(outcome(&other) == TF_OK && other.value == 100 + round);
  }
}

/* The first member's result is used before the second member is made. */
static void one_function_holds_both_members(TFE_Context *context) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output x = shaped_placeholder(graph, "x", TF_FLOAT, NULL, 0), results[2];
  TF_OperationDescription *first = start_sum(graph, "first", x, 1);
  TF_SetDevice(first, CPU0);
  results[0] = unary(graph, "Neg", "negated", finish(first));
  TF_OperationDescription *second = start_sum(graph, "second", unary(graph, "Square", "xx", x), 1);
  TF_SetDevice(second, CPU1);
  results[1] = finish(second);
  TF_Output product = binary(graph, "Mul", "product", results[0], results[1]);
  add_function(context, function_of(graph, "both", &product, 1));
  CHECK(float_of(RUN(OP(context, "both", float_handle(3)))) == -144);
  CHECK(float_of(RUN(OP(context, "both", float_handle(2)))) == -36);
}

static void a_lone_member_times_out(TFE_Context *context) {
  TFE_Op *op = sum_op(context, float_handle(1), 2, 1);
  TFE_OpSetAttrFloat(op, "timeout_seconds", 0.05f);
  EXPECT(TF_DEADLINE_EXCEEDED, try_op(op));
  EXPECT(TF_DEADLINE_EXCEEDED, try_op(sum_op(context, float_handle(1), 1, 2)));
}

/* Here and below, the pause lets the member begin to wait. One that is late ends the same way. */
static void a_waiting_member_is_cancelled(TFE_Context *context) {
  /* TensorFlow cancels only the members of an instance that has met before. */
  threads_meet(context);
  Member lone = {.context = context, .device = CPU1, .manager = TFE_NewCancellationManager()};
  send_off(&lone);
  usleep(100000);
  TFE_CancellationManagerStartCancel(lone.manager);
  CHECK(outcome(&lone) == TF_CANCELLED);
  TFE_DeleteCancellationManager(lone.manager);
}

static void aborting_fails_waiting_and_later_members(TFE_Context *context) {
  Member lone = {.context = context, .device = CPU1};
  send_off(&lone);
  usleep(100000);
  TF_Status *cause = TF_NewStatus();
  TF_SetStatus(cause, TF_UNAVAILABLE, "a peer is down");
  TFE_AbortCollectiveOps(context, cause);
  CHECK(TF_GetCode(cause) == TF_UNAVAILABLE);
  TF_DeleteStatus(cause);
  CHECK(outcome(&lone) == TF_UNAVAILABLE);
  REFUSED(TF_UNAVAILABLE, "a peer is down", try_op(sum_op(context, float_handle(1), 1, 2)));
  CHECK(float_of(RUN(OP(context, "Neg", float_handle(1)))) == -1);
}

static TFE_Op *lone_reduction(TFE_Context *context) {
  Handle one = int_handle(1);
  TFE_Op *op = OP(context, "CollectiveReduceV2", float_handle(2), one, one, one);
  TFE_OpSetAttrString(op, "merge_op", BYTES("Add"));
  TFE_OpSetAttrString(op, "final_op", BYTES("Id"));
  return op;
}

static void aborting_fails_the_second_version_too(TFE_Context *context) {
  CHECK(float_of(RUN(lone_reduction(context))) == 2);
  TF_SetStatus(status, TF_UNAVAILABLE, "a peer is lost");
  EXPECT(TF_UNAVAILABLE, TFE_AbortCollectiveOps(context, status));
  REFUSED(TF_UNAVAILABLE, "a peer is lost", await_op(lone_reduction(context)));
}

static void two_critical_sections_each_hold_a_collective(TFE_Context *context) {
  TF_Graph *graph = TF_NewGraph();
  TF_Output mutex = variable_argument(graph, "mutex"), one = float_constant(graph, "one", 1);
  TF_OperationDescription *result = start(graph, "Identity", "result", &one, 1);
  const char *names[][3] = {{"lock0", "sum0", "free0"}, {"lock1", "sum1", "free1"}};
  for (int i = 0; i < COUNT(names); i++) {
    TF_Output lock = unary(graph, "MutexLock", names[i][0], mutex);
    TF_OperationDescription *sum = start(graph, "CollectiveReduce", names[i][1], &one, 1);
    TF_SetAttrInt(sum, "group_size", 1);
    TF_SetAttrInt(sum, "group_key", 1);
    TF_SetAttrInt(sum, "instance_key", i + 1);
    TF_SetAttrString(sum, "merge_op", BYTES("Add"));
    TF_SetAttrString(sum, "final_op", BYTES("Id"));
    TF_SetAttrIntList(sum, "subdiv_offsets", (int64_t[]){0}, 1);
    TF_AddControlInput(sum, lock.oper);
    TF_Operation *summed = finish(sum).oper;
    TF_OperationDescription *release = start(graph, "ConsumeMutexLock", names[i][2], &lock, 1);
    TF_AddControlInput(release, summed);
    TF_AddControlInput(result, finish(release).oper);
  }
  TF_Output output = finish(result);
  add_function(context, function_of(graph, "f", &output, 1));
  CHECK(float_of(RUN(OP(context, "f", RUN(OP(context, "MutexV2"))))) == 1);
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      threads_meet,
      one_function_holds_both_members,
      two_critical_sections_each_hold_a_collective,
      a_lone_member_times_out,
      a_waiting_member_is_cancelled,
      aborting_fails_waiting_and_later_members,
      aborting_fails_the_second_version_too,
  };
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  with_fresh_context(one_function_holds_both_members, ASYNC);
  return 0;
}
