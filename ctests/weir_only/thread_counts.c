/* The library starts no more threads than it is told to, and ends them with their owner.
 * parallel_device.c shows the same of that device. */

#include <dlfcn.h>

#include "weir/model.h"
/* Last, because it defines `status`. */
#include "datasets.h"

/* Field 2 is intra_op_parallelism_threads, and field 5 inter_op_parallelism_threads. */
#define ONE_THREAD "\x10\x01\x28\x01"

static int started;

/* It takes the place of the C library's, so that even a thread that soon ends is counted. */
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*work)(void *),
                   void *argument) {
  __atomic_fetch_add(&started, 1, __ATOMIC_RELAXED);
  __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
  return real(thread, attributes, work, argument);
}

/* How many have started since the last call. All of them must be gone. */
static int threads_that_came_and_went(void) {
  CHECK(threads_end());
  return __atomic_exchange_n(&started, 0, __ATOMIC_RELAXED);
}

static int extra_threads_with(const void *config, size_t config_length) {
  Model model = squaring_model(config, config_length);
  CHECK(started == 0);
  check_squaring(model);
  unload(model);
  return threads_that_came_and_went();
}

static void sessions_follow_their_settings(void) {
  CHECK(extra_threads_with(BYTES(ONE_THREAD)) == 0);
  CHECK(extra_threads_with(BYTES("\x10\x02\x28\x01")) == 1);
  CHECK(extra_threads_with(BYTES("\x10\x01\x28\x03")) <= 2);

  setenv("TF_NUM_INTEROP_THREADS", "1", 1);
  setenv("TF_NUM_INTRAOP_THREADS", "1", 1);
  CHECK(extra_threads_with("", 0) == 0);
  CHECK(extra_threads_with(BYTES("\x10\x02")) == 1);
  setenv("TF_NUM_INTRAOP_THREADS", "3", 1);
  CHECK(extra_threads_with("", 0) == 2);
}

static int extra_threads_of_a_model(int threads) {
  const int64_t dims[] = {256, 8, 8, 1};
  TF_Tensor *images = TF_AllocateTensor(TF_FLOAT, dims, 4, 256 * 64 * sizeof(float)), *scores;
  WEIR_Model *model;
  OK(model = WEIR_LoadModel("examples/digits/model", threads, status));
  OK(WEIR_ModelRun(model, NULL, NULL, &images, 1, NULL, &scores, 1, status));
  WEIR_DeleteModel(model);
  int count = threads_that_came_and_went();
  TF_DeleteTensor(images);
  TF_DeleteTensor(scores);
  return count;
}

static void multiply(TFE_Context *context) {
  Handle sides = handle_of(make_tensor(TF_INT32, (int64_t[]){2}, 1, (int32_t[]){256, 256}));
  Handle ones = DO("Fill", sides, float_handle(1));
  await_op(OP(context, "MatMul", ones, ones));
}

static void prefetch(TFE_Context *context) {
  Handle dataset = STAGE("PrefetchDataset", range(context, 99), long_handle(2));
  CHECK(HOLDS(STAGE("IteratorGetNext", iterate(context, TF_INT64, dataset)), int64_t, 0));
  /* The iterator owns the thread. */
  drop_all();
  CHECK(threads_end());
}

static int extra_threads_of(void (*work)(TFE_Context *), Mode mode) {
  TFE_ContextOptions *options = TFE_NewContextOptions();
  OK(TFE_ContextOptionsSetConfig(options, BYTES(ONE_THREAD), status));
  TFE_ContextOptionsSetAsync(options, mode == ASYNC);
  TFE_Context *context;
  OK(context = TFE_NewContext(options, status));
  TFE_DeleteContextOptions(options);
  OK(work(context));
  TFE_DeleteContext(context);
  int count = threads_that_came_and_went();
  drop_all();
  return count;
}

static int threads_of_a_server(void) {
  TF_Buffer *definition;
  OK(definition = TFE_GetServerDef(
         "cluster {job {name: 'w' tasks {value: '127.0.0.1:0'}}} job_name: 'w' protocol: 'grpc'",
         status));
  TF_Server *server;
  OK(server = TF_NewServer(definition->data, definition->length, status));
  OK(TF_ServerStart(server, status));
  TF_DeleteServer(server);
  TF_DeleteBuffer(definition);
  return threads_that_came_and_went();
}

int main(void) {
  CHECK(extra_threads_of_a_model(1) == 0 && extra_threads_of_a_model(2) == 1);
  CHECK(extra_threads_of(multiply, SYNC) == 0 && extra_threads_of(multiply, ASYNC) == 1);
  CHECK(extra_threads_of(prefetch, SYNC) == 1);
  CHECK(threads_of_a_server() > 0);
  sessions_follow_their_settings();
}
