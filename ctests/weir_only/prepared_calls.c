/* A prepared call gives what a run gives, and never reaches the allocator.
 *
 * With arguments, it checks the default signature of each of those models instead. */

#include <math.h>

#include "heap.h"
#include "models.h"

enum { MAX_TENSORS = 32, RUNS = 20 };

static WEIR_PreparedCall *prepare(WEIR_Model *model, const char *signature, TF_Tensor *consumed) {
  const char *key = "x";
  WEIR_PreparedCall *call;
  OK(call = WEIR_PrepareCall(model, signature, &key, &consumed, 1, NULL, 1, status));
  TF_DeleteTensor(consumed);
  return call;
}

static TF_Tensor *pair(float first, float second) {
  return make_tensor(TF_FLOAT, (int64_t[]){2}, 1, (float[]){first, second});
}

#define BUFFER(array) (&(WEIR_Buffer){array, sizeof array})

typedef struct Loop {
  WEIR_PreparedCall *call;
  WEIR_Buffer inputs[MAX_TENSORS], outputs[MAX_TENSORS];
  int num_inputs, num_outputs;
} Loop;

static void *run_without_allocating(void *argument) {
  Loop *loop = argument;
  TF_Status *own = status;
  long before = allocator_calls;
  for (int run = 0; run < RUNS; run++) {
    /* OK would allocate. */
    WEIR_RunPreparedCall(loop->call, loop->inputs, loop->num_inputs, loop->outputs,
                         loop->num_outputs, own);
    CHECK(TF_GetCode(own) == TF_OK);
  }
  CHECK(allocator_calls == before);
  return NULL;
}

/* On a thread that has never called the library, as an audio callback's is. */
static void run_on_a_new_thread(Loop *loop) {
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, run_without_allocating, loop) &&
        !pthread_join(thread, NULL));
}

/* Open sizes are 2, and an open rank 0. Floats are small, and integers 1. */
static TF_Tensor *made_up(const WEIR_TensorInfo *info) {
  const int rank = info->num_dims < 0 ? 0 : info->num_dims;
  int64_t dims[8], count = 1;
  for (int i = 0; i < rank; i++) count *= dims[i] = info->dims[i] < 0 ? 2 : info->dims[i];
  size_t width = TF_DataTypeSize(info->dtype);
  TF_Tensor *tensor = TF_AllocateTensor(info->dtype, dims, rank, count * width);
  char *bytes = TF_TensorData(tensor);
  for (int64_t i = 0; i < count; i++) {
    if (info->dtype == TF_FLOAT) ((float *)bytes)[i] = (float)(i * 7 % 11) / 11;
    if (info->dtype != TF_FLOAT) bytes[i * width] = 1;
  }
  return tensor;
}

static void check_same(const TF_Tensor *expected, const void *given) {
  if (TF_TensorType(expected) != TF_FLOAT) {
    CHECK(!memcmp(TF_TensorData(expected), given, TF_TensorByteSize(expected)));
    return;
  }
  const float *want = TF_TensorData(expected), *got = given;
  for (int64_t i = 0; i < TF_TensorElementCount(expected); i++) {
    CHECK(fabsf(want[i] - got[i]) <= 1e-4f * (1 + fabsf(want[i])));
  }
}

static void it_answers_as_a_run_does(const char *folder, const char *key) {
  WEIR_Model *model = open_model(folder);
  const WEIR_Signature *signature = WEIR_ModelSignature(model, key, status);
  TF_Tensor *inputs[MAX_TENSORS], *expected[MAX_TENSORS];
  const int ins = WEIR_SignatureNumInputs(signature), outs = WEIR_SignatureNumOutputs(signature);
  Loop loop = {.num_inputs = ins, .num_outputs = outs};
  for (int i = 0; i < ins; i++) {
    inputs[i] = made_up(WEIR_SignatureInput(signature, i));
    loop.inputs[i] = (WEIR_Buffer){TF_TensorData(inputs[i]), TF_TensorByteSize(inputs[i])};
  }
  long before = allocator_calls;
  OK(loop.call = WEIR_PrepareCall(model, key, NULL, inputs, ins, NULL, outs, status));
  CHECK(allocator_calls > before || is_instrumented());
  OK(WEIR_ModelRun(model, key, NULL, inputs, ins, NULL, expected, outs, status));
  WEIR_DeleteModel(model);
  for (int i = 0; i < outs; i++) {
    const WEIR_TensorInfo *info = WEIR_PreparedCallOutput(loop.call, i);
    CHECK(info->num_dims == TF_NumDims(expected[i]));
    CHECK(!info->num_dims || info->dims[0] == TF_Dim(expected[i], 0));
    size_t len = TF_TensorByteSize(expected[i]);
    loop.outputs[i] = (WEIR_Buffer){calloc(len, 1), len};
  }
  run_on_a_new_thread(&loop);
  for (int i = 0; i < outs; i++) {
    check_same(expected[i], loop.outputs[i].data);
    TF_DeleteTensor(expected[i]);
    free(loop.outputs[i].data);
  }
  for (int i = 0; i < ins; i++) TF_DeleteTensor(inputs[i]);
  WEIR_DeletePreparedCall(loop.call);
}

static void preparing_leaves_the_state_as_it_was(void) {
  WEIR_Model *model = open_model(KEYED);
  float x[] = {1, 10}, total[2];
  Loop loop = {prepare(model, "accumulate", pair(5, 5)), {*BUFFER(x)}, {*BUFFER(total)}, 1, 1};
  run_on_a_new_thread(&loop);
  CHECK(total[0] == 1 + RUNS && total[1] == 2 + 10 * RUNS);
  WEIR_DeletePreparedCall(loop.call);
  WEIR_DeleteModel(model);
}

static void it_sees_new_weights(void) {
  WEIR_Model *model = open_model(LINEAR);
  WEIR_PreparedCall *call = prepare(model, NULL, linear_input(1));
  TF_Tensor *bias = pair(-1, -2);
  OK(WEIR_ModelRun(model, "set_bias", NULL, &bias, 1, NULL, NULL, 0, status));
  /* The output takes the place of the input. */
  float x[] = {1, 0, 0};
  OK(WEIR_RunPreparedCall(call, BUFFER(x), 1, BUFFER(x), 1, status));
  CHECK(x[0] == 0 && x[1] == -4);
  TF_DeleteTensor(bias);
  WEIR_DeletePreparedCall(call);
  WEIR_DeleteModel(model);
}

static void mistakes_write_nothing(void) {
  WEIR_Model *model = open_model(KEYED);
  WEIR_PreparedCall *call = prepare(model, "positive", pair(1, -1));
  float both[] = {1, 2}, three[3] = {0}, y[] = {7}, second[] = {-1, 2};
  char short_y[3];
  REFUSED(TF_FAILED_PRECONDITION, "has shape [2], but was prepared with [1]",
          WEIR_RunPreparedCall(call, BUFFER(both), 1, BUFFER(y), 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "input 'x' has 12 bytes, but needs 8",
          WEIR_RunPreparedCall(call, BUFFER(three), 1, BUFFER(y), 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "output 'y' has 3 bytes",
          WEIR_RunPreparedCall(call, BUFFER(second), 1, BUFFER(short_y), 1, status));
  REFUSED(TF_INVALID_ARGUMENT, "1 outputs, not 0",
          WEIR_RunPreparedCall(call, BUFFER(second), 1, NULL, 0, status));
  CHECK(y[0] == 7);
  OK(WEIR_RunPreparedCall(call, BUFFER(second), 1, BUFFER(y), 1, status));
  CHECK(y[0] == 2);
  WEIR_DeletePreparedCall(call);

  /* An input that is left out keeps its default. */
  call = prepare(model, "shifted", pair(0, 0));
  OK(WEIR_RunPreparedCall(call, BUFFER(both), 1, BUFFER(both), 1, status));
  CHECK(both[0] == 1.5f && both[1] == 2.5f);
  WEIR_DeletePreparedCall(call);

  TF_Tensor *words = TF_AllocateTensor(TF_STRING, (int64_t[]){1}, 1, sizeof(TF_TString));
  REFUSED(TF_INVALID_ARGUMENT, "type string",
          WEIR_PrepareCall(model, "length", NULL, &words, 1, NULL, 1, status));
  TF_DeleteTensor(words);
  WEIR_DeleteModel(model);
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) it_answers_as_a_run_does(argv[i], NULL);
  if (argc > 1) return 0;
  it_answers_as_a_run_does("examples/digits/model", NULL);
  it_answers_as_a_run_does(KEYED, "loop");
  preparing_leaves_the_state_as_it_was();
  it_sees_new_weights();
  mistakes_write_nothing();
}
