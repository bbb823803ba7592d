/* Times starting eager execution, and one addition of scalars.
 *
 * Usage: eager LIBRARY. Prints the library's version and three times in seconds: dlopen with
 * TFE_NewContext, an addition with a new op, and an addition with an op that is reset. */

#include "measure.h"

#include <dlfcn.h>

#include "tensorflow/c/eager/c_api.h"

/* Its header is not valid C in TensorFlow. */
void TFE_OpReset(TFE_Op *op, const char *name, const char *device, TF_Status *status);

enum { BATCHES = 201, ADDITIONS = 250 };

static void *library;
static TF_Status *status;

/* Declares a pointer to a function of the library, under the function's own name. */
#define LOAD(name)                                               \
  typedef __typeof__(name) name##_type;                          \
  name##_type *name = (name##_type *)dlsym(library, #name)

static TFE_TensorHandle *scalar(float value) {
  LOAD(TF_AllocateTensor);
  LOAD(TF_TensorData);
  LOAD(TF_DeleteTensor);
  LOAD(TFE_NewTensorHandle);
  TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof value);
  *(float *)TF_TensorData(tensor) = value;
  TFE_TensorHandle *handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return handle;
}

/* Counts up from zero, and returns the seconds that one addition takes with all its calls, in the
 * median batch. */
static double time_additions(TFE_Context *context, int resets) {
  LOAD(TFE_NewOp);
  LOAD(TFE_OpReset);
  LOAD(TFE_OpAddInput);
  LOAD(TFE_Execute);
  LOAD(TFE_DeleteOp);
  LOAD(TFE_DeleteTensorHandle);
  LOAD(TFE_TensorHandleResolve);
  LOAD(TF_TensorData);
  TFE_TensorHandle *one = scalar(1), *sum = scalar(0);
  TFE_Op *op = TFE_NewOp(context, "AddV2", status);
  double seconds[BATCHES];
  for (int batch = 0; batch < BATCHES; batch++) {
    double start = now();
    for (int i = 0; i < ADDITIONS; i++) {
      if (resets) {
        TFE_OpReset(op, "AddV2", "", status);
      } else {
        TFE_DeleteOp(op);
        op = TFE_NewOp(context, "AddV2", status);
      }
      TFE_TensorHandle *before = sum;
      TFE_OpAddInput(op, before, status);
      TFE_OpAddInput(op, one, status);
      TFE_Execute(op, &sum, &(int){1}, status);
      require(sum != before, "the addition failed");
      TFE_DeleteTensorHandle(before);
    }
    seconds[batch] = (now() - start) / ADDITIONS;
  }
  float total = *(float *)TF_TensorData(TFE_TensorHandleResolve(sum, status));
  require(total == BATCHES * ADDITIONS, "the sum is wrong");
  return median(seconds, BATCHES);
}

int main(int argc, char **argv) {
  require(argc == 2, "usage: eager LIBRARY");
  double start = now();
  library = dlopen(argv[1], RTLD_LAZY);
  if (!library) require(0, dlerror());
  LOAD(TF_NewStatus);
  LOAD(TFE_NewContextOptions);
  LOAD(TFE_NewContext);
  status = TF_NewStatus();
  TFE_Context *context = TFE_NewContext(TFE_NewContextOptions(), status);
  double starting = now() - start;
  require(context != NULL, "there is no context");

  double with_new_op = time_additions(context, 0), with_reset = time_additions(context, 1);
  LOAD(TF_Version);
  printf("%s %g %g %g\n", TF_Version(), starting, with_new_op, with_reset);
}
