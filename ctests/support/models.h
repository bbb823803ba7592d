/* Models that are called by their keys. */

#ifndef WEIR_CTESTS_MODELS_H_
#define WEIR_CTESTS_MODELS_H_

#include "weir/model.h"
/* Last, because it defines `status`. */
#include "support.h"

#define KEYED "fixtures/models/keyed"

/* With one thread. */
static inline WEIR_Model *open_model(const char *folder) {
  WEIR_Model *model;
  OK(model = WEIR_LoadModel(folder, 1, status));
  return model;
}

#endif
