/* Times building, exporting and importing large graphs, and a run that computes next to nothing.
 * Build it against each library to compare them. Each figure is the least of several tries. */

#include <math.h>
#include <time.h>

#include "support.h"

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

/* Lowers `least` to the time since `*start`, and starts the next lap. */
static void lap(double *start, double *least) {
  *least = fmin(*least, milliseconds() - *start);
  *start = milliseconds();
}

/* In a chain each node reads the one before. In a wide graph all read the first. */
static void time_graph(int is_wide, int nodes) {
  double build = INFINITY, export = INFINITY, import = INFINITY;
  TF_ImportGraphDefOptions *options = TF_NewImportGraphDefOptions();
  for (int try = 0; try < 5; try++) {
    double start = milliseconds();
    TF_Graph *built = TF_NewGraph(), *imported = TF_NewGraph();
    TF_Output x = shaped_placeholder(built, "x", TF_FLOAT, (int64_t[]){4}, 1), last = x;
    for (int node = 1; node < nodes; node++) {
      char name[16];
      snprintf(name, sizeof name, "n%d", node);
      last = binary(built, "AddV2", name, is_wide ? x : last, x);
    }
    lap(&start, &build);
    TF_Buffer *def = graph_def(built);
    lap(&start, &export);
    OK(TF_GraphImportGraphDef(imported, def, options, status));
    lap(&start, &import);
    TF_DeleteBuffer(def);
    TF_DeleteGraph(built);
    TF_DeleteGraph(imported);
  }
  TF_DeleteImportGraphDefOptions(options);
  printf("%-5s %6d nodes: build %6.1f ms, export %6.1f ms, import %6.1f ms\n",
         is_wide ? "wide" : "chain", nodes, build, export, import);
}

static void time_run(void) {
  enum { RUNS = 1000 };
  Model model = {TF_NewGraph(), NULL};
  TF_Output x = shaped_placeholder(model.graph, "x", TF_FLOAT, (int64_t[]){1, 3}, 2);
  TF_Output y = unary(model.graph, "Neg", "y", x);
  model.session = new_session(model.graph);
  TF_Tensor *input = linear_input(1), *output;
  TF_Status *own = status;
  double least = INFINITY, start = milliseconds();
  for (int try = 0; try < 100; try++) {
    for (int run = 0; run < RUNS; run++) {
      TF_SessionRun(model.session, NULL, &x, &input, 1, &y, &output, 1, NULL, 0, NULL, own);
      CHECK(output);
      TF_DeleteTensor(output);
    }
    lap(&start, &least);
  }
  printf("one Neg of three floats: %.0f ns a run\n", least * 1e6 / RUNS);
  TF_DeleteTensor(input);
  unload(model);
}

int main(void) {
  time_run();
  for (int is_wide = 0; is_wide <= 1; is_wide++) {
    time_graph(is_wide, 10000);
    time_graph(is_wide, 100000);
  }
}
