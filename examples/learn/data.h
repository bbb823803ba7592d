/* Batches of digits from a file of tf.Example records, through tf.data. */

#ifndef LEARN_DATA_H_
#define LEARN_DATA_H_

#include "ops.h"
#include "weir/function.h"

enum { BATCH = 32, SIDE = 8 };

/* Says that a dataset's elements are strings, of this rank. */
static inline Handle of_records(TFE_Op *op, int rank) {
  TFE_OpSetAttrTypeList(op, "output_types", (TF_DataType[]){TF_STRING}, 1);
  TFE_OpSetAttrShapeList(op, "output_shapes", (const int64_t *[]){(int64_t[]){-1}}, &rank, 1,
                         status);
  return run(op);
}

/* Says that they are images and labels. */
static inline TFE_Op *of_digits(TFE_Op *op) {
  const int64_t *shapes[] = {(int64_t[]){-1, SIDE, SIDE, 1}, (int64_t[]){-1}};
  TFE_OpSetAttrTypeList(op, "output_types", (TF_DataType[]){TF_FLOAT, TF_INT64}, 2);
  TFE_OpSetAttrShapeList(op, "output_shapes", shapes, (int[]){4, 1}, 2, status);
  return op;
}

/* The function from a batch of records to its images and labels. */
static inline WEIR_Function *trace_parser(void) {
  WEIR_Trace *trace = WEIR_BeginTrace(context, "parse", status);
  Handle records = pass(WEIR_TraceParameter(trace, TF_STRING, (int64_t[]){-1}, 1, status));
  Handle none = strings(0, NULL), keys = strings(2, (const char *[]){"pixels", "label"});
  Handle required = numbers(TF_INT64, 0, ""), parsed[2];
  TFE_Op *op = OP("ParseExampleV2", records, none, none, keys, none);
  with_list(op, (Handle[]){required, required}, 2);
  TFE_OpSetAttrInt(op, "num_sparse", 0);
  TFE_OpSetAttrTypeList(op, "sparse_types", NULL, 0);
  TFE_OpSetAttrTypeList(op, "ragged_value_types", NULL, 0);
  TFE_OpSetAttrTypeList(op, "ragged_split_types", NULL, 0);
  const int64_t *shapes[] = {(int64_t[]){SIDE, SIDE, 1}, NULL};
  TFE_OpSetAttrShapeList(op, "dense_shapes", shapes, (int[]){3, 0}, 2, status);
  run_all(op, parsed, 2);
  parsed[0] = RUN("Mul", run(with_type(OP("Cast", parsed[0]), "DstT", TF_FLOAT)), real(1.0f / 16));
  WEIR_Function *parser = WEIR_EndTrace(trace, parsed, 2, status);
  check();
  return parser;
}

static inline Handle records_of(const char *folder, const char *name) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return RUN("TFRecordDataset", text(path), text("GZIP"), integer(0));
}

static inline Handle shuffled_for_ever(Handle records) {
  records = of_records(OP("ShuffleDataset", records, integer(2000), integer(1), integer(2)), 0);
  return of_records(OP("RepeatDataset", records, integer(-1)), 0);
}

/* An iterator whose batches are parsed on other threads, ahead of their use. */
static inline Handle batches_of(Handle records, int size, WEIR_Function *parser) {
  Handle no = numbers(TF_BOOL, -1, &(unsigned char){0});
  Handle batches = of_records(OP("BatchDatasetV2", records, integer(size), no), 1);
  /* The function takes the float that it scales by as a further argument. */
  Handle captures[] = {WEIR_FunctionCapture(parser, 0)};
  TFE_Op *map = with_list(OP("ParallelMapDatasetV2", batches), captures, 1);
  TFE_OpAddInput(map, integer(2), status);
  const char *name = WEIR_FunctionName(parser);
  TFE_OpSetAttrFunctionName(map, "f", name, strlen(name));
  Handle digits = run(of_digits(OP("PrefetchDataset", run(of_digits(map)), integer(2))));
  Handle iterator = run(of_digits(OP("AnonymousIteratorV3")));
  RUN("MakeIterator", digits, iterator);
  return iterator;
}

static inline void next_batch(Handle iterator, Handle images_and_labels[2]) {
  run_all(of_digits(OP("IteratorGetNext", iterator)), images_and_labels, 2);
}

#endif
