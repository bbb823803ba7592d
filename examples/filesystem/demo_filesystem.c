/* A filesystem plugin for the scheme demo://, whose files are local ones: demo:///tmp/a is /tmp/a.
 * It is both C and C++, because TensorFlow's own header is only C++. See README.md. */

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tensorflow/c/experimental/filesystem/filesystem_interface.h"

#define NEW(type) ((type *)calloc(1, sizeof(type)))
/* The only state of an open file is its descriptor. */
#define DESCRIPTOR(file) ((int)(intptr_t)(file)->plugin_file)

/* A status starts as TF_OK, so only a failure sets it. */
static bool succeeds(long result, const char *subject, TF_Status *status) {
  if (result < 0) TF_SetStatusFromIOError(status, errno, subject);
  return result >= 0;
}

/* Reading. */

static void open_to_read(const TF_Filesystem *filesystem, const char *path,
                         TF_RandomAccessFile *file, TF_Status *status) {
  (void)filesystem;
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (succeeds(descriptor, path, status)) file->plugin_file = (void *)(intptr_t)descriptor;
}

static int64_t read_at(const TF_RandomAccessFile *file, uint64_t offset, size_t wanted,
                       char *buffer, TF_Status *status) {
  size_t done = 0;
  while (done < wanted) {
    ssize_t count = pread(DESCRIPTOR(file), buffer + done, wanted - done, (off_t)(offset + done));
    if (!succeeds(count, "reading", status)) return -1;
    if (count == 0) break;
    done += (size_t)count;
  }
  if (done < wanted) TF_SetStatus(status, TF_OUT_OF_RANGE, "the file has ended");
  return (int64_t)done;
}

static void end_reading(TF_RandomAccessFile *file) { close(DESCRIPTOR(file)); }

/* Writing. Nothing waits in memory, so there is nothing to flush. */

static void open_to_write(const TF_Filesystem *filesystem, const char *path, TF_WritableFile *file,
                          TF_Status *status) {
  (void)filesystem;
  int descriptor = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (succeeds(descriptor, path, status)) file->plugin_file = (void *)(intptr_t)descriptor;
}

static void append(const TF_WritableFile *file, const char *bytes, size_t length,
                   TF_Status *status) {
  for (size_t done = 0; done < length;) {
    ssize_t count = write(DESCRIPTOR(file), bytes + done, length - done);
    if (!succeeds(count, "writing", status)) return;
    done += (size_t)count;
  }
}

static void sync_file(const TF_WritableFile *file, TF_Status *status) {
  succeeds(fsync(DESCRIPTOR(file)), "syncing", status);
}

static void end_writing(TF_WritableFile *file) { close(DESCRIPTOR(file)); }

/* Paths. The library makes patterns, copies, and whole trees out of these. */

static void start(TF_Filesystem *filesystem, TF_Status *status) {
  (void)status;
  filesystem->plugin_filesystem = NULL; /* A client's connection would go here. */
}

static void stop(TF_Filesystem *filesystem) { (void)filesystem; }

static void describe(const TF_Filesystem *filesystem, const char *path, TF_FileStatistics *stats,
                     TF_Status *status) {
  (void)filesystem;
  struct stat found;
  if (!succeeds(stat(path, &found), path, status)) return;
  stats->length = found.st_size;
  stats->mtime_nsec = (int64_t)found.st_mtime * 1000000000;
  stats->is_directory = S_ISDIR(found.st_mode);
}

static void check_exists(const TF_Filesystem *filesystem, const char *path, TF_Status *status) {
  (void)filesystem;
  succeeds(access(path, F_OK), path, status);
}

static void make_folder(const TF_Filesystem *filesystem, const char *path, TF_Status *status) {
  (void)filesystem;
  succeeds(mkdir(path, 0777), path, status);
}

static void remove_folder(const TF_Filesystem *filesystem, const char *path, TF_Status *status) {
  (void)filesystem;
  succeeds(rmdir(path), path, status);
}

static void remove_file(const TF_Filesystem *filesystem, const char *path, TF_Status *status) {
  (void)filesystem;
  succeeds(unlink(path), path, status);
}

static void move(const TF_Filesystem *filesystem, const char *from, const char *to,
                 TF_Status *status) {
  (void)filesystem;
  succeeds(rename(from, to), from, status);
}

static int is_child(const struct dirent *entry) {
  return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int list(const TF_Filesystem *filesystem, const char *path, char ***names,
                TF_Status *status) {
  (void)filesystem;
  struct dirent **entries;
  int count = scandir(path, &entries, is_child, NULL);
  if (!succeeds(count, path, status)) return -1;
  *names = (char **)calloc((size_t)count, sizeof(char *));
  for (int index = 0; index < count; index++) {
    (*names)[index] = strdup(entries[index]->d_name);
    free(entries[index]);
  }
  free(entries);
  return count;
}

/* The library frees all that this allocates. */
static void offer(TF_FilesystemPluginOps *ops, const char *scheme) {
  TF_SetFilesystemVersionMetadata(ops);
  ops->scheme = strdup(scheme);

  ops->random_access_file_ops = NEW(TF_RandomAccessFileOps);
  ops->random_access_file_ops->read = read_at;
  ops->random_access_file_ops->cleanup = end_reading;

  ops->writable_file_ops = NEW(TF_WritableFileOps);
  ops->writable_file_ops->append = append;
  ops->writable_file_ops->sync = sync_file;
  ops->writable_file_ops->close = sync_file; /* The last chance to report a failure. */
  ops->writable_file_ops->cleanup = end_writing;

  TF_FilesystemOps *paths = ops->filesystem_ops = NEW(TF_FilesystemOps);
  paths->init = start;
  paths->cleanup = stop;
  paths->new_random_access_file = open_to_read;
  paths->new_writable_file = open_to_write;
  paths->stat = describe;
  paths->path_exists = check_exists;
  paths->create_dir = make_folder;
  paths->delete_dir = remove_folder;
  paths->delete_file = remove_file;
  paths->rename_file = move;
  paths->get_children = list;
}

void TF_InitPlugin(TF_FilesystemPluginInfo *info) {
  info->plugin_memory_allocate = malloc;
  info->plugin_memory_free = free;
  info->num_schemes = 1;
  info->ops = NEW(TF_FilesystemPluginOps);
  offer(info->ops, "demo");
}
