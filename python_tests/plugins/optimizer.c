/* A graph optimizer that calls what a test puts into `optimize`. FAULT spoils its registration. */

#include "tensorflow/c/experimental/grappler/grappler.h"

void (*optimize)(void *, const TF_Buffer *, const TF_GrapplerItem *, TF_Buffer *, TF_Status *);
int states;

static void *create(void) {
  states++;
  return &states;
}

static void destroy(void *state) { --*(int *)state; }

static void run(void *state, const TF_Buffer *graph, const TF_GrapplerItem *item, TF_Buffer *result,
                TF_Status *status) {
  optimize(state, graph, item, result, status);
}

void TF_InitGraph(TP_OptimizerRegistrationParams *params, TF_Status *status) {
  (void)status;
  params->struct_size = TP_OPTIMIZER_REGISTRATION_PARAMS_STRUCT_SIZE;
  params->optimizer_configs->struct_size = TP_OPTIMIZER_CONFIGS_STRUCT_SIZE;
  params->optimizer_configs->remapping = TF_TriState_Off;
  params->optimizer->struct_size = TP_OPTIMIZER_STRUCT_SIZE;
  params->device_type = "CPU";
  params->optimizer->create_func = create;
  params->optimizer->optimize_func = run;
  params->optimizer->destroy_func = destroy;
#ifdef FAULT
  params->FAULT = 0;
#endif
}
