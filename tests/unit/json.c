/* What JSON cannot hold as it stands: numbers that are not finite, and text that is not UTF-8. */
#include "runtime/json.h"
#include "tests/support/test.h"

#include <float.h>
#include <math.h>

static const char *printed(dsc_test *t, json_t *document) {
    dsc_text text = {.arena = &t->arena};
    dsc_json_print(document, &text);
    require_ok(t, dsc_text_status(&text, &t->err));
    return dsc_text_string(&text);
}

static void numbers_keep_their_digits_or_become_null(void **state) {
    static const double values[] = {0.1F, 3, -2.5e-7, FLT_MAX, NAN, -INFINITY};
    json_t *all = json_array();
    for (size_t i = 0; i < DSC_COUNT(values); i++) dsc_json_append(&all, dsc_json_float(values[i]));
    dsc_json_append(&all, dsc_json_number(1234.56789, 6));
    dsc_json_append(&all, dsc_json_number(14.8e12 + 1, DBL_DECIMAL_DIG));
    assert_string_equal(printed(*state, all),
                        "[0.100000001, 3, -2.5e-7, 3.40282347e38, null, null, 1234.57, 14800000000001]");
}

static void exact_printing_adds_digits_only_when_needed(void **state) {
    dsc_test *t = *state;
    dsc_text text = {.arena = &t->arena};
    dsc_json_print_exactly(json_pack("[f]", 0.1), 0, &text);
    dsc_json_print_exactly(json_pack("[f]", 0.1 + 0.2), 0, &text);
    assert_string_equal(dsc_text_string(&text), "[0.1][0.30000000000000004]");
}

static void bad_utf8_is_replaced_in_keys_and_values(void **state) {
    json_t *object = json_object();
    dsc_json_set(&object, "a\xff", dsc_json_string("\"\x01\xe2\x82 \xc3\xa9"));
    assert_string_equal(printed(*state, object), u8"{\"a\uFFFD\": \"\\\"\\u0001\uFFFD \u00e9\"}");
}

static void a_missing_value_fails_the_whole_document(void **state) {
    dsc_test *t = *state;
    json_t *list = json_array(), *object = json_object();
    dsc_json_append(&list, NULL);
    dsc_json_set(&object, "list", list);
    dsc_json_set(&object, "later", json_integer(1));
    dsc_text text = {.arena = &t->arena};
    dsc_json_print(object, &text);
    require(text.failed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DSC_TEST(numbers_keep_their_digits_or_become_null),
        DSC_TEST(exact_printing_adds_digits_only_when_needed),
        DSC_TEST(bad_utf8_is_replaced_in_keys_and_values),
        DSC_TEST(a_missing_value_fails_the_whole_document),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
