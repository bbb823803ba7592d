/* Macros that the other headers, and plugins, rely on. */

#ifndef TENSORFLOW_C_C_API_MACROS_H_
#define TENSORFLOW_C_C_API_MACROS_H_

#include <stddef.h>

/* Marks a function that the library exports. Define TF_CAPI_WEAK to link without the library. */
#if defined(SWIG) || !defined(__GNUC__)
#define TF_CAPI_EXPORT
#elif defined(TF_CAPI_WEAK)
#define TF_CAPI_EXPORT __attribute__((visibility("default"), weak))
#else
#define TF_CAPI_EXPORT __attribute__((visibility("default")))
#endif

#ifndef TF_Bool
#define TF_Bool unsigned char
#endif

/* The size of a struct up to the end of one member. It tells versions of the struct apart. */
#ifndef TF_OFFSET_OF_END
#define TF_OFFSET_OF_END(type, member) (offsetof(type, member) + sizeof(((type *)0)->member))
#endif

#endif
