/* The example plugin with counters, under the scheme SCHEME, after the statements in CHANGE. */

#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

#define TF_InitPlugin describe_example
#include "../../examples/filesystem/demo_filesystem.c"
#undef TF_InitPlugin

#include <glob.h>

long reads, bytes_read, stats, frees, starts;
/* A letter for each call of an entry that takes notes. */
char journal[256];

#define ADD(counter, amount) __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED)
#define NOTE(letter) strncat(journal, letter, sizeof journal - strlen(journal) - 1)
#define FILESYSTEM const TF_Filesystem *filesystem
#define WRITTEN const TF_WritableFile *file, TF_Status *status

int64_t counted_read(const TF_RandomAccessFile *file, uint64_t offset, size_t wanted, char *buffer,
                     TF_Status *status) {
  int64_t count = read_at(file, offset, wanted, buffer, status);
  ADD(reads, 1), ADD(bytes_read, count);
  return count;
}
void counted_stat(FILESYSTEM, const char *path, TF_FileStatistics *found, TF_Status *status) {
  ADD(stats, 1), describe(filesystem, path, found, status);
}
void counted_start(TF_Filesystem *filesystem, TF_Status *status) {
  starts++, start(filesystem, status);
}
void counted_free(void *memory) { ADD(frees, 1), free(memory); }

/* Entries that the example leaves to the library. */

void noted_flush(WRITTEN) { NOTE("f"); }
void noted_sync(WRITTEN) { NOTE("s"); }
void noted_close(WRITTEN) { NOTE("c"); }
void noted_cleanup(TF_WritableFile *file) { NOTE("x"), end_writing(file); }
void noted_flush_caches(FILESYSTEM) { NOTE("F"); }
void noted_copy(FILESYSTEM, const char *from, const char *to, TF_Status *status) {
  NOTE("C"), unlink(to), succeeds(link(from, to), from, status);
}
void noted_make_all(FILESYSTEM, const char *path, TF_Status *status) {
  NOTE("M"), mkdir(path, 0777);
}
void leave_some(FILESYSTEM, const char *path, uint64_t *files, uint64_t *folders,
                TF_Status *status) {
  *files = 3, *folders = 2, TF_SetStatus(status, TF_PERMISSION_DENIED, "some are locked");
}
bool is_folder(FILESYSTEM, const char *path, TF_Status *status) {
  TF_FileStatistics found = {0, 0, true};
  describe(filesystem, path, &found, status);
  if (!found.is_directory) TF_SetStatus(status, TF_FAILED_PRECONDITION, "it is a file");
  return TF_GetCode(status) == TF_OK;
}
int64_t size_of(FILESYSTEM, const char *path, TF_Status *status) {
  TF_FileStatistics found = {-1, 0, false};
  describe(filesystem, path, &found, status);
  return found.length;
}
char *after_scheme(FILESYSTEM, const char *uri) { return strdup(strstr(uri, "://") + 3); }
int match(FILESYSTEM, const char *pattern, char ***names, TF_Status *status) {
  glob_t found = {0};
  NOTE("G"), glob(pattern, 0, NULL, &found);
  int count = (int)found.gl_pathc;
  *names = (char **)calloc(found.gl_pathc, sizeof(char *));
  for (int index = 0; index < count; index++) (*names)[index] = strdup(found.gl_pathv[index]);
  globfree(&found);
  return count;
}

/* Entries that fail, or misbehave. */

void failed_start(TF_Filesystem *filesystem, TF_Status *status) {
  TF_SetStatus(status, TF_UNAVAILABLE, "the server is down");
}
void denied_stat(FILESYSTEM, const char *path, TF_FileStatistics *found, TF_Status *status) {
  TF_SetStatus(status, TF_UNAUTHENTICATED, "the token has expired");
}
void failed_close(WRITTEN) { NOTE("c"), TF_SetStatus(status, TF_UNAVAILABLE, "the upload failed"); }
char *no_name(FILESYSTEM, const char *uri) { return NULL; }
int no_list(FILESYSTEM, const char *path, char ***names, TF_Status *status) { return 2; }
#define READ(name, result)                                                                    \
  int64_t name(const TF_RandomAccessFile *file, uint64_t offset, size_t wanted, char *buffer, \
               TF_Status *status) {                                                           \
    return result;                                                                            \
  }
READ(read_a_little, read_at(file, offset, wanted < 3 ? wanted : 3, buffer, status))
READ(read_nothing, 0)
READ(read_too_much, (int64_t)wanted + 1)

/* Keeps the first `kept` entries of a table, and follows them with some that must not be called. */
void *resized(void *table, size_t *size, size_t kept, size_t entries) {
  void (**grown)(void) = (void (**)(void))realloc(table, entries * sizeof(void *));
  for (size_t index = kept; index < entries; index++) grown[index] = abort;
  *size = entries * sizeof(void *);
  return grown;
}
#define RESIZE(table, kept, entries) \
  ops->table = resized(ops->table, &ops->table##_size, kept, entries)

void TF_InitPlugin(TF_FilesystemPluginInfo *info) {
  info->plugin_memory_allocate = malloc;
  info->plugin_memory_free = counted_free;
  info->num_schemes = 1;
  TF_FilesystemPluginOps *ops = info->ops = (TF_FilesystemPluginOps *)calloc(2, sizeof *ops);
  offer(ops, SCHEME);
  TF_FilesystemOps *paths = ops->filesystem_ops;
  TF_RandomAccessFileOps *reading = ops->random_access_file_ops;
  TF_WritableFileOps *writing = ops->writable_file_ops;
  paths->init = counted_start;
  paths->stat = counted_stat;
  reading->read = counted_read;
  CHANGE;
}
