/* Statuses, buffers and data types. */

#include <errno.h>

#include "support.h"

static void count_payload(const char *key, const char *value, void *count) {
  CHECK((equal(key, "a") && equal(value, "new")) || (equal(key, "b") && equal(value, "2")));
  ++*(int *)count;
}

static int count_payloads(const TF_Status *own) {
  int count = 0;
  TF_ForEachPayload(own, count_payload, &count);
  return count;
}

static void a_status_keeps_its_code_message_and_payloads(void) {
  TF_Status *own = TF_NewStatus();
  TF_SetPayload(own, "ignored", "while the status is fine");
  CHECK(TF_GetCode(own) == TF_OK && equal(TF_Message(own), "") && count_payloads(own) == 0);
  TF_SetStatus(own, TF_CANCELLED, "stop");
  TF_SetPayload(own, "a", "old");
  TF_SetPayload(own, "b", "2");
  TF_SetPayload(own, "a", "new");
  CHECK(TF_GetCode(own) == TF_CANCELLED && equal(TF_Message(own), "stop"));
  CHECK(count_payloads(own) == 2);
  TF_SetStatus(own, TF_OK, "dropped");
  CHECK(TF_GetCode(own) == TF_OK && equal(TF_Message(own), "") && count_payloads(own) == 0);
  TF_SetStatus(own, (TF_Code)99, "odd");
  CHECK(TF_GetCode(own) == TF_UNKNOWN);
  TF_DeleteStatus(own);
}

static void errno_values_map_to_codes(void) {
  const int pairs[][2] = {
      {0, TF_OK},
      {ENOENT, TF_NOT_FOUND},
      {EINVAL, TF_INVALID_ARGUMENT},
      {EACCES, TF_PERMISSION_DENIED},
      {EEXIST, TF_ALREADY_EXISTS},
      {EISDIR, TF_FAILED_PRECONDITION},
      {ENOSPC, TF_RESOURCE_EXHAUSTED},
      {ERANGE, TF_OUT_OF_RANGE},
      {ENOSYS, TF_UNIMPLEMENTED},
      {EAGAIN, TF_UNAVAILABLE},
      {EDEADLK, TF_ABORTED},
      {ETIMEDOUT, TF_DEADLINE_EXCEEDED},
      {ECANCELED, TF_CANCELLED},
      {EIO, TF_UNKNOWN},
  };
  for (int i = 0; i < COUNT(pairs); i++) {
    TF_SetStatusFromIOError(status, pairs[i][0], "a file");
    CHECK(pairs[i][0] == 0 || strncmp(TF_Message(status), "a file", 6) == 0);
    EXPECT((TF_Code)pairs[i][1], 0);
  }
}

static int freed;

static void note_free(void *data, size_t length) { freed += data == &freed && length == 3; }

static void buffers_copy_and_free(void) {
  char text[] = "a\0b";
  TF_Buffer *buffer = TF_NewBufferFromString(text, 3);
  text[0] = 'x';
  CHECK(TF_GetBuffer(buffer).data == buffer->data);
  CHECK_BUFFER(buffer, "a\0b");

  buffer = TF_NewBuffer();
  CHECK(!buffer->data && buffer->length == 0 && !buffer->data_deallocator);
  *buffer = (TF_Buffer){&freed, 3, note_free};
  TF_DeleteBuffer(buffer);
  CHECK(freed == 1);
}

int main(void) {
  a_status_keeps_its_code_message_and_payloads();
  errno_values_map_to_codes();
  buffers_copy_and_free();
  CHECK(TF_DataTypeSize(TF_HALF) == 2 && TF_DataTypeSize(TF_COMPLEX128) == 16);
  CHECK(TF_DataTypeSize(TF_STRING) == 0 && TF_DataTypeSize(TF_RESOURCE) == 0);
  CHECK(strncmp(TF_Version(), "2.", 2) == 0);
}
