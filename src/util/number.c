#include "util/number.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "util/compare.h"

enum { NUMBER_SIZE = DBL_MAX_10_EXP + 8 };

static void format_fixed(char digits[NUMBER_SIZE], double number, int decimals)
{
    static const char *const formats[] = {"%.0f", "%.1f", "%.2f", "%.3f"};

    g_assert(decimals >= 0 && decimals < (int)G_N_ELEMENTS(formats));
    g_ascii_formatd(digits, NUMBER_SIZE, formats[decimals], number);
}

void number_append(GString *text, double number)
{
    char digits[NUMBER_SIZE];

    /* Most metrics of a run are zero, and a sweep writes millions of them. */
    if (fabs(number) < 0.0005) {
        g_string_append_c(text, '0');
        return;
    }
    format_fixed(digits, number, 3);

    size_t length = strlen(digits);

    while (digits[length - 1] == '0')
        length--;
    length -= digits[length - 1] == '.';
    g_string_append_len(text, digits, (gssize)length);
}

void number_append_grouped(GString *text, double number, int decimals)
{
    char digits[NUMBER_SIZE];

    format_fixed(digits, fabs(number), decimals);

    size_t whole = strcspn(digits, ".");

    if (number < 0)
        g_string_append_c(text, '-');
    for (size_t i = 0; digits[i]; i++) {
        if (i > 0 && i < whole && (whole - i) % 3 == 0)
            g_string_append_c(text, ',');
        g_string_append_c(text, digits[i]);
    }
}

static int compare_numbers(const void *left, const void *right)
{
    double first = *(const double *)left, second = *(const double *)right;

    return COMPARE(first, second);
}

void numbers_sort(double *numbers, size_t count)
{
    qsort(numbers, count, sizeof *numbers, compare_numbers);
}

GArray *numbers_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(double));
}

double numbers_median(GArray *numbers)
{
    if (numbers->len == 0)
        return NAN;
    g_array_sort(numbers, compare_numbers);
    return (g_array_index(numbers, double, (numbers->len - 1) / 2) +
            g_array_index(numbers, double, numbers->len / 2)) /
           2;
}
