/* wire/text.h. The expected encodings are those of the protocol buffer specification. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/alloc.h"
#include "wire/text.h"
#include "wire/writer.h"

#define BYTES(literal) ((tn_str){(literal), sizeof(literal) - 1})

static void succeeds(tn_status *err) {
  if (err) fail_msg("%s", err->message);
}

static void fails_with(tn_status *err, const char *part) {
  assert_non_null(err);
  assert_int_equal(err->code, TN_INVALID_ARGUMENT);
  if (!strstr(err->message, part)) fail_msg("'%s' lacks '%s'", err->message, part);
  tn_status_free(err);
}

static void encodes(const char *message, const char *text, tn_str expected) {
  tn_bytes wire = {0};
  succeeds(tn_text_to_wire(message, tn_str_of(text), &wire));
  assert_int_equal(wire.size, expected.size);
  assert_memory_equal(tn_bytes_str(&wire).data, expected.data, expected.size);
  tn_bytes_free(&wire);
}

static void is_refused(const char *message, const char *text, const char *part) {
  tn_bytes wire = {0};
  fails_with(tn_text_to_wire(message, tn_str_of(text), &wire), part);
  tn_bytes_free(&wire);
}

static void test_scalars(void **state) {
  (void)state;
  encodes("AttrValue", "i: 300", BYTES("\x18\xac\x02"));
  encodes("AttrValue", "i: 0x10", BYTES("\x18\x10"));
  encodes("AttrValue", "i: 010", BYTES("\x18\x08"));
  encodes("AttrValue", "i: -9223372036854775808",
          BYTES("\x18\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01"));
  encodes("AttrValue", "f: -1.5e+0f", BYTES("\x25\x00\x00\xc0\xbf"));
  encodes("AttrValue", "f: Infinity", BYTES("\x25\x00\x00\x80\x7f"));
  encodes("AttrValue", "b: True", BYTES("\x28\x01"));
  encodes("AttrValue", "type: DT_INT32", BYTES("\x30\x03"));
  encodes("AttrValue", "type: 3", BYTES("\x30\x03"));
  encodes("StructuredValue", "int64_value: -2", BYTES("\x60\x03"));
}

static void test_strings(void **state) {
  (void)state;
  encodes("AttrValue", "s: 'a\"' \"\\n\\0\\1011\\x7\"",
          BYTES("\x12\x07"
                "a\"\n\0A1\x07"));
  encodes("AttrValue", "s: '\\u00e9\\ud83d\\ude00'", BYTES("\x12\x06\xc3\xa9\xf0\x9f\x98\x80"));
}

static void test_defaults_are_dropped_outside_oneofs(void **state) {
  (void)state;
  encodes("TensorShapeProto.Dim", "size: 0 name: ''", BYTES(""));
  encodes("AttrValue", "i: 0", BYTES("\x18\x00"));
  encodes("AttrValue", "s: ''", BYTES("\x12\x00"));
}

static void test_structure(void **state) {
  (void)state;
  encodes("GraphDef", " # nothing\n", BYTES(""));
  encodes("AttrValue", "list { i: 1, i: [2, 3]; b: [] b: t }",
          BYTES("\x0a\x08\x1a\x03\x01\x02\x03\x2a\x01\x01"));
  encodes("TensorShapeProto", "dim: [{size: 1}, <size: 2>], dim {}",
          BYTES("\x12\x02\x08\x01\x12\x02\x08\x02\x12\x00"));
  encodes("CollectionDef.AnyList", "value { [x/tensorflow.AssetFileDef] { filename: 'f' } }",
          BYTES("\x0a\x20\x0a\x19x/tensorflow.AssetFileDef\x12\x03\x12\x01"
                "f"));
}

static void test_mistakes(void **state) {
  (void)state;
  is_refused("GraphDef", "node {\n  nme: 'a' }",
             "line 2, column 3: NodeDef has no field named 'nme'");
  is_refused("GraphDef", "node { name: 'a'", "ends inside NodeDef");
  is_refused("GraphDef", "node { >", "expected a field");
  is_refused("GraphDef", "}", "expected a field");
  is_refused("GraphDef", "version: 2147483648", "not a value");
  is_refused("GraphDef", "version 1", "expected ':'");
  is_refused("GraphDef", "version: 1 version: 2", "twice");
  is_refused("GraphDef", "version: [1]", "expected a value");
  is_refused("AttrValue", "i: 1 f: 1", "exclude each other");
  is_refused("AttrValue", "i: 1.5", "not a value");
  is_refused("AttrValue", "f: 1e", "not a value");
  is_refused("AttrValue", "type: DT_NOPE", "not a value");
  is_refused("AttrValue", "s: 'a\nb'", "not closed");
  is_refused("AttrValue", "s: '\\q'", "escape");
  is_refused("AttrValue", "list { i: [1 2] }", "expected ']'");
  is_refused("TensorProto", "uint32_val: -1", "not a value");
  is_refused("Nope", "", "no message type");
}

static void test_nesting_limit(void **state) {
  (void)state;
  tn_bytes text = {0}, wire = {0}, deeper = {0};
  for (int i = 0; i < 100; i++) tn_bytes_printf(&text, "args {");
  for (int i = 0; i < 100; i++) tn_bytes_printf(&text, "}");
  succeeds(tn_text_to_wire("FullTypeDef", tn_bytes_str(&text), &wire));
  succeeds(tn_wire_validate("FullTypeDef", tn_bytes_str(&wire)));
  tn_write_bytes(&deeper, 2, tn_bytes_str(&wire));
  fails_with(tn_wire_validate("FullTypeDef", tn_bytes_str(&deeper)), "100 deep");
  text.size = 0;
  for (int i = 0; i < 101; i++) tn_bytes_printf(&text, "args {");
  is_refused("FullTypeDef", text.data, "100 deep");
  tn_bytes_free(&text);
  tn_bytes_free(&wire);
  tn_bytes_free(&deeper);
}

static void test_validation(void **state) {
  (void)state;
  succeeds(
      tn_wire_validate("ConfigProto", BYTES("\x10\x01\xfa\x7f\x01\xff"))); /* An unknown field. */
  succeeds(tn_wire_validate("AttrValue", BYTES("\x12\x01\xff")));
  fails_with(tn_wire_validate("RunOptions", BYTES("\x08")), "RunOptions");
  fails_with(tn_wire_validate("GraphDef", BYTES("\x0a\x02\x0a\x05")), "NodeDef");
  fails_with(tn_wire_validate("NodeDef", BYTES("\x0a\x02\xc0\x80")), "UTF-8");
  fails_with(tn_wire_validate("TensorProto", BYTES("\x2a\x03\x00\x00\x00")), "TensorProto");
}

static const char printed[] =
    "name: \"n\"\n"
    "attr {\n"
    "  key: \"value\"\n"
    "  value {\n"
    "    tensor {\n"
    "      dtype: DT_FLOAT\n"
    "      float_val: 0.1\n"
    "      float_val: 0.333333343\n"
    "      float_val: -inf\n"
    "      double_val: 1e+100\n"
    "      int_val: -1\n"
    "      string_val: \"\\000\\303\\\"\\n\"\n"
    "      bool_val: false\n"
    "      uint64_val: 18446744073709551615\n"
    "    }\n"
    "  }\n"
    "}\n";

/* Also with each allocation failing in turn. */
static void test_round_trip(void **state) {
  (void)state;
  bool finished = false;
  for (int nth = 1; !finished; nth++) {
    tn_bytes wire = {0}, text = {0};
    tn_alloc_fail_at(nth);
    tn_status *err = tn_text_to_wire("NodeDef", BYTES(printed), &wire);
    if (!err) err = tn_wire_to_text("NodeDef", tn_bytes_str(&wire), &text);
    finished = tn_alloc_fail_at(0) > 0;
    if (finished) {
      succeeds(err);
      assert_string_equal(text.data, printed);
    } else {
      assert_non_null(err);
      assert_int_equal(err->code, TN_RESOURCE_EXHAUSTED);
    }
    tn_status_free(err);
    tn_bytes_free(&wire);
    tn_bytes_free(&text);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_scalars),
      cmocka_unit_test(test_strings),
      cmocka_unit_test(test_defaults_are_dropped_outside_oneofs),
      cmocka_unit_test(test_structure),
      cmocka_unit_test(test_mistakes),
      cmocka_unit_test(test_nesting_limit),
      cmocka_unit_test(test_validation),
      cmocka_unit_test(test_round_trip),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
