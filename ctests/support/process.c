#include "process.h"

#include <dirent.h>
#include <ftw.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_THREAD__
enum { SANITIZER_THREADS = 1 };

static void *do_nothing(void *nothing) { return nothing; }

/* The sanitizer's own thread starts with the first of ours. */
__attribute__((constructor)) static void start_the_sanitizers_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, do_nothing, NULL) || pthread_join(thread, NULL)) abort();
}
#else
enum { SANITIZER_THREADS = 0 };
#endif

int is_instrumented(void) {
  const char *preloaded = getenv("LD_PRELOAD");
  return SANITIZER_THREADS > 0 || (preloaded && strstr(preloaded, "vgpreload"));
}

long resident_bytes(void) {
  long pages;
  FILE *statm = fopen("/proc/self/statm", "r");
  if (!statm || fscanf(statm, "%*d %ld", &pages) != 1) abort();
  fclose(statm);
  return is_instrumented() ? 0 : pages * sysconf(_SC_PAGESIZE);
}

static int count_entries(const char *path) {
  DIR *folder = opendir(path);
  if (!folder) abort();
  int count = 0;
  for (struct dirent *entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

int count_descriptors(void) { return count_entries("/proc/self/fd"); }

int count_mappings(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  if (!maps) abort();
  int count = 0;
  for (int letter; (letter = getc(maps)) != EOF;) count += letter == '\n';
  fclose(maps);
  return count;
}

int count_threads(void) { return count_entries("/proc/self/task") - SANITIZER_THREADS; }

int threads_end(void) {
  /* The kernel lists a joined thread for a moment longer. */
  for (int tries = 0; tries < 1000 && count_threads() > 1; tries++) usleep(10000);
  return count_threads() <= 1;
}

static char scratch[] = "/tmp/weir_ctests_XXXXXX";

static int remove_entry(const char *path, const struct stat *about, int kind, struct FTW *walk) {
  (void)about, (void)kind, (void)walk;
  return remove(path);
}

static void remove_scratch(void) { nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

const char *scratch_folder(void) {
  static int is_made;
  if (!is_made && (!mkdtemp(scratch) || atexit(remove_scratch))) abort();
  is_made = 1;
  return scratch;
}

const char *scratch_path(const char *name) {
  static char path[128];
  if (snprintf(path, sizeof path, "%s/%s", scratch_folder(), name) >= (int)sizeof path) abort();
  return path;
}
