/* A save that fails halfway leaves the earlier checkpoint as it was. */

#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support.h"

enum { ELEMENTS = 10000 };

static TF_Output text(TF_Graph *graph, const char *name, int rank, const char *value) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_STRING, (int64_t[]){1}, rank, sizeof(TF_TString));
  TF_StringCopy(TF_TensorData(tensor), value, strlen(value));
  return constant_of(graph, name, tensor);
}

static void save(const char *prefix, int32_t first) {
  static int32_t elements[ELEMENTS];
  elements[0] = first;
  TF_Graph *graph = TF_NewGraph();
  TF_Output value =
      constant_of(graph, "w", make_tensor(TF_INT32, &(int64_t){ELEMENTS}, 1, elements));
  TF_Output where[] = {text(graph, "prefix", 0, prefix), text(graph, "names", 1, "w"),
                       text(graph, "slices", 1, "")};
  TF_OperationDescription *description = start(graph, "SaveV2", "save", where, COUNT(where));
  TF_AddInputList(description, &value, 1);
  const TF_Operation *target = finish(description).oper;
  TF_Session *session = new_session(graph);
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, &target, 1, NULL, status);
  TF_DeleteSession(session, NULL);
  TF_DeleteGraph(graph);
}

int main(void) {
  CHECK(chdir(scratch_folder()) == 0);
  OK(save("model", 1));

  /* As on a full disk. */
  signal(SIGXFSZ, SIG_IGN);
  CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ELEMENTS, ELEMENTS}) == 0);
  save("model", 2);
  CHECK(TF_GetCode(status) != TF_OK);

  TF_CheckpointReader *reader;
  TF_Tensor *saved;
  OK(reader = TF_NewCheckpointReader("model", status));
  OK(saved = TF_CheckpointReaderGetTensor(reader, "w", status));
  CHECK(*(int32_t *)TF_TensorData(saved) == 1);
  TF_DeleteTensor(saved);
  TF_DeleteCheckpointReader(reader);
  /* The folder is empty without these two, so no partial file was left. */
  CHECK(remove("model.index") == 0 && remove("model.data-00000-of-00001") == 0);
  CHECK(rmdir(scratch_folder()) == 0);
}
