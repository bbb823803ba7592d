/* Devices, run options, partial runs and the older kind of session. */

#include <pthread.h>
#include <unistd.h>

#include "support.h"

#define CPU(index) "/job:localhost/replica:0/task:0/device:CPU:" #index
/* Encoded ConfigProto fields. */
#define TWO_CPUS "\x0a\x07\x0a\x03" "CPU" "\x10\x02"
#define SOFT_PLACEMENT "\x38\x01"

static TF_Session *configured(TF_Graph *graph, const void *config, size_t length) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  OK(TF_SetConfig(options, config, length, status));
  TF_Session *session = TF_NewSession(graph, options, status);
  TF_DeleteSessionOptions(options);
  return session;
}

/* Frees `tensor`. A failed run gives none, which counts as -1. */
static int32_t take(TF_Tensor *tensor) {
  int32_t value = tensor ? *(int32_t *)TF_TensorData(tensor) : -1;
  TF_DeleteTensor(tensor);
  return value;
}

static int32_t run(TF_Session *session, TF_Output x, TF_Output y, const TF_Buffer *options,
                   TF_Buffer *metadata) {
  TF_Tensor *three = int_scalar(3), *result = NULL;
  TF_SessionRun(session, options, &x, &three, 1, &y, &result, 1, NULL, 0, metadata, status);
  TF_DeleteTensor(three);
  return take(result);
}

static TF_Output square_on(TF_Graph *graph, const char *device, TF_Output x) {
  TF_OperationDescription *description = start(graph, "Square", "squared", &x, 1);
  TF_SetDevice(description, device);
  return finish(description);
}

static void devices_are_listed(TF_Graph *graph) {
  TF_Session *session = configured(graph, BYTES(TWO_CPUS));
  TF_DeviceList *list;
  OK(list = TF_SessionListDevices(session, status));
  OK(TF_DeleteSession(session, status));
  CHECK(TF_DeviceListCount(list) == 2);
  OK(CHECK(equal(TF_DeviceListName(list, 1, status), CPU(1))));
  OK(CHECK(equal(TF_DeviceListType(list, 0, status), "CPU")));
  OK(CHECK(TF_DeviceListMemoryBytes(list, 0, status) == 256 << 20));
  CHECK(TF_DeviceListIncarnation(list, 0, status) != TF_DeviceListIncarnation(list, 1, status));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!TF_DeviceListName(list, 2, status)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(TF_DeviceListMemoryBytes(list, -1, status) == -1));
  TF_DeleteDeviceList(list);
}

static void a_missing_device_needs_soft_placement(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y = square_on(graph, "/gpu:0", x);
  TF_Session *strict = new_session(graph), *soft = configured(graph, BYTES(SOFT_PLACEMENT));
  run(strict, x, y, NULL, NULL);
  const char *cause = "Cannot assign a device", *message = TF_Message(status);
  EXPECT(TF_INVALID_ARGUMENT, CHECK(strstr(message, cause) && strstr(message, "squared")));
  OK(CHECK(run(soft, x, y, NULL, NULL) == 9));
  OK(TF_DeleteSession(strict, status));
  OK(TF_DeleteSession(soft, status));
}

static void metadata_names_nodes_and_devices(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), y = square_on(graph, "/cpu:1", x);
  TF_Session *session = configured(graph, BYTES(TWO_CPUS));
  /* A full trace fills RunMetadata's field 1, and partition graphs its field 3. */
  const char *const asked[] = {"\x08\x03", "\x28\x01"}, first_key[] = {0x0a, 0x1a};
  for (int i = 0; i < COUNT(asked); i++) {
    TF_Buffer *options = TF_NewBufferFromString(asked[i], 2), *metadata = TF_NewBuffer();
    OK(CHECK(run(session, x, y, options, metadata) == 9));
    CHECK(contains(metadata, BYTES("squared")) && contains(metadata, BYTES(CPU(1))));
    CHECK(*(const char *)metadata->data == first_key[i]);
    EXPECT(TF_INVALID_ARGUMENT, run(session, x, y, options, metadata));
    TF_DeleteBuffer(options);
    TF_DeleteBuffer(metadata);
  }
  TF_Buffer *unasked = TF_NewBuffer();
  OK(CHECK(run(session, x, y, NULL, unasked) == 9 && unasked->data));
  TF_DeleteBuffer(unasked);
  OK(TF_DeleteSession(session, status));
}

/* The run has mostly begun by then, and is cancelled just the same if it has not. */
static void *close_soon(void *session) {
  usleep(500 * 1000);
  OK(TF_CloseSession(session, status));
  return NULL;
}

static void a_timeout_or_closing_stops_a_loop(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x"), never = endless_loop(graph, x);
  TF_Session *session = new_session(graph);
  TF_Buffer *fifty_milliseconds = TF_NewBufferFromString("\x10\x32", 2);
  EXPECT(TF_DEADLINE_EXCEEDED, run(session, x, never, fifty_milliseconds, NULL));
  TF_DeleteBuffer(fifty_milliseconds);

  pthread_t closer;
  CHECK(pthread_create(&closer, NULL, close_soon, session) == 0);
  EXPECT(TF_CANCELLED, run(session, x, never, NULL, NULL));
  pthread_join(closer, NULL);
  OK(TF_DeleteSession(session, status));
}

static int32_t step(TF_Session *session, const char *handle, TF_Output x, int32_t value, TF_Output y) {
  TF_Tensor *fed = int_scalar(value), *result = NULL;
  TF_SessionPRun(session, handle, &x, &fed, 1, &y, &result, 1, NULL, 0, status);
  TF_DeleteTensor(fed);
  return take(result);
}

static void a_partial_run_keeps_what_it_has_computed(TF_Graph *graph) {
  TF_Output feeds[] = {placeholder(graph, "a"), placeholder(graph, "b")};
  TF_Output other = placeholder(graph, "other"), squared = unary(graph, "Square", "squared", feeds[0]);
  TF_Output fetches[] = {squared, binary(graph, "Sub", "difference", squared, feeds[1])};
  TF_Session *session = new_session(graph);
  const char *handle;
  OK(TF_SessionPRunSetup(session, feeds, 2, fetches, 2, NULL, 0, &handle, status));
  EXPECT(TF_INVALID_ARGUMENT, step(session, "unknown", feeds[0], 5, fetches[0]));
  EXPECT(TF_INVALID_ARGUMENT, step(session, handle, other, 5, fetches[0]));
  EXPECT(TF_INVALID_ARGUMENT, step(session, handle, feeds[0], 5, fetches[1]));
  OK(CHECK(step(session, handle, feeds[0], 5, fetches[0]) == 25));
  EXPECT(TF_INVALID_ARGUMENT, step(session, handle, feeds[0], 5, fetches[1]));
  EXPECT(TF_INVALID_ARGUMENT, step(session, handle, feeds[1], 4, fetches[0]));
  OK(CHECK(step(session, handle, feeds[1], 4, fetches[1]) == 21));
  EXPECT(TF_INVALID_ARGUMENT, step(session, handle, feeds[1], 4, fetches[1]));
  TF_DeletePRunHandle(handle);
  OK(TF_DeleteSession(session, status));
}

static int32_t run_by_name(TF_DeprecatedSession *session, const char *fetch) {
  const char *feed = "x:0";
  TF_Tensor *three = int_scalar(3), *result = NULL;
  TF_Run(session, NULL, &feed, &three, 1, &fetch, &result, 1, NULL, 0, NULL, status);
  TF_DeleteTensor(three);
  return take(result);
}

static void the_older_session_grows_by_graph_defs(TF_Graph *graph) {
  TF_Output y = unary(graph, "Square", "y", placeholder(graph, "x"));
  TF_Buffer *first = graph_def(graph), *node = TF_NewBuffer();
  OK(TF_OperationToNodeDef(unary(graph, "Neg", "z", y).oper, node, status));
  char second[128] = {0x0a, (char)node->length};
  memcpy(second + 2, node->data, node->length);
  /* TensorFlow wants the same versions in every part. They are the first part's last field. */
  TF_Buffer *versions = TF_NewBuffer();
  OK(TF_GraphVersions(graph, versions, status));
  size_t length = 2 + node->length, tail = 2 + versions->length;
  memcpy(second + length, (const char *)first->data + first->length - tail, tail);

  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_DeprecatedSession *session = TF_NewDeprecatedSession(options, status);
  OK(TF_ExtendGraph(session, first->data, first->length, status));
  OK(CHECK(run_by_name(session, "y") == 9));
  EXPECT(TF_INVALID_ARGUMENT, run_by_name(session, "z:0"));
  EXPECT(TF_INVALID_ARGUMENT, TF_ExtendGraph(session, first->data, first->length, status));
  OK(TF_ExtendGraph(session, second, length + tail, status));
  OK(CHECK(run_by_name(session, "z:0") == -9));
  EXPECT(TF_OUT_OF_RANGE, run_by_name(session, "z:1"));

  const char *feed = "x:0", *fetch = "z:0", *handle;
  TF_Tensor *two = int_scalar(2), *result = NULL;
  const char *targets[] = {"z:0", "^y"};
  OK(TF_Run(session, NULL, &feed, &two, 1, NULL, NULL, 0, targets, 2, NULL, status));
  OK(TF_PRunSetup(session, &feed, 1, &fetch, 1, NULL, 0, &handle, status));
  OK(TF_PRun(session, handle, &feed, &two, 1, &fetch, &result, 1, NULL, 0, status));
  CHECK(take(result) == -4 && take(two) == 2);
  TF_DeletePRunHandle(handle);

  TF_DeviceList *list = TF_DeprecatedSessionListDevices(session, status);
  OK(CHECK(equal(TF_DeviceListName(list, 0, status), CPU(0))));
  TF_DeleteDeviceList(list);

  OK(TF_Reset(options, NULL, 0, status));
  EXPECT(TF_CANCELLED, run_by_name(session, "y"));
  OK(TF_CloseDeprecatedSession(session, status));
  OK(TF_DeleteDeprecatedSession(session, status));
  TF_DeleteSessionOptions(options);
  TF_DeleteBuffer(first);
  TF_DeleteBuffer(node);
  TF_DeleteBuffer(versions);
}

static void options_come_ready_made(TF_Graph *graph) {
  (void)graph;
  CHECK_BUFFER(TF_CreateConfig(1, 1, 2), TWO_CPUS "\x28\x01\x32\x02\x20\x01\x52\x04\x1a\x02\x28\x01");
  CHECK_BUFFER(TF_CreateRunOptions(1), "\x08\x03");
  CHECK_BUFFER(TF_CreateRunOptions(0), "");
}

static char heard[64];

static void hear(const char *text) { snprintf(heard, sizeof heard, "%s", text); }

static void a_listener_gets_what_is_printed(TF_Graph *graph) {
  TF_Output x = placeholder(graph, "x");
  const TF_Operation *print = unary(graph, "PrintV2", "print", unary(graph, "AsString", "text", x)).oper;
  TF_Session *session = new_session(graph);
  TF_Tensor *value = int_scalar(42);
  TF_RegisterLogListener(hear);
  OK(TF_SessionRun(session, NULL, &x, &value, 1, NULL, NULL, 0, &print, 1, NULL, status));
  CHECK(equal(heard, "42\n") && take(value) == 42);
  OK(TF_DeleteSession(session, status));
}

int main(void) {
  void (*const tests[])(TF_Graph *) = {
      devices_are_listed,
      a_missing_device_needs_soft_placement,
      metadata_names_nodes_and_devices,
      a_timeout_or_closing_stops_a_loop,
      a_partial_run_keeps_what_it_has_computed,
      the_older_session_grows_by_graph_defs,
      a_listener_gets_what_is_printed,
      options_come_ready_made,
  };
  with_fresh_graphs(tests, COUNT(tests));
  return 0;
}
