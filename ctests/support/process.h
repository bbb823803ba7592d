/* What the process holds, and its scratch folder. None of this uses the library. */

#ifndef WEIR_CTESTS_PROCESS_H_
#define WEIR_CTESTS_PROCESS_H_

#ifdef __cplusplus
extern "C" {
#endif

/* Whether Valgrind or ThreadSanitizer runs the program. */
int is_instrumented(void);
/* Zero under those, whose own memory it would be. */
long resident_bytes(void);
int count_descriptors(void);
int count_mappings(void);
/* Those of the process, the caller included. */
int count_threads(void);
/* Whether the caller is soon the only one. */
int threads_end(void);

/* It starts empty, so nothing in it is from an earlier run. It is removed if the program passes. */
const char *scratch_folder(void);
/* The path of `name` in it, until the next call. */
const char *scratch_path(const char *name);

#ifdef __cplusplus
}
#endif

#endif
