/* What a tensor handle tells, whose memory it uses, and when that memory is reused or returned. */

#include "eager.h"

static void a_handle_describes_its_tensor(TFE_Context *context) {
  Handle given = handle_of(make_tensor(TF_DOUBLE, (int64_t[]){3, 2}, 2, (double[6]){0}));
  Handle handles[] = {given, RUN(on(CPU1, OP(context, "Neg", given)))};
  for (int i = 0; i < COUNT(handles); i++) {
    Handle handle = handles[i];
    CHECK(TFE_TensorHandleDataType(handle) == TF_DOUBLE);
    OK(CHECK(TFE_TensorHandleNumDims(handle, status) == 2));
    OK(CHECK(TFE_TensorHandleNumElements(handle, status) == 6));
    OK(CHECK(TFE_TensorHandleDim(handle, 0, status) == 3));
    OK(CHECK(TFE_TensorHandleDeviceMemorySize(handle, status) == 48));
    OK(CHECK(equal(TFE_TensorHandleDeviceType(handle, status), "CPU")));
    OK(CHECK(TFE_TensorHandleDeviceID(handle, status) == i));
    OK(TFE_TensorHandleGetStatus(handle, status));
    CHECK(is_on(i ? CPU1 : CPU0, handle));

    TFE_TensorDebugInfo *info;
    OK(info = TFE_TensorHandleTensorDebugInfo(handle, status));
    drop(handle);
    CHECK(TFE_TensorDebugInfoOnDeviceNumDims(info) == 2);
    CHECK(TFE_TensorDebugInfoOnDeviceDim(info, 0) == 3 &&
          TFE_TensorDebugInfoOnDeviceDim(info, 1) == 2);
    TFE_DeleteTensorDebugInfo(info);
  }
  CHECK(equal(TFE_TensorHandleBackingDeviceName(float_handle(1), status), CPU0));
  CHECK(equal(TFE_TensorHandleBackingDeviceName(copy_to(context, CPU1, float_handle(1)), status),
              CPU1));
}

#define CHECK_INVALID(call, result) \
  EXPECT(TF_INVALID_ARGUMENT,       \
         (CHECK(call == result), CHECK(equal(TF_Message(status), "Invalid handle"))))

static void a_null_handle_is_invalid(TFE_Context *context) {
  CHECK_INVALID(TFE_TensorHandleResolve(NULL, status), NULL);
  CHECK_INVALID(TFE_TensorHandleDeviceName(NULL, status), NULL);
  CHECK_INVALID(TFE_TensorHandleBackingDeviceName(NULL, status), NULL);
  CHECK_INVALID(TFE_TensorHandleDeviceType(NULL, status), NULL);
  CHECK_INVALID(TFE_TensorHandleDeviceID(NULL, status), -1);
  CHECK_INVALID(TFE_TensorHandleNumDims(NULL, status), -1);
  CHECK_INVALID(TFE_TensorHandleNumElements(NULL, status), -1);
  CHECK_INVALID(TFE_TensorHandleDim(NULL, 0, status), -1);
  CHECK_INVALID(TFE_TensorHandleCopySharingTensor(NULL, status), NULL);
  CHECK_INVALID(TFE_TensorHandleCopyToDevice(NULL, context, CPU0, status), NULL);
  CHECK_INVALID(TFE_TensorHandleDevicePointer(NULL, status), NULL);
  CHECK_INVALID(TFE_TensorHandleDeviceMemorySize(NULL, status), 0);
  TFE_DeleteTensorHandle(NULL);
  TFE_DeleteOp(NULL);
  TFE_DeleteContext(NULL);
}

static void *data_of(Handle handle) {
  TF_Tensor *tensor;
  OK(tensor = TFE_TensorHandleResolve(handle, status));
  void *data = TF_TensorData(tensor);
  TF_DeleteTensor(tensor);
  return data;
}

enum { SIDE = 100 };

static Handle ones(TFE_Context *context) {
  TF_Tensor *tensor;
  OK(tensor = TFE_AllocateHostTensor(context, TF_FLOAT, (int64_t[]){SIDE, SIDE}, 2, status));
  CHECK(TF_TensorByteSize(tensor) == SIDE * SIDE * sizeof(float) && TF_Dim(tensor, 1) == SIDE);
  for (int i = 0; i < SIDE * SIDE; i++) ((float *)TF_TensorData(tensor))[i] = 1;
  Handle handle;
  OK(handle = keep(TFE_NewTensorHandleFromTensor(context, tensor, status)));
  CHECK(!TF_TensorMaybeMove(tensor) && data_of(handle) == TF_TensorData(tensor));
  TF_DeleteTensor(tensor);
  return handle;
}

static void handles_share_memory(TFE_Context *context) {
  Handle original = ones(context), shared;
  void *data = data_of(original);
  OK(shared = keep(TFE_TensorHandleCopySharingTensor(original, status)));
  CHECK(data_of(copy_to(context, CPU0, original)) == data);
  drop(original);
  OK(CHECK(TFE_TensorHandleDevicePointer(shared, status) == data));

  Handle result = RUN(OP(context, "Neg", shared));
  float *elements = TFE_TensorHandleDevicePointer(result, status);
  CHECK(elements[0] == -1 && elements == data_of(result));
  OK(CHECK(TFE_TensorHandleDevicePointer(result, status) == elements));
}

static void an_op_overwrites_only_an_input_that_nobody_else_holds(TFE_Context *context) {
  Handle held = ones(context), released = ones(context);
  void *data = data_of(released);
  TFE_Op *op = OP(context, "AddV2", released, held);
  drop(released);
  Handle sum = RUN(op);
  CHECK(data_of(sum) == data && ((float *)data)[SIDE] == 2);

  Handle other = RUN(OP(context, "AddV2", held, sum));
  CHECK(((float *)data_of(other))[0] == 3 && ((float *)data_of(held))[0] == 1);

  TF_Tensor *view = TFE_TensorHandleResolve(other, status);
  op = OP(context, "AddV2", other, held);
  drop(other);
  CHECK(((float *)data_of(RUN(op)))[0] == 4 && ((float *)TF_TensorData(view))[0] == 3);
  TF_DeleteTensor(view);
}

static void a_queued_op_overwrites_an_input_that_is_released_meanwhile(TFE_Context *context) {
  Handle gate = new_gate(context), held = ones(context), released = ones(context);
  void *data = data_of(released);
  RUN(gate_op(context, gate));
  Handle sum = RUN(OP(context, "AddV2", released, held));
  drop(released);
  open_gate(context, gate);
  CHECK(data_of(sum) == data && ((float *)data)[0] == 2);
}

static void count_return(void *data, size_t length, void *returns) {
  CHECK(data && length == 4 * sizeof(float));
  ++*(int *)returns;
}

static Handle from_memory(TFE_Context *context, const char *device, float *data, int *returns) {
  return keep(TFE_NewTensorHandleFromDeviceMemory(context, device, TF_FLOAT, (int64_t[]){2, 2}, 2,
                                                  data, 4 * sizeof *data, count_return, returns,
                                                  status));
}

static void device_memory_is_adopted_and_returned_once(TFE_Context *context) {
  float data[4] __attribute__((aligned(64))) = {1, 2, 3, 4};
  int returns = 0;
  Handle handle;
  OK(handle = from_memory(context, CPU1, data, &returns));
  CHECK(is_on(CPU1, handle) && TFE_TensorHandleDevicePointer(handle, status) == data);
  TFE_Op *op = OP(context, "Neg", handle);
  drop(handle);
  CHECK(returns == 0 && HOLDS(RUN(op), float, -1, -2, -3, -4));
  drop_all();
  CHECK(returns == 1 && data[0] == 1);

  EXPECT(TF_INVALID_ARGUMENT, CHECK(!from_memory(context, "/device:GPU:3", data, &returns)));
  CHECK(returns == 2);
}

static void delete_owner(void *data, size_t length, void *owner) {
  (void)data, (void)length;
  TFE_DeleteTensorHandle(owner);
}

static void device_memory_may_belong_to_another_handle(TFE_Context *context) {
  Handle owner = TFE_TensorHandleCopyToDevice(matrix_handle(), context, CPU1, status), alias;
  void *data = TFE_TensorHandleDevicePointer(owner, status);
  size_t size = TFE_TensorHandleDeviceMemorySize(owner, status);
  OK(alias = TFE_NewTensorHandleFromDeviceMemory(context, CPU1, TF_FLOAT, (int64_t[]){4}, 1, data,
                                                 size, delete_owner, owner, status));
  CHECK(HOLDS(copy_to(context, "CPU:0", keep(alias)), float, 1, 2, 3, 4));
}

static void a_host_tensor_may_hold_strings(TFE_Context *context) {
  TF_Tensor *tensor;
  OK(tensor = TFE_AllocateHostTensor(context, TF_STRING, (int64_t[]){2}, 1, status));
  TF_TString *cells = TF_TensorData(tensor);
  CHECK(TF_StringGetSize(&cells[1]) == 0);
  TF_StringCopy(&cells[1], BYTES("a string that is too long for a small cell"));
  Handle copy = copy_to(context, CPU1, handle_of(tensor));
  CHECK(holds_string(copy, 0, ""));
  CHECK(holds_string(copy, 1, "a string that is too long for a small cell"));
}

static void a_handle_from_a_scalar_has_a_copy(TFE_Context *context) {
  float value = 1.5f;
  Handle scalar;
  OK(scalar = keep(TFE_NewTensorHandleFromScalar(TF_FLOAT, &value, sizeof value, status)));
  value = 0;
  CHECK(float_of(RUN(OP(context, "AddV2", scalar, scalar))) == 3);
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {
      a_handle_describes_its_tensor,
      a_null_handle_is_invalid,
      handles_share_memory,
      an_op_overwrites_only_an_input_that_nobody_else_holds,
      device_memory_may_belong_to_another_handle,
      a_host_tensor_may_hold_strings,
  };
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  with_fresh_contexts(tests, COUNT(tests), ASYNC);
  with_fresh_context(a_handle_from_a_scalar_has_a_copy, SYNC);
  with_fresh_context(device_memory_is_adopted_and_returned_once, SYNC);
  with_fresh_context(a_queued_op_overwrites_an_input_that_is_released_meanwhile, ASYNC);
}
