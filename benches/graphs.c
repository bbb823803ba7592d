/* Times building, importing, planning and running one large graph of scalar ops.
 *
 * Usage: graphs chain|wide NODES. Prints the library's version and four times in seconds. */

#include "measure.h"

#include <string.h>

#include "tensorflow/c/c_api.h"

/* A ConfigProto for one thread, the caller's. It turns TensorFlow's graph optimizers off, which is
 * its quickest way to plan. Weir optimizes all the same. */
static const char CONFIG[] =
    "\x10\x01\x28\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
    "\x52\x12\x1a\x0b\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x52\x03\x98\x01\x01";

static TF_Status *status;

static void check(void) { require(TF_GetCode(status) == TF_OK, TF_Message(status)); }

/* The seconds since the last call. */
static double lap(void) {
  static double last;
  double before = last;
  last = now();
  return last - before;
}

static TF_Tensor *scalar(double value) {
  TF_Tensor *tensor = TF_AllocateTensor(TF_DOUBLE, NULL, 0, sizeof value);
  memcpy(TF_TensorData(tensor), &value, sizeof value);
  return tensor;
}

static TF_OperationDescription *start(TF_Graph *graph, const char *op, int number) {
  char name[32];
  snprintf(name, sizeof name, "%s%d", op, number);
  return TF_NewOperation(graph, op, name);
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, status), 0};
  check();
  return output;
}

/* Term i is the constant i, added to the term before it in a chain and to the input otherwise.
 * The result is the last term of a chain, or the sum of all. Returns its value for an input of 1. */
static double build(TF_Graph *graph, int is_chain, int terms) {
  TF_OperationDescription *node = start(graph, "Placeholder", 0);
  TF_SetAttrType(node, "dtype", TF_DOUBLE);
  TF_SetAttrShape(node, "shape", NULL, 0);
  TF_Output input = finish(node), *sums = malloc((size_t)terms * sizeof *sums);
  for (int i = 0; i < terms; i++) {
    TF_Tensor *value = scalar(i);
    node = start(graph, "Const", i);
    TF_SetAttrType(node, "dtype", TF_DOUBLE);
    TF_SetAttrTensor(node, "value", value, status);
    TF_DeleteTensor(value);
    TF_Output constant = finish(node);
    node = start(graph, "AddV2", i);
    TF_AddInput(node, is_chain && i > 0 ? sums[i - 1] : input);
    TF_AddInput(node, constant);
    sums[i] = finish(node);
  }
  node = start(graph, "AddN", 0);
  TF_AddInputList(node, is_chain ? sums + terms - 1 : sums, is_chain ? 1 : terms);
  finish(node);
  free(sums);
  return (is_chain ? 1 : terms) + (double)terms * (terms - 1) / 2;
}

static void run(TF_Session *session, TF_Graph *graph, double expected) {
  TF_Output input = {TF_GraphOperationByName(graph, "Placeholder0"), 0};
  TF_Output output = {TF_GraphOperationByName(graph, "AddN0"), 0};
  TF_Tensor *one = scalar(1), *result;
  TF_SessionRun(session, NULL, &input, &one, 1, &output, &result, 1, NULL, 0, NULL, status);
  check();
  if (*(double *)TF_TensorData(result) != expected) TF_SetStatus(status, TF_INTERNAL, "wrong answer");
  check();
  TF_DeleteTensor(one);
  TF_DeleteTensor(result);
}

int main(int argc, char **argv) {
  int terms = argc == 3 ? atoi(argv[2]) / 2 : 0;
  if (terms < 1) {
    fprintf(stderr, "Usage: %s chain|wide NODES\n", argv[0]);
    return 2;
  }
  status = TF_NewStatus();
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_SetConfig(options, CONFIG, sizeof CONFIG - 1, status);
  check();
  /* What a library does once in a process is not what is measured. */
  TF_Graph *small = TF_NewGraph();
  double expected = build(small, 1, 1);
  run(TF_NewSession(small, options, status), small, expected);

  TF_Graph *built = TF_NewGraph(), *imported = TF_NewGraph();
  lap();
  expected = build(built, strcmp(argv[1], "chain") == 0, terms);
  double building = lap();

  TF_Buffer *encoded = TF_NewBuffer();
  TF_GraphToGraphDef(built, encoded, status);
  lap();
  TF_GraphImportGraphDef(imported, encoded, TF_NewImportGraphDefOptions(), status);
  check();
  double importing = lap();

  TF_Session *session = TF_NewSession(imported, options, status);
  run(session, imported, expected);
  double planning = lap();

  const int runs = 10;
  for (int i = 0; i < runs; i++) run(session, imported, expected);
  printf("%s %g %g %g %g\n", TF_Version(), building, importing, planning, lap() / runs);
  return 0;
}
