/* TFE_InferShapes, and its lists of shapes. */

#include "eager.h"

typedef struct Shape {
  int rank;
  int64_t dims[3];
} Shape;

#define ANY {-1, {0}}

/* Leaves the outcome in `status`. */
static TF_ShapeAndTypeList *infer(TFE_Op *op, const Shape *shapes, int count, TF_Tensor **values) {
  TF_ShapeAndTypeList *inputs = TF_NewShapeAndTypeList(count), *outputs = NULL;
  for (int i = 0; i < count; i++) {
    if (shapes[i].rank < 0) {
      TF_ShapeAndTypeListSetUnknownShape(inputs, i);
    } else {
      TF_ShapeAndTypeListSetShape(inputs, i, shapes[i].dims, shapes[i].rank);
    }
  }
  TFE_InferShapes(op, inputs, values, NULL, NULL, &outputs, NULL, status);
  TF_DeleteShapeAndTypeList(inputs);
  return outputs;
}

/* Whether the list is `count` times this shape. */
static int gives(TF_ShapeAndTypeList *consumed, int count, Shape shape) {
  int is_same = consumed && consumed->num_items == count;
  for (int i = 0; is_same && i < count; i++) {
    TF_ShapeAndType item = consumed->items[i];
    is_same = item.num_dims == shape.rank &&
              (shape.rank <= 0 || !memcmp(item.dims, shape.dims, shape.rank * sizeof(int64_t)));
  }
  TF_DeleteShapeAndTypeList(consumed);
  return is_same;
}

static void from_shapes(TFE_Context *context) {
  TFE_Op *op = OP(context, "MatMul");
  CHECK(gives(infer(op, (Shape[]){{2, {3, 2}}, {2, {2, 4}}}, 2, NULL), 1, (Shape){2, {3, 4}}));
  CHECK(gives(infer(op, (Shape[]){{2, {3, -1}}, ANY}, 2, NULL), 1, (Shape){2, {3, -1}}));
  CHECK(gives(infer(op, (Shape[]){ANY, ANY}, 2, NULL), 1, (Shape){2, {-1, -1}}));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!infer(op, (Shape[]){{2, {3, 2}}, {2, {3, 4}}}, 2, NULL)));
  EXPECT(TF_INVALID_ARGUMENT, CHECK(!infer(op, (Shape[]){ANY}, 1, NULL)));
  TFE_OpSetAttrBool(op, "transpose_a", 1);
  CHECK(gives(infer(op, (Shape[]){{2, {3, 2}}, {2, {3, 4}}}, 2, NULL), 1, (Shape){2, {2, 4}}));
  CHECK(gives(infer(OP(context, "Neg"), (Shape[]){ANY}, 1, NULL), 1, (Shape)ANY));
}

static void of_lists(TFE_Context *context) {
  TFE_Op *op = OP(context, "Pack");
  TFE_OpSetAttrInt(op, "N", 2);
  CHECK(gives(infer(op, (Shape[]){{1, {-1}}, {1, {5}}}, 2, NULL), 1, (Shape){2, {2, 5}}));
  op = OP(context, "Unpack");
  TFE_OpSetAttrInt(op, "num", 3);
  CHECK(gives(infer(op, (Shape[]){{2, {3, 7}}}, 1, NULL), 3, (Shape){1, {7}}));
}

static void from_values(TFE_Context *context) {
  TF_Tensor *dims = make_tensor(TF_INT64, (int64_t[]){3}, 1, (int64_t[]){1, 2, 6});
  TF_Tensor *five = int_scalar(5);
  const Shape unknown[] = {ANY, ANY}, expected = {3, {1, 2, 6}};
  CHECK(gives(infer(OP(context, "Reshape"), unknown, 2, (TF_Tensor *[]){NULL, dims}), 1, expected));
  TFE_Op *fill = OP(context, "Fill");
  TFE_OpSetAttrType(fill, "index_type", TF_INT64);
  CHECK(gives(infer(fill, unknown, 2, (TF_Tensor *[]){dims, five}), 1, expected));
  TF_DeleteTensor(dims);
  TF_DeleteTensor(five);
}

static void a_new_list_holds_scalars(void) {
  TF_ShapeAndTypeList *list = TF_NewShapeAndTypeList(2);
  TF_ShapeAndTypeListSetDtype(list, 1, TF_HALF);
  CHECK(list->num_items == 2 && list->items[0].dtype == 0 && list->items[1].dtype == TF_HALF);
  CHECK(gives(list, 2, (Shape){0, {0}}));
  TF_DeleteShapeAndTypeListArray(NULL, 0);
}

int main(void) {
  void (*const tests[])(TFE_Context *) = {from_shapes, of_lists, from_values};
  with_fresh_contexts(tests, COUNT(tests), SYNC);
  a_new_list_holds_scalars();
}
