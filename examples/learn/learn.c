/* Trains a convolutional network on handwritten digits, with tf.data and a gradient tape.
 *
 *   learn DATA_FOLDER CHECKPOINT_FOLDER [STEPS]
 *
 * It goes on from the last checkpoint in CHECKPOINT_FOLDER, if there is one. */

#include <math.h>

#include "data.h"
#include "weir/tape.h"

enum { WEIGHTS = 6, VARIABLES = 3 * WEIGHTS, HELD_OUT = 300, SAVE_EVERY = 100, SHOWN_FIRST = 10 };

static const struct {
  const char *name;
  int rank;
  int64_t dims[4];
} layers[WEIGHTS] = {
    {"first/filter", 4, {3, 3, 1, 16}},   {"first/bias", 1, {16}},
    {"second/filter", 4, {3, 3, 16, 32}}, {"second/bias", 1, {32}},
    {"last/matrix", 2, {4 * 4 * 32, 10}}, {"last/bias", 1, {10}},
};

/* The weights, and then the two averages that Adam keeps of each. */
static Handle variables[VARIABLES];
static char names[VARIABLES][32];

static void make_variables(void) {
  for (int i = 0; i < VARIABLES; i++) {
    int layer = i % WEIGHTS, rank = layers[layer].rank;
    const int64_t *dims = layers[layer].dims;
    sprintf(names[i], "%s%s", layers[layer].name, (const char *[]){"", "/m", "/v"}[i / WEIGHTS]);
    TFE_Op *op = with_type(OP("VarHandleOp"), "dtype", TF_FLOAT);
    TFE_OpSetAttrShape(op, "shape", dims, rank, status);
    TFE_OpSetAttrString(op, "shared_name", names[i], strlen(names[i]));
    variables[i] = retain(run(op));

    float inputs = 1;
    for (int axis = 0; axis < rank - 1; axis++) inputs *= dims[axis];
    Handle noise = RUN("StatelessRandomNormal", numbers(TF_INT64, rank, dims), VECTOR(7, layer));
    Handle scale = real(i < WEIGHTS && rank > 1 ? sqrtf(2 / inputs) : 0);
    RUN("AssignVariableOp", variables[i], RUN("Mul", noise, scale));
  }
}

static Handle value(int variable) {
  return run(with_type(OP("ReadVariableOp", variables[variable]), "dtype", TF_FLOAT));
}

static TFE_Op *sliding(TFE_Op *op, int step) {
  TFE_OpSetAttrIntList(op, "strides", (int64_t[]){1, step, step, 1}, 4);
  TFE_OpSetAttrString(op, "padding", "SAME", 4);
  return op;
}

static Handle scores(Handle x) {
  for (int layer = 0; layer < 4; layer += 2) {
    x = run(sliding(OP("Conv2D", x, value(layer)), 1));
    x = RUN("Relu", RUN("BiasAdd", x, value(layer + 1)));
  }
  TFE_Op *pool = sliding(OP("MaxPool", x), 2);
  TFE_OpSetAttrIntList(pool, "ksize", (int64_t[]){1, 2, 2, 1}, 4);
  x = RUN("Reshape", run(pool), VECTOR(-1, layers[4].dims[0]));
  return RUN("BiasAdd", RUN("MatMul", x, value(4)), value(5));
}

/* One step of Adam, from the step's number and a batch. Returns the loss. */
static Handle learn(Handle step, Handle images, Handle labels) {
  WEIR_Tape *tape = WEIR_NewTape(context, WEIR_TAPE_WATCH_VARIABLES, status);
  Handle loss =
      RUN("Mean", RUN("SparseSoftmaxCrossEntropyWithLogits", scores(images), labels), VECTOR(0));
  Handle gradients[WEIGHTS];
  WEIR_TapeGradient(tape, &loss, NULL, 1, variables, WEIGHTS, gradients, NULL, status);
  WEIR_DeleteTape(tape);

  Handle beta1 = real(0.9f), beta2 = real(0.999f);
  for (int i = 0; i < WEIGHTS; i++) {
    RUN("ResourceApplyAdam", variables[i], variables[WEIGHTS + i], variables[2 * WEIGHTS + i],
        RUN("Pow", beta1, step), RUN("Pow", beta2, step), real(0.002f), beta1, beta2, real(1e-7f),
        pass(gradients[i]));
  }
  return loss;
}

/* The same calls make one function of the whole step, which runs faster than op by op. */
static WEIR_Function *trace_learning(void) {
  WEIR_Trace *trace = WEIR_BeginTrace(context, "learn", status);
  Handle step = pass(WEIR_TraceParameter(trace, TF_FLOAT, NULL, 0, status));
  Handle images =
      pass(WEIR_TraceParameter(trace, TF_FLOAT, (int64_t[]){BATCH, SIDE, SIDE, 1}, 4, status));
  Handle labels = pass(WEIR_TraceParameter(trace, TF_INT64, (int64_t[]){BATCH}, 1, status));
  Handle loss = learn(step, images, labels);
  WEIR_Function *function = WEIR_EndTrace(trace, &loss, 1, status);
  check();
  return function;
}

/* A checkpoint has the variables, and last the place in the data. */
static TFE_Op *checkpoint_op(const char *op, const char *folder, int step) {
  const char *keys[VARIABLES + 1], *slices[VARIABLES + 1];
  for (int i = 0; i <= VARIABLES; i++)
    keys[i] = i < VARIABLES ? names[i] : "iterator", slices[i] = "";
  /* Two take turns, so that the one which "latest" names is never being written. */
  char prefix[4096];
  snprintf(prefix, sizeof prefix, "%s/turn-%d", folder, step / SAVE_EVERY % 2);
  return OP(op, text(prefix), strings(VARIABLES + 1, keys), strings(VARIABLES + 1, slices));
}

static void save(const char *folder, const char *latest, int step, Handle iterator) {
  Handle values[VARIABLES + 1];
  for (int i = 0; i < VARIABLES; i++) values[i] = value(i);
  values[VARIABLES] = RUN("SerializeIterator", iterator);
  run(with_list(checkpoint_op("SaveV2", folder, step), values, VARIABLES + 1));
  char number[16];
  sprintf(number, "%d\n", step);
  RUN("WriteFile", text(latest), text(number));
}

/* Returns how many steps are done. */
static int restore(const char *folder, const char *latest, Handle iterator) {
  FILE *file = fopen(latest, "r");
  int step;
  if (!file) return 0;
  int is_readable = fscanf(file, "%d", &step) == 1;
  fclose(file);
  if (!is_readable) return 0;

  TF_DataType types[VARIABLES + 1];
  Handle values[VARIABLES + 1];
  for (int i = 0; i <= VARIABLES; i++) types[i] = i < VARIABLES ? TF_FLOAT : TF_VARIANT;
  TFE_Op *op = checkpoint_op("RestoreV2", folder, step);
  TFE_OpSetAttrTypeList(op, "dtypes", types, VARIABLES + 1);
  run_all(op, values, VARIABLES + 1);
  for (int i = 0; i < VARIABLES; i++) RUN("AssignVariableOp", variables[i], values[i]);
  RUN("DeserializeIterator", iterator, values[VARIABLES]);
  printf("Resuming after step %d\n", step);
  return step;
}

static float accuracy(Handle iterator) {
  Handle batch[2];
  float share;
  next_batch(iterator, batch);
  Handle hits = RUN("Equal", RUN("ArgMax", scores(batch[0]), integer(1)), batch[1]);
  read_scalar(RUN("Mean", run(with_type(OP("Cast", hits), "DstT", TF_FLOAT)), VECTOR(0)), &share);
  return share;
}

int main(int argc, char **argv) {
  if (argc < 3) return fprintf(stderr, "usage: learn DATA_FOLDER CHECKPOINT_FOLDER [STEPS]\n"), 2;
  int steps = argc > 3 ? atoi(argv[3]) : 1000;
  char latest[4096];
  snprintf(latest, sizeof latest, "%s/latest", argv[2]);
  setvbuf(stdout, NULL, _IOLBF, 0);

  status = TF_NewStatus();
  TFE_ContextOptions *options = TFE_NewContextOptions();
  context = TFE_NewContext(options, status);
  TFE_DeleteContextOptions(options);
  check();
  make_variables();
  WEIR_Function *parser = trace_parser(), *learning = trace_learning();
  Handle records = shuffled_for_ever(records_of(argv[1], "training.tfrecord.gz"));
  Handle iterator = retain(batches_of(records, BATCH, parser));

  for (int step = restore(argv[2], latest, iterator) + 1; step <= steps; step++) {
    release();
    Handle inputs[3] = {real((float)step)}, result;
    float loss;
    next_batch(iterator, inputs + 1);
    WEIR_FunctionCall(learning, inputs, 3, &result, 1, status);
    read_scalar(pass(result), &loss);
    if (step % SAVE_EVERY == 0) save(argv[2], latest, step, iterator);
    if (step % SAVE_EVERY == 0 || step <= SHOWN_FIRST)
      printf("Step %4d of %d: loss %.6f\n", step, steps, loss);
  }
  float share = accuracy(batches_of(records_of(argv[1], "held_out.tfrecord.gz"), HELD_OUT, parser));
  printf("Right on %.1f%% of %d digits that it never saw\n", 100 * share, HELD_OUT);

  release();
  TFE_DeleteTensorHandle(iterator);
  for (int i = 0; i < VARIABLES; i++) TFE_DeleteTensorHandle(variables[i]);
  WEIR_DeleteFunction(learning);
  WEIR_DeleteFunction(parser);
  TFE_DeleteContext(context);
  TF_DeleteStatus(status);
  return share < 0.97f;
}
