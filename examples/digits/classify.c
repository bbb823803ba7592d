/* Classifies handwritten digits with a SavedModel, using nothing but TensorFlow's C API.
 *
 *   classify MODEL_FOLDER DIGITS_FILE
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

enum { SIDE = 8, PIXELS = SIDE * SIDE, DARKEST = 16, CLASSES = 10 };
enum { MAX_DIGITS = 1000, DRAWN = 8, DRAWN_ACROSS = 4, REQUIRED_PERCENT = 95 };

static float images[MAX_DIGITS][PIXELS];
static int truths[MAX_DIGITS], predictions[MAX_DIGITS];

static void fail(const char *message) {
  fprintf(stderr, "classify: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check(TF_Status *status) {
  if (TF_GetCode(status) != TF_OK) fail(TF_Message(status));
}

static void classify(const char *model, int count) {
  /* Load the model. */
  TF_Status *status = TF_NewStatus();
  TF_Graph *graph = TF_NewGraph();
  TF_SessionOptions *options = TF_NewSessionOptions();
  const char *tag = "serve";
  TF_Session *session =
      TF_LoadSessionFromSavedModel(options, NULL, model, &tag, 1, graph, NULL, status);
  check(status);

  /* These are the names that Keras gave to the input and output when it exported the model. */
  TF_Output input = {TF_GraphOperationByName(graph, "serving_default_image"), 0};
  TF_Output output = {TF_GraphOperationByName(graph, "StatefulPartitionedCall_1"), 0};
  if (!input.oper || !output.oper) fail("this is not the digit model");

  /* Run all the images as one batch. */
  const int64_t shape[] = {count, SIDE, SIDE, 1};
  TF_Tensor *batch = TF_AllocateTensor(TF_FLOAT, shape, 4, count * sizeof images[0]);
  TF_Tensor *result = NULL;
  memcpy(TF_TensorData(batch), images, TF_TensorByteSize(batch));
  TF_SessionRun(session, NULL, &input, &batch, 1, &output, &result, 1, NULL, 0, NULL, status);
  check(status);

  /* Each row of the result has a probability for each class. */
  const float *row = TF_TensorData(result);
  for (int i = 0; i < count; i++, row += CLASSES) {
    for (int digit = 1; digit < CLASSES; digit++) {
      if (row[digit] > row[predictions[i]]) predictions[i] = digit;
    }
  }

  TF_DeleteTensor(result);
  TF_DeleteTensor(batch);
  TF_DeleteSession(session, status);
  TF_DeleteSessionOptions(options);
  TF_DeleteGraph(graph);
  TF_DeleteStatus(status);
}

/* Each line has the true digit, then its pixels. Returns the number of lines. */
static int read_digits(const char *path) {
  FILE *file = fopen(path, "r");
  if (!file) fail("cannot open the file of digits");
  int count = 0;
  for (; count < MAX_DIGITS && fscanf(file, "%d", &truths[count]) == 1; count++) {
    for (int i = 0; i < PIXELS; i++) {
      int pixel;
      if (fscanf(file, "%d", &pixel) != 1 || pixel < 0 || pixel > DARKEST) fail("bad pixel");
      images[count][i] = (float)pixel;
    }
  }
  fclose(file);
  if (count < DRAWN) fail("too few digits in the file");
  return count;
}

static void draw_across(int first) {
  const char shades[DARKEST + 2] = "  ..::--==++**#@@";
  for (int y = 0; y < SIDE; y++) {
    for (int i = first; i < first + DRAWN_ACROSS; i++) {
      for (int x = 0; x < SIDE; x++) {
        char shade = shades[(int)images[i][y * SIDE + x]];
        printf("%c%c", shade, shade);
      }
      printf("    ");
    }
    printf("\n");
  }
  for (int i = first; i < first + DRAWN_ACROSS; i++) {
    printf("read %d, truly %d     ", predictions[i], truths[i]);
  }
  printf("\n\n");
}

int main(int argc, char **argv) {
  if (argc != 3) fail("usage: classify MODEL_FOLDER DIGITS_FILE");
  int count = read_digits(argv[2]);
  classify(argv[1], count);

  printf("\n");
  for (int first = 0; first < DRAWN; first += DRAWN_ACROSS) draw_across(first);
  int right = 0;
  for (int i = 0; i < count; i++) right += predictions[i] == truths[i];
  printf("%d of %d held-out digits are right (%.1f%%), on libtensorflow %s\n", right, count,
         100.0 * right / count, TF_Version());
  if (100 * right < REQUIRED_PERCENT * count) fail("the accuracy is too low");
  return EXIT_SUCCESS;
}
