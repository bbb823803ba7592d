/* Registers a filesystem plugin, and loads a SavedModel through it. */

#include <stdio.h>

#include "tensorflow/c/c_api.h"

int main(int argc, char **argv) {
  if (argc != 3) {
    fprintf(stderr, "Usage: %s PLUGIN MODEL\n", argv[0]);
    return 2;
  }
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = NULL;
  const char *tag = "serve";

  TF_RegisterFilesystemPlugin(argv[1], status);
  if (TF_GetCode(status) == TF_OK) {
    session = TF_LoadSessionFromSavedModel(options, NULL, argv[2], &tag, 1, graph, NULL, status);
  }
  if (session) {
    int count = 0;
    for (size_t position = 0; TF_GraphNextOperation(graph, &position);) count++;
    printf("Loaded %d operations from %s\n", count, argv[2]);
    TF_DeleteSession(session, status);
  } else {
    fprintf(stderr, "%s\n", TF_Message(status));
  }
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return session ? 0 : 1;
}
