/* Trains a linear classifier of digits on several processes, each with a share of the data.
 *
 *   train DIGITS_FILE WEIGHTS_FILE RANK ADDRESS...
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

enum { PIXELS = 64, DARKEST = 16, CLASSES = 10, DIGITS = 300, STEPS = 200, MAX_HANDLES = 16 };

static float pixels[DIGITS][PIXELS], one_hot[DIGITS][CLASSES];
static TFE_Context *context;
static TF_Status *status;

static void require(int holds, const char *message) {
  if (holds) return;
  fprintf(stderr, "train: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(void) { require(TF_GetCode(status) == TF_OK, TF_Message(status)); }

/* Ops, and the handles that they have made since the last step. */

static TFE_TensorHandle *made[MAX_HANDLES];
static int made_count;

static TFE_TensorHandle *handle(const void *elements, int64_t rows, int64_t columns) {
  int64_t dims[] = {rows, columns};
  size_t size = sizeof(float) * (rows ? rows * columns : 1);
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, dims, rows ? 2 : 0, size);
  memcpy(TF_TensorData(tensor), elements, size);
  TFE_TensorHandle *result = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return result;
}

static TFE_Op *op(const char *name, TFE_TensorHandle *a, TFE_TensorHandle *b) {
  TFE_Op *result = TFE_NewOp(context, name, status);
  check();
  TFE_OpAddInput(result, a, status);
  if (b) TFE_OpAddInput(result, b, status);
  return result;
}

static TFE_TensorHandle *run(TFE_Op *consumed) {
  int count = 1;
  TFE_Execute(consumed, &made[made_count], &count, status);
  check();
  TFE_DeleteOp(consumed);
  return made[made_count++];
}

/* The cluster. */

static void join(int rank, int count, char **addresses) {
  char text[4096];
  int used = snprintf(text, sizeof text,
                      "job_name: 'worker' task_index: %d protocol: 'grpc' default_session_config {"
                      "  experimental { collective_group_leader: '/job:worker/replica:0/task:0' } }"
                      "cluster { job { name: 'worker'",
                      rank);
  for (int task = 0; task < count; task++) {
    used += snprintf(text + used, sizeof text - used, " tasks { key: %d value: '%.255s' }", task,
                     addresses[task]);
    require(used < (int)sizeof text - 512, "there are too many addresses");
  }
  strcat(text, "} }");
  TF_Buffer *server_def = TFE_GetServerDef(text, status);
  check();
  TFE_EnableCollectiveOps(context, server_def->data, server_def->length, status);
  check();
  TF_DeleteBuffer(server_def);
}

/* The sum of `share` over all `count` tasks. */
static TFE_TensorHandle *sum_over_tasks(TFE_TensorHandle *share, int count) {
  TFE_Op *reduce = op("CollectiveReduce", share, NULL);
  TFE_OpSetAttrInt(reduce, "group_size", count);
  TFE_OpSetAttrInt(reduce, "group_key", 1);
  TFE_OpSetAttrInt(reduce, "instance_key", 1);
  TFE_OpSetAttrString(reduce, "merge_op", "Add", 3);
  TFE_OpSetAttrString(reduce, "final_op", "Id", 2);
  TFE_OpSetAttrIntList(reduce, "subdiv_offsets", (int64_t[]){0}, 1);
  return run(reduce);
}

/* Training. */

static void read_digits(const char *path) {
  FILE *file = fopen(path, "r");
  require(file != NULL, "cannot open the digits");
  for (int digit = 0; digit < DIGITS; digit++) {
    int number;
    require(fscanf(file, "%d", &number) == 1 && number >= 0 && number < CLASSES,
            "a label is wrong");
    one_hot[digit][number] = 1;
    for (int pixel = 0; pixel < PIXELS; pixel++) {
      require(fscanf(file, "%d", &number) == 1, "a pixel is missing");
      pixels[digit][pixel] = (float)number / DARKEST;
    }
  }
  fclose(file);
}

static TFE_TensorHandle *train(int rank, int count) {
  static const float zeros[PIXELS][CLASSES], rate_per_digit = 0.5f / DIGITS;
  int first = DIGITS * rank / count, rows = DIGITS * (rank + 1) / count - first;
  TFE_TensorHandle *x = handle(pixels[first], rows, PIXELS);
  TFE_TensorHandle *labels = handle(one_hot[first], rows, CLASSES);
  TFE_TensorHandle *rate = handle(&rate_per_digit, 0, 0);
  TFE_TensorHandle *weights = handle(zeros, PIXELS, CLASSES);
  for (int step = 0; step < STEPS; step++) {
    TFE_TensorHandle *guesses = run(op("Softmax", run(op("MatMul", x, weights)), NULL));
    TFE_Op *gradient = op("MatMul", x, run(op("Sub", guesses, labels)));
    TFE_OpSetAttrBool(gradient, "transpose_a", 1);
    run(op("Sub", weights, run(op("Mul", sum_over_tasks(run(gradient), count), rate))));

    TFE_DeleteTensorHandle(weights);
    weights = made[--made_count];
    while (made_count) TFE_DeleteTensorHandle(made[--made_count]);
  }
  TFE_DeleteTensorHandle(x);
  TFE_DeleteTensorHandle(labels);
  TFE_DeleteTensorHandle(rate);
  return weights;
}

static void write_weights(const char *path, TFE_TensorHandle *weights) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(weights, status);
  check();
  FILE *file = fopen(path, "w");
  require(file != NULL, "cannot write the weights");
  const float *numbers = TF_TensorData(tensor);
  for (int i = 0; i < PIXELS * CLASSES; i++) fprintf(file, "%.9g\n", numbers[i]);
  require(fclose(file) == 0, "cannot write the weights");
  TF_DeleteTensor(tensor);
}

int main(int argc, char **argv) {
  require(argc > 4, "usage: train DIGITS_FILE WEIGHTS_FILE RANK ADDRESS...");
  int rank = atoi(argv[3]), count = argc - 4;
  require(rank >= 0 && rank < count && count <= DIGITS, "the rank must count among the addresses");
  read_digits(argv[1]);

  status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  check();
  join(rank, count, argv + 4);
  TFE_TensorHandle *weights = train(rank, count);
  write_weights(argv[2], weights);

  TFE_DeleteTensorHandle(weights);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}
