/* Short ways to make and run eager ops.
 *
 * The handles and ops that these functions return are *kept*: drop_all deletes those of the calling
 * thread. To delete one sooner, drop it. */

#ifndef WEIR_CTESTS_EAGER_H_
#define WEIR_CTESTS_EAGER_H_

#include <pthread.h>
#include <unistd.h>

#include "tensorflow/c/eager/c_api.h"
/* TensorFlow's copy of this header is not valid C, so both libraries are called through ours. */
#include "../../include/tensorflow/c/eager/c_api_experimental.h"
/* Last, because it defines `status`. */
#include "support.h"

#define TASK "/job:localhost/replica:0/task:0"
#define CPU0 TASK "/device:CPU:0"
#define CPU1 TASK "/device:CPU:1"
/* The shared_name that makes a fresh resource each time. */
#define ANONYMOUS "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

typedef TFE_TensorHandle *Handle;
typedef enum Mode { SYNC, ASYNC } Mode;

TFE_Context *new_context(int cpus, Mode mode);
/* Gives each test a context of its own with two CPUs, and drops what it kept. */
void with_fresh_context(void (*test)(TFE_Context *), Mode mode);
void with_fresh_contexts(void (*const tests[])(TFE_Context *), int count, Mode mode);
/* Waits for the calling thread's executor, and leaves its error in `status`. */
void await_executor(TFE_Context *context);
/* Waits for it too, and then lets it run ops again. */
void clear_error(TFE_Context *context);

Handle keep(Handle handle);
TFE_Op *keep_op(TFE_Op *op);
void drop(Handle kept);
void drop_op(TFE_Op *kept);
void drop_all(void);

Handle handle_of(TF_Tensor *consumed);
Handle float_handle(float value);
Handle int_handle(int32_t value);
Handle bool_handle(int value);
Handle string_handle(const char *text);
/* The floats [[1, 2], [3, 4]]. */
Handle matrix_handle(void);
Handle copy_to(TFE_Context *context, const char *device, Handle handle);

/* These wait for the handle, which must not have failed. */
float float_of(Handle scalar);
int32_t int_of(Handle scalar);
int holds_bytes(Handle handle, const void *bytes, size_t length);
#define HOLDS(handle, type, ...) \
  holds_bytes(handle, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
int holds_string(Handle handle, int index, const char *text);
int is_on(const char *device, Handle handle);

/* OP(context, "AddV2", x, y) is an op with these inputs, added one by one. */
#define OP(context, ...) op_of(context, __VA_ARGS__, (Handle)NULL)
TFE_Op *op_of(TFE_Context *context, const char *name, ...);
TFE_Op *on(const char *device, TFE_Op *op);
/* Whether the op's serialized attributes give `name` this encoded AttrValue. "" matches any. */
#define HAS_ATTR(op, name, value) has_attr(op, name, BYTES(value))
int has_attr(const TFE_Op *op, const char *name, const char *value, size_t length);
/* Executes, and leaves the outcome in `status`. Returns the first output, or null. */
Handle try_op(TFE_Op *op);
/* The same, for an op that must succeed. */
#define RUN(op) succeeded(try_op(op), __FILE__, __LINE__)
Handle succeeded(Handle result, const char *file, int line);
/* Leaves in `status` the error of the op, whether it comes at once or with the first output. */
void await_op(TFE_Op *op);

/* Variables of float scalars. A null device leaves the choice to the context. */
Handle variable_handle(TFE_Context *context, const char *device, const char *shared_name);
Handle new_variable(TFE_Context *context, const char *device, float value);
TFE_Op *read_op(TFE_Context *context, Handle variable);
float read_variable(TFE_Context *context, Handle variable);
void assign(TFE_Context *context, Handle variable, float value);

/* Makes a function of the whole graph, and deletes the graph. Its placeholders are the arguments.
 */
TF_Function *function_of(TF_Graph *consumed, const char *name, const TF_Output *results, int count);
void add_function(TFE_Context *context, TF_Function *consumed);
/* The function name(x) = op(x, x) of floats. */
TF_Function *with_itself(const char *name, const char *op);
/* Pieces of function bodies. */
TF_Output variable_argument(TF_Graph *graph, const char *name);
TF_Output float_constant(TF_Graph *graph, const char *name, float value);
TF_OperationDescription *start_read(TF_Graph *graph, const char *name, TF_Output variable);
TF_Output add_and_read(TF_Graph *graph, TF_Output variable, TF_Output amount);

/* gate_op is a function that runs until the gate is opened, and then gives the float 1. Opening
 * bypasses the thread's executor. */
Handle new_gate(TFE_Context *context);
TFE_Op *gate_op(TFE_Context *context, Handle gate);
void open_gate(TFE_Context *context, Handle gate);

/* For a thread to run. Its pause lets an op begin to wait, but no outcome may depend on that. */
void *cancel_soon(void *manager);

#endif
