/* Opening the library, using it and closing it leaves nothing behind, however often it is done. */

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap.h"
#include "process.h"
#include "tensorflow/c/eager/c_api.h"
#include "weir/model.h"

#define CHECK(condition) \
  ((condition) ? (void)0 \
               : (fprintf(stderr, "line %d: failed: %s\n", __LINE__, #condition), _Exit(1)))
#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)

enum { WARM_UP = 5, ROUNDS = 100, BATCH = 16384 };

static void *library;
static pthread_barrier_t meeting;
static int fork_handlers;

/* This is how glibc's `pthread_atfork` does its work. */
int __register_atfork(void (*before)(void), void (*parent)(void), void (*child)(void),
                      void *owner) {
  fork_handlers++;
  __typeof__(__register_atfork) *real = dlsym(RTLD_NEXT, "__register_atfork");
  return real(before, parent, child, owner);
}

static int count_free_keys(void) {
  pthread_key_t keys[PTHREAD_KEYS_MAX];
  int count = 0;
  while (count < PTHREAD_KEYS_MAX && pthread_key_create(&keys[count], NULL) == 0) count++;
  for (int i = 0; i < count; i++) pthread_key_delete(keys[i]);
  return count;
}

static void run_a_model(void) {
  TF_Status *status = CALL(TF_NewStatus, );
  WEIR_Model *model = CALL(WEIR_LoadModel, "fixtures/models/linear", 2, status);
  const int64_t dims[] = {BATCH, 3};
  TF_Tensor *zeros = CALL(TF_AllocateTensor, TF_FLOAT, dims, 2, BATCH * 3 * sizeof(float)), *y;
  CALL(WEIR_ModelRun, model, NULL, NULL, &zeros, 1, NULL, &y, 1, status);
  CHECK(y && ((float *)CALL(TF_TensorData, y))[2 * BATCH - 1] == 20);
  CALL(TF_DeleteTensor, zeros);
  CALL(TF_DeleteTensor, y);
  CALL(WEIR_DeleteModel, model);
  CALL(TF_DeleteStatus, status);
}

/* A small op leaves its kernel and its buffers with the thread. */
static void run_an_op(void) {
  TF_Status *status = CALL(TF_NewStatus, );
  TFE_ContextOptions *options = CALL(TFE_NewContextOptions, );
  TFE_Context *context = CALL(TFE_NewContext, options, status);
  TF_Tensor *two = CALL(WEIR_BorrowTensor, TF_FLOAT, NULL, 0, &(float){2}, sizeof(float), status);
  TFE_TensorHandle *x = CALL(TFE_NewTensorHandle, two, status), *y = NULL;
  TFE_Op *op = CALL(TFE_NewOp, context, "Neg", status);
  CALL(TFE_OpAddInput, op, x, status);
  CALL(TFE_Execute, op, &y, &(int){1}, status);
  TF_Tensor *result = CALL(TFE_TensorHandleResolve, y, status);
  CHECK(result && *(float *)CALL(TF_TensorData, result) == -2);
  CALL(TFE_DeleteOp, op);
  CALL(TFE_DeleteTensorHandle, x);
  CALL(TFE_DeleteTensorHandle, y);
  CALL(TF_DeleteTensor, two);
  CALL(TF_DeleteTensor, result);
  CALL(TFE_DeleteContext, context);
  CALL(TFE_DeleteContextOptions, options);
  CALL(TF_DeleteStatus, status);
}

static void *use_and_outlive(void *unused) {
  run_a_model();
  run_an_op();
  pthread_barrier_wait(&meeting);
  pthread_barrier_wait(&meeting);
  return unused;
}

static void open_use_and_close(void) {
  pthread_t user;
  CHECK((library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL)));
  CHECK(pthread_create(&user, NULL, use_and_outlive, NULL) == 0);
  pthread_barrier_wait(&meeting);
  run_a_model();
  run_an_op();
  CHECK(dlclose(library) == 0);
  pthread_barrier_wait(&meeting);
  CHECK(pthread_join(user, NULL) == 0);
}

int main(void) {
  /* Otherwise glibc maps an arena whenever threads happen to meet. */
  mallopt(M_ARENA_MAX, 1);
  CHECK(!dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD) && pthread_barrier_init(&meeting, NULL, 2) == 0);
  int descriptors = count_descriptors();
  for (int i = 0; i < WARM_UP; i++) open_use_and_close();
  int mappings = count_mappings(), free_keys = count_free_keys();
  long heap = heap_in_use();

  for (int i = 0; i < ROUNDS; i++) open_use_and_close();
  CHECK(threads_end() && count_descriptors() == descriptors && count_free_keys() == free_keys);
  CHECK(fork_handlers == 1);
  CHECK(count_mappings() < mappings + ROUNDS / 10 || is_instrumented());
  /* The smallest block has 24 bytes. */
  CHECK(heap_in_use() < heap + ROUNDS * 24 / 2);

  /* The handlers' code must still be there. */
  int outcome;
  if (fork() == 0) _exit(0);
  CHECK(wait(&outcome) > 0 && outcome == 0);
}
