/* A forked child can use the sessions that it inherits, and make new ones. */

#include <semaphore.h>

#include "support.h"

static Model linear, squaring, endless;
static int should_stop;
static sem_t has_begun;

static void load_and_run(void) {
  Model fresh = load(LINEAR);
  check_linear(fresh, 4);
  unload(fresh);
}

static void use_the_models(void) {
  check_linear(linear, 3);
  check_squaring(squaring);
  unload(squaring);
  unload(linear);
  load_and_run();
}

static void *keep_running(void *unused) {
  while (!__atomic_load_n(&should_stop, __ATOMIC_RELAXED)) {
    check_squaring(squaring);
    check_linear(linear, 2);
  }
  return unused;
}

static void *keep_loading(void *unused) {
  while (!__atomic_load_n(&should_stop, __ATOMIC_RELAXED)) load_and_run();
  return unused;
}

static void fork_at_any_moment(void) {
  pthread_t runner, loader;
  CHECK(pthread_create(&runner, NULL, keep_running, NULL) == 0);
  CHECK(pthread_create(&loader, NULL, keep_loading, NULL) == 0);
  for (int i = 0; i < 20; i++) check_in_child(use_the_models);
  __atomic_store_n(&should_stop, 1, __ATOMIC_RELAXED);
  pthread_join(runner, NULL);
  pthread_join(loader, NULL);
}

static TF_Tensor *run_endless(const char *fetch) {
  TF_Tensor *three = int_scalar(3);
  TF_Tensor *result =
      run_one(endless.session, named(endless.graph, "x"), three, named(endless.graph, fetch));
  TF_DeleteTensor(three);
  return result;
}

static void *run_until_closed(void *unused) {
  EXPECT(TF_CANCELLED, run_endless("never"));
  return unused;
}

static void note_beginning(const char *printed) {
  CHECK(equal(printed, "3\n") && sem_post(&has_begun) == 0);
}

/* The run is not in the child, so nothing may wait for its end. */
static void use_and_delete_the_busy_session(void) {
  TF_Tensor *square = run_endless("square");
  CHECK(square && *(int32_t *)TF_TensorData(square) == 9);
  unload(endless);
  use_the_models();
}

static void fork_during_a_run(void) {
  TF_Graph *graph = endless.graph = TF_NewGraph();
  TF_Output x = placeholder(graph, "x");
  unary(graph, "Square", "square", x);
  TF_Output print = unary(graph, "PrintV2", "print", unary(graph, "AsString", "text", x));
  TF_OperationDescription *printed = start(graph, "Identity", "printed", &x, 1);
  TF_AddControlInput(printed, print.oper);
  unary(graph, "Identity", "never", endless_loop(graph, finish(printed)));
  endless.session = new_session(graph);

  pthread_t runner;
  CHECK(sem_init(&has_begun, 0, 0) == 0);
  TF_RegisterLogListener(note_beginning);
  CHECK(pthread_create(&runner, NULL, run_until_closed, NULL) == 0 && sem_wait(&has_begun) == 0);
  for (int i = 0; i < 3; i++) check_in_child(use_and_delete_the_busy_session);
  OK(TF_CloseSession(endless.session, status));
  pthread_join(runner, NULL);
  unload(endless);
}

int main(void) {
  linear = load(LINEAR);
  /* intra_op_parallelism_threads: 2 */
  squaring = squaring_model(BYTES("\x10\x02"));
  check_squaring(squaring);
  check_in_child(use_the_models);
  fork_at_any_moment();
  fork_during_a_run();
  use_the_models();
  CHECK(threads_end());
}
