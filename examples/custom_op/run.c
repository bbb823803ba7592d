/* Loads the plugin and runs its op: run PLUGIN NUMBER... */

#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/c_api_experimental.h"
#include "tensorflow/c/eager/c_api.h"

static void check(TF_Status *status) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "%s\n", TF_Message(status));
  exit(1);
}

int main(int argc, char **argv) {
  if (argc < 3) return fprintf(stderr, "usage: %s PLUGIN NUMBER...\n", argv[0]), 2;
  TF_Status *status = TF_NewStatus();
  TF_Library *plugin = TF_LoadPluggableDeviceLibrary(argv[1], status);
  check(status);
  TFE_ContextOptions *options = TFE_NewContextOptions();
  TFE_Context *context = TFE_NewContext(options, status);
  check(status);

  int64_t count = argc - 2;
  TF_Tensor *numbers = TF_AllocateTensor(TF_FLOAT, &count, 1, count * sizeof(float));
  for (int i = 0; i < count; i++) ((float *)TF_TensorData(numbers))[i] = strtof(argv[i + 2], NULL);
  TFE_TensorHandle *x = TFE_NewTensorHandle(numbers, status), *y;
  check(status);
  TFE_Op *op = TFE_NewOp(context, "SoftShrink", status);
  check(status);
  TFE_OpAddInput(op, x, status);
  check(status);
  TFE_OpSetAttrFloat(op, "threshold", 1);
  int outputs = 1;
  TFE_Execute(op, &y, &outputs, status);
  check(status);
  TF_Tensor *shrunk = TFE_TensorHandleResolve(y, status);
  check(status);
  for (int i = 0; i < count; i++) printf("%g\n", ((float *)TF_TensorData(shrunk))[i]);

  TF_DeleteTensor(shrunk);
  TF_DeleteTensor(numbers);
  TFE_DeleteTensorHandle(y);
  TFE_DeleteTensorHandle(x);
  TFE_DeleteOp(op);
  TFE_DeleteContext(context);
  TFE_DeleteContextOptions(options);
  TF_DeletePluggableDeviceLibraryHandle(plugin);
  TF_DeleteStatus(status);
}
