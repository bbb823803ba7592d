/* The library prints nothing, whether calls succeed or fail. */

#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static void succeed_and_fail(void) {
  const char *tag = "train";
  Model model = load(LINEAR);
  check_linear(model, 1);
  TF_Tensor *wrong = int_scalar(1);
  EXPECT(TF_INVALID_ARGUMENT, run_linear(model, wrong));
  TF_DeleteTensor(wrong);
  unload(model);
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Graph *graph = TF_NewGraph();
  EXPECT(TF_NOT_FOUND,
         TF_LoadSessionFromSavedModel(options, NULL, LINEAR, &tag, 1, graph, NULL, status));
  TF_DeleteGraph(graph);
  TF_DeleteSessionOptions(options);
}

int main(void) {
  int ends[2], outcome;
  CHECK(pipe(ends) == 0);
  pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    dup2(ends[1], STDERR_FILENO);
    succeed_and_fail();
    exit(0);
  }
  close(ends[1]);
  char printed[1024] = "";
  check(read(ends[0], printed, sizeof printed - 1) == 0, printed, __FILE__, __LINE__);
  CHECK(waitpid(child, &outcome, 0) == child && WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0);
}
