/* Every kind of attribute, set and read back. Any op takes those whose names start with "_". */

#include "support.h"

static void check_metadata(TF_Operation *oper, const char *name, int64_t list_size,
                           TF_AttrType type, int64_t total_size) {
  TF_AttrMetadata metadata;
  OK(metadata = TF_OperationGetAttrMetadata(oper, name, status));
  check(metadata.is_list == (list_size >= 0) && metadata.list_size == list_size, name, __FILE__,
        __LINE__);
  check(metadata.type == type && metadata.total_size == total_size, name, __FILE__, __LINE__);
}

static void strings(TF_Graph *graph) {
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "n");
  TF_SetAttrString(description, "_one", BYTES("a\0b"));
  TF_SetAttrStringList(description, "_many", (const void *[]){"weir", "dam"}, (size_t[]){4, 3}, 2);
  TF_Operation *oper = finish(description).oper;
  check_metadata(oper, "_one", -1, TF_ATTR_STRING, 3);
  check_metadata(oper, "_many", 2, TF_ATTR_STRING, 7);

  char storage[8] = "-------";
  void *values[2];
  size_t lengths[2];
  OK(TF_OperationGetAttrString(oper, "_one", storage, 2, status));
  CHECK(memcmp(storage, "a\0-", 3) == 0);
  OK(TF_OperationGetAttrStringList(oper, "_many", values, lengths, 2, storage, 7, status));
  CHECK(equal(storage, "weirdam") && values[1] == storage + 4 && lengths[0] == 4 &&
        lengths[1] == 3);
  EXPECT(TF_INVALID_ARGUMENT,
         TF_OperationGetAttrStringList(oper, "_many", values, lengths, 2, storage, 6, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_OperationGetAttrString(oper, "_many", storage, 7, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_OperationGetAttrString(oper, "_absent", storage, 7, status));
}

static void numbers(TF_Graph *graph) {
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "n");
  TF_SetAttrInt(description, "_int", -5);
  TF_SetAttrFloat(description, "_float", 0.5f);
  TF_SetAttrBool(description, "_bool", 2);
  TF_SetAttrType(description, "_type", TF_HALF);
  TF_SetAttrIntList(description, "_ints", (int64_t[]){1, INT64_MAX, 3}, 3);
  TF_SetAttrFloatList(description, "_floats", (float[]){1, 2}, 2);
  TF_SetAttrBoolList(description, "_bools", (unsigned char[]){0, 1}, 2);
  TF_SetAttrTypeList(description, "_types", (TF_DataType[]){TF_BOOL, TF_STRING}, 2);
  TF_Operation *oper = finish(description).oper;
  check_metadata(oper, "_int", -1, TF_ATTR_INT, -1);
  check_metadata(oper, "_ints", 3, TF_ATTR_INT, -1);
  check_metadata(oper, "_float", -1, TF_ATTR_FLOAT, -1);
  check_metadata(oper, "_bools", 2, TF_ATTR_BOOL, -1);
  check_metadata(oper, "_types", 2, TF_ATTR_TYPE, -1);

  int64_t ints[4] = {0};
  float floats[3];
  unsigned char bools[3];
  TF_DataType types[3];
  OK(TF_OperationGetAttrInt(oper, "_int", ints, status));
  OK(TF_OperationGetAttrIntList(oper, "_ints", ints + 1, 2, status));
  CHECK(ints[0] == -5 && ints[1] == 1 && ints[2] == INT64_MAX && ints[3] == 0);
  OK(TF_OperationGetAttrFloat(oper, "_float", floats, status));
  OK(TF_OperationGetAttrFloatList(oper, "_floats", floats + 1, 2, status));
  CHECK(floats[0] == 0.5f && floats[1] == 1 && floats[2] == 2);
  OK(TF_OperationGetAttrBool(oper, "_bool", bools, status));
  OK(TF_OperationGetAttrBoolList(oper, "_bools", bools + 1, 2, status));
  CHECK(bools[0] == 1 && bools[1] == 0 && bools[2] == 1);
  OK(TF_OperationGetAttrType(oper, "_type", types, status));
  OK(TF_OperationGetAttrTypeList(oper, "_types", types + 1, 2, status));
  CHECK(types[0] == TF_HALF && types[1] == TF_BOOL && types[2] == TF_STRING);

  EXPECT(TF_INVALID_ARGUMENT, TF_OperationGetAttrInt(oper, "_float", ints, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_OperationGetAttrIntList(oper, "_int", ints, 1, status));
  EXPECT(TF_NOT_FOUND, TF_OperationGetAttrInt(oper, "_absent", ints, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_OperationGetAttrIntList(oper, "_absent", ints, 1, status));
  EXPECT(TF_INVALID_ARGUMENT, TF_OperationGetAttrMetadata(oper, "_absent", status));
}

#define SHAPE_OF_7 "\x12\x02\x08\x07"

static void shapes(TF_Graph *graph) {
  const int64_t sizes[] = {2, -1, 4};
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "n");
  TF_SetAttrShape(description, "_shape", sizes, 3);
  TF_SetAttrShape(description, "_unknown", NULL, -1);
  TF_SetAttrShapeList(description, "_shapes", (const int64_t *[]){sizes, NULL, sizes + 2},
                      (int[]){2, -1, 1}, 3);
  EXPECT(TF_INVALID_ARGUMENT,
         TF_SetAttrTensorShapeProto(description, "_proto", BYTES("\x12\x09"), status));
  OK(TF_SetAttrTensorShapeProto(description, "_proto", BYTES(SHAPE_OF_7), status));
  OK(TF_SetAttrTensorShapeProtoList(description, "_protos", (const void *[]){"", SHAPE_OF_7},
                                    (size_t[]){0, 4}, 2, status));
  TF_Operation *oper = finish(description).oper;
  check_metadata(oper, "_shape", -1, TF_ATTR_SHAPE, 3);
  check_metadata(oper, "_unknown", -1, TF_ATTR_SHAPE, -1);
  check_metadata(oper, "_shapes", 3, TF_ATTR_SHAPE, 3);

  int64_t storage[3], *dims[3];
  int ranks[3];
  OK(TF_OperationGetAttrShape(oper, "_shape", storage, 3, status));
  CHECK(memcmp(storage, sizes, sizeof sizes) == 0);
  OK(TF_OperationGetAttrShapeList(oper, "_shapes", dims, ranks, 3, storage, 3, status));
  CHECK(ranks[0] == 2 && ranks[1] == -1 && ranks[2] == 1 && dims[0][1] == -1 && dims[2][0] == 4);
  EXPECT(TF_INVALID_ARGUMENT,
         TF_OperationGetAttrShapeList(oper, "_shapes", dims, ranks, 3, storage, 2, status));

  TF_Buffer *protos[2] = {TF_NewBuffer(), NULL};
  OK(TF_OperationGetAttrTensorShapeProto(oper, "_proto", protos[0], status));
  EXPECT(TF_INVALID_ARGUMENT,
         TF_OperationGetAttrTensorShapeProto(oper, "_proto", protos[0], status));
  CHECK_BUFFER(protos[0], SHAPE_OF_7);
  OK(TF_OperationGetAttrTensorShapeProtoList(oper, "_protos", protos, 2, status));
  CHECK_BUFFER(protos[0], "");
  CHECK_BUFFER(protos[1], SHAPE_OF_7);
}

static void tensors(TF_Graph *graph) {
  TF_Tensor *given[] = {int_scalar(1), linear_input(9)}, *read[3];
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "n");
  OK(TF_SetAttrTensor(description, "_tensor", given[0], status));
  OK(TF_SetAttrTensorList(description, "_tensors", given, 2, status));
  *(int32_t *)TF_TensorData(given[0]) = 2;
  TF_Operation *oper = finish(description).oper;
  check_metadata(oper, "_tensor", -1, TF_ATTR_TENSOR, -1);
  check_metadata(oper, "_tensors", 2, TF_ATTR_TENSOR, -1);
  OK(TF_OperationGetAttrTensor(oper, "_tensor", read, status));
  OK(TF_OperationGetAttrTensorList(oper, "_tensors", read + 1, 2, status));
  CHECK(*(int32_t *)TF_TensorData(read[0]) == 1 && *(int32_t *)TF_TensorData(read[1]) == 1);
  CHECK(TF_Dim(read[2], 1) == 3 && *(float *)TF_TensorData(read[2]) == 9);
  for (int i = 0; i < COUNT(given); i++) TF_DeleteTensor(given[i]);
  for (int i = 0; i < COUNT(read); i++) TF_DeleteTensor(read[i]);
}

static void functions_placeholders_and_protos(TF_Graph *graph) {
  TF_OperationDescription *description = TF_NewOperation(graph, "NoOp", "n");
  TF_SetAttrFuncName(description, "_function", "fun", 1);
  TF_SetAttrPlaceholder(description, "_later", "T");
  OK(TF_SetAttrValueProto(description, "_proto", BYTES("\x18\x2a"), status));
  EXPECT(TF_INVALID_ARGUMENT, TF_SetAttrValueProto(description, "_bad", BYTES("\x18"), status));
  TF_Operation *oper = finish(description).oper;
  check_metadata(oper, "_function", -1, TF_ATTR_FUNC, -1);
  check_metadata(oper, "_later", -1, TF_ATTR_PLACEHOLDER, -1);
  int64_t answer;
  OK(TF_OperationGetAttrInt(oper, "_proto", &answer, status));
  CHECK(answer == 42 && TF_OperationGetNumAttrs(oper) == 3);
  TF_Buffer *function = TF_NewBuffer();
  OK(TF_OperationGetAttrValueProto(oper, "_function", function, status));
  CHECK_BUFFER(function,
               "\x52\x03\x0a\x01"
               "f");
}

static void defaults_are_filled_in_and_listed(TF_Graph *graph) {
  TF_Operation *oper = unary(graph, "Squeeze", "squeezed", placeholder(graph, "x")).oper;
  check_metadata(oper, "squeeze_dims", 0, TF_ATTR_INT, -1);
  TF_Output summary = unary(graph, "TensorSummary", "summary", output_of(oper, 0));
  check_metadata(summary.oper, "labels", 0, TF_ATTR_STRING, -1);
  CHECK(TF_OperationGetNumAttrs(oper) == 2 && TF_OperationGetAttrNameLength(oper, 2) == -1);
  char names[2][16] = {"", ""};
  for (int i = 0; i < 2; i++) {
    OK(TF_OperationGetAttrName(oper, i, names[i], status));
    CHECK(TF_OperationGetAttrNameLength(oper, i) == (int)strlen(names[i]));
  }
  int first = equal(names[1], "T");
  CHECK(equal(names[first], "T") && equal(names[!first], "squeeze_dims"));
  EXPECT(TF_OUT_OF_RANGE, TF_OperationGetAttrName(oper, 2, names[0], status));
}

int main(void) {
  void (*tests[])(TF_Graph *) = {strings,
                                 numbers,
                                 shapes,
                                 tensors,
                                 functions_placeholders_and_protos,
                                 defaults_are_filled_in_and_listed};
  with_fresh_graphs(tests, COUNT(tests));
}
