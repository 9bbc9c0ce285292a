/* The trace language: each case is a trace, and the actions or the message that it gives. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "workload/listing.h"
#include "workload/trace.h"

static const struct trace_world world = {
    .cpus = 4, .smt = 2, .socket_cpus = 2, .page_size = 4096, .seed = 1};

static void describe_thread(GString *out, const struct trace *trace, struct cursor *cursor);

static void describe_name(GString *out, const struct trace *trace, struct name name)
{
    g_string_append(out, trace_word(trace, name.word));
    if (name.index)
        g_string_append_printf(out, "[%" PRId64 "]", name.index);
}

static void describe_range(GString *out, const struct trace *trace, const struct action *action)
{
    describe_name(out, trace, action->name);
    g_string_append_printf(out, ":%" PRId64 "+%" PRId64 "%s%s", action->first, action->pages,
                           (const char *[]){"", "r", "w"}[action->access],
                           action->may_fail ? "?" : "");
}

/* `op N` is just N, so that it can show the value of an expression. */
static void describe(GString *out, const struct trace *trace, const struct action *action)
{
    if (action->kind == ACTION_OP) {
        g_string_append_printf(out, "%" PRId64, action->count);
    } else if (action->kind == ACTION_THREAD || action->kind == ACTION_PROCESS) {
        g_string_append_printf(out, "%c%d(", action->kind == ACTION_THREAD ? 't' : 'p',
                               action->cpu);
        describe_thread(out, trace, action->body);
        g_string_append_c(out, ')');
    } else if (action->kind == ACTION_PIN || action->kind == ACTION_SPAWN) {
        g_string_append_printf(out, "cpu%d%s", action->cpu, action->spins ? "spin" : "");
    } else if (action->kind >= ACTION_MMAP && action->kind <= ACTION_MREMAP) {
        describe_range(out, trace, action);
    } else if (action->kind == ACTION_COMPUTE || action->kind == ACTION_SLEEP) {
        g_string_append_printf(out, "%" PRId64 "ps/%" PRId64, action->duration, action->count);
    } else if (action->kind >= ACTION_BARRIER && action->kind <= ACTION_WAIT) {
        describe_name(out, trace, action->name);
        g_string_append_printf(out, "*%" PRId64, action->count);
    } else {
        g_string_append_printf(out, "line%" PRId64, action->line);
    }
}

/* Runs each new thread to its end at once. Only computing takes time. */
static void describe_thread(GString *out, const struct trace *trace, struct cursor *cursor)
{
    g_autoptr(GError) error = NULL;
    const struct action *action;
    const char *gap = "";

    for (ps_t now = 0; (action = cursor_next(cursor, now, &error)); gap = " ") {
        g_string_append(out, gap);
        describe(out, trace, action);
        now += action->duration;
    }
    if (error)
        g_string_append_printf(out, "%s%s", gap, error->message);
    cursor_free(cursor);
}

static char *describe_trace(const struct trace *trace, const char *first_param)
{
    g_autoptr(GError) error = NULL;
    const char *texts[8] = {first_param};
    int64_t values[8];
    int culprit;

    if (!trace_bind(trace, &world, texts, values, &culprit, &error))
        return g_strdup_printf("%d: %s", culprit, error->message);

    GString *out = g_string_new(NULL);

    describe_thread(out, trace, cursor_new(trace, &world, values));
    return g_string_free(out, false);
}

/* A semicolon in `text` ends a line. */
static char *run(const char *text, const char *first_param)
{
    g_autofree char *lines = g_strdelimit(g_strdup(text), ";", '\n');
    g_autoptr(GError) error = NULL;
    g_autoptr(trace_t) trace = trace_parse("t", lines, strlen(lines), &error);

    return trace ? describe_trace(trace, first_param) : g_strdup(error->message);
}

/* A '~' in `expected` stands for any text. */
static void check_with(const char *text, const char *first_param, const char *expected)
{
    g_autofree char *result = run(text, first_param);
    g_autofree char *pattern = g_strdelimit(g_strdup(expected), "~", '*');

    if (strchr(expected, '~') ? !g_pattern_match_simple(pattern, result)
                              : !g_str_equal(expected, result))
        fail_msg("%.200s\n  gave     %.300s\n  expected %s", text, result, expected);
}

static void check(const char *text, const char *expected)
{
    check_with(text, NULL, expected);
}

static void computes_expressions(void **state)
{
    check("op 1 + 2 * 3;op (1 + 2) * 3;op 7 - 2 - 1;op 17 / 5;op 17 % 5;op -(2 - 7)",
          "7 9 4 3 2 5");
    check("op 1 < 2 && 2 <= 2 && !(3 > 4) && 4 >= 4 && 1 != 2;op 0 || 5 == 5", "1 1");
    check("op 0 ? 1 : 0 ? 2 : 3;op min(9, 4, 6);op MAX(2,1_0)", "3 4 10");
    check("op cpus * 100 + smt * 10 + socket_cpus;op 1MiB / page_size", "422 256");
    check("op pages(4097B);op pages(7);op 1ms / 10 us;op 1e+3+0xe+1", "2 7 100 1015");
    check("let z = 0;op z && 1 / z ? 1 / z : 8;if 0;op 1 / 0;end", "8");
    check("let x = 2;let x = x * x;op x", "4");
}

static void refuses_bad_arithmetic(void **state)
{
    check("op;let z = 0;op 1 % z", "1 t:3: division by zero~");
    check("let x = 4e18 * 3", "t:1: a result does not fit~");
    check("let x = (-9223372036854775807 - 1) / -1", "t:1: a result does not fit~");
    check("op random(3, 2)", "t:1: nothing lies from 3 to 2~");
    check("let x = 1MiB + 1", "t:1: cannot combine a size in bytes with a plain number; pages(~");
    check("let x = 1us * 1us", "t:1: expected a plain number, found a duration~");
    check("let x = 1;let x = 1us", "t:2: expected a plain number, found a duration~");
    check("compute 100", "t:1: expected a duration, found a plain number~");
    check("mmap a 1ms private", "t:1: expected a size~");
    check("let i = 0;spawn i + 1 spin", "t:2: blanks part operands~");
    check("mmap a 4 * 2 private", "t:1: blanks part operands~");
    check("mmap a 4 private;munmap a 0 4 - 1", "t:2: blanks part operands~");
    check("mmap a 4 private;touch a 0 1 != 2 read", "t:2: blanks part operands~");
    check("op 1,5", "t:1: the comma in '1,5'~");
    check("repeat -1;end", "t:1: the count is -1~");
    check("sleep 1000h", "t:1: the duration is out of range~");
}

static void gives_ranges_in_pages(void **state)
{
    check("mmap a 8 private;touch a 1 2 read;TOUCH\ta  3 1 Write try # why",
          "a:0+8w a:1+2r a:3+1w?");
    check("mmap a 1 MiB shared r;mprotect a 4095B 2B none;munmap a 8KiB 1", "a:0+256r a:0+2 a:2+1");
    check("let i = 3;mmap b[i + 1] 9 private;free b[4] (i * 2) i-1;touch b[4] i*2 0 read",
          "b[4]:0+9w b[4]:6+2");
    check("mmap a 1 private;mremap a;mremap a try;mremap a 16KiB try",
          "a:0+1w a:0+0 a:0+0? a:0+4?");
    check("mmap a 1 private;munmap a -1 1", "a:0+1w t:2: -1 pages is out of range~");
    check("mmap a 100TiB private;munmap a 100TiB 100TiB", "~t:2: the range ends past~");
    check("mmap a 1 private at 0x1001", "t:1: the address 0x1001 is inside a page~");
    check("compute 1.5us;compute 200 cycles;compute 0;sleep 0", "1500000ps/0 0ps/200 0ps/0");
    check("barrier b[2] cpus - 1;post p;wait p[1]", "b[2]*3 p*0 p[1]*0");
}

static void reads_the_options_of_mmap(void **state)
{
    static const char text[] = "mmap a 2 shared file f[7] at 0x10000+1MiB huge none";
    g_autoptr(trace_t) trace = trace_parse("t", text, strlen(text), NULL);
    struct cursor *cursor = cursor_new(trace, &world, NULL);
    const struct action *action = cursor_next(cursor, 0, NULL);

    assert_true(action->shared && action->huge && action->access == ACCESS_NONE);
    assert_true(action->backing == BACKING_FILE && action->file.index == 7);
    assert_true(action->placement == PLACE_AT && action->address == 0x110000);
    cursor_free(cursor);
}

static void runs_blocks(void **state)
{
    check("repeat 2 as i;repeat 2 as j;op 1 + i * 10 + j;end;end;repeat 0;op;end", "1 2 11 12");
    check("repeat 2 as i;repeat 3 as i;end;op i + 1;end", "1 2");
    check("repeat 3 as i;if i == 0;op 5;else if i == 1;op 6;else;op 7;end;end", "5 6 7");
    check("repeat for 5ps as i;compute 2ps;op i + 1;end", "2ps/0 1 2ps/0 2 2ps/0 3");
    check("mmap a 2 private;batch;repeat 2 as i;free a i 1;end;end",
          "a:0+2w line2 a:0+1 a:1+1 line6");
    check("let x = 5;threads 2 on thread + 1;let x = x + thread;op x;end;op x", "t1(5) t2(6) 5");
    check("processes 2;threads 2 on thread ? any : 3;op 1 + process * 2 + thread;end;end",
          "p-1(t3(1) t-1(2)) p-1(t3(3) t-1(4))");
    check("threads 0;op;end;pin any;spawn 3 spin", "cpu-1 cpu3spin");
}

static void gives_up_loops_that_cannot_end(void **state)
{
    check("repeat for 1s;end", "t:2: the rounds of the loop from line 1 take no time~");
    check("repeat 1e18;let x = 1;end", "t:3: this loop goes round without doing anything~");
}

static void explains_malformed_lines(void **state)
{
    check("op;tuoch a 0 1 read", "t:2: unknown operation 'tuoch'; did you mean 'touch'?");
    check("mmap buffer 1 private;munmap bufer 0 1", "t:2: unknown region 'bufer'; did~'buffer'?");
    check("mmap a 1 private;touch a 0 1", "t:2: expected read or write, found nothing; write: t~");
    check("mmap a 1 private;munmap a 1 + 1", "t:2: blanks part operands~");
    check("mmap a 1 private;munmap a 2 * 1", "t:2: blanks part operands~");
    check("mmap a 1 private r rw", "t:1: two options~");
    check("join now", "t:1: expected the end of the line, found 'now'~");
    check("op\u00a01", "t:1: expected a value, found '<U+00A0>1'~");
    check("let count = 1;op cuont", "t:2: 'cuont' has no value here; did you mean 'count'?");
    check("op thread", "t:1: 'thread' has a value only inside a block of threads");
    check("threads 1;let x = 1;end;op x", "t:4: 'x' has no value here~");
    check("spawn cpus spin", "t:1: there is no CPU 4: the machine has 0 to 3~");
    check("op;repeat 2;if 1;end", "t:2: this repeat is never closed~");
    check("; ;", "t:1: the trace is empty~");
    check("end", "t:1: this end closes no block~");
    check("if 1;else;else;end", "t:3: this else has no if~");
    check("batch;op;end", "t:2: a batch holds only~");
}

static char *repeated(const char *before, const char *middle, const char *after, int times)
{
    GString *text = g_string_new(middle);

    for (int i = 0; i < times; i++)
        g_string_append(g_string_prepend(text, before), after);
    return g_string_free(text, false);
}

static void bounds_nesting(void **state)
{
    g_autofree char *deepest = repeated("repeat 1;", "op;", "end;", 64);
    g_autofree char *too_deep = repeated("if 1;", "op;", "end;", 65);
    g_autofree char *brackets = repeated("(", "1", ")", 1000);
    g_autofree char *sum = repeated("1+", "1", "", 1000);

    check(deepest, "1");
    check(too_deep, "t:65: blocks nest over 64 deep~");
    check_with("param n = 1", brackets, "0: the expression is nested too deeply~");
    check_with("param n = 1", sum, "0: the expression is too long~");
}

static void binds_parameters(void **state)
{
    static const char pages[] = "param n = cpus;param m = n * 2;let k = n;mmap a k private;op m";
    static const char words[] = "param p = a of a|two-pass|batch;param batch = 7;op p == batch ? "
                                "batch : p != a";

    check(pages, "a:0+4w 8");
    check_with(pages, "1 MiB", "a:0+256w 512");
    check_with(pages, "cpus + 1", "a:0+5w 10");
    check_with(pages, "1ms", "0: '1ms' is a duration, but n takes pages or bytes~");
    check_with(pages, "1KB", "0: '1KB' could count in~");
    check_with(pages, "m", "0: a parameter cannot depend on 'm'~");
    check_with("param size = 1MiB;op pages(size)", "3", "3");
    check_with("param n = 1;op n", "1MiB", "0: '1MiB' is a size in bytes, but n takes a plain~");
    check_with("param t = 1us;sleep t", "5", "0: '5' is a plain number, but t takes a duration~");
    check_with("param t = 1us;sleep t", "0", "0ps/0");
    check_with("param on = false;op on", "Yes", "1");
    check_with(words, "BATCH", "7");
    check_with(words, "two-pass", "1");
    check_with(words, "b", "0: 'b' is not a value of p; use one of a, two-pass, batch");
    check_with("param w = no of no|yes;op w == yes", "true", "1");
    check_with("param n = 1;param m = 1 / n", "0", "-1: t:2: division by zero~");
    check("param n = random(1, 2)", "t:1: a parameter cannot be random~");
    check("param n = 1;let n = 2", "t:2: 'n' is a parameter~");
    check("param p = a of a|b;if p == c;end", "t:2: 'c' is not a value of p~");
}

static void describes_itself(void **state)
{
    static const char text[] =
        "\xef\xbb\xbf#\r\n# Why.\r\n# More.\r\nparam s = 2 * 1MiB # size\r\n";
    g_autoptr(trace_t) trace = trace_parse("t", text, strlen(text), NULL);
    g_autofree char *value = trace_param_text(trace, 0, 8192);

    assert_string_equal(trace_description(trace), "Why.");
    assert_string_equal(trace_param_default(trace, 0), "2 * 1MiB");
    assert_string_equal(trace_param_help(trace, 0), "size");
    assert_string_equal(value, "8KiB");
    assert_false(trace_has_windows(trace));
}

/* How many of 30,000 draws meet the condition, to within 4 standard deviations. */
static void check_share(const char *draw, const char *condition, int expected)
{
    g_autofree char *text = g_strdup_printf(
        "let n = 0;repeat 30000;let x = %s;let n = n + (%s);end;op n + 1", draw, condition);
    g_autofree char *result = run(text, NULL);

    assert_in_range(g_ascii_strtoll(result, NULL, 10) - 1, expected ? expected - 350 : 0,
                    expected ? expected + 350 : 0);
}

static void draws_from_the_stated_distributions(void **state)
{
    check_share("random(-1, 1)", "x == 1", 10000);
    check_share("random(-1, 1)", "x < -1 || x > 1", 0);
    check_share("chance(10)", "x", 3000);
    check_share("chance(0) || !chance(100)", "x", 0);
    check_share("skewed(0, 2)", "x == 0", 30000 * 6 / 11); /* 1 : 1/2 : 1/3 */
    check_share("skewed(2, 3)", "x == 2", 30000 * 3 / 5);
    check_share("skewed(1e3, 1e9)", "x < 1e5", 10000);
    check_share("skewed(5, 47)", "x < 5 || x > 47", 0);
}

static void gives_each_thread_its_own_stream(void **state)
{
    g_autofree char *quiet = run("threads 2;op random(1, 1e9);end", NULL);
    g_auto(GStrv) threads = g_strsplit(quiet, " ", -1);

    assert_true(g_pattern_match_simple("t-1(*) t-1(*)", quiet));
    assert_string_not_equal(threads[0], threads[1]);
    check("let x = random(1, 9);threads 2;op random(1, 1e9);end", quiet);
}

static void append_random_lines(GString *text, GRand *rand, int depth, int count)
{
    static const char *const heads[] = {"repeat 2 as i", "if x % 2", "threads 1",
                                        "if 0\nelse if x"};

    for (int i = 0; i < count; i++) {
        if (depth < 3 && g_rand_int_range(rand, 0, depth ? 400 : 10) == 0) {
            g_string_append_printf(text, "%s\n", heads[g_rand_int_range(rand, 0, 4)]);
            append_random_lines(text, rand, depth + 1, g_rand_boolean(rand) ? 3 : 600);
            g_string_append(text, "# A carriage return ends this line.\rend\r\n");
        } else {
            g_string_append(text,
                            g_rand_boolean(rand) ? "let x = x + random(1, n)\n" : "op x\njoin\n");
        }
    }
}

static void streams_a_long_trace_to_the_same_actions(void **state)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new("\xef\xbb\xbfparam n = 9\nlet x = 1\n");
    g_autofree char *path = NULL;

    append_random_lines(text, rand, 0, 200);
    assert_in_range(text->len, LONG_LISTING_BYTES / 10, LONG_LISTING_BYTES);

    g_autofree char *expected = run(text->str, NULL);

    while (text->len <= LONG_LISTING_BYTES)
        g_string_append(text, "# A comment makes it long, and changes nothing else.\n");
    close(g_file_open_tmp(NULL, &path, NULL));
    assert_true(g_file_set_contents(path, text->str, -1, NULL));

    g_autoptr(trace_t) trace = trace_load(path, NULL);
    g_autofree char *streamed = describe_trace(trace, NULL);

    assert_int_equal(truncate(path, 100), 0);

    g_autofree char *cut_short = describe_trace(trace, NULL);

    unlink(path);
    assert_null(strchr(expected, ':'));
    assert_string_equal(streamed, expected);
    assert_non_null(strstr(cut_short, "it shrank while in use"));
}

static void refuses_a_long_trace_that_is_no_text(void **state)
{
    static const char bad_bytes[] = {'\xe9', '\0'};

    for (size_t i = 0; i < sizeof bad_bytes; i++) {
        g_autoptr(GString) text = g_string_new("op\r\nop # ");
        g_autoptr(GError) error = NULL;
        g_autofree char *path = NULL;

        g_string_append_c(text, bad_bytes[i]);
        while (text->len <= LONG_LISTING_BYTES)
            g_string_append(text, "\n# A comment makes it long.");
        close(g_file_open_tmp(NULL, &path, NULL));
        assert_true(g_file_set_contents(path, text->str, (gssize)text->len, NULL));
        assert_null(trace_load(path, &error));
        unlink(path);
        assert_non_null(strstr(error->message, ":2: this line is not UTF-8"));
    }
}

static void loads_the_reference_scenarios(void **state)
{
    g_autofree char *folder =
        g_build_filename(g_getenv("MMUSIM_SOURCE"), "tests/reference/scenarios", NULL);
    g_autoptr(GDir) dir = g_dir_open(folder, 0, NULL);
    int count = 0;

    for (const char *name; (name = g_dir_read_name(dir)); count++) {
        g_autofree char *path = g_build_filename(folder, name, NULL);
        g_autoptr(trace_t) trace = trace_load(path, NULL);

        assert_true(trace && trace_has_windows(trace));
    }
    assert_true(count >= 75);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(computes_expressions),
        cmocka_unit_test(refuses_bad_arithmetic),
        cmocka_unit_test(gives_ranges_in_pages),
        cmocka_unit_test(reads_the_options_of_mmap),
        cmocka_unit_test(runs_blocks),
        cmocka_unit_test(gives_up_loops_that_cannot_end),
        cmocka_unit_test(explains_malformed_lines),
        cmocka_unit_test(bounds_nesting),
        cmocka_unit_test(binds_parameters),
        cmocka_unit_test(describes_itself),
        cmocka_unit_test(draws_from_the_stated_distributions),
        cmocka_unit_test(gives_each_thread_its_own_stream),
        cmocka_unit_test(streams_a_long_trace_to_the_same_actions),
        cmocka_unit_test(refuses_a_long_trace_that_is_no_text),
        cmocka_unit_test(loads_the_reference_scenarios),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
