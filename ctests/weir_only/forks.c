/* A forked child can use the sessions that it inherits, and make new ones. */

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static Model linear, squaring;
static int should_stop;

static void check_in_child(void) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(60);
    check_linear(linear, 3);
    check_squaring(squaring);
    unload(squaring);
    Model fresh = load(LINEAR);
    check_linear(fresh, 4);
    unload(fresh);
    _exit(0);
  }
  int outcome;
  CHECK(waitpid(child, &outcome, 0) == child && WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0);
}

static void *keep_running(void *unused) {
  while (!__atomic_load_n(&should_stop, __ATOMIC_RELAXED)) {
    check_squaring(squaring);
    check_linear(linear, 2);
  }
  return unused;
}

int main(void) {
  linear = load(LINEAR);
  /* intra_op_parallelism_threads: 2 */
  squaring = squaring_model(BYTES("\x10\x02"));
  check_squaring(squaring);
  check_in_child();

  pthread_t runner;
  CHECK(pthread_create(&runner, NULL, keep_running, NULL) == 0);
  for (int i = 0; i < 20; i++) check_in_child();
  __atomic_store_n(&should_stop, 1, __ATOMIC_RELAXED);
  pthread_join(runner, NULL);
  check_squaring(squaring);
  unload(squaring);
  unload(linear);
}
