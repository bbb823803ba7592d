/* Static shapes, handle data and constants. */

#include "support.h"

static void shapes_can_be_refined_but_not_contradicted(TF_Graph *graph) {
  int64_t dims[2];
  TF_Output x = placeholder(graph, "x");
  OK(CHECK(TF_GraphGetTensorNumDims(graph, x, status) == -1));
  OK(TF_GraphGetTensorShape(graph, x, NULL, -1, status));
  OK(TF_GraphSetTensorShape(graph, x, (int64_t[]){2, -1}, 2, status));
  OK(TF_GraphSetTensorShape(graph, x, (int64_t[]){-1, 3}, 2, status));
  OK(TF_GraphSetTensorShape(graph, x, NULL, -1, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphSetTensorShape(graph, x, (int64_t[]){2, 4}, 2, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphSetTensorShape(graph, x, (int64_t[]){2}, 1, status));
  TF_Output negated = unary(graph, "Neg", "negated", x);
  EXPECT(TF_INVALID_ARGUMENT, TF_GraphGetTensorShape(graph, negated, dims, 1, status));
  OK(TF_GraphGetTensorShape(graph, negated, dims, 2, status));
  CHECK(dims[0] == 2 && dims[1] == 3);
}

/* is_set: true, shape_and_type { shape { dim { size: 7 } } dtype: DT_FLOAT } */
#define SEVEN_FLOATS "\x08\x01\x12\x08\x0a\x04\x12\x02\x08\x07\x10\x01"

static void handle_data_gives_the_shape_of_a_read(TF_Graph *graph) {
  TF_Output handle = shaped_placeholder(graph, "handle", TF_RESOURCE, NULL, 0);
  CHECK(!TF_GetHandleShapeAndType(graph, handle));
  OK(TF_SetHandleShapeAndType(graph, handle, BYTES(SEVEN_FLOATS), status));
  TF_Buffer *data = TF_GetHandleShapeAndType(graph, handle);
  CHECK(contains(data, BYTES("\x0a\x04\x12\x02\x08\x07\x10\x01")));
  TF_DeleteBuffer(data);

  int64_t size;
  TF_OperationDescription *read = start(graph, "ReadVariableOp", "read", &handle, 1);
  TF_SetAttrType(read, "dtype", TF_FLOAT);
  OK(TF_GraphGetTensorShape(graph, finish(read), &size, 1, status));
  CHECK(size == 7);
}

/* The last element of the constant, or -1 if it is not one. */
static int32_t last_of_constant(TF_Graph *graph, TF_Output output) {
  TF_Tensor *value;
  unsigned char is_constant;
  OK(is_constant = TF_TryEvaluateConstant(graph, output, &value, status));
  CHECK(is_constant == (value != NULL));
  int32_t last = value ? ((int32_t *)TF_TensorData(value))[TF_TensorElementCount(value) - 1] : -1;
  TF_DeleteTensor(value);
  return last;
}

static void constants_are_evaluated(TF_Graph *graph) {
  TF_Output zero = constant(graph, "zero", 0), one = constant(graph, "one", 1);
  TF_Output x = shaped_placeholder(graph, "x", TF_INT32, (int64_t[]){2, 5000}, 2);
  TF_Output size = unary(graph, "Size", "size", x);
  TF_Output range = finish(start(graph, "Range", "range", (TF_Output[]){zero, size, one}, 3));
  CHECK(last_of_constant(graph, one) == 1);
  CHECK(last_of_constant(graph, binary(graph, "AddV2", "two", one, one)) == 2);
  CHECK(last_of_constant(graph, unary(graph, "Shape", "shape", x)) == 5000);
  CHECK(last_of_constant(graph, binary(graph, "AddV2", "large", range, one)) == 10000);
  CHECK(last_of_constant(graph, binary(graph, "AddV2", "fed", x, one)) == -1);
  CHECK(last_of_constant(graph, binary(graph, "Div", "failing", one, zero)) == -1);
  CHECK(last_of_constant(graph, unary(graph, "RandomShuffle", "shuffled", range)) == -1);
}

static void any_negative_size_is_unknown(TF_Graph *graph) {
  TF_Output x = shaped_placeholder(graph, "x", TF_INT32, (int64_t[]){-7}, 1);
  int64_t size;
  OK(TF_GraphGetTensorShape(graph, x, &size, 1, status));
  CHECK(size == -1);
}

int main(void) {
  void (*tests[])(TF_Graph *) = {shapes_can_be_refined_but_not_contradicted,
                                 handle_data_gives_the_shape_of_a_read, constants_are_evaluated,
                                 any_negative_size_is_unknown};
  with_fresh_graphs(tests, COUNT(tests));
}
