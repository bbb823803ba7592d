/* The example filesystem plugin, which prints at exit its reads, their bytes, and its lookups. */

#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

#define TF_InitPlugin describe_example
#include "../examples/filesystem/demo_filesystem.c"
#undef TF_InitPlugin

static long reads, bytes, lookups;
#define ADD(counter, amount) __atomic_fetch_add(&counter, amount, __ATOMIC_RELAXED)

static int64_t counted_read(const TF_RandomAccessFile *file, uint64_t offset, size_t wanted,
                            char *buffer, TF_Status *status) {
  int64_t count = read_at(file, offset, wanted, buffer, status);
  ADD(reads, 1);
  ADD(bytes, count);
  return count;
}

static void counted_stat(const TF_Filesystem *filesystem, const char *path,
                         TF_FileStatistics *stats, TF_Status *status) {
  ADD(lookups, 1);
  describe(filesystem, path, stats, status);
}

static void counted_exists(const TF_Filesystem *filesystem, const char *path, TF_Status *status) {
  ADD(lookups, 1);
  check_exists(filesystem, path, status);
}

__attribute__((destructor)) static void report(void) {
  printf("%ld %ld %ld\n", reads, bytes, lookups);
}

void TF_InitPlugin(TF_FilesystemPluginInfo *info) {
  describe_example(info);
  info->ops->random_access_file_ops->read = counted_read;
  info->ops->filesystem_ops->stat = counted_stat;
  info->ops->filesystem_ops->path_exists = counted_exists;
}
