/* Runs and times a model through TensorFlow's C API.
 *
 * It is linked once, against real TensorFlow, and LD_LIBRARY_PATH chooses the library that it gets.
 *
 *   runner MODEL INTRA_OP_THREADS INTER_OP_THREADS REQUEST_FILE RUNS    prints the median time
 *   runner MODEL INTRA_OP_THREADS INTER_OP_THREADS                      obeys its standard input
 *
 * MODEL is a SavedModel's folder, or a GraphDef in a file whose name ends in ".pb". For a GraphDef,
 * TensorFlow's graph optimizers are off: that is its quickest way to plan, and it leaves every op.
 *
 * It starts by printing the library's version. Commands, on the input or in a request file, are:
 *
 *   request        Forget the feeds and fetches.
 *   feed NAME TENSOR
 *   fetch NAME
 *   answer         Run once, and write a TENSOR for each fetch.
 *   time RUNS      Write the nanoseconds of each run, on one line.
 *   renew RUNS     The same, but each run first deletes the session and makes one. For a GraphDef.
 *   share CALLERS RUNS
 *                  Write the nanoseconds in all, for that many threads to do RUNS runs each.
 *
 * A TENSOR is the line "DTYPE RANK DIMENSION... SIZE", then SIZE bytes. Each string ends in a NUL.
 */
#include "measure.h"

#include <inttypes.h>
#include <pthread.h>
#include <string.h>

#include "tensorflow/c/c_api.h"

enum { MAX_TENSORS = 16, MAX_RANK = 8, MAX_CALLERS = 64 };

/* The graph_options field of a ConfigProto, with opt_level L0 and disable_meta_optimizer. */
static const char NO_OPTIMIZERS[] =
    "\x52\x12\x1a\x0b\x18\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x52\x03\x98\x01\x01";

typedef struct {
  TF_Status *status;
  TF_Graph *graph;
  TF_SessionOptions *options;
  TF_Session *session;
  TF_Output feeds[MAX_TENSORS], fetches[MAX_TENSORS];
  TF_Tensor *inputs[MAX_TENSORS], *outputs[MAX_TENSORS];
  int feed_count, fetch_count;
} Runner;

static void check(TF_Status *status) {
  if (TF_GetCode(status) != TF_OK) require(0, TF_Message(status));
}

/* Appends an integer field to a protobuf message, and returns the message's new end. */
static uint8_t *put_field(uint8_t *end, int number, int64_t value) {
  uint64_t bits = (uint64_t)value;
  *end++ = (uint8_t)(number << 3);
  for (; bits >= 0x80; bits >>= 7) *end++ = (uint8_t)(bits | 0x80);
  *end++ = (uint8_t)bits;
  return end;
}

static void import(Runner *runner, const char *path) {
  FILE *file = fopen(path, "rb");
  require(file != NULL && fseek(file, 0, SEEK_END) == 0, "cannot open the GraphDef");
  size_t size = (size_t)ftell(file);
  void *bytes = malloc(size);
  rewind(file);
  require(bytes != NULL && fread(bytes, 1, size, file) == size, "cannot read the GraphDef");
  fclose(file);

  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  TF_GraphImportGraphDef(runner->graph, &(TF_Buffer){bytes, size, NULL}, options, runner->status);
  check(runner->status);
  TF_DeleteImportGraphDefOptions(options);
  free(bytes);
}

static void load(Runner *runner, const char *model, int intra_op_threads, int inter_op_threads) {
  const char *suffix = strrchr(model, '.'), *tag = "serve";
  int is_graph_def = suffix != NULL && strcmp(suffix, ".pb") == 0;
  uint8_t config[64]; /* A ConfigProto, where the thread counts are fields 2 and 5. */
  uint8_t *end = put_field(put_field(config, 2, intra_op_threads), 5, inter_op_threads);
  if (is_graph_def) {
    memcpy(end, NO_OPTIMIZERS, sizeof NO_OPTIMIZERS - 1);
    end += sizeof NO_OPTIMIZERS - 1;
  }

  runner->status = TF_NewStatus();
  runner->graph = TF_NewGraph();
  runner->options = TF_NewSessionOptions();
  TF_SetConfig(runner->options, config, (size_t)(end - config), runner->status);
  check(runner->status);
  if (is_graph_def) {
    import(runner, model);
    runner->session = TF_NewSession(runner->graph, runner->options, runner->status);
  } else {
    runner->session = TF_LoadSessionFromSavedModel(runner->options, NULL, model, &tag, 1,
                                                   runner->graph, NULL, runner->status);
  }
  check(runner->status);
}

static void renew_session(Runner *runner) {
  TF_CloseSession(runner->session, runner->status);
  check(runner->status);
  TF_DeleteSession(runner->session, runner->status);
  check(runner->status);
  runner->session = TF_NewSession(runner->graph, runner->options, runner->status);
  check(runner->status);
}

static void delete_tensors(TF_Tensor **tensors, int count) {
  for (int i = 0; i < count; i++) TF_DeleteTensor(tensors[i]);
}

static void unload(Runner *runner) {
  delete_tensors(runner->inputs, runner->feed_count);
  TF_DeleteSession(runner->session, runner->status);
  check(runner->status);
  TF_DeleteSessionOptions(runner->options);
  TF_DeleteGraph(runner->graph);
  TF_DeleteStatus(runner->status);
}

static int64_t read_count(FILE *in) {
  int64_t count;
  require(fscanf(in, "%" SCNd64, &count) == 1 && count >= 0, "expected a number");
  return count;
}

static TF_Output read_name(FILE *in, TF_Graph *graph) {
  char name[256];
  TF_Output output;
  require(fscanf(in, " %255[^:]:%d", name, &output.index) == 2, "expected NODE:INDEX");
  output.oper = TF_GraphOperationByName(graph, name);
  require(output.oper != NULL, "the request names a node that the model lacks");
  return output;
}

static void read_strings(FILE *in, TF_TString *cells, int64_t count) {
  char *text = NULL;
  size_t capacity = 0;
  for (int64_t i = 0; i < count; i++) {
    ssize_t size = getdelim(&text, &capacity, '\0', in);
    require(size > 0, "a string is missing");
    TF_StringInit(&cells[i]);
    TF_StringCopy(&cells[i], text, (size_t)size - 1);
  }
  free(text);
}

static TF_Tensor *read_tensor(FILE *in) {
  TF_DataType dtype = (TF_DataType)read_count(in);
  int64_t rank = read_count(in), dimensions[MAX_RANK], count = 1;
  require(rank <= MAX_RANK, "a tensor has too many dimensions");
  for (int i = 0; i < rank; i++) count *= dimensions[i] = read_count(in);
  size_t size = (size_t)read_count(in);
  require(fgetc(in) == '\n', "expected the end of the line");

  if (dtype == TF_STRING) size = (size_t)count * sizeof(TF_TString);
  TF_Tensor *tensor = TF_AllocateTensor(dtype, dimensions, (int)rank, size);
  require(tensor != NULL, "cannot allocate a tensor");
  if (dtype == TF_STRING) {
    read_strings(in, TF_TensorData(tensor), count);
  } else {
    require(fread(TF_TensorData(tensor), 1, size, in) == size, "a tensor is cut short");
  }
  return tensor;
}

static void write_tensor(const TF_Tensor *tensor) {
  printf("%d %d", (int)TF_TensorType(tensor), TF_NumDims(tensor));
  for (int i = 0; i < TF_NumDims(tensor); i++) printf(" %" PRId64, TF_Dim(tensor, i));
  printf(" %zu\n", TF_TensorByteSize(tensor));
  fwrite(TF_TensorData(tensor), 1, TF_TensorByteSize(tensor), stdout);
}

static void run(Runner *runner) {
  TF_SessionRun(runner->session, NULL, runner->feeds, runner->inputs, runner->feed_count,
                runner->fetches, runner->outputs, runner->fetch_count, NULL, 0, NULL,
                runner->status);
  check(runner->status);
}

/* Returns the time of each run, freeing its outputs included. The caller frees the array. */
static int64_t *time_runs(Runner *runner, int64_t runs, int renews) {
  require(runs > 0, "the number of runs must be positive");
  int64_t *times = calloc((size_t)runs, sizeof *times);
  require(times != NULL, "too many runs");
  for (int64_t i = 0; i < runs; i++) {
    int64_t start = nanoseconds();
    if (renews) renew_session(runner);
    run(runner);
    delete_tensors(runner->outputs, runner->fetch_count);
    times[i] = nanoseconds() - start;
  }
  return times;
}

typedef struct {
  const Runner *shared;
  int64_t runs;
} Calls;

static void *make_calls(void *argument) {
  const Calls *calls = argument;
  Runner own = *calls->shared; /* The same session and inputs, but its own status and outputs. */
  own.status = TF_NewStatus();
  for (int64_t i = 0; i < calls->runs; i++) {
    run(&own);
    delete_tensors(own.outputs, own.fetch_count);
  }
  TF_DeleteStatus(own.status);
  return NULL;
}

/* Returns the time until every caller has made its calls. This thread is the first of them. */
static int64_t time_callers(int64_t callers, Calls calls) {
  require(callers > 0 && callers <= MAX_CALLERS, "the number of callers is out of range");
  pthread_t threads[MAX_CALLERS];
  int64_t start = nanoseconds();
  for (int i = 1; i < callers; i++) {
    require(pthread_create(&threads[i], NULL, make_calls, &calls) == 0, "cannot start a thread");
  }
  make_calls(&calls);
  for (int i = 1; i < callers; i++) pthread_join(threads[i], NULL);
  return nanoseconds() - start;
}

static void obey(Runner *runner, FILE *in) {
  char command[16];
  while (fflush(stdout) == 0 && fscanf(in, "%15s", command) == 1) {
    if (strcmp(command, "request") == 0) {
      delete_tensors(runner->inputs, runner->feed_count);
      runner->feed_count = runner->fetch_count = 0;
    } else if (strcmp(command, "feed") == 0) {
      require(runner->feed_count < MAX_TENSORS, "too many feeds");
      runner->feeds[runner->feed_count] = read_name(in, runner->graph);
      runner->inputs[runner->feed_count++] = read_tensor(in);
    } else if (strcmp(command, "fetch") == 0) {
      require(runner->fetch_count < MAX_TENSORS, "too many fetches");
      runner->fetches[runner->fetch_count++] = read_name(in, runner->graph);
    } else if (strcmp(command, "answer") == 0) {
      run(runner);
      for (int i = 0; i < runner->fetch_count; i++) write_tensor(runner->outputs[i]);
      delete_tensors(runner->outputs, runner->fetch_count);
    } else if (strcmp(command, "share") == 0) {
      int64_t callers = read_count(in);
      printf("%" PRId64 "\n", time_callers(callers, (Calls){runner, read_count(in)}));
    } else {
      int renews = strcmp(command, "renew") == 0;
      require(renews || strcmp(command, "time") == 0, "unknown command");
      int64_t runs = read_count(in), *times = time_runs(runner, runs, renews);
      for (int64_t i = 0; i < runs; i++) printf("%" PRId64 " ", times[i]);
      putchar('\n');
      free(times);
    }
  }
}

static int ascending(const void *left, const void *right) {
  int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
  return (a > b) - (a < b);
}

static void profile(Runner *runner, const char *request_file, int64_t runs) {
  FILE *request = fopen(request_file, "rb");
  require(request != NULL, "cannot open the request file");
  obey(runner, request);
  fclose(request);

  int64_t *first = time_runs(runner, 1, 0), *times = time_runs(runner, runs, 0);
  qsort(times, (size_t)runs, sizeof *times, ascending);
  printf("first run %.4f ms, then median %.4f ms, fastest %.4f ms\n", (double)*first / 1e6,
         (double)times[runs / 2] / 1e6, (double)times[0] / 1e6);
  free(first);
  free(times);
}

int main(int argc, char **argv) {
  require(argc == 4 || argc == 6,
          "usage: runner MODEL INTRA_OP_THREADS INTER_OP_THREADS [REQUEST_FILE RUNS]");
  Runner runner = {0};
  load(&runner, argv[1], atoi(argv[2]), atoi(argv[3]));
  puts(TF_Version());
  if (argc == 6) {
    profile(&runner, argv[4], atoll(argv[5]));
  } else {
    obey(&runner, stdin);
  }
  unload(&runner);
  return EXIT_SUCCESS;
}
