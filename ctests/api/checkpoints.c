/* The checkpoint reader. */

#include "support.h"

#define WEIGHTS "weights/.ATTRIBUTES/VARIABLE_VALUE"

int main(void) {
  TF_CheckpointReader *reader;
  EXPECT(TF_NOT_FOUND, CHECK(!TF_NewCheckpointReader(LINEAR "/variables/absent", status)));
  OK(reader = TF_NewCheckpointReader(LINEAR "/variables/variables", status));
  CHECK(TF_CheckpointReaderSize(reader) == 3);
  CHECK(equal(TF_CheckpointReaderGetVariable(reader, 0), "_CHECKPOINTABLE_OBJECT_GRAPH"));
  CHECK(equal(TF_CheckpointReaderGetVariable(reader, 2), WEIGHTS));
  CHECK(TF_CheckpointReaderHasTensor(reader, WEIGHTS) &&
        !TF_CheckpointReaderHasTensor(reader, "w"));
  CHECK(TF_CheckpointReaderGetVariableDataType(reader, WEIGHTS) == TF_FLOAT);
  CHECK(TF_CheckpointReaderGetVariableNumDims(reader, WEIGHTS) == 2);

  int64_t dims[2];
  EXPECT(TF_INVALID_ARGUMENT,
         TF_CheckpointReaderGetVariableShape(reader, WEIGHTS, dims, 1, status));
  OK(TF_CheckpointReaderGetVariableShape(reader, WEIGHTS, dims, 2, status));
  CHECK(dims[0] == 3 && dims[1] == 2);

  TF_Tensor *weights;
  EXPECT(TF_NOT_FOUND, CHECK(!TF_CheckpointReaderGetTensor(reader, "w", status)));
  OK(weights = TF_CheckpointReaderGetTensor(reader, WEIGHTS, status));
  TF_DeleteCheckpointReader(reader);
  CHECK(memcmp(TF_TensorData(weights), (float[]){1, -2, 0.5f, 4, -3, 0.25f}, 24) == 0);
  TF_DeleteTensor(weights);
}
