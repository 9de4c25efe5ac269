/* Statuses, buffers and the version. */
#include <errno.h>

#include "support.h"

TEST(version_is_the_api_level) {
  assert_memory_equal(TF_Version(), "2.19.1", 6);
}

TEST(status_keeps_a_copy_of_its_message) {
  assert_int_equal(TF_GetCode(status), TF_OK);
  assert_string_equal(TF_Message(status), "");
  char message[] = "100%s lost";
  TF_SetStatus(status, TF_UNAUTHENTICATED, message);
  message[0] = 'x';
  assert_int_equal(TF_GetCode(status), TF_UNAUTHENTICATED);
  assert_string_equal(TF_Message(status), "100%s lost");

  TF_SetStatus(status, TF_ABORTED, TF_Message(status));
  assert_string_equal(TF_Message(status), "100%s lost");
  TF_SetStatus(status, TF_OK, "dropped");
  assert_string_equal(TF_Message(status), "");

  TF_MakeInternalErrorStatus(status, "broken");
  assert_fails_naming(TF_INTERNAL, "broken");
}

static void append_payload(const char *key, const char *value, void *text) {
  *(const char **)text = format("%s%s=%s;", *(const char **)text, key, value);
}

static const char *show_payloads(void) {
  const char *text = "";
  TF_ForEachPayload(status, append_payload, &text);
  return text;
}

TEST(payloads_belong_to_one_failure) {
  TF_SetPayload(status, "ignored", "0");
  assert_string_equal(show_payloads(), "");

  TF_SetStatus(status, TF_CANCELLED, "stop");
  TF_SetPayload(status, "a", "1");
  TF_SetPayload(status, "b", "2");
  TF_SetPayload(status, "a", "3");
  const char *text = show_payloads();
  assert_true(strcmp(text, "a=3;b=2;") == 0 || strcmp(text, "b=2;a=3;") == 0);

  TF_SetStatus(status, TF_UNKNOWN, "another");
  assert_string_equal(show_payloads(), "");
}

TEST(errno_maps_to_a_code) {
  static const struct {
    int number;
    TF_Code code;
  } cases[] = {
      {0, TF_OK},
      {EINVAL, TF_INVALID_ARGUMENT},
      {ENAMETOOLONG, TF_INVALID_ARGUMENT},
      {ETIMEDOUT, TF_DEADLINE_EXCEEDED},
      {ENOENT, TF_NOT_FOUND},
      {ESRCH, TF_NOT_FOUND},
      {EEXIST, TF_ALREADY_EXISTS},
      {EACCES, TF_PERMISSION_DENIED},
      {EROFS, TF_PERMISSION_DENIED},
      {ENOTDIR, TF_FAILED_PRECONDITION},
      {EISDIR, TF_FAILED_PRECONDITION},
      {ENOSPC, TF_RESOURCE_EXHAUSTED},
      {ENOMEM, TF_RESOURCE_EXHAUSTED},
      {ERANGE, TF_OUT_OF_RANGE},
      {ENOSYS, TF_UNIMPLEMENTED},
      {EAGAIN, TF_UNAVAILABLE},
      {EDEADLK, TF_ABORTED},
      {ECANCELED, TF_CANCELLED},
      {EIO, TF_UNKNOWN},
  };
  for (int i = 0; i < COUNT(cases); i++) {
    TF_SetStatusFromIOError(status, cases[i].number, "some/file");
    assert_fails_naming(cases[i].code, "some/file");
  }
}

TEST(buffer_copies_its_bytes) {
  char bytes[] = "a\0b";
  TF_Buffer *buffer = keep_buffer(TF_NewBufferFromString(bytes, 3));
  bytes[0] = 'x';
  assert_bytes(buffer, "a\0b");
  TF_Buffer by_value = TF_GetBuffer(buffer);
  assert_ptr_equal(by_value.data, buffer->data);
  assert_int_equal(by_value.length, 3);
  assert_int_equal(buffer_of("", 0)->length, 0);
}

static void record_length(void *data, size_t length) {
  *(size_t *)data += length;
}

TEST(buffer_calls_the_callers_deallocator) {
  TF_Buffer *buffer = TF_NewBuffer();
  assert_true(!buffer->data && buffer->length == 0 && !buffer->data_deallocator);
  size_t released = 0;
  *buffer = (TF_Buffer){&released, 5, record_length};
  TF_DeleteBuffer(buffer);
  assert_int_equal(released, 5);
}

TEST(a_full_buffer_is_not_overwritten) {
  TF_Buffer *buffer = buffer_of(BYTES("mine"));
  TF_GraphToGraphDef(graph, buffer, status);
  assert_fails(TF_INVALID_ARGUMENT);
  assert_bytes(buffer, "mine");
}

TEST(deleting_null_is_harmless) {
  TF_DeleteStatus(NULL);
  TF_DeleteBuffer(NULL);
  TF_DeleteTensor(NULL);
  TF_DeleteSessionOptions(NULL);
  TF_DeleteGraph(NULL);
  TF_DeleteImportGraphDefOptions(NULL);
  TF_DeleteImportGraphDefResults(NULL);
  TF_DeleteFunction(NULL);
  TF_DeletePRunHandle(NULL);
  TF_DeleteDeviceList(NULL);
  TF_DeleteLibraryHandle(NULL);
  TF_DeleteApiDefMap(NULL);
  TF_DeleteCheckpointReader(NULL);
  TF_DeleteSession(NULL, status);
  assert_ok();
  TF_DeleteDeprecatedSession(NULL, status);
  assert_ok();
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(version_is_the_api_level),         CASE(status_keeps_a_copy_of_its_message),
      CASE(payloads_belong_to_one_failure),   CASE(errno_maps_to_a_code),
      CASE(buffer_copies_its_bytes),          CASE(buffer_calls_the_callers_deallocator),
      CASE(a_full_buffer_is_not_overwritten), CASE(deleting_null_is_harmless),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
