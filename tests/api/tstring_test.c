/* TF_TString, through the exported functions and the inline ones. */
#include "support.h"

#define TEXT_22 "0123456789abcdefghijkl"
#define TEXT_23 TEXT_22 "m"

static void assert_holds(const TF_TString *string, TF_TString_Type type, const char *text) {
  assert_int_equal(TF_StringGetType(string), type);
  assert_int_equal(TF_StringGetSize(string), strlen(text));
  assert_memory_equal(TF_StringGetDataPointer(string), text, strlen(text));
  assert_int_equal(TF_TString_GetType(string), type);
  assert_int_equal(TF_TString_GetSize(string), strlen(text));
  assert_ptr_equal(TF_TString_GetDataPointer(string), TF_StringGetDataPointer(string));
  assert_int_equal(TF_TString_GetCapacity(string), TF_StringGetCapacity(string));
  if (type == TF_TSTR_SMALL || type == TF_TSTR_LARGE) {
    assert_int_equal(TF_StringGetDataPointer(string)[strlen(text)], '\0');
  }
}

TEST(copy_picks_the_form_by_size) {
  TF_TString string;
  assert_int_equal(sizeof string, 24);
  TF_StringInit(&string);
  assert_holds(&string, TF_TSTR_SMALL, "");
  TF_StringCopy(&string, BYTES(TEXT_22));
  assert_holds(&string, TF_TSTR_SMALL, TEXT_22);
  assert_int_equal(TF_StringGetCapacity(&string), 22);
  TF_StringCopy(&string, BYTES(TEXT_23));
  assert_holds(&string, TF_TSTR_LARGE, TEXT_23);
  assert_int_equal(TF_StringGetCapacity(&string), 31);
  TF_StringDealloc(&string);
  assert_holds(&string, TF_TSTR_SMALL, "");
}

TEST(view_borrows_until_written) {
  static const char text[] = TEXT_23;
  TF_TString string;
  TF_TString_Init(&string);
  TF_TString_Copy(&string, BYTES(TEXT_23 TEXT_23));
  TF_StringAssignView(&string, text, 23);
  assert_holds(&string, TF_TSTR_VIEW, TEXT_23);
  assert_ptr_equal(TF_StringGetDataPointer(&string), text);
  assert_int_equal(TF_StringGetCapacity(&string), 0);

  assert_ptr_not_equal(TF_TString_GetMutableDataPointer(&string), text);
  assert_holds(&string, TF_TSTR_LARGE, TEXT_23);
  TF_TString_AssignView(&string, text, 3);
  TF_TString_GetMutableDataPointer(&string)[0] = 'x';
  assert_holds(&string, TF_TSTR_SMALL, "x12");
}

TEST(offset_form_is_read_and_assigned_as_a_view) {
  struct {
    TF_TString string;
    char text[4];
  } packed = {.text = "abc"};
  packed.string.u.offset.size = 3 << 2 | TF_TSTR_OFFSET;
  packed.string.u.offset.offset = sizeof(TF_TString);
  assert_holds(&packed.string, TF_TSTR_OFFSET, "abc");

  TF_TString copy;
  TF_TString_Init(&copy);
  TF_TString_Assign(&copy, &packed.string);
  assert_holds(&copy, TF_TSTR_VIEW, "abc");
}

TEST(resize_keeps_the_leading_text) {
  TF_TString string;
  TF_TString_Init(&string);
  TF_TString_Resize(&string, 2, 'a');
  TF_TString_Resize(&string, 200, 'b');
  assert_int_equal(TF_TString_GetCapacity(&string), 207);
  TF_TString_ResizeUninitialized(&string, 24);
  assert_holds(&string, TF_TSTR_LARGE, "aabbbbbbbbbbbbbbbbbbbbbb");
  assert_int_equal(TF_TString_GetCapacity(&string), 111);
  TF_TString_ResizeUninitialized(&string, 3);
  assert_holds(&string, TF_TSTR_SMALL, "aab");
}

TEST(reserve_and_append) {
  TF_TString string;
  TF_TString_Init(&string);
  TF_TString_AppendN(&string, BYTES("ab"));
  TF_TString_Reserve(&string, 10);
  assert_holds(&string, TF_TSTR_SMALL, "ab");
  TF_TString_Reserve(&string, 32);
  assert_holds(&string, TF_TSTR_LARGE, "ab");
  assert_int_equal(TF_TString_GetCapacity(&string), 47);
  TF_TString_ReserveAmortized(&string, 48);
  assert_int_equal(TF_TString_GetCapacity(&string), 95);

  TF_TString tail;
  TF_TString_Init(&tail);
  TF_TString_AssignView(&tail, BYTES(TEXT_23));
  TF_TString_Append(&string, &tail);
  assert_holds(&string, TF_TSTR_LARGE, "ab" TEXT_23);
  TF_TString_Dealloc(&string);
}

TEST(assign_copies_and_move_hands_over) {
  TF_TString from;
  TF_TString to;
  TF_TString_Init(&from);
  TF_TString_Init(&to);
  TF_TString_Copy(&from, BYTES(TEXT_23));
  const char *text = TF_TString_GetDataPointer(&from);
  TF_TString_Assign(&to, &from);
  assert_holds(&to, TF_TSTR_LARGE, TEXT_23);
  assert_ptr_not_equal(TF_TString_GetDataPointer(&to), text);

  TF_TString_Move(&to, &from);
  assert_ptr_equal(TF_TString_GetDataPointer(&to), text);
  assert_holds(&from, TF_TSTR_SMALL, "");
  TF_TString_Move(&to, &to);
  assert_holds(&to, TF_TSTR_LARGE, TEXT_23);
  TF_TString_Dealloc(&to);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(copy_picks_the_form_by_size),
      CASE(view_borrows_until_written),
      CASE(offset_form_is_read_and_assigned_as_a_view),
      CASE(resize_keeps_the_leading_text),
      CASE(reserve_and_append),
      CASE(assign_copies_and_move_hands_over),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
