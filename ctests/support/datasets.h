/* Short ways to make datasets and iterators. */

#ifndef WEIR_CTESTS_DATASETS_H_
#define WEIR_CTESTS_DATASETS_H_

#include "training.h"

static inline TFE_Op *of(TF_DataType dtype, TFE_Op *op) {
  TFE_OpSetAttrTypeList(op, "output_types", &dtype, 1);
  OK(TFE_OpSetAttrShapeList(op, "output_shapes", (const int64_t *[]){NULL}, (int[]){-1}, 1,
                            status));
  return op;
}

#define STAGE(...) RUN(of(TF_INT64, OP(context, __VA_ARGS__)))

static inline Handle range(TFE_Context *context, int64_t end) {
  return STAGE("RangeDataset", long_handle(0), long_handle(end), long_handle(1));
}

static inline Handle iterate(TFE_Context *context, TF_DataType dtype, Handle dataset) {
  Handle iterator = RUN(of(dtype, OP(context, "AnonymousIteratorV3")));
  OK(try_op(OP(context, "MakeIterator", dataset, iterator)));
  return iterator;
}

#endif
