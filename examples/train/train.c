/* Builds a small network, trains it, saves it and restores it, with nothing but TensorFlow's C API.
 *
 *   train DIGITS_FILE CHECKPOINT_PREFIX
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

enum { PIXELS = 64, DARKEST = 16, HIDDEN = 32, CLASSES = 10, VARIABLES = 4 };
enum { DIGITS = 300, TRAINING = 240, STEPS = 300, REQUIRED_PERCENT = 85 };

static const char *const names[VARIABLES] = {"w1", "b1", "w2", "b2"};
static float pixels[DIGITS][PIXELS], one_hot[DIGITS][CLASSES];
static TF_Graph *graph;
static TF_Status *status;

static void require(int holds, const char *message) {
  if (holds) return;
  fprintf(stderr, "train: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(void) { require(TF_GetCode(status) == TF_OK, TF_Message(status)); }

/* Tensors and operations. */

static TF_Tensor *tensor(TF_DataType type, const int64_t *dims, int rank, const void *elements) {
  size_t size = TF_DataTypeSize(type);
  for (int i = 0; i < rank; i++) size *= dims[i];
  TF_Tensor *result = TF_AllocateTensor(type, dims, rank, size);
  memcpy(TF_TensorData(result), elements, size);
  return result;
}

/* A scalar if `rank` is 0, and otherwise a vector of `count`. */
static TF_Tensor *strings(const char *const *texts, int64_t count, int rank) {
  TF_Tensor *result = TF_AllocateTensor(TF_STRING, &count, rank, count * sizeof(TF_TString));
  TF_TString *elements = TF_TensorData(result);
  for (int i = 0; i < count; i++) {
    TF_StringInit(&elements[i]);
    TF_StringAssignView(&elements[i], texts[i], strlen(texts[i]));
  }
  return result;
}

static TF_OperationDescription *start(const char *op, const TF_Output *inputs, int count) {
  static int made;
  char name[64];
  snprintf(name, sizeof name, "%s_%d", op, made++);
  TF_OperationDescription *description = TF_NewOperation(graph, op, name);
  for (int i = 0; i < count; i++) TF_AddInput(description, inputs[i]);
  return description;
}

static TF_Output finish(TF_OperationDescription *description) {
  TF_Output output = {TF_FinishOperation(description, status), 0};
  check();
  return output;
}

#define INPUTS(...) \
  (TF_Output[]){__VA_ARGS__}, sizeof((TF_Output[]){__VA_ARGS__}) / sizeof(TF_Output)
#define OP(op, ...) finish(start(op, INPUTS(__VA_ARGS__)))

static TF_Output constant(TF_Tensor *value) {
  TF_OperationDescription *description = start("Const", NULL, 0);
  TF_SetAttrType(description, "dtype", TF_TensorType(value));
  TF_SetAttrTensor(description, "value", value, status);
  check();
  TF_DeleteTensor(value);
  return finish(description);
}

static TF_Output floats(const char *op, const int64_t *dims, int rank) {
  TF_OperationDescription *description = start(op, NULL, 0);
  TF_SetAttrType(description, "dtype", TF_FLOAT);
  TF_SetAttrShape(description, "shape", dims, rank);
  return finish(description);
}

/* The network. */

static TF_Output images, labels, logits, loss, variables[VARIABLES];
static const TF_Operation *initialize[VARIABLES], *update[VARIABLES], *restore[VARIABLES], *save;

static TF_Output variable(int index, const int64_t *dims, int rank) {
  static float noise[PIXELS * HIDDEN];
  for (int i = 0; i < PIXELS * HIDDEN; i++)
    noise[i] = 0.3f * ((float)rand() / (float)RAND_MAX - 0.5f);
  variables[index] = floats("VariableV2", dims, rank);
  initialize[index] =
      OP("Assign", variables[index], constant(tensor(TF_FLOAT, dims, rank, noise))).oper;
  return variables[index];
}

static TF_Output dense(TF_Output x, int first_variable, int64_t from, int64_t to) {
  TF_Output weights = variable(first_variable, (int64_t[]){from, to}, 2);
  return OP("BiasAdd", OP("MatMul", x, weights), variable(first_variable + 1, &to, 1));
}

static void build_network(void) {
  images = floats("Placeholder", (int64_t[]){-1, PIXELS}, 2);
  labels = floats("Placeholder", (int64_t[]){-1, CLASSES}, 2);
  logits = dense(OP("Relu", dense(images, 0, PIXELS, HIDDEN)), 2, HIDDEN, CLASSES);
  TF_Output losses = OP("SoftmaxCrossEntropyWithLogits", logits, labels);
  loss = OP("Mean", losses, constant(tensor(TF_INT32, NULL, 0, &(int32_t){0})));
}

static void build_training(void) {
  TF_Output gradients[VARIABLES], rate = constant(tensor(TF_FLOAT, NULL, 0, &(float){0.3f}));
  TF_AddGradients(graph, &loss, 1, variables, VARIABLES, NULL, status, gradients);
  check();
  for (int i = 0; i < VARIABLES; i++) {
    TF_OperationDescription *step =
        start("ApplyGradientDescent", INPUTS(variables[i], rate, gradients[i]));
    /* Gradients read the variables, so none may change before all are computed. */
    for (int j = 0; j < VARIABLES; j++) TF_AddControlInput(step, gradients[j].oper);
    update[i] = finish(step).oper;
  }
}

static void build_checkpoint(const char *prefix) {
  const char *const whole[VARIABLES] = {"", "", "", ""};
  const TF_Output where[] = {constant(strings(&prefix, 1, 0)),
                             constant(strings(names, VARIABLES, 1)),
                             constant(strings(whole, VARIABLES, 1))};
  TF_OperationDescription *description = start("SaveV2", where, 3);
  TF_AddInputList(description, variables, VARIABLES);
  save = finish(description).oper;

  const TF_DataType types[VARIABLES] = {TF_FLOAT, TF_FLOAT, TF_FLOAT, TF_FLOAT};
  description = start("RestoreV2", where, 3);
  TF_SetAttrTypeList(description, "dtypes", types, VARIABLES);
  TF_Output saved = finish(description);
  for (; saved.index < VARIABLES; saved.index++) {
    restore[saved.index] = OP("Assign", variables[saved.index], saved).oper;
  }
}

/* Sessions. */

static TF_Session *new_session(void) {
  TF_SessionOptions *options = TF_NewSessionOptions();
  TF_Session *session = TF_NewSession(graph, options, status);
  check();
  TF_DeleteSessionOptions(options);
  return session;
}

static void run(TF_Session *session, const TF_Operation *const *targets, int count) {
  TF_SessionRun(session, NULL, NULL, NULL, 0, NULL, NULL, 0, targets, count, NULL, status);
  check();
}

/* Feeds the digits from `first` up to `end`, and runs `updates` too unless that is null. */
static TF_Tensor *fetch(TF_Session *session, TF_Output output, int first, int end,
                        const TF_Operation *const *updates) {
  TF_Tensor *batch[] = {tensor(TF_FLOAT, (int64_t[]){end - first, PIXELS}, 2, pixels[first]),
                        tensor(TF_FLOAT, (int64_t[]){end - first, CLASSES}, 2, one_hot[first])};
  TF_Tensor *result = NULL;
  TF_SessionRun(session, NULL, (TF_Output[]){images, labels}, batch, 2, &output, &result, 1,
                updates, updates ? VARIABLES : 0, NULL, status);
  check();
  TF_DeleteTensor(batch[0]);
  TF_DeleteTensor(batch[1]);
  return result;
}

/* Tests the network on the digits that it is not trained on, and says how many it gets right. */
static int test(TF_Session *session, const char *stage) {
  TF_Tensor *result = fetch(session, logits, TRAINING, DIGITS, NULL);
  const float *scores = TF_TensorData(result);
  int right = 0;
  for (int i = TRAINING; i < DIGITS; i++, scores += CLASSES) {
    int best = 0;
    for (int digit = 1; digit < CLASSES; digit++)
      best = scores[digit] > scores[best] ? digit : best;
    right += one_hot[i][best] == 1;
  }
  TF_DeleteTensor(result);
  printf("%s: %d of %d unseen digits are right\n", stage, right, DIGITS - TRAINING);
  return right;
}

/* Each line has the true digit, then its pixels. */
static void read_digits(const char *path) {
  FILE *file = fopen(path, "r");
  require(file != NULL, "cannot open the file of digits");
  for (int i = 0, number; i < DIGITS; i++) {
    require(fscanf(file, "%d", &number) == 1 && number >= 0 && number < CLASSES, "bad label");
    one_hot[i][number] = 1;
    for (int j = 0; j < PIXELS; j++) {
      require(fscanf(file, "%d", &number) == 1, "bad pixel");
      pixels[i][j] = (float)number / DARKEST;
    }
  }
  fclose(file);
}

int main(int argc, char **argv) {
  require(argc == 3, "usage: train DIGITS_FILE CHECKPOINT_PREFIX");
  read_digits(argv[1]);
  status = TF_NewStatus();
  graph = TF_NewGraph();
  build_network();
  build_training();
  build_checkpoint(argv[2]);

  TF_Session *session = new_session();
  run(session, initialize, VARIABLES);
  test(session, "untrained");
  for (int step = 0; step <= STEPS; step++) {
    TF_Tensor *result = fetch(session, loss, 0, TRAINING, update);
    if (step % 50 == 0) printf("step %3d: loss %.4f\n", step, *(float *)TF_TensorData(result));
    TF_DeleteTensor(result);
  }
  int right = test(session, "trained");
  require(100 * right >= REQUIRED_PERCENT * (DIGITS - TRAINING), "the accuracy is too low");
  run(session, &save, 1);
  TF_DeleteSession(session, status);

  session = new_session();
  run(session, restore, VARIABLES);
  require(test(session, "restored") == right, "the restored network differs");
  TF_DeleteSession(session, status);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
  return EXIT_SUCCESS;
}
