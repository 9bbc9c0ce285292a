/* Text, numbers and misspelt words, as people type them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "util/error.h"
#include "util/rng.h"
#include "util/suggest.h"
#include "util/text.h"
#include "util/units.h"

static void assert_refusal(GError *error, const char *part)
{
    assert_true(g_error_matches(error, MMUSIM_ERROR, ERROR_INPUT));
    if (!strstr(error->message, part))
        fail_msg("'%s' lacks '%s'", error->message, part);
    g_error_free(error);
}

static void reads_quantities(void **state)
{
    static const struct {
        const char *text;
        struct quantity quantity;
        const char *canonical;
    } cases[] = {
        {"0", {DIMENSION_NONE, 0}, "0"},
        {" +1_000 ", {DIMENSION_NONE, 1000}, "1000"},
        {"1E6", {DIMENSION_NONE, 1000000}, "1000000"},
        {"2.50e+1", {DIMENSION_NONE, 25}, "25"},
        {"0x1e", {DIMENSION_NONE, 30}, "30"},
        {"-9223372036854775808", {DIMENSION_NONE, INT64_MIN}, "-9223372036854775808"},
        {"64 kib", {DIMENSION_BYTES, 65536}, "64KiB"},
        {"1.5MiB", {DIMENSION_BYTES, 1572864}, "1536KiB"},
        {"100 bytes", {DIMENSION_BYTES, 100}, "100B"},
        {"1500ns", {DIMENSION_DURATION, 1500000}, "1.5us"},
        {".5\u00b5s", {DIMENSION_DURATION, 500000}, "500ns"},
        {"0s", {DIMENSION_DURATION, 0}, "0ns"},
        {"2min", {DIMENSION_DURATION, 120000000000000}, "120s"},
        {"2400MHZ", {DIMENSION_FREQUENCY, 2400000000}, "2.4GHz"},
        {"280 Cycles", {DIMENSION_CYCLES, 280}, "280cycles"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct quantity quantity;

        assert_true(quantity_parse(cases[i].text, &quantity, NULL));
        assert_int_equal(quantity.dimension, cases[i].quantity.dimension);
        assert_int_equal(quantity.value, cases[i].quantity.value);

        g_autofree char *text = quantity_text(quantity);

        assert_string_equal(text, cases[i].canonical);
    }
}

static void names_the_cause_of_a_refusal(void **state)
{
    static const char *const cases[][2] = {
        {"", "not a number"},
        {"nan", "not a number"},
        {"0x", "not a number"},
        {"1 000", "1_000_000"},
        {"1__0", "1_000_000"},
        {"1.000.000", "1_000_000"},
        {"1,5", "comma"},
        {"010", "octal"},
        {"1KB", "write 1KiB"},
        {"4 m", "4 MiB"},
        {"3 parsecs", "unknown unit"},
        {"1.5", "whole number"},
        {"0.1ps", "picoseconds"},
        {"9223372036854775808", "too large"},
        {"1e99999999999999999999", "too large"},
        {"8388608TiB", "too large"},
        {"1111111111111111111111111111111111111111111", "too many digits"},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct quantity quantity;
        GError *error = NULL;

        assert_false(quantity_parse(cases[i][0], &quantity, &error));
        assert_refusal(error, cases[i][1]);
    }
}

static void reads_back_what_it_prints(void **state)
{
    struct rng rng = {1};

    for (int i = 0; i < 5000; i++) {
        struct quantity given = {rng_below(&rng, DIMENSION_FREQUENCY + 1), 0}, back;
        int decimals = (int)rng_below(&rng, 4);

        given.value = (int64_t)rng_next(&rng);
        given.value >>= rng_below(&rng, 64);

        g_autofree char *text = quantity_text_fixed(given, decimals);

        assert_true(quantity_parse_fixed(text, decimals, &back, NULL));
        assert_int_equal(back.dimension, given.dimension);
        assert_int_equal(back.value, given.value);
    }
}

static void reads_booleans(void **state)
{
    bool value = false;

    assert_true(boolean_parse("True", &value, NULL) && value);
    assert_true(boolean_parse("OFF", &value, NULL) && !value);
    assert_true(boolean_parse("yes", &value, NULL) && value);
    assert_false(boolean_parse("maybe", &value, NULL));
}

#define BYTES(literal) literal, sizeof(literal) - 1

static void assert_decodes(const char *bytes, size_t length)
{
    g_autofree char *text = text_decode("f", bytes, length, NULL);

    assert_string_equal(text, "a\n\u00e9\n");
}

static void decodes_text(void **state)
{
    GError *nul = NULL, *latin = NULL, *large = NULL, *folder = NULL;

    assert_decodes(BYTES("\xef\xbb\xbf\x61\r\n\xc3\xa9\r"));
    assert_decodes(BYTES("\xff\xfe\x61\0\r\0\n\0\xe9\0\n\0"));
    assert_decodes(BYTES("\xfe\xff\0\x61\0\n\0\xe9\0\n"));
    assert_null(text_decode("f", BYTES("a\n\0"), &nul));
    assert_refusal(nul, "f:2: a NUL");
    assert_null(text_decode("f", BYTES("\xe9\n"), &latin));
    assert_refusal(latin, "f:1: this line is not UTF-8");
    assert_null(text_load("/dev/zero", 4096, &large));
    assert_refusal(large, "limit of 4 KiB");
    assert_null(text_load("/", 4096, &folder));
    assert_refusal(folder, "cannot read");
}

static void suggests_only_what_is_near(void **state)
{
    static const char *const words[] = {"mmap", "munmap", "touch", "flush_ceiling"};

    assert_string_equal(suggest("tuoch", words, 4), "touch");
    assert_string_equal(suggest("MUNMP", words, 4), "munmap");
    assert_string_equal(suggest("ceiling", words, 4), "flush_ceiling");
    assert_null(suggest("banana", words, 4));
    /* The lengths may differ by as much as the edits that are allowed. */
    assert_string_equal(suggest("flush_ceiling_max", words, 4), "flush_ceiling");
    assert_null(suggest("flush_ceiling_most", words, 4));
    assert_string_equal(suggest("flshcelng", (const char *[]){"flushceiling"}, 1), "flushceiling");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_quantities),
        cmocka_unit_test(names_the_cause_of_a_refusal),
        cmocka_unit_test(reads_back_what_it_prints),
        cmocka_unit_test(reads_booleans),
        cmocka_unit_test(decodes_text),
        cmocka_unit_test(suggests_only_what_is_near),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
