/* Another path at which programs look for TF_TString. */

#ifndef TENSORFLOW_TSL_PLATFORM_CTSTRING_H_
#define TENSORFLOW_TSL_PLATFORM_CTSTRING_H_

#include "tensorflow/core/platform/ctstring.h"

#endif
