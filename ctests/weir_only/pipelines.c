/* What recorded cases cannot show of tf.data: threads, waits, messages and stored states.
 *
 * With an argument, it writes the checkpoint in fixtures/iterator anew. Do that only beside a new
 * version of the state's layout, and keep the old one. */

#include "datasets.h"

#define STORED "fixtures/iterator/version_1"

static Handle map(TFE_Context *context, Handle dataset, WEIR_Function *function, int calls) {
  Handle captures[4];
  int count = WEIR_FunctionNumCaptures(function);
  for (int i = 0; i < count; i++) captures[i] = WEIR_FunctionCapture(function, i);
  TFE_Op *op = of(TF_INT64, OP(context, "ParallelMapDatasetV2", dataset));
  OK(TFE_OpAddInputList(op, captures, count, status));
  OK(TFE_OpAddInput(op, long_handle(calls), status));
  TFE_OpSetAttrFunctionName(op, "f", WEIR_FunctionName(function),
                            strlen(WEIR_FunctionName(function)));
  return RUN(op);
}

static Handle new_queue(TFE_Context *context) {
  TFE_Op *op = OP(context, "FIFOQueueV2");
  TFE_OpSetAttrTypeList(op, "component_types", (TF_DataType[]){TF_INT64}, 1);
  TFE_OpSetAttrString(op, "shared_name", BYTES(ANONYMOUS));
  return RUN(op);
}

static void enqueue(TFE_Context *context, Handle queue, Handle value) {
  TFE_Op *op = OP(context, "QueueEnqueueV2", queue);
  OK(TFE_OpAddInputList(op, &value, 1, status));
  OK(try_op(op));
}

static Handle dequeue(TFE_Context *context, Handle queue) {
  TFE_Op *op = OP(context, "QueueDequeueV2", queue);
  TFE_OpSetAttrTypeList(op, "component_types", (TF_DataType[]){TF_INT64}, 1);
  return RUN(op);
}

typedef struct Reading {
  TFE_Op *op;
  TF_Code code;
} Reading;

static void *read_one(void *argument) {
  Reading *reading = argument;
  try_op(reading->op);
  reading->code = TF_GetCode(status);
  drop_all();
  return NULL;
}

/* Each call says that it has begun, and then waits. So three can only begin side by side. */
static void calls_run_at_once_and_a_wait_can_be_cancelled(TFE_Context *context) {
  Handle begun = new_queue(context), permits = new_queue(context);
  WEIR_Trace *trace = begin(context);
  Handle x = scalar_parameter(trace, TF_INT64);
  enqueue(context, begun, x);
  WEIR_Function *function = end(trace, DO("AddV2", x, dequeue(context, permits)));
  Handle dataset =
      STAGE("PrefetchDataset", map(context, range(context, 99), function, 3), long_handle(2));
  Handle iterator = iterate(context, TF_INT64, dataset);

  Reading reading = {of(TF_INT64, OP(context, "IteratorGetNext", iterator)), TF_OK};
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  OK(TFE_OpSetCancellationManager(reading.op, manager, status));
  pthread_t reader;
  CHECK(pthread_create(&reader, NULL, read_one, &reading) == 0);
  for (int i = 0; i < 3; i++) dequeue(context, begun);
  TFE_CancellationManagerStartCancel(manager);
  CHECK(pthread_join(reader, NULL) == 0 && reading.code == TF_CANCELLED);
  drop_op(reading.op);
  TFE_DeleteCancellationManager(manager);

  /* Nothing was lost, and the order holds. Calls are still waiting when the iterator goes. */
  for (int i = 0; i < 20; i++) enqueue(context, permits, long_handle(100));
  CHECK(HOLDS(STAGE("IteratorGetNext", iterator), int64_t, 100));
  CHECK(HOLDS(STAGE("IteratorGetNext", iterator), int64_t, 101));
  WEIR_DeleteFunction(function);
}

static void a_corrupt_record_is_named(TFE_Context *context) {
  const char *path = scratch_path("corrupt.tfrecord");
  TFE_Op *op = OP(context, "TensorDataset");
  OK(TFE_OpAddInputList(op, (Handle[]){string_handle("four")}, 1, status));
  OK(TFE_OpSetAttrShapeList(op, "output_shapes", (const int64_t *[]){NULL}, (int[]){0}, 1, status));
  Handle words = RUN(of(TF_STRING, OP(context, "RepeatDataset", RUN(op), long_handle(3))));
  OK(try_op(OP(context, "DatasetToTFRecord", words, string_handle(path), string_handle(""))));
  FILE *file = fopen(path, "r+b");
  CHECK(file && fseek(file, 20 + 13, SEEK_SET) == 0 && fputc('x', file) == 'x' &&
        fclose(file) == 0);

  Handle records = DO("TFRecordDataset", string_handle(path), string_handle(""), long_handle(0));
  Handle iterator = iterate(context, TF_STRING, records);
  CHECK(holds_string(RUN(of(TF_STRING, OP(context, "IteratorGetNext", iterator))), 0, "four"));
  char place[160];
  snprintf(place, sizeof place, "offset 20 of '%s'", path);
  REFUSED(TF_DATA_LOSS, place, try_op(of(TF_STRING, OP(context, "IteratorGetNext", iterator))));
}

static Handle stored_pipeline(TFE_Context *context) {
  WEIR_Trace *trace = begin(context);
  WEIR_Function *negate = end(trace, DO("Neg", scalar_parameter(trace, TF_INT64)));
  Handle dataset =
      STAGE("ShuffleDataset", range(context, 9), long_handle(4), long_handle(1), long_handle(2));
  dataset = map(context, STAGE("RepeatDataset", dataset, long_handle(3)), negate, 2);
  dataset = STAGE("PrefetchDataset",
                  STAGE("BatchDatasetV2", dataset, long_handle(2), bool_handle(1)), long_handle(2));
  WEIR_DeleteFunction(negate);
  return iterate(context, TF_INT64, dataset);
}

static TFE_Op *checkpoint_op(TFE_Context *context, const char *name) {
  Handle key = DO("ExpandDims", string_handle("iterator"), int_handle(0));
  return OP(context, name, string_handle(STORED), key,
            DO("ExpandDims", string_handle(""), int_handle(0)));
}

static void store(TFE_Context *context) {
  Handle iterator = stored_pipeline(context);
  for (int i = 0; i < 3; i++) STAGE("IteratorGetNext", iterator);
  TFE_Op *op = checkpoint_op(context, "SaveV2");
  OK(TFE_OpAddInputList(op, (Handle[]){DO("SerializeIterator", iterator)}, 1, status));
  OK(try_op(op));
}

static void a_stored_state_still_resumes(TFE_Context *context) {
  Handle fresh = stored_pipeline(context), resumed = stored_pipeline(context);
  TFE_Op *op = checkpoint_op(context, "RestoreV2");
  TFE_OpSetAttrTypeList(op, "dtypes", (TF_DataType[]){TF_VARIANT}, 1);
  Handle state = RUN(op);
  OK(try_op(OP(context, "DeserializeIterator", resumed, state)));
  for (int i = 0; i < 13; i++) {
    Handle expected = STAGE("IteratorGetNext", fresh);
    if (i >= 3) CHECK(HOLDS(DO("Equal", STAGE("IteratorGetNext", resumed), expected), char, 1, 1));
  }
  EXPECT(TF_OUT_OF_RANGE, try_op(of(TF_INT64, OP(context, "IteratorGetNext", resumed))));
  Handle other = iterate(context, TF_INT64, range(context, 3));
  REFUSED(TF_FAILED_PRECONDITION, "another pipeline",
          try_op(OP(context, "DeserializeIterator", other, state)));
}

int main(int argc, char **argv) {
  (void)argv;
  if (argc > 1) with_fresh_context(store, SYNC);
  void (*const tests[])(TFE_Context *) = {
      calls_run_at_once_and_a_wait_can_be_cancelled,
      a_corrupt_record_is_named,
      a_stored_state_still_resumes,
  };
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  CHECK(threads_end());
  return 0;
}
