/* Who owns a tensor's bytes, and when its deallocator runs. */

#include <pthread.h>

#include "support.h"

typedef struct Loan {
  void *data;
  size_t length;
  int returns;
  pthread_t thread;
} Loan;

static float aligned[32] __attribute__((aligned(64)));

static void give_back(void *data, size_t length, void *argument) {
  Loan *loan = argument;
  CHECK(data == loan->data && length == loan->length);
  CHECK(pthread_equal(loan->thread, pthread_self()));
  loan->returns++;
}

static TF_Tensor *lend(Loan *loan, float *data, size_t length) {
  *loan = (Loan){data, length, 0, pthread_self()};
  return TF_NewTensor(TF_FLOAT, (int64_t[]){1, 3}, 2, data, length, give_back, loan);
}

static void aligned_memory_is_adopted(void) {
  Loan loan;
  TF_Tensor *tensor = lend(&loan, aligned, 12);
  CHECK(TF_TensorData(tensor) == aligned && TF_TensorIsAligned(tensor) && loan.returns == 0);
  CHECK(TF_TensorType(tensor) == TF_FLOAT && TF_NumDims(tensor) == 2 && TF_Dim(tensor, 1) == 3);
  CHECK(TF_TensorByteSize(tensor) == 12 && TF_TensorElementCount(tensor) == 3);
  CHECK(!TF_TensorMaybeMove(tensor));
  TF_DeleteTensor(tensor);
  CHECK(loan.returns == 1);
}

static void other_memory_is_copied_and_given_back_at_once(void) {
  Loan loan;
  aligned[1] = 7;
  TF_Tensor *tensor = lend(&loan, aligned + 1, 12);
  CHECK(loan.returns == 1 && TF_TensorData(tensor) != aligned + 1 && TF_TensorIsAligned(tensor));
  CHECK(*(float *)TF_TensorData(tensor) == 7);
  TF_DeleteTensor(tensor);
  CHECK(loan.returns == 1);
}

static void too_little_memory_is_refused_and_given_back(void) {
  Loan loan;
  CHECK(!lend(&loan, aligned, 11) && loan.returns == 1);
  CHECK(!TF_AllocateTensor(TF_FLOAT, (int64_t[]){3}, 1, 11));
}

static void a_feed_is_not_written_or_kept_and_may_have_spare_bytes(Model model, size_t length) {
  Loan loan;
  memcpy(aligned, (float[]){5, 2, 4}, 12);
  TF_Tensor *x = lend(&loan, aligned, length), *y = run_linear(model, x);
  CHECK(TF_TensorByteSize(x) == length && loan.returns == 0);
  CHECK(is_linear_output(y, 5) && aligned[0] == 5 && aligned[1] == 2 && aligned[2] == 4);
  TF_DeleteTensor(x);
  CHECK(loan.returns == 1);
  TF_DeleteTensor(y);
}

static void a_bitcast_shares_the_bytes_until_its_last_handle_goes(void) {
  Loan loan;
  TF_Tensor *from = lend(&loan, aligned, 12), *to = int_scalar(0);
  EXPECT(TF_INVALID_ARGUMENT, TF_TensorBitcastFrom(from, TF_INT16, to, (int64_t[]){5}, 1, status));
  OK(TF_TensorBitcastFrom(from, TF_INT16, to, (int64_t[]){6}, 1, status));
  CHECK(TF_TensorData(to) == aligned && TF_TensorType(to) == TF_INT16 && TF_Dim(to, 0) == 6);
  TF_DeleteTensor(from);
  CHECK(loan.returns == 0);
  TF_DeleteTensor(to);
  CHECK(loan.returns == 1);
}

static void an_allocated_tensor_can_move_and_change_shape(Model model) {
  TF_Tensor *x = make_tensor(TF_FLOAT, (int64_t[]){3}, 1, (float[]){8, 2, 4});
  CHECK(TF_TensorMaybeMove(x) == x && (uintptr_t)TF_TensorData(x) % 64 == 0);
  TF_SetShape(x, (int64_t[]){1, 3}, 2);
  TF_Tensor *y = run_linear(model, x);
  CHECK(is_linear_output(y, 8));
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);

  TF_Tensor *empty = TF_AllocateTensor(TF_FLOAT, (int64_t[]){0, 3}, 2, 0);
  y = run_linear(model, empty);
  CHECK(y && TF_Dim(y, 0) == 0 && TF_Dim(y, 1) == 2 && TF_TensorByteSize(y) == 0);
  TF_DeleteTensor(empty);
  TF_DeleteTensor(y);
}

static void a_proto_replaces_a_tensor(void) {
  /* dtype: DT_INT32, tensor_shape { dim { size: 2 } }, int_val: 9 */
  TF_Buffer *proto = TF_NewBufferFromString(BYTES("\x08\x03\x12\x04\x12\x02\x08\x02\x3a\x01\x09"));
  TF_Tensor *tensor = linear_input(0);
  OK(TF_TensorFromProto(proto, tensor, status));
  CHECK(TF_TensorType(tensor) == TF_INT32 && TF_NumDims(tensor) == 1 && TF_Dim(tensor, 0) == 2);
  CHECK(((int32_t *)TF_TensorData(tensor))[1] == 9);
  TF_DeleteTensor(tensor);
  TF_DeleteBuffer(proto);
}

int main(void) {
  aligned_memory_is_adopted();
  other_memory_is_copied_and_given_back_at_once();
  too_little_memory_is_refused_and_given_back();
  a_bitcast_shares_the_bytes_until_its_last_handle_goes();
  a_proto_replaces_a_tensor();
  Model model = load(LINEAR);
  a_feed_is_not_written_or_kept_and_may_have_spare_bytes(model, 12);
  a_feed_is_not_written_or_kept_and_may_have_spare_bytes(model, 17);
  an_allocated_tensor_can_move_and_change_shape(model);
  unload(model);
}
