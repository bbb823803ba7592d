/* Short ways to run eager ops. A failure ends the program. The handles that these functions return
 * last until the next `release`, unless they are passed to `retain`. */

#ifndef LEARN_OPS_H_
#define LEARN_OPS_H_

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"
#include "tensorflow/c/eager/c_api.h"

typedef TFE_TensorHandle *Handle;

static TF_Status *status;
static TFE_Context *context;
static Handle passing[512];
static int passing_count;

static inline void check(void) {
  if (TF_GetCode(status) == TF_OK) return;
  fprintf(stderr, "error: %s\n", TF_Message(status));
  exit(1);
}

static inline Handle pass(Handle handle) {
  check();
  return passing[passing_count++] = handle;
}

static inline void release(void) {
  while (passing_count) TFE_DeleteTensorHandle(passing[--passing_count]);
}

static inline Handle retain(Handle handle) {
  return TFE_TensorHandleCopySharingTensor(handle, status);
}

static inline Handle handle_of(TF_Tensor *tensor) {
  Handle handle = TFE_NewTensorHandle(tensor, status);
  TF_DeleteTensor(tensor);
  return pass(handle);
}

/* A scalar if `count` is negative, and otherwise a vector. */
static inline TF_Tensor *allocate(TF_DataType type, int64_t count, size_t width) {
  return TF_AllocateTensor(type, &count, count >= 0, (count < 0 ? 1 : count) * width);
}

static inline Handle numbers(TF_DataType type, int64_t count, const void *values) {
  TF_Tensor *tensor = allocate(type, count, TF_DataTypeSize(type));
  memcpy(TF_TensorData(tensor), values, TF_TensorByteSize(tensor));
  return handle_of(tensor);
}

static inline Handle strings(int64_t count, const char *const *texts) {
  TF_Tensor *tensor = allocate(TF_STRING, count, sizeof(TF_TString));
  TF_TString *cells = TF_TensorData(tensor);
  for (int i = 0; i < TF_TensorElementCount(tensor); i++) {
    TF_StringInit(&cells[i]);
    TF_StringCopy(&cells[i], texts[i], strlen(texts[i]));
  }
  return handle_of(tensor);
}

static inline Handle real(float value) { return numbers(TF_FLOAT, -1, &value); }
static inline Handle integer(int64_t value) { return numbers(TF_INT64, -1, &value); }
static inline Handle text(const char *value) { return strings(-1, &value); }

#define VECTOR(...) \
  numbers(TF_INT64, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__})

static inline void read_scalar(Handle handle, void *value) {
  TF_Tensor *tensor = TFE_TensorHandleResolve(handle, status);
  check();
  memcpy(value, TF_TensorData(tensor), TF_TensorByteSize(tensor));
  TF_DeleteTensor(tensor);
}

/* OP("Mul", x, y) is an op with these inputs. It may be given more, and attributes. */
#define OP(...) op_of(__VA_ARGS__, (Handle)NULL)
#define RUN(...) run(OP(__VA_ARGS__))

static inline TFE_Op *op_of(const char *name, ...) {
  TFE_Op *op = TFE_NewOp(context, name, status);
  va_list inputs;
  va_start(inputs, name);
  for (Handle input; check(), input = va_arg(inputs, Handle);) TFE_OpAddInput(op, input, status);
  va_end(inputs);
  return op;
}

static inline TFE_Op *with_list(TFE_Op *op, Handle *list, int count) {
  TFE_OpAddInputList(op, list, count, status);
  check();
  return op;
}

static inline TFE_Op *with_type(TFE_Op *op, const char *name, TF_DataType type) {
  TFE_OpSetAttrType(op, name, type);
  return op;
}

/* Runs and frees `op`, which has at most `count` outputs. */
static inline void run_all(TFE_Op *op, Handle *outputs, int count) {
  TFE_Execute(op, outputs, &count, status);
  check();
  TFE_DeleteOp(op);
  for (int i = 0; i < count; i++) pass(outputs[i]);
}

static inline Handle run(TFE_Op *op) {
  Handle outputs[2] = {NULL};
  run_all(op, outputs, 2);
  return outputs[0];
}

#endif
