/* Checks, and the small models and graphs that the tests share. A failed check ends the program. */

#ifndef WEIR_CTESTS_SUPPORT_H_
#define WEIR_CTESTS_SUPPORT_H_

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "process.h"
#include "tensorflow/c/c_api.h"
#include "tensorflow/c/c_api_experimental.h"

#ifdef __cplusplus
extern "C" {
#endif

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
/* A string literal as a pointer and a length, since it may hold zeros. */
#define BYTES(literal) literal, sizeof(literal) - 1

#define CHECK(condition) check(!!(condition), #condition, __FILE__, __LINE__)
/* Evaluates `call`, which sets `status`, and checks the code. */
#define EXPECT(code, call) ((void)(call), check_code(code, __FILE__, __LINE__))
/* Also checks that the message has `phrase`. */
#define REFUSED(code, phrase, call) \
  ((void)(call), CHECK(strstr(TF_Message(status), phrase)), check_code(code, __FILE__, __LINE__))
#define OK(call) EXPECT(TF_OK, call)

void check(int holds, const char *condition, const char *file, int line);
void check_code(TF_Code expected, const char *file, int line);

/* The calling thread's own status. System headers use the name too, so include them first. */
TF_Status *thread_status(void);
#define status thread_status()

/* Forks, and waits for the child to pass `test`. */
void check_in_child(void (*test)(void));

int equal(const char *a, const char *b);
int contains(const TF_Buffer *buffer, const void *bytes, size_t length);
/* Checks that the buffer holds exactly these bytes, and frees it. */
#define CHECK_BUFFER(buffer, literal) CHECK(consume_buffer(buffer, BYTES(literal)))
int consume_buffer(TF_Buffer *buffer, const void *bytes, size_t length);

TF_Tensor *make_tensor(TF_DataType dtype, const int64_t *dims, int rank, const void *elements);
TF_Tensor *int_scalar(int32_t value);
TF_Output output_of(TF_Operation *oper, int index);
/* Output 0 of the operation of this name, which must exist. */
TF_Output named(TF_Graph *graph, const char *name);
int same_output(TF_Output a, TF_Output b);

/* A model in fixtures/models, whose README says what each computes. */
typedef struct Model {
  TF_Graph *graph;
  TF_Session *session;
} Model;

/* `config` is an encoded ConfigProto. */
Model load_with(const char *folder, const void *config, size_t config_length);
Model load(const char *folder);
void unload(Model model);
/* Runs with one feed and one fetch. The caller frees both tensors. */
TF_Tensor *run_one(TF_Session *session, TF_Output input, TF_Tensor *value, TF_Output output);

#define LINEAR "fixtures/models/linear"
/* Runs the linear model on a batch of one. */
TF_Tensor *run_linear(Model model, TF_Tensor *x);
TF_Tensor *linear_input(float first);
/* Whether `y` is the answer for linear_input(first) with the bias as it was saved. */
int is_linear_output(const TF_Tensor *y, float first);
void check_linear(Model model, float first);

/* Building graphs of int32 scalars. */
void with_fresh_graphs(void (*const tests[])(TF_Graph *), int count);
TF_Output finish(TF_OperationDescription *description);
TF_Output constant_of(TF_Graph *graph, const char *name, TF_Tensor *consumed);
TF_Output constant(TF_Graph *graph, const char *name, int32_t value);
/* A negative rank is an unknown one. */
TF_Output shaped_placeholder(TF_Graph *graph, const char *name, TF_DataType dtype,
                             const int64_t *dims, int rank);
TF_Output placeholder(TF_Graph *graph, const char *name);
TF_OperationDescription *start(TF_Graph *graph, const char *op, const char *name,
                               const TF_Output *inputs, int count);
TF_Output unary(TF_Graph *graph, const char *op, const char *name, TF_Output x);
TF_Output binary(TF_Graph *graph, const char *op, const char *name, TF_Output x, TF_Output y);
/* The result of a loop over `x` that never ends. */
TF_Output endless_loop(TF_Graph *graph, TF_Output x);
int count_operations(TF_Graph *graph);
TF_Buffer *graph_def(TF_Graph *graph);
TF_Session *new_session(TF_Graph *graph);
/* The value of `output` in a new session, with `value` fed to `input` unless that is NO_FEED. */
int32_t evaluate(TF_Graph *graph, TF_Output input, int32_t value, TF_Output output);
#define NO_FEED output_of(NULL, 0), 0

/* Squares a matrix of ones that is large enough for threads to share, and checks the answer. */
Model squaring_model(const void *config, size_t config_length);
void check_squaring(Model model);

#ifdef __cplusplus
}
#endif

#endif
