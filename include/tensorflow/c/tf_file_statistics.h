// What a filesystem knows of a path.
//
// Made by `cargo xtask headers` from src/tf_file_statistics.

#ifndef TENSORFLOW_C_TF_FILE_STATISTICS_H_
#define TENSORFLOW_C_TF_FILE_STATISTICS_H_

#include <stdbool.h>
#include <stdint.h>

// A file or a folder.
typedef struct TF_FileStatistics {
  // A file's bytes.
  int64_t length;
  // When it last changed, in nanoseconds since 1970.
  int64_t mtime_nsec;
  bool is_directory;
} TF_FileStatistics;

#endif  /* TENSORFLOW_C_TF_FILE_STATISTICS_H_ */
