#include <sys/wait.h>
#include <unistd.h>

#include "support.h"

static pthread_key_t status_key;

static void delete_status(void *own) { TF_DeleteStatus(own); }
static void make_status_key(void) { pthread_key_create(&status_key, delete_status); }

TF_Status *thread_status(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, make_status_key);
  if (!pthread_getspecific(status_key)) pthread_setspecific(status_key, TF_NewStatus());
  return pthread_getspecific(status_key);
}

void check(int holds, const char *condition, const char *file, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: failed: %s (status: %s)\n", file, line, condition, TF_Message(status));
  _Exit(1);
}

void check_code(TF_Code expected, const char *file, int line) {
  char condition[64];
  snprintf(condition, sizeof condition, "code %d == %d", (int)TF_GetCode(status), (int)expected);
  check(TF_GetCode(status) == expected, condition, file, line);
  /* Some of TensorFlow's functions leave the status alone on success. */
  TF_SetStatus(status, TF_OK, "");
}

void check_in_child(void (*test)(void)) {
  pid_t child = fork();
  CHECK(child >= 0);
  if (child == 0) {
    alarm(100);
    test();
    /* What the other threads owned is lost in a child, and `exit` would have Valgrind say so. */
    execlp("true", "true", (char *)NULL);
    _exit(1);
  }
  int outcome;
  CHECK(waitpid(child, &outcome, 0) == child && WIFEXITED(outcome) && WEXITSTATUS(outcome) == 0);
}

int equal(const char *a, const char *b) { return strcmp(a, b) == 0; }

int contains(const TF_Buffer *buffer, const void *bytes, size_t length) {
  return memmem(buffer->data, buffer->length, bytes, length) != NULL;
}

int consume_buffer(TF_Buffer *buffer, const void *bytes, size_t length) {
  int is_same = buffer->length == length && contains(buffer, bytes, length);
  TF_DeleteBuffer(buffer);
  return is_same;
}

TF_Tensor *make_tensor(TF_DataType dtype, const int64_t *dims, int rank, const void *elements) {
  size_t size = TF_DataTypeSize(dtype);
  for (int axis = 0; axis < rank; axis++) size *= (size_t)dims[axis];
  TF_Tensor *tensor = TF_AllocateTensor(dtype, dims, rank, size);
  CHECK(tensor);
  if (size > 0) memcpy(TF_TensorData(tensor), elements, size);
  return tensor;
}

TF_Tensor *int_scalar(int32_t value) { return make_tensor(TF_INT32, NULL, 0, &value); }

TF_Output output_of(TF_Operation *oper, int index) { return (TF_Output){oper, index}; }

TF_Output named(TF_Graph *graph, const char *name) {
  TF_Operation *oper = TF_GraphOperationByName(graph, name);
  check(oper != NULL, name, __FILE__, __LINE__);
  return output_of(oper, 0);
}

int same_output(TF_Output a, TF_Output b) { return a.oper == b.oper && a.index == b.index; }

Model load_with(const char *folder, const void *config, size_t config_length) {
  const char *tag = "serve";
  Model model = {TF_NewGraph(), NULL};
  TF_SessionOptions *options = TF_NewSessionOptions();
  OK(TF_SetConfig(options, config, config_length, status));
  OK(model.session =
         TF_LoadSessionFromSavedModel(options, NULL, folder, &tag, 1, model.graph, NULL, status));
  TF_DeleteSessionOptions(options);
  return model;
}

Model load(const char *folder) { return load_with(folder, "", 0); }

void unload(Model model) {
  OK(TF_CloseSession(model.session, status));
  OK(TF_DeleteSession(model.session, status));
  TF_DeleteGraph(model.graph);
}

TF_Tensor *run_one(TF_Session *session, TF_Output input, TF_Tensor *value, TF_Output output) {
  TF_Tensor *result = NULL;
  TF_SessionRun(session, NULL, &input, &value, input.oper != NULL, &output, &result, 1, NULL, 0,
                NULL, status);
  CHECK((result != NULL) == (TF_GetCode(status) == TF_OK));
  return result;
}

TF_Tensor *run_linear(Model model, TF_Tensor *x) {
  TF_Output y = named(model.graph, "StatefulPartitionedCall");
  return run_one(model.session, named(model.graph, "serving_default_x"), x, y);
}

TF_Tensor *linear_input(float first) {
  return make_tensor(TF_FLOAT, (int64_t[]){1, 3}, 2, (float[]){first, 2, 4});
}

int is_linear_output(const TF_Tensor *y, float first) {
  if (!y || TF_NumDims(y) != 2 || TF_Dim(y, 0) != 1 || TF_Dim(y, 1) != 2) return 0;
  const float *values = TF_TensorData(y);
  return values[0] == first + 1 - 12 + 10 && values[1] == -2 * first + 8 + 1 + 20;
}

void check_linear(Model model, float first) {
  TF_Tensor *x = linear_input(first), *y = run_linear(model, x);
  CHECK(is_linear_output(y, first));
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
}
