/* Many threads load, run, cancel, close and reload. Answers stay right, and memory flat.
 *
 * With an argument, it goes on for that many minutes. */

#include <math.h>
#include <time.h>

#include "heap.h"
#include "weir/log.h"
#include "weir/model.h"
/* Last, because it defines `status`. */
#include "eager.h"

enum { THREADS = 16, TASKS_PER_LAP = 20, FEW_LAPS = 3 };
enum { MOST_ROWS = 64, MOST_SIDE = 96, DIGITS = 32, PIXELS = 64 };
/* A model keeps buffers for as many runs as have ever met in it, which is a matter of chance. */
enum { HEAP_SLACK = 6 << 20, RESIDENT_SLACK = 24 << 20 };
/* With the models and the threads gone, only the C library's own caches vary. */
enum { LEFTOVER_SLACK = 128 << 10 };

static WEIR_Model *vocabulary, *keyed, *digits;
static Model endless;
static TFE_Context *context;
static struct {
  int label;
  float pixels[PIXELS];
} examples[DIGITS];

/* One thread at a time closes this model under the others' runs, and loads it anew. */
static Model reloaded;
static int is_closing;
static pthread_rwlock_t reloaded_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static pthread_barrier_t lap_mark;
static int should_stop;
static long tasks_done;
static __thread unsigned seed;

static int below(int end) { return rand_r(&seed) % end; }

/* Small integers, so that every sum is exact. */
static TF_Tensor *random_floats(int rank, int64_t rows, int64_t columns) {
  TF_Tensor *tensor =
      TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, columns}, rank, rows * columns * sizeof(float));
  float *elements = TF_TensorData(tensor);
  for (int i = 0; i < rows * columns; i++) elements[i] = (float)(below(17) - 8);
  return tensor;
}

static WEIR_Model *open_model(const char *folder) {
  WEIR_Model *model;
  OK(model = WEIR_LoadModel(folder, 1 + below(2), status));
  return model;
}

static TF_Tensor *run(WEIR_Model *model, const char *signature, TF_Tensor *x, const char *output) {
  TF_Tensor *y;
  OK(WEIR_ModelRun(model, signature, NULL, &x, 1, &output, &y, 1, status));
  return y;
}

/* Frees both tensors. fixtures/models/README.md has the weights. */
static void check_product(TF_Tensor *input, TF_Tensor *output, int has_bias) {
  CHECK(TF_Dim(output, 0) == TF_Dim(input, 0) && TF_Dim(output, 1) == 2);
  const float *x = TF_TensorData(input), *y = TF_TensorData(output);
  for (int row = 0; row < TF_Dim(input, 0); row++, x += 3, y += 2) {
    CHECK(y[0] == x[0] + x[1] / 2 - 3 * x[2] + 10 * has_bias);
    CHECK(y[1] == -2 * x[0] + 4 * x[1] + x[2] / 4 + 20 * has_bias);
  }
  TF_DeleteTensor(input);
  TF_DeleteTensor(output);
}

static void load_run_and_delete(void) {
  const char *names[] = {"linear", "linear_text", "sharded", "stateless", "legacy", "legacy_text"};
  char folder[64];
  sprintf(folder, "fixtures/models/%s", names[below(COUNT(names))]);
  WEIR_Model *model = open_model(folder);
  for (int i = 0; i < 3; i++) {
    TF_Tensor *x = random_floats(2, below(MOST_ROWS * MOST_ROWS), 3);
    check_product(x, run(model, NULL, x, "y"), !strstr(folder, "legacy"));
  }
  WEIR_DeleteModel(model);
}

static void run_what_may_be_closed(void) {
  pthread_rwlock_rdlock(&reloaded_lock);
  for (int i = 0; i < 20; i++) {
    TF_Tensor *x = random_floats(2, below(MOST_ROWS), 3), *y = run_linear(reloaded, x);
    if (y) {
      check_product(x, y, 1);
    } else {
      EXPECT(TF_CANCELLED, CHECK(__atomic_load_n(&is_closing, __ATOMIC_SEQ_CST)));
      TF_DeleteTensor(x);
    }
  }
  pthread_rwlock_unlock(&reloaded_lock);
}

static void close_and_reload(void) {
  if (__atomic_exchange_n(&is_closing, 1, __ATOMIC_SEQ_CST)) return;
  OK(TF_CloseSession(reloaded.session, status));
  Model fresh = load(LINEAR);
  pthread_rwlock_wrlock(&reloaded_lock);
  unload(reloaded);
  reloaded = fresh;
  __atomic_store_n(&is_closing, 0, __ATOMIC_SEQ_CST);
  pthread_rwlock_unlock(&reloaded_lock);
}

static void look_up_words(void) {
  const char *words[] = {"weir", "dam", "lock", "a word that is too long to lie within its cell"};
  int64_t count = 1 + below(MOST_ROWS), ids[MOST_ROWS];
  TF_Tensor *x = TF_AllocateTensor(TF_STRING, &count, 1, count * sizeof(TF_TString));
  for (int i = 0; i < count; i++) {
    const char *word = words[ids[i] = below(COUNT(words))];
    TF_StringCopy((TF_TString *)TF_TensorData(x) + i, word, strlen(word));
  }
  TF_Tensor *y = run(vocabulary, NULL, x, "ids");
  CHECK(TF_Dim(y, 0) == count && !memcmp(TF_TensorData(y), ids, count * sizeof *ids));
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
}

/* Each row becomes its sorted values plus its running sums. */
static void run_a_loop(void) {
  TF_Tensor *input = random_floats(2, 1 + below(MOST_ROWS), 3),
            *output = run(keyed, "loop", input, "y");
  const float *x = TF_TensorData(input), *y = TF_TensorData(output);
  CHECK(TF_TensorByteSize(output) == TF_TensorByteSize(input));
  for (int row = 0; row < TF_Dim(input, 0); row++, x += 3, y += 3) {
    float least = fminf(fminf(x[0], x[1]), x[2]), most = fmaxf(fmaxf(x[0], x[1]), x[2]);
    float sum = x[0] + x[1] + x[2], middle = sum - least - most;
    CHECK(y[0] == least + x[0] && y[1] == middle + x[0] + x[1] && y[2] == most + sum);
  }
  TF_DeleteTensor(input);
  TF_DeleteTensor(output);
}

static void prepare_a_call(void) {
  const char *key = "x";
  TF_Tensor *input = random_floats(1, 1 + below(MOST_ROWS), 1);
  float y[MOST_ROWS], *x = TF_TensorData(input);
  WEIR_Buffer from = {x, TF_TensorByteSize(input)}, to = {y, sizeof y};
  WEIR_PreparedCall *call;
  OK(call = WEIR_PrepareCall(keyed, "shifted", &key, &input, 1, NULL, 1, status));
  OK(WEIR_RunPreparedCall(call, &from, 1, &to, 1, status));
  for (int i = 0; i < TF_Dim(input, 0); i++) CHECK(y[i] == x[i] + 0.5f);
  WEIR_DeletePreparedCall(call);
  TF_DeleteTensor(input);
}

/* TensorFlow gives each of the examples its label. */
static void classify_digits(void) {
  WEIR_Model *model = below(4) ? digits : open_model("examples/digits/model");
  int count = 1 + below(8), chosen[8];
  TF_Tensor *x =
      TF_AllocateTensor(TF_FLOAT, (int64_t[]){count, 8, 8, 1}, 4, count * sizeof examples->pixels);
  for (int i = 0; i < count; i++) {
    chosen[i] = below(DIGITS);
    memcpy((float *)TF_TensorData(x) + i * PIXELS, examples[chosen[i]].pixels,
           sizeof examples->pixels);
  }
  TF_Tensor *y = run(model, NULL, x, "output_0");
  const float *chances = TF_TensorData(y);
  for (int i = 0; i < count; i++) CHECK(chances[10 * i + examples[chosen[i]].label] > 0.5f);
  TF_DeleteTensor(x);
  TF_DeleteTensor(y);
  if (model != digits) WEIR_DeleteModel(model);
}

static Model endless_model(void) {
  TF_Graph *graph = TF_NewGraph();
  unary(graph, "Identity", "never", endless_loop(graph, placeholder(graph, "x")));
  return (Model){graph, new_session(graph)};
}

static void run_endless(Model model, const TF_Buffer *options) {
  TF_Output x = named(model.graph, "x"), never = named(model.graph, "never");
  TF_Tensor *value = int_scalar(below(100)), *result;
  TF_SessionRun(model.session, options, &x, &value, 1, &never, &result, 1, NULL, 0, NULL, status);
  TF_DeleteTensor(value);
}

static void time_out(void) {
  /* timeout_in_ms: 1 */
  EXPECT(TF_DEADLINE_EXCEEDED, run_endless(endless, &(TF_Buffer){BYTES("\x10\x01"), NULL}));
}

/* The run mostly has begun by then, and the outcome is the same if it has not. */
static void *close_soon(void *session) {
  usleep(200);
  OK(TF_CloseSession(session, status));
  return NULL;
}

static void close_under_a_run(void) {
  Model model = endless_model();
  pthread_t closer;
  CHECK(pthread_create(&closer, NULL, close_soon, model.session) == 0);
  EXPECT(TF_CANCELLED, run_endless(model, NULL));
  CHECK(pthread_join(closer, NULL) == 0);
  unload(model);
}

static void multiply_in(TFE_Context *context) {
  int rows = below(MOST_SIDE), depth = 1 + below(MOST_SIDE), columns = 1 + below(MOST_SIDE);
  TF_Tensor *left = random_floats(2, rows, depth), *right = random_floats(2, depth, columns);
  const float *a = TF_TensorData(left), *b = TF_TensorData(right);
  float expected[MOST_SIDE * MOST_SIDE] = {0};
  for (int i = 0; i < rows * columns; i++) {
    for (int k = 0; k < depth; k++)
      expected[i] += a[i / columns * depth + k] * b[k * columns + i % columns];
  }
  Handle product = RUN(OP(context, "MatMul", handle_of(left), handle_of(right)));
  /* Adding zero makes any negative zero positive. */
  Handle result = RUN(OP(context, "AddV2", product, float_handle(0)));
  CHECK(holds_bytes(result, expected, rows * columns * sizeof(float)));
  CHECK(read_variable(context, new_variable(context, NULL, (float)rows)) == (float)rows);
  drop_all();
}

static void multiply_eagerly(void) { multiply_in(context); }

static void cancel_eagerly(void) {
  TFE_Context *own = new_context(1, ASYNC);
  multiply_in(own);
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  TFE_Op *op = gate_op(own, new_gate(own));
  OK(TFE_OpSetCancellationManager(op, manager, status));
  Handle never = RUN(op);
  usleep(below(200));
  TFE_CancellationManagerStartCancel(manager);
  EXPECT(TF_CANCELLED, TFE_TensorHandleResolve(never, status));
  drop_all();
  TFE_DeleteContext(own);
  TFE_DeleteCancellationManager(manager);
}

static void *work(void *number) {
  void (*const tasks[])(void) = {
      load_run_and_delete, run_what_may_be_closed, close_and_reload, look_up_words,
      run_a_loop,          prepare_a_call,         classify_digits,  time_out,
      close_under_a_run,   multiply_eagerly,       cancel_eagerly,
  };
  seed = (unsigned)((size_t)number + tasks_done);
  for (;;) {
    pthread_barrier_wait(&lap_mark);
    if (should_stop) return NULL;
    for (int i = 0; i < TASKS_PER_LAP; i++) tasks[below(COUNT(tasks))]();
    pthread_barrier_wait(&lap_mark);
  }
}

static void run_laps(int seconds) {
  time_t end = time(NULL) + seconds;
  for (int lap = 0; lap < FEW_LAPS || time(NULL) < end;
       lap++, tasks_done += THREADS * TASKS_PER_LAP) {
    pthread_barrier_wait(&lap_mark);
    pthread_barrier_wait(&lap_mark);
  }
}

typedef struct Usage {
  long heap, resident;
  int descriptors;
} Usage;

static Usage report(void) {
  /* The buffers of deleted handles pile up slowly, to a limit of their own. */
  long with_caches = heap_in_use();
  TFE_ContextClearCaches(context);
  malloc_trim(0);
  Usage usage = {heap_in_use(), resident_bytes(), count_descriptors()};
  printf("%ld tasks: heap %ld KB, eager caches %ld KB, resident %ld KB\n", tasks_done,
         usage.heap >> 10, (with_caches - usage.heap) >> 10, usage.resident >> 10);
  fflush(stdout);
  return usage;
}

static void check_flat(int minutes) {
  int seconds = minutes > 0 ? 30 : 0;
  run_laps(seconds);
  Usage warm = report();
  for (int half = 1; half == 1 || half < 2 * minutes; half++) {
    run_laps(seconds);
    Usage now = report();
    CHECK(now.heap < warm.heap + HEAP_SLACK && now.resident < warm.resident + RESIDENT_SLACK);
    CHECK(now.descriptors == warm.descriptors);
  }
}

static void fail_on_a_bug(WEIR_LogLevel level, const char *message, void *unused) {
  (void)unused;
  check(level < WEIR_LOG_ERROR, message, __FILE__, __LINE__);
}

static void read_examples(void) {
  FILE *file = fopen("examples/digits/held_out.txt", "r");
  for (int i = 0; i < DIGITS; i++) {
    CHECK(file && fscanf(file, "%d", &examples[i].label) == 1);
    for (int k = 0; k < PIXELS; k++) CHECK(fscanf(file, "%f", &examples[i].pixels[k]) == 1);
  }
  fclose(file);
}

/* Gives the bytes that are in use once all is deleted. */
static long soak(int minutes) {
  should_stop = 0;
  vocabulary = open_model("fixtures/models/vocabulary");
  keyed = open_model("fixtures/models/keyed");
  OK(digits = WEIR_LoadModel("examples/digits/model", 2, status));
  reloaded = load(LINEAR);
  endless = endless_model();
  context = new_context(1, SYNC);

  pthread_t threads[THREADS];
  for (size_t i = 0; i < THREADS; i++)
    CHECK(pthread_create(&threads[i], NULL, work, (void *)i) == 0);
  check_flat(minutes);
  should_stop = 1;
  pthread_barrier_wait(&lap_mark);
  for (int i = 0; i < THREADS; i++) CHECK(pthread_join(threads[i], NULL) == 0);

  TFE_DeleteContext(context);
  unload(endless);
  unload(reloaded);
  WEIR_DeleteModel(digits);
  WEIR_DeleteModel(keyed);
  WEIR_DeleteModel(vocabulary);
  CHECK(threads_end());
  return heap_in_use();
}

int main(int argc, char **argv) {
  WEIR_SetLogCallback(fail_on_a_bug, NULL);
  read_examples();
  CHECK(pthread_barrier_init(&lap_mark, NULL, THREADS + 1) == 0);
  long kept_for_good = soak(0), left_over = soak(argc > 1 ? atoi(argv[1]) : 0) - kept_for_good;
  printf("%ld bytes are left over\n", left_over);
  CHECK(left_over < LEFTOVER_SLACK);
}
