/* TF_TString, the 24-byte element of a string tensor, and inline functions that edit it.
 *
 * The low two bits of the first byte give the kind. The rest of the first field is the length.
 *
 *   small   Up to 22 bytes and a terminator, in the cell itself. All zeros is an empty one.
 *   large   Bytes and a terminator from malloc, which the cell owns.
 *   offset  Bytes at a fixed distance from the cell, which it does not own.
 *   view    Bytes anywhere, which it does not own. It may hold a count on their owner.
 *
 * The functions that allocate call abort() when memory runs out: they have no way to report it.
 */

#ifndef TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_
#define TENSORFLOW_CORE_PLATFORM_CTSTRING_INTERNAL_H_

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Weir supports only little-endian machines."
#endif
#define TF_TSTRING_LITTLE_ENDIAN 1
#define TF_le32toh(x) (x)

/* The kind of a string. */
typedef enum TF_TString_Type {
  TF_TSTR_SMALL = 0,
  TF_TSTR_LARGE = 1,
  TF_TSTR_OFFSET = 2,
  TF_TSTR_VIEW = 3,
  TF_TSTR_TYPE_MASK = 3
} TF_TString_Type;

/* The most bytes that a small string holds. */
enum { TF_TString_SmallCapacity = 22 };

struct TStringOwnerCApi;
/* Adds a view to the count. */
typedef void (*tstring_owner_ref_t)(struct TStringOwnerCApi *self);
/* Takes a view off the count. */
typedef bool (*tstring_owner_unref_t)(struct TStringOwnerCApi *self);
/* Counts the views of some bytes. */
typedef struct TStringOwnerCApi {
  tstring_owner_ref_t ref;
  tstring_owner_unref_t unref;
  void *obj;
} TStringOwnerCApi;

/* A cell of the small kind. */
typedef struct TF_TString_Small {
  uint8_t size;
  char str[TF_TString_SmallCapacity + 1];
} TF_TString_Small;

/* A cell of the large kind. */
typedef struct TF_TString_Large {
  size_t size;
  size_t cap; /* Without the terminator. */
  char *ptr;
} TF_TString_Large;

/* A cell of the offset kind. */
typedef struct TF_TString_Offset {
  uint32_t size;
  uint32_t offset;
  uint32_t count;
} TF_TString_Offset;

/* A cell of the view kind. */
typedef struct TF_TString_View {
  size_t size;
  const char *ptr;
  TStringOwnerCApi *owner_ref;
} TF_TString_View;

/* The bytes of any cell. */
typedef struct TF_TString_Raw {
  uint8_t raw[24];
} TF_TString_Raw;

/* A cell that is not small. */
typedef union TF_TString_Union {
  TF_TString_Large large;
  TF_TString_Offset offset;
  TF_TString_View view;
  TF_TString_Raw raw;
} TF_TString_Union;

/* A string. TF_TString_Init starts one, and TF_TString_Dealloc frees what it owns. */
typedef struct TF_TString {
  union {
    TF_TString_Small smll;
    TF_TString_Large large;
    TF_TString_Offset offset;
    TF_TString_View view;
    TF_TString_Raw raw;
  } u;
} TF_TString;

/* The smaller size. */
static inline size_t TF_min(size_t a, size_t b) { return b < a ? b : a; }
/* The larger size. */
static inline size_t TF_max(size_t a, size_t b) { return b > a ? b : a; }
/* `size`, rounded up to a multiple of 16. */
static inline size_t TF_align16(size_t size) { return (size + 15) / 16 * 16; }

/* The length in a `size` field. */
static inline size_t TF_TString_ToActualSizeT(size_t field) { return field / 4; }

/* The `size` field for a length and a kind. */
static inline size_t TF_TString_ToInternalSizeT(size_t size, TF_TString_Type type) {
  return size * 4 + (size_t)type;
}

/* Makes uninitialized memory an empty string. */
static inline void TF_TString_Init(TF_TString *str) { memset(str, 0, sizeof *str); }

/* The string's kind. */
static inline TF_TString_Type TF_TString_GetType(const TF_TString *str) {
  return (TF_TString_Type)(str->u.raw.raw[0] % 4);
}

/* The string's length in bytes. */
static inline size_t TF_TString_GetSize(const TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return TF_TString_ToActualSizeT(str->u.smll.size);
  if (type == TF_TSTR_OFFSET) return TF_TString_ToActualSizeT(str->u.offset.size);
  return TF_TString_ToActualSizeT(str->u.large.size);
}

/* How many bytes fit without an allocation. 0 if the string does not own its bytes. */
static inline size_t TF_TString_GetCapacity(const TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return TF_TString_SmallCapacity;
  return type == TF_TSTR_LARGE ? str->u.large.cap : 0;
}

/* The string's bytes, which last until it is changed. */
static inline const char *TF_TString_GetDataPointer(const TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_SMALL) return str->u.smll.str;
  if (type == TF_TSTR_OFFSET) return (const char *)((uintptr_t)str + str->u.offset.offset);
  return type == TF_TSTR_LARGE ? str->u.large.ptr : str->u.view.ptr;
}

/* Frees what the string owns and leaves it empty. */
static inline void TF_TString_Dealloc(TF_TString *str) {
  TF_TString_Type type = TF_TString_GetType(str);
  if (type == TF_TSTR_LARGE) free(str->u.large.ptr);
  if (type == TF_TSTR_VIEW && str->u.view.owner_ref) {
    str->u.view.owner_ref->unref(str->u.view.owner_ref);
  }
  TF_TString_Init(str);
}

/* Sets the length of a string that owns enough room, and returns its bytes. */
static inline char *weir_tstring_set_size(TF_TString *str, size_t size) {
  char *bytes;
  if (TF_TString_GetType(str) == TF_TSTR_LARGE) {
    str->u.large.size = TF_TString_ToInternalSizeT(size, TF_TSTR_LARGE);
    bytes = str->u.large.ptr;
  } else {
    size = TF_min(size, TF_TString_SmallCapacity);
    str->u.smll.size = (uint8_t)TF_TString_ToInternalSizeT(size, TF_TSTR_SMALL);
    bytes = str->u.smll.str;
  }
  bytes[size] = '\0';
  return bytes;
}

/* Replaces the string with its own copy of `size` bytes, which may be its present ones, and room
 * for at least `room`. */
static inline void weir_tstring_rehouse(TF_TString *str, const char *bytes, size_t size,
                                        size_t room) {
  TF_TString fresh;
  TF_TString_Init(&fresh);
  if (room <= TF_TString_SmallCapacity) {
    size = TF_min(size, room);
    if (size > 0) memcpy(fresh.u.smll.str, bytes, size);
  } else {
    char *copy = room <= SIZE_MAX / 4 ? (char *)malloc(TF_align16(room + 1)) : NULL;
    if (!copy) abort();
    if (size > 0) memcpy(copy, bytes, size);
    fresh.u.large.size = TF_TSTR_LARGE;
    fresh.u.large.cap = TF_align16(room + 1) - 1;
    fresh.u.large.ptr = copy;
  }
  weir_tstring_set_size(&fresh, size);
  TF_TString_Dealloc(str);
  *str = fresh;
}

/* Makes the string own `new_size` bytes and returns them. Those past the old length are unset. */
static inline char *TF_TString_ResizeUninitialized(TF_TString *str, size_t new_size) {
  size_t size = TF_TString_GetSize(str), capacity = TF_TString_GetCapacity(str);
  bool stays = new_size <= TF_TString_SmallCapacity
                   ? TF_TString_GetType(str) == TF_TSTR_SMALL
                   : new_size <= capacity && (new_size >= size || new_size >= capacity / 2);
  if (!stays) {
    weir_tstring_rehouse(str, TF_TString_GetDataPointer(str), TF_min(size, new_size), new_size);
  }
  return weir_tstring_set_size(str, new_size);
}

/* The same, with the bytes past the old length set to `c`. */
static inline char *TF_TString_Resize(TF_TString *str, size_t new_size, char c) {
  size_t size = TF_TString_GetSize(str);
  char *bytes = TF_TString_ResizeUninitialized(str, new_size);
  if (new_size > size) memset(bytes + size, c, new_size - size);
  return bytes;
}

/* The bytes, copied first if the string does not own them. */
static inline char *TF_TString_GetMutableDataPointer(TF_TString *str) {
  if (TF_TString_GetType(str) == TF_TSTR_LARGE) return str->u.large.ptr;
  return TF_TString_ResizeUninitialized(str, TF_TString_GetSize(str));
}

/* Makes room for `new_cap` bytes, unless so few would fit in a small string. */
static inline void TF_TString_Reserve(TF_TString *str, size_t new_cap) {
  size_t size = TF_TString_GetSize(str);
  if (new_cap > TF_max(TF_TString_GetCapacity(str), TF_TString_SmallCapacity)) {
    weir_tstring_rehouse(str, TF_TString_GetDataPointer(str), size, TF_max(size, new_cap));
  }
}

/* The same, but room at least doubles when it grows. */
static inline void TF_TString_ReserveAmortized(TF_TString *str, size_t new_cap) {
  size_t capacity = TF_TString_GetCapacity(str);
  if (new_cap > capacity) TF_TString_Reserve(str, TF_max(new_cap, 2 * capacity));
}

/* Makes `dst` refer to the bytes, and holds a count on their owner unless that is null. */
static inline void TF_TString_AssignViewWithOwner(TF_TString *dst, const char *src, size_t size,
                                                  TStringOwnerCApi *owner_ref) {
  if (owner_ref) owner_ref->ref(owner_ref);
  TF_TString_Dealloc(dst);
  dst->u.view.size = TF_TString_ToInternalSizeT(size, TF_TSTR_VIEW);
  dst->u.view.ptr = src;
  dst->u.view.owner_ref = owner_ref;
}

/* Makes `dst` refer to the bytes, which must outlive it. */
static inline void TF_TString_AssignView(TF_TString *dst, const char *src, size_t size) {
  TF_TString_AssignViewWithOwner(dst, src, size, NULL);
}

/* Replaces `dst` with a copy of the bytes. */
static inline void TF_TString_Copy(TF_TString *dst, const char *src, size_t size) {
  weir_tstring_rehouse(dst, src, size, size);
}

/* Adds a copy of the bytes, which must not be those of `dst`, to its end. */
static inline void TF_TString_AppendN(TF_TString *dst, const char *src, size_t size) {
  size_t start = TF_TString_GetSize(dst);
  if (size == 0) return;
  TF_TString_ReserveAmortized(dst, start + size);
  memcpy(TF_TString_ResizeUninitialized(dst, start + size) + start, src, size);
}

/* Adds a copy of the bytes of `src` to the end of `dst`. */
static inline void TF_TString_Append(TF_TString *dst, const TF_TString *src) {
  size_t size = TF_TString_GetSize(src);
  if (dst == src && size > 0) {
    char *bytes = TF_TString_ResizeUninitialized(dst, 2 * size);
    memcpy(bytes + size, bytes, size);
  } else {
    TF_TString_AppendN(dst, TF_TString_GetDataPointer(src), size);
  }
}

/* Gives `dst` the value of `src`: a copy of bytes that `src` owns, a view of any others. */
static inline void TF_TString_Assign(TF_TString *dst, const TF_TString *src) {
  TF_TString_Type type = TF_TString_GetType(src);
  const char *bytes = TF_TString_GetDataPointer(src);
  if (dst == src) return;
  if (type == TF_TSTR_SMALL || type == TF_TSTR_LARGE) {
    TF_TString_Copy(dst, bytes, TF_TString_GetSize(src));
  } else {
    TStringOwnerCApi *owner = type == TF_TSTR_VIEW ? src->u.view.owner_ref : NULL;
    TF_TString_AssignViewWithOwner(dst, bytes, TF_TString_GetSize(src), owner);
  }
}

/* The same, except that a large `src` hands over its bytes and is left empty. */
static inline void TF_TString_Move(TF_TString *dst, TF_TString *src) {
  if (dst != src && TF_TString_GetType(src) == TF_TSTR_LARGE) {
    TF_TString_Dealloc(dst);
    *dst = *src;
    TF_TString_Init(src);
  } else {
    TF_TString_Assign(dst, src);
  }
}

#endif
