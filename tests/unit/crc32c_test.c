#include "base/crc32c.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#include "base/status.h"

/* The definition, a bit at a time. */
static uint32_t bitwise_crc(const uint8_t *bytes, size_t size) {
  uint32_t remainder = UINT32_MAX;
  for (size_t i = 0; i < size; i++) {
    remainder ^= bytes[i];
    for (int bit = 0; bit < 8; bit++)
      remainder = (remainder >> 1) ^ (remainder & 1 ? 0x82f63b78 : 0);
  }
  return ~remainder;
}

static void gives_the_standard_check_value(void **state) {
  (void)state;
  assert_int_equal(tn_crc32c(0, "123456789", 9), 0xe3069283);
}

static void matches_the_definition_around_each_stride(void **state) {
  (void)state;
  static uint8_t bytes[80000];
  for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)((i * i) >> 5);
  static const size_t sizes[] = {0, 1, 7, 8, 9, 24575, 24576, 24577, 49152, 79999};
  for (int i = 0; i < TN_COUNT(sizes); i++) {
    const uint8_t *start = bytes + 1;
    size_t size = sizes[i];
    uint32_t expected = bitwise_crc(start, size);
    assert_int_equal(tn_crc32c(0, start, size), expected);
    assert_int_equal(tn_crc32c_portable(0, start, size), expected);

    size_t head = size / 3;
    uint32_t so_far = bitwise_crc(start, head);
    assert_int_equal(tn_crc32c(so_far, start + head, size - head), expected);
    assert_int_equal(tn_crc32c_portable(so_far, start + head, size - head), expected);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gives_the_standard_check_value),
      cmocka_unit_test(matches_the_definition_around_each_stride),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
