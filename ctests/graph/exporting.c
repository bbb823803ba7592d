/* How what a program built is spelled in the protos that it gets back. */

#include "support.h"

static TF_Buffer *exported_scalar(TF_Graph *graph, const char *name, TF_DataType dtype,
                                  const void *element) {
  TF_Output scalar = constant_of(graph, name, make_tensor(dtype, NULL, 0, element));
  TF_Tensor *copy;
  OK(TF_OperationGetAttrTensor(scalar.oper, "value", &copy, status));
  CHECK(memcmp(TF_TensorData(copy), element, TF_DataTypeSize(dtype)) == 0);
  TF_DeleteTensor(copy);
  TF_Buffer *value = TF_NewBuffer();
  OK(TF_OperationGetAttrValueProto(scalar.oper, "value", value, status));
  return value;
}

static void a_lone_element_is_in_the_field_for_its_type(TF_Graph *graph) {
  CHECK_BUFFER(exported_scalar(graph, "int", TF_INT32, &(int32_t){7}),
               "\x42\x07\x08\x03\x12\x00\x3a\x01\x07");
  CHECK_BUFFER(exported_scalar(graph, "byte", TF_INT8, &(int8_t){-2}),
               "\x42\x10\x08\x06\x12\x00\x3a\x0a\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01");
  CHECK_BUFFER(exported_scalar(graph, "long", TF_INT64, &(int64_t){7}),
               "\x42\x07\x08\x09\x12\x00\x52\x01\x07");
  CHECK_BUFFER(exported_scalar(graph, "complex", TF_COMPLEX64, (float[]){1, 2}),
               "\x42\x0e\x08\x08\x12\x00\x4a\x08\x00\x00\x80\x3f\x00\x00\x00\x40");
}

static void controls_are_in_order_of_name(TF_Graph *graph) {
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "after");
  TF_AddControlInput(description, placeholder(graph, "z").oper);
  TF_AddControlInput(description, placeholder(graph, "y").oper);
  finish(description);
  TF_Buffer *def = graph_def(graph);
  CHECK(contains(def, BYTES("\x1a\x02^y\x1a\x02^z")));
  TF_DeleteBuffer(def);
}

static void handle_data_has_any_number_of_items(TF_Graph *graph) {
  TF_Output queue = shaped_placeholder(graph, "queue", TF_RESOURCE, NULL, 0);
  OK(TF_SetHandleShapeAndType(
      graph, queue, BYTES("\x08\x01\x12\x04\x0a\x00\x10\x01\x12\x04\x0a\x00\x10\x09"), status));
  TF_Buffer *data = TF_GetHandleShapeAndType(graph, unary(graph, "Identity", "same", queue));
  CHECK(contains(data, BYTES("\x0a\x00\x10\x01")) && contains(data, BYTES("\x0a\x00\x10\x09")));
  TF_DeleteBuffer(data);
}

int main(void) {
  void (*const tests[])(TF_Graph *) = {a_lone_element_is_in_the_field_for_its_type,
                                       controls_are_in_order_of_name,
                                       handle_data_has_any_number_of_items};
  with_fresh_graphs(tests, COUNT(tests));
}
