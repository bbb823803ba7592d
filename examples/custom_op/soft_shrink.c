/* A plugin with one op: SoftShrink moves each number towards zero by at most `threshold`. */

#include <stdio.h>
#include <stdlib.h>

#include "tensorflow/c/kernels.h"
#include "tensorflow/c/ops.h"

static void same_shape(TF_ShapeInferenceContext *context, TF_Status *status) {
  TF_ShapeHandle *shape = TF_NewShapeHandle();
  TF_ShapeInferenceContextGetInput(context, 0, shape, status);
  if (TF_GetCode(status) == TF_OK) TF_ShapeInferenceContextSetOutput(context, 0, shape, status);
  TF_DeleteShapeHandle(shape);
}

/* Each node has its own state, which is the threshold. */
static void *create(TF_OpKernelConstruction *construction) {
  float *threshold = (float *)calloc(1, sizeof *threshold);
  TF_Status *status = TF_NewStatus();
  TF_OpKernelConstruction_GetAttrFloat(construction, "threshold", threshold, status);
  if (*threshold < 0) TF_SetStatus(status, TF_INVALID_ARGUMENT, "threshold must not be negative");
  if (TF_GetCode(status) != TF_OK) TF_OpKernelConstruction_Failure(construction, status);
  TF_DeleteStatus(status);
  return threshold;
}

static void compute(void *state, TF_OpKernelContext *context) {
  TF_Status *status = TF_NewStatus();
  TF_Tensor *x = NULL, *y = NULL;
  TF_GetInput(context, 0, &x, status);
  if (x) {
    int64_t dims[256];
    int rank = TF_NumDims(x);
    for (int axis = 0; axis < rank; axis++) dims[axis] = TF_Dim(x, axis);
    y = TF_AllocateOutput(context, 0, TF_FLOAT, dims, rank, TF_TensorByteSize(x), status);
  }
  if (y) {
    const float *from = (const float *)TF_TensorData(x), limit = *(float *)state;
    float *to = (float *)TF_TensorData(y);
    for (int64_t i = 0, count = TF_TensorElementCount(x); i < count; i++) {
      to[i] = from[i] > limit ? from[i] - limit : from[i] < -limit ? from[i] + limit : 0;
    }
  } else {
    TF_OpKernelContext_Failure(context, status);
  }
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  TF_DeleteStatus(status);
}

static void report(TF_Status *status) {
  if (TF_GetCode(status) != TF_OK) fprintf(stderr, "SoftShrink: %s\n", TF_Message(status));
  TF_DeleteStatus(status);
}

/* A constructor runs once, however often the library is loaded. */
__attribute__((constructor)) static void define_op(void) {
  TF_OpDefinitionBuilder *op = TF_NewOpDefinitionBuilder("SoftShrink");
  TF_OpDefinitionBuilderAddInput(op, "x: float");
  TF_OpDefinitionBuilderAddOutput(op, "y: float");
  TF_OpDefinitionBuilderAddAttr(op, "threshold: float = 0.5");
  TF_OpDefinitionBuilderSetShapeInferenceFunction(op, same_shape);
  TF_Status *status = TF_NewStatus();
  TF_RegisterOpDefinition(op, status);
  report(status);
}

void TF_InitKernel(void) {
  TF_KernelBuilder *kernel = TF_NewKernelBuilder("SoftShrink", "CPU", create, compute, free);
  TF_Status *status = TF_NewStatus();
  TF_RegisterKernelBuilder("SoftShrinkKernel", kernel, status);
  report(status);
}
