/* Counts what the whole process allocates, by taking the place of the C library's functions. Only
 * one file of a program may include it. Under Valgrind, which takes their place in turn, and under
 * ThreadSanitizer, the counts stay zero. */

#ifndef WEIR_CTESTS_HEAP_H_
#define WEIR_CTESTS_HEAP_H_

#include <errno.h>
#include <malloc.h>

extern void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
extern void *__libc_memalign(size_t, size_t), __libc_free(void *);

/* Those of the calling thread. */
static __thread long allocator_calls __attribute__((unused));
static long allocated_bytes;

/* Unlike `mallinfo`, it leaves out the freed blocks that each thread keeps. */
static inline long heap_in_use(void) { return __atomic_load_n(&allocated_bytes, __ATOMIC_RELAXED); }

#ifndef __SANITIZE_THREAD__
static void *counted(void *block, long freed_bytes) {
  allocator_calls++;
  __atomic_fetch_add(&allocated_bytes, (long)malloc_usable_size(block) - freed_bytes,
                     __ATOMIC_RELAXED);
  return block;
}

void *malloc(size_t size) { return counted(__libc_malloc(size), 0); }
void *calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size), 0); }
void *aligned_alloc(size_t alignment, size_t size) {
  return counted(__libc_memalign(alignment, size), 0);
}

int posix_memalign(void **block, size_t alignment, size_t size) {
  return (*block = aligned_alloc(alignment, size)) ? 0 : ENOMEM;
}

void *realloc(void *block, size_t size) {
  long before = (long)malloc_usable_size(block);
  void *moved = __libc_realloc(block, size);
  return counted(moved, moved || size == 0 ? before : 0);
}

void free(void *block) {
  counted(NULL, (long)malloc_usable_size(block));
  __libc_free(block);
}
#endif

#endif
