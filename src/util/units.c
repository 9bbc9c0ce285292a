#include "util/units.h"

#include <string.h>

#include "util/error.h"
#include "util/time.h"

__extension__ typedef unsigned __int128 wide;

struct unit {
    const char *name;
    int64_t factor;
    enum dimension dimension;
    bool printed; /* each dimension's printed units are in ascending order */
};

static const struct unit units[] = {
    {"", 1, DIMENSION_NONE, true},
    {"B", 1, DIMENSION_BYTES, true},
    {"KiB", INT64_C(1) << 10, DIMENSION_BYTES, true},
    {"MiB", INT64_C(1) << 20, DIMENSION_BYTES, true},
    {"GiB", INT64_C(1) << 30, DIMENSION_BYTES, true},
    {"TiB", INT64_C(1) << 40, DIMENSION_BYTES, true},
    {"ps", 1, DIMENSION_DURATION, true},
    {"ns", NS, DIMENSION_DURATION, true},
    {"us", US, DIMENSION_DURATION, true},
    {"ms", MS, DIMENSION_DURATION, true},
    {"s", SECOND, DIMENSION_DURATION, true},
    {"cycles", 1, DIMENSION_CYCLES, true},
    {"Hz", 1, DIMENSION_FREQUENCY, true},
    {"kHz", 1000, DIMENSION_FREQUENCY, true},
    {"MHz", 1000000, DIMENSION_FREQUENCY, true},
    {"GHz", 1000000000, DIMENSION_FREQUENCY, true},
    {"byte", 1, DIMENSION_BYTES, false},
    {"bytes", 1, DIMENSION_BYTES, false},
    {"\u00b5s", US, DIMENSION_DURATION, false},
    {"\u03bcs", US, DIMENSION_DURATION, false},
    {"nsec", NS, DIMENSION_DURATION, false},
    {"usec", US, DIMENSION_DURATION, false},
    {"msec", MS, DIMENSION_DURATION, false},
    {"sec", SECOND, DIMENSION_DURATION, false},
    {"min", 60 * SECOND, DIMENSION_DURATION, false},
    {"h", 3600 * SECOND, DIMENSION_DURATION, false},
    {"cycle", 1, DIMENSION_CYCLES, false},
};

/* digits * 10^exponent */
struct decimal {
    wide digits;
    int64_t exponent;
    bool too_long;
};

/* Appends the digits at `*at`, which underscores may part, and counts them. */
static int64_t scan_digits(const char **at, int base, struct decimal *number)
{
    int64_t count = 0;

    for (;; count++) {
        const char *next = *at + (count > 0 && **at == '_');
        int digit = g_ascii_xdigit_value(*next);

        if (digit < 0 || digit >= base)
            return count;
        if (number->digits >> 120)
            number->too_long = true;
        else
            number->digits = number->digits * base + digit;
        *at = next + 1;
    }
}

static void scan_exponent(const char **at, struct decimal *number)
{
    if (g_ascii_tolower(**at) != 'e')
        return;

    const char *next = *at + 1;
    bool negative = *next == '-';
    struct decimal power = {0};

    next += negative || *next == '+';
    if (scan_digits(&next, 10, &power) == 0)
        return;
    number->exponent += (negative ? -1 : 1) * (int64_t)MIN(power.digits, 1000);
    *at = next;
}

static bool scan_number(const char *text, const char **at, struct decimal *number, GError **error)
{
    const char *start = *at;
    int64_t count;

    if (start[0] == '0' && g_ascii_tolower(start[1]) == 'x') {
        *at += 2;
        count = scan_digits(at, 16, number);
    } else {
        count = scan_digits(at, 10, number);
        if (count > 1 && start[0] == '0')
            return fail_input(error, "'%s' could be octal or decimal; drop the leading zero", text);
        if (**at == '.') {
            ++*at;
            number->exponent = -scan_digits(at, 10, number);
            count -= number->exponent;
        }
        scan_exponent(at, number);
    }
    if (count == 0)
        return fail_input(error, "'%s' is not a number", text);
    return true;
}

static const struct unit *find_unit(const char *name, size_t length)
{
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (strlen(units[i].name) == length && !g_ascii_strncasecmp(units[i].name, name, length))
            return &units[i];
    return NULL;
}

static bool refuse_unit(const char *text, const char *unit, size_t length, GError **error)
{
    char prefix = g_ascii_toupper(unit[0]);
    int number_length = (int)(unit - text);

    if (unit[0] == ',')
        return fail_input(error,
                          "the comma in '%s' could mark decimals or thousands; write 1.5 for the "
                          "first and 1_000 for the second",
                          text);
    if (g_ascii_isdigit(unit[0]) || strchr(".'_", unit[0]))
        return fail_input(error, "'%s' is not a number; group digits as in 1_000_000", text);
    if (strchr("KMGT", prefix) && (length == 1 || (length == 2 && g_ascii_toupper(unit[1]) == 'B')))
        return fail_input(error,
                          "'%s' could count in 1000s or in 1024s; write %.*s%ciB for a size, or "
                          "spell the number out, as in 1e6",
                          text, number_length, text, prefix);
    return fail_input(error,
                      "'%s' has an unknown unit; use B, KiB, MiB, GiB, TiB, ps, ns, us, ms, s, "
                      "cycles, Hz, kHz, MHz or GHz",
                      text);
}

static bool takes_decimals(enum dimension dimension)
{
    return dimension == DIMENSION_NONE || dimension == DIMENSION_CYCLES;
}

static bool refuse_fraction(const char *text, enum dimension dimension, int decimals,
                            GError **error)
{
    static const char *const smallest[] = {
        [DIMENSION_NONE] = "",
        [DIMENSION_BYTES] = " of bytes",
        [DIMENSION_DURATION] = " of picoseconds",
        [DIMENSION_CYCLES] = " of cycles",
        [DIMENSION_FREQUENCY] = " of hertz",
    };

    if (decimals > 0 && takes_decimals(dimension))
        return fail_input(error, "'%s' has more than %d decimals; round it", text, decimals);
    return fail_input(error, "'%s' is not a whole number%s; round it", text, smallest[dimension]);
}

bool quantity_parse_fixed(const char *text, int decimals, struct quantity *quantity, GError **error)
{
    const char *at = text + strspn(text, " \t");
    bool negative = *at == '-';
    struct decimal number = {0};

    at += negative || *at == '+';
    if (!scan_number(text, &at, &number, error))
        return false;
    at += strspn(at, " \t");

    size_t length = strlen(at);

    while (length > 0 && g_ascii_isspace(at[length - 1]))
        length--;

    const struct unit *unit = find_unit(at, length);
    wide value;

    if (!unit)
        return refuse_unit(text, at, length, error);
    if (number.too_long || __builtin_mul_overflow(number.digits, (wide)unit->factor, &value))
        return fail_input(error, "'%s' has too many digits", text);
    if (takes_decimals(unit->dimension))
        number.exponent += decimals;
    for (; number.exponent < 0; number.exponent++, value /= 10)
        if (value % 10)
            return refuse_fraction(text, unit->dimension, decimals, error);
    for (; number.exponent > 0 && value <= INT64_MAX; number.exponent--)
        value *= 10;
    if (value > (wide)INT64_MAX + negative)
        return fail_input(error, "'%s' is too large", text);
    *quantity = (struct quantity){unit->dimension, (int64_t)(negative ? -value : value)};
    return true;
}

bool quantity_parse(const char *text, struct quantity *quantity, GError **error)
{
    return quantity_parse_fixed(text, 0, quantity, error);
}

/* Sizes take the largest unit that leaves no fraction, the rest the largest that is not too big. */
static const struct unit *unit_to_print(enum dimension dimension, uint64_t magnitude)
{
    const struct unit *best = NULL;

    for (const struct unit *unit = units; unit->printed; unit++) {
        uint64_t factor = unit->factor;
        bool suits = magnitude >= factor && (dimension != DIMENSION_BYTES || !(magnitude % factor));

        if (unit->dimension == dimension && (!best || suits || (!magnitude && factor == NS)))
            best = unit;
    }
    g_assert(best);
    return best;
}

char *quantity_text_fixed(struct quantity quantity, int decimals)
{
    uint64_t magnitude = quantity.value < 0 ? -(uint64_t)quantity.value : (uint64_t)quantity.value;
    const struct unit *unit = unit_to_print(quantity.dimension, magnitude);
    uint64_t factor = unit->factor;
    GString *text = g_string_new(quantity.value < 0 ? "-" : "");

    for (int i = 0; takes_decimals(quantity.dimension) && i < decimals; i++)
        factor *= 10;
    g_string_append_printf(text, "%" G_GUINT64_FORMAT, magnitude / factor);
    if (magnitude % factor)
        g_string_append_c(text, '.');
    for (uint64_t rest = magnitude % factor; rest; rest = rest * 10 % factor)
        g_string_append_c(text, (char)('0' + rest * 10 / factor));
    g_string_append(text, unit->name);
    return g_string_free(text, false);
}

char *quantity_text(struct quantity quantity)
{
    return quantity_text_fixed(quantity, 0);
}

const char *dimension_name(enum dimension dimension)
{
    static const char *const names[] = {
        [DIMENSION_NONE] = "a plain number",   [DIMENSION_BYTES] = "a size in bytes",
        [DIMENSION_DURATION] = "a duration",   [DIMENSION_CYCLES] = "a number of cycles",
        [DIMENSION_FREQUENCY] = "a frequency",
    };

    return names[dimension];
}

bool boolean_parse(const char *text, bool *value, GError **error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1"};

    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (g_ascii_strcasecmp(text, words[i]) == 0) {
            *value = i % 2;
            return true;
        }
    }
    return fail_input(error, "'%s' is neither true nor false", text);
}
