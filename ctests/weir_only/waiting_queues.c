/* Runs that wait at a queue end with a timeout, with its close or with their session's. */

#include <unistd.h>

#include "support.h"

/* RunOptions with timeout_in_ms = 30. */
#define IN_30_MS "\x10\x1e"

static TF_Graph *graph;
static TF_Session *session;

static TF_OperationDescription *of_ints(TF_OperationDescription *description) {
  TF_SetAttrTypeList(description, "component_types", (TF_DataType[]){TF_INT32}, 1);
  return description;
}

/* A queue for two scalars, with nodes under the names that TF_EnqueueNamedTensor looks for. */
static void open_queue(void) {
  graph = TF_NewGraph();
  TF_OperationDescription *node = of_ints(start(graph, "FIFOQueueV2", "queue", NULL, 0));
  TF_SetAttrInt(node, "capacity", 2);
  TF_SetAttrShapeList(node, "shapes", (const int64_t *[]){NULL}, (int[]){0}, 1);
  TF_Output queue = finish(node), value = placeholder(graph, "arg_tensor_enqueue_1");
  node = start(graph, "QueueEnqueueV2", "fifo_queue_enqueue_1", &queue, 1);
  TF_AddInputList(node, &value, 1);
  finish(node);
  finish(of_ints(start(graph, "QueueDequeueV2", "fifo_queue_dequeue_1", &queue, 1)));
  node = of_ints(start(graph, "QueueDequeueV2", "impatient", &queue, 1));
  TF_SetAttrInt(node, "timeout_ms", 10);
  finish(node);
  TF_Output inputs[] = {queue, constant(graph, "count", 5)};
  finish(of_ints(start(graph, "QueueDequeueManyV2", "five", inputs, 2)));
  node = start(graph, "QueueCloseV2", "close", &queue, 1);
  TF_SetAttrBool(node, "cancel_pending_enqueues", 1);
  finish(node);
  session = new_session(graph);
}

static void close_all(void) {
  OK(TF_DeleteSession(session, status));
  TF_DeleteGraph(graph);
}

static void put(int32_t value) {
  TF_Tensor *tensor = int_scalar(value);
  TF_EnqueueNamedTensor(session, 1, tensor, status);
  TF_DeleteTensor(tensor);
}

static int32_t take(void) {
  TF_Tensor *tensor = TF_DequeueNamedTensor(session, 1, status);
  int32_t value = tensor ? *(int32_t *)TF_TensorData(tensor) : -1;
  TF_DeleteTensor(tensor);
  return value;
}

static void run_node(const char *name, const TF_Buffer *options) {
  const TF_Operation *target = named(graph, name).oper;
  TF_SessionRun(session, options, NULL, NULL, 0, NULL, NULL, 0, &target, 1, NULL, status);
}

static void *put_five(void *code) {
  for (int i = 1; i <= 5 && TF_GetCode(status) == TF_OK; i++) put(i);
  *(TF_Code *)code = TF_GetCode(status);
  return NULL;
}

static void *take_one(void *code) {
  take();
  *(TF_Code *)code = TF_GetCode(status);
  return NULL;
}

static void a_batch_may_be_larger_than_the_queue(void) {
  pthread_t producer;
  TF_Code code;
  TF_Output five = named(graph, "five");
  TF_Tensor *batch;
  CHECK(pthread_create(&producer, NULL, put_five, &code) == 0);
  OK(TF_SessionRun(session, NULL, NULL, NULL, 0, &five, &batch, 1, NULL, 0, NULL, status));
  CHECK(!memcmp(TF_TensorData(batch), (int32_t[]){1, 2, 3, 4, 5}, 20));
  CHECK(pthread_join(producer, NULL) == 0 && code == TF_OK);
  TF_DeleteTensor(batch);
}

static void a_timeout_loses_nothing(void) {
  TF_Buffer *options = TF_NewBufferFromString(BYTES(IN_30_MS));
  EXPECT(TF_DEADLINE_EXCEEDED, run_node("impatient", NULL));
  OK(put(7));
  OK(put(8));
  EXPECT(TF_DEADLINE_EXCEEDED, run_node("five", options));
  CHECK(take() == 7 && take() == 8);
  REFUSED(TF_INTERNAL, "fifo_queue_dequeue_2", TF_DequeueNamedTensor(session, 2, status));
  TF_DeleteBuffer(options);
}

/* The outcome is the same if the other thread is late. */
static void check_ending(void *(*wait)(void *), int closes_session, TF_Code expected) {
  pthread_t thread;
  TF_Code code;
  open_queue();
  CHECK(pthread_create(&thread, NULL, wait, &code) == 0);
  usleep(20000);
  OK(closes_session ? TF_CloseSession(session, status) : run_node("close", NULL));
  CHECK(pthread_join(thread, NULL) == 0 && code == expected);
  close_all();
}

static void a_kept_tensor_is_fed_by_its_handle(void) {
  graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "x"), minus = unary(graph, "Neg", "minus", x);
  TF_Output keep = unary(graph, "GetSessionHandleV2", "keep", minus);
  session = new_session(graph);
  TF_Tensor *value = int_scalar(5), *handle = run_one(session, x, value, keep);
  TF_Tensor *back = run_one(session, x, handle, minus);
  CHECK(back && *(int32_t *)TF_TensorData(back) == 5);
  TF_DeleteTensor(value), TF_DeleteTensor(handle), TF_DeleteTensor(back);
  close_all();
}

int main(void) {
  open_queue();
  a_batch_may_be_larger_than_the_queue();
  a_timeout_loses_nothing();
  close_all();
  check_ending(take_one, 0, TF_OUT_OF_RANGE);
  check_ending(put_five, 0, TF_CANCELLED);
  check_ending(take_one, 1, TF_CANCELLED);
  check_ending(put_five, 1, TF_CANCELLED);
  a_kept_tensor_is_fed_by_its_handle();
  return 0;
}
