/* One task of the benchmark of clusters. Each role prints the library's version, and then its times in seconds.
 *
 *   clusters serve DEF           serves until its input ends
 *   clusters drive DEF WORKERS   times one op on a worker, one on each worker, and 64 MB there and back
 *   clusters reduce DEF TASKS    times all-reduces of 4 bytes and of BYTES, which comes after TASKS
 *
 * DEF is a file with this task's ServerDef. */

#include "measure.h"

#include <string.h>
#include <unistd.h>

#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

enum { MOST_TURNS = 1001, MOST_TASKS = 16, LARGE = 64 << 20 };

static TF_Status *status;
static TFE_Context *context;
static int tasks;

/* Prints the median time, after a turn that is not counted. */
static void measure(void (*work)(TFE_TensorHandle *), TFE_TensorHandle *input, int turns) {
  static double seconds[MOST_TURNS];
  work(input);
  for (int turn = 0; turn < turns; turn++) {
    double start = now();
    work(input);
    seconds[turn] = now() - start;
  }
  printf("%.9f\n", median(seconds, turns));
}

static TFE_TensorHandle *ones(int64_t bytes) {
  int64_t count = bytes / 4;
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, &count, 1, bytes);
  float *elements = TF_TensorData(tensor);
  for (int64_t i = 0; i < count; i++) elements[i] = 1;
  TFE_TensorHandle *handle;
  OK(handle = TFE_NewTensorHandle(tensor, status));
  TF_DeleteTensor(tensor);
  return handle;
}

/* Fetches the value, checks its last element and deletes the handle. */
static void consume(TFE_TensorHandle *handle, float expected) {
  TF_Tensor *tensor;
  OK(tensor = TFE_TensorHandleResolve(handle, status));
  float last = ((float *)TF_TensorData(tensor))[TF_TensorElementCount(tensor) - 1];
  require(last == expected, "an answer is wrong");
  TF_DeleteTensor(tensor);
  TFE_DeleteTensorHandle(handle);
}

static const char *worker(int index) {
  static char name[64];
  sprintf(name, "/job:worker/replica:0/task:%d/device:CPU:0", index);
  return name;
}

static TFE_Op *op_of(const char *name, TFE_TensorHandle *input) {
  TFE_Op *op;
  OK(op = TFE_NewOp(context, name, status));
  OK(TFE_OpAddInput(op, input, status));
  return op;
}

static TFE_TensorHandle *execute(TFE_Op *op) {
  TFE_TensorHandle *output;
  int count = 1;
  OK(TFE_Execute(op, &output, &count, status));
  TFE_DeleteOp(op);
  return output;
}

static void negate_on(int workers, TFE_TensorHandle *input) {
  TFE_TensorHandle *outputs[MOST_TASKS];
  for (int index = 0; index < workers; index++) {
    TFE_Op *op = op_of("Neg", input);
    OK(TFE_OpSetDevice(op, worker(index), status));
    outputs[index] = execute(op);
  }
  for (int index = 0; index < workers; index++) consume(outputs[index], -1);
}

static void negate_on_one(TFE_TensorHandle *input) { negate_on(1, input); }
static void negate_on_all(TFE_TensorHandle *input) { negate_on(tasks, input); }

static void there_and_back(TFE_TensorHandle *input) {
  /* A fresh handle, since a library may keep the copy that it has made of one. */
  TFE_TensorHandle *fresh = execute(op_of("Identity", input)), *remote;
  OK(remote = TFE_TensorHandleCopyToDevice(fresh, context, worker(0), status));
  TFE_Op *op = op_of("Identity", remote);
  OK(TFE_OpSetDevice(op, worker(0), status));
  consume(execute(op), 1);
  TFE_DeleteTensorHandle(remote);
  TFE_DeleteTensorHandle(fresh);
}

static void all_reduce(TFE_TensorHandle *input) {
  int64_t offset = 0, count;
  OK(count = TFE_TensorHandleNumElements(input, status));
  TFE_Op *op = op_of("CollectiveReduce", input);
  TFE_OpSetAttrInt(op, "group_size", tasks);
  TFE_OpSetAttrInt(op, "group_key", 1);
  TFE_OpSetAttrInt(op, "instance_key", count);
  TFE_OpSetAttrString(op, "merge_op", "Add", 3);
  TFE_OpSetAttrString(op, "final_op", "Id", 2);
  TFE_OpSetAttrIntList(op, "subdiv_offsets", &offset, 1);
  consume(execute(op), (float)tasks);
}

int main(int argc, char **argv) {
  require(argc >= 3, "usage: clusters ROLE DEF [TASKS [BYTES]]");
  static char def[1 << 16];
  FILE *file = fopen(argv[2], "rb");
  require(file != NULL, "the ServerDef cannot be read");
  size_t length = fread(def, 1, sizeof def, file);
  status = TF_NewStatus();
  tasks = argc > 3 ? atoi(argv[3]) : 0;
  require(tasks <= MOST_TASKS, "there are too many tasks");
  puts(TF_Version());
  if (!strcmp(argv[1], "serve")) {
    TF_Server *server;
    OK(server = TF_NewServer(def, length, status));
    OK(TF_ServerStart(server, status));
  } else {
    OK(context = TFE_NewContext(TFE_NewContextOptions(), status));
  }
  if (!strcmp(argv[1], "drive")) {
    OK(TFE_ContextSetServerDef(context, 0, def, length, status));
    measure(negate_on_one, ones(4), MOST_TURNS);
    measure(negate_on_all, ones(4), 101);
    measure(there_and_back, ones(LARGE), 7);
  } else if (!strcmp(argv[1], "reduce")) {
    OK(TFE_EnableCollectiveOps(context, def, length, status));
    measure(all_reduce, ones(4), 51);
    measure(all_reduce, ones(atoi(argv[4])), 7);
  }
  /* Others may still need this task. */
  fclose(stdout);
  while (getchar() != EOF) continue;
  _exit(0);
}
