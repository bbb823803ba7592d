/* TFE_InferShapes takes and gives the shapes inside resources. */

#include "eager.h"

static void shapes_inside_resources(TFE_Context *context) {
  TF_ShapeAndTypeList *none = TF_NewShapeAndTypeList(0), *shapes, *read, **held;
  TFE_Op *op = OP(context, "VarHandleOp");
  TFE_OpSetAttrType(op, "dtype", TF_INT64);
  OK(TFE_OpSetAttrShape(op, "shape", (int64_t[]){-1, 4}, 2, status));
  OK(TFE_InferShapes(op, none, NULL, NULL, NULL, &shapes, &held, status));
  CHECK(shapes->num_items == 1 && shapes->items[0].num_dims == 0);
  CHECK(held[0]->num_items == 1 && held[0]->items[0].dtype == TF_INT64);

  op = OP(context, "ReadVariableOp");
  TFE_OpSetAttrType(op, "dtype", TF_INT64);
  OK(TFE_InferShapes(op, shapes, NULL, NULL, held, &read, NULL, status));
  TF_ShapeAndType value = read->items[0];
  CHECK(value.num_dims == 2 && value.dims[0] == -1 && value.dims[1] == 4);
  TF_DeleteShapeAndTypeListArray(held, 1);
  TF_DeleteShapeAndTypeList(none);
  TF_DeleteShapeAndTypeList(shapes);
  TF_DeleteShapeAndTypeList(read);
}

int main(void) { with_fresh_context(shapes_inside_resources, SYNC); }
