/* Preloaded in front of the C library, to make chosen allocations and file operations fail. */

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum Fault { NONE, MEMORY, FILES, DEATH };
/* Smaller blocks are bookkeeping. */
enum { TENSOR_BYTES = 200 << 10 };

static _Atomic enum Fault armed;
static atomic_int seen;
static int first, last;

/* Operations `from` to `to` of this kind fail, counted from 0. */
void faults_arm(enum Fault fault, int from, int to) {
  seen = 0;
  first = from;
  last = to;
  armed = fault;
}

/* Says whether any has failed. */
int faults_disarm(void) {
  armed = NONE;
  return seen > first;
}

static int is_due(int error) {
  int number = seen++;
  if (number < first || number > last) return 0;
  if (armed == DEATH) raise(SIGKILL);
  errno = error;
  return 1;
}

static int lacks(size_t bytes) {
  return armed == MEMORY && bytes >= TENSOR_BYTES && is_due(ENOMEM);
}

/* Finding these by name would allocate. */
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

void *malloc(size_t size) { return lacks(size) ? NULL : __libc_malloc(size); }
void *calloc(size_t n, size_t size) { return lacks(n * size) ? NULL : __libc_calloc(n, size); }
void *realloc(void *old, size_t size) { return lacks(size) ? NULL : __libc_realloc(old, size); }

#define FILE_CALL(failure, name, ...)      \
  (armed >= FILES && is_due(EIO) ? failure \
                                 : ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__))

int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return FILE_CALL(-1, open64, path, flags, mode);
}
int statx(int folder, const char *path, int flags, unsigned mask, struct statx *found) {
  return FILE_CALL(-1, statx, folder, path, flags, mask, found);
}
ssize_t pread64(int file, void *bytes, size_t count, off64_t offset) {
  return FILE_CALL(-1, pread64, file, bytes, count, offset);
}
/* Only half is written at a time, so that faults also come in the middle of the data. */
ssize_t write(int file, const void *bytes, size_t count) {
  return FILE_CALL(-1, write, file, bytes, armed >= FILES && count > 4096 ? count / 2 : count);
}
int linkat(int from_folder, const char *from, int to_folder, const char *to, int flags) {
  return FILE_CALL(-1, linkat, from_folder, from, to_folder, to, flags);
}
int fsync(int file) { return FILE_CALL(-1, fsync, file); }
int rename(const char *from, const char *to) { return FILE_CALL(-1, rename, from, to); }
int unlink(const char *path) { return FILE_CALL(-1, unlink, path); }
int mkdir(const char *path, mode_t mode) { return FILE_CALL(-1, mkdir, path, mode); }
int rmdir(const char *path) { return FILE_CALL(-1, rmdir, path); }
DIR *opendir(const char *path) { return FILE_CALL(NULL, opendir, path); }
