/* Classifies one 8 x 8 image of a digit: classify MODEL_FOLDER IMAGE_FILE */
#include <stdio.h>

#include "weir/model.h"

int main(int argc, char **argv) {
  float pixels[64];
  FILE *file = argc == 3 ? fopen(argv[2], "rb") : NULL;
  if (!file || fread(pixels, sizeof pixels, 1, file) != 1) return 2;
  fclose(file);

  TF_Status *status = TF_NewStatus();
  const int64_t dims[] = {1, 8, 8, 1};
  TF_Tensor *image = WEIR_BorrowTensor(TF_FLOAT, dims, 4, pixels, sizeof pixels, status), *scores;
  WEIR_Model *model = WEIR_LoadModel(argv[1], 0, status);
  if (model) WEIR_ModelRun(model, "serving_default", NULL, &image, 1, NULL, &scores, 1, status);
  if (TF_GetCode(status) != TF_OK) return fprintf(stderr, "%s\n", TF_Message(status)), 1;

  const float *score = TF_TensorData(scores);
  int best = 0;
  for (int digit = 1; digit < 10; digit++) best = score[digit] > score[best] ? digit : best;
  printf("%d\n", best);

  TF_DeleteTensor(scores);
  TF_DeleteTensor(image);
  WEIR_DeleteModel(model);
  TF_DeleteStatus(status);
  return 0;
}
