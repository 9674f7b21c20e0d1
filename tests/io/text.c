/* What each line of text means, and what is said about a bad one. */
#include "io/rows.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

static const cd_input_options usual = {0};

static void assert_rows(const char *text, cd_input_options options, const char *expected)
{
    const reading result = read_text(text, options);
    cr_assert_str_empty(result.error, "%s", result.error);
    cr_assert_str_eq(result.rows, expected, "\"%s\" gave:\n%s", text, result.rows);
}

static void assert_refused(const char *text, cd_input_options options, const char *place, const char *cause)
{
    const char *error = read_text(text, options).error;
    cr_assert(strncmp(error, place, strlen(place)) == 0 && strstr(error, cause), "\"%s\" gave \"%s\"", text,
              error);
}

Test(io_text, spellings_change_nothing)
{
    const char *const texts[] = {
        "1 3:0.5 7:2\n-1\n",
        "1 3:0.5 7:2\r\n-1\r\n",
        "1 3:0.5 7:2\r-1\r",
        "1 3:0.5 7:2\n-1",
        "\357\273\2771 3:0.5 7:2\n\xef\xbb\xbf-1\n",
        "  1\t3:0.5  \t7:2 \n\t-1\t\n",
        "\n# x\n1 3:0.5 7:2 # y\n \n-1#z",
        "+1.0 003:.5 7:2.\n-1e0\n",
        "1:1 qid:-4 3:5E-1 7:+2\n-1 qid:7\n",
        "1 0:3:0.5 12:7:2\n-1\n",
        "1 3:0.25 7:1 3:0.25 7:1\n-1\n",
        "1 0000000000000000000000000000000000003:0.50000000000000000000000000000000000000 7:2\n-1\n"};
    for (size_t i = 0; i < CD_LENGTH(texts); i++)
        assert_rows(texts[i], usual, "1 3:0.5 7:2\n-1\n");
}

Test(io_text, extreme_keys_and_values)
{
    assert_rows(
        "-0:0 0:1 18446744073709551615:1 9007199254740993:1e-60 4294967297:3.4028235e38 5:1e-45\n", usual,
        "0:0 0:1 18446744073709551615:1 9007199254740993:0 4294967297:3.40282347e+38 5:1.40129846e-45\n");
}

Test(io_text, repeats_are_summed_before_rounding)
{
    assert_rows("1 5:16777216 9:1 5:1 5:1\n1 9:1 9:1 \n0 18446744073709551615:1 0:1 18446744073709551615:1\n",
                usual, "1 5:16777218 9:1\n1 9:2\n0 18446744073709551615:2 0:1\n");
    assert_refused("1 5:3e38 5:3e38\n", usual, "in:1: ", "key 5 add up");
}

Test(io_text, a_long_unsorted_row_is_merged)
{
    assert_status(
        shell("{ printf 1; seq -f ' %%g:1' 5000 -1 1; seq -f ' %%g:2' 5000; } | tr -d '\\n' > long"), 0);
    cr_assert_str_eq(rows_of("long", usual),
                     shell("printf 1; seq -f ' %%g:3' 5000 -1 1 | tr -d '\\n'; echo").out);
}

Test(io_text, other_first_fields)
{
    assert_rows("3:2 4:1\n\n# id\nqid:1 5:1\n", (cd_input_options){.first_field = CD_FIRST_FIELD_ENTRY},
                " 3:2 4:1\n\n\n 5:1\n");
    assert_rows("\xef\xbb\xbf", (cd_input_options){.first_field = CD_FIRST_FIELD_ENTRY}, "");
    assert_rows("7 3 7\n\n1", (cd_input_options){.first_field = CD_FIRST_FIELD_KEY},
                " 7:1 3:1 7:1\n\n 1:1\n");
    assert_refused("7 3:1\n", (cd_input_options){.first_field = CD_FIRST_FIELD_KEY},
                   "in:1: ", "the key in \"3:1\"");
    assert_refused("1 1:1\n3:1 4:1\n", (cd_input_options){.first_field = CD_FIRST_FIELD_PLAIN_LABEL},
                   "in:2: ", "--no-labels");
}

Test(io_text, slots_and_comments)
{
    assert_rows("1 2:7:1 3:7:0.5 #  row a \n0\n",
                (cd_input_options){.keep_slots = true, .keep_comments = true}, "1 2:7:1 3:7:0.5#row a\n0#\n");
    assert_refused("1 7:1\n", (cd_input_options){.keep_slots = true}, "in:1: ", "no slot");
}

Test(io_text, malformed_lines_name_their_cause)
{
    const char *const cases[][2] = {{"1 1:nan", "NaN"},
                                    {"1 1:-Inf", "infinite"},
                                    {"1 1:1e999", "range"},
                                    {"1 1:3.5e38", "range"},
                                    {"nan 1:1", "label in \"nan\" is NaN"},
                                    {"1e39 1:1", "range"},
                                    {"1 1:", "missing"},
                                    {"1 :1", "key"},
                                    {"1 -3:1", "negative"},
                                    {"1 1:2x", "not a number"},
                                    {"1 1:0x10", "not a number"},
                                    {"1 1:1e", "not a number"},
                                    {"1 1:-", "not a number"},
                                    {"1 1:.", "not a number"},
                                    {"1 1:1.2.3", "not a number"},
                                    {"1 1:--1", "not a number"},
                                    {"1 1:0.5x 2:1", "not a number"},
                                    {"1 1:0.1-2 2:1", "not a number"},
                                    {"1 1.0:1", "key"},
                                    {"1 a:1", "key"},
                                    {"1 18446744073709551616:1 2:1", "key"},
                                    {"1 99999999999999999999:1 2:1", "key"},
                                    {"1 100000000000000000000:1", "key"},
                                    {"1 7", "KEY:VALUE"},
                                    {"1 1:2:3:4", "not a number"},
                                    {"1 4294967296:1:1", "slot"},
                                    {"1 qid:x", "qid"},
                                    {"1:-1 1:1", "negative weight"},
                                    {"1: 1:1", "weight"},
                                    {"1 1:0,5", "decimal comma"},
                                    {"0,5 1:0,5", "decimal comma"},
                                    {"1,2,3 1:1", "multi-label"},
                                    {"1,2 1:0.5", "multi-label"},
                                    {"1 1:1\x1b[2J", "\\x1b"},
                                    {"1\xc2\xa0"
                                     "1:1",
                                     "no-break"},
                                    {"1 1:\xe2\x88\x92"
                                     "1",
                                     "minus"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_refused(text_of("1 1:1\n%s\n1 1:1\n", cases[i][0]), usual, "in:2: ", cases[i][1]);
}

Test(io_text, other_kinds_of_file_are_named)
{
    const char *const cases[][2] = {{"1,0.5,2\n", "CSV"},
                                    {"y,x1,x2\n1,2,3\n", "CSV"},
                                    {"1;0,5;2\n", "CSV"},
                                    {"1, 2, 3\n", "CSV"},
                                    {"\"a b\",\"c\"\n", "CSV"},
                                    {"1,2020-01-01 10:00:00,3\n", "CSV"},
                                    {"1,1:1,2:1\n", "CSV"},
                                    {"1\t0.5\t2\n", "TSV"},
                                    {"y\tx\n", "TSV"},
                                    {"Exported on Monday\n1 1:1\n", "title line"},
                                    {"label features\n", "title line"},
                                    {"1 0.5 2\n", "without keys"},
                                    {"{\"y\": 1}\n", "JSON"}};
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_refused(cases[i][0], usual, "in:1: ", cases[i][1]);

    write_file("rows", "1 1:1\n0 2:1\n");
    assert_status(shell("tar cf a.tar rows; tar czf a.tgz rows; for e in UTF-16 UTF-16LE UTF-16BE UTF-32; do "
                        "iconv -t $e rows > $e; done"),
                  0);
    const char *const files[][2] = {{"a.tar", "tar archive"},  {"a.tgz", "tar archive"},
                                    {"UTF-16", "is UTF-16"},   {"UTF-16LE", "is UTF-16"},
                                    {"UTF-16BE", "is UTF-16"}, {"UTF-32", "or UTF-32"}};
    for (size_t i = 0; i < CD_LENGTH(files); i++)
        assert_contains(read_input(files[i][0], usual, false).error, files[i][1]);
}

static void print_digits(FILE *out, uint64_t *state, uint64_t count)
{
    while (count-- > 0)
        (void)fputc('0' + (int)(next_random(state) % 10), out);
}

/* Any spelling; or a number halfway between two floats or doubles, and its neighbours. */
static void print_number(FILE *out, uint64_t *state)
{
    const uint64_t choice = next_random(state), odd = next_random(state) | 1 | (uint64_t)1 << 63;
    (void)fputs(choice % 3 ? "" : "-", out);
    switch ((choice >> 8) % 6) {
    case 0:
        (void)fprintf(out, "%.*g", 8 + (int)(choice >> 16) % 3 * 4,
                      ldexp((double)(odd >> 39 | 1), -(int)((choice >> 24) % 30)));
        break;
    case 1:
        (void)fprintf(out, "%.19Lg", ldexpl((long double)(odd >> 10 | 1), -(int)((choice >> 24) % 70)));
        break;
    default:
        print_digits(out, state, (choice >> 16) % 2 ? 1 : 1 + (choice >> 20) % 12);
        (void)fputc('.', out);
        print_digits(out, state, (choice >> 28) % ((choice >> 36) % 2 ? 9 : 24));
        if ((choice >> 40) % 8 == 0)
            (void)fprintf(out, "e%d", (int)((choice >> 44) % 80) - 55);
    }
}

Test(io_text, numbers_round_as_strtod_does)
{
    enter_scratch();
    FILE *in = fopen("in", "w"), *expected = fopen("expected", "w");
    uint64_t state = 0;
    for (int line = 0; line < 60000; line++) {
        char number[128] = {0};
        FILE *spelling = fmemopen(number, sizeof number, "w");
        print_number(spelling, &state);
        (void)fclose(spelling);
        const uint64_t key = next_random(&state) >> (line % 2 ? 40 : line / 2 % 64) & ~(uint64_t)1;
        const double value = strtod(number, NULL);
        (void)fprintf(in, "%s %" PRIu64 ":%s 0:%" PRIu64 ":%s\n", number, key, number, key + 1, number);
        (void)fprintf(expected, "%.17g %" PRIu64 ":%.9g %" PRIu64 ":%.9g\n", value + 0.0, key, (float)value,
                      key + 1, (float)value);
    }
    (void)fclose(in);
    (void)fclose(expected);
    write_file("got", rows_of("in", usual));
    const outcome difference = shell("diff expected got | head -4");
    cr_assert_str_empty(difference.out, "%s", difference.out);
}

/* Prints the entries as the C library reads them. Returns false if one is not KEY:VALUE. */
static bool print_with_libc(const char *entries, FILE *out)
{
    for (const char *at = entries; *(at += strspn(at, " "));) {
        char *end;
        errno = 0;
        const uint64_t key = strtoull(at, &end, 10);
        if (*at < '0' || *at > '9' || errno || *end != ':' || end[1] == ' ')
            return false;
        at = end + 1;
        const double value = strtod(at, &end);
        if (end == at || (*end && *end != ' ') || isinf((float)value))
            return false;
        (void)fprintf(out, " %" PRIu64 ":%.9g", key, (float)value);
        at = end;
    }
    return true;
}

/* Rows of one of the shapes that have fast paths, with distinct keys. */
static char *uniform_entries(uint64_t *state, int shape, uint64_t count)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (uint64_t i = 0; i < count; i++) {
        const uint64_t choice = next_random(state),
                       near_limit = UINT64_MAX - 1000 - choice % 9000000000000000;
        const uint64_t wide = choice % 4 ? next_random(state) >> (choice >> 8) % 64 : near_limit;
        (void)fprintf(out, " %" PRIu64,
                      (shape == 1 ? wide / 1000 : next_random(state) % 120000 >> choice % 18) * 1000 + i);
        const double value = (double)(next_random(state) % 2000000000) / 1e8 - 10;
        /* Halfway between two floats, where the last digit decides, or else anywhere. */
        const double long_value =
            ldexp(choice >> 32 & 15 ? value : (double)(choice >> 39 | 1 << 24 | 1) / (1 << 23),
                  (int)((choice >> 24) % 64) - 40);
        if (shape < 3)
            (void)(shape < 2 ? fprintf(out, ":1") : fprintf(out, ":%.*f", (int)((choice >> 16) % 9), value));
        else
            (void)fprintf(out,
                          shape == 3   ? ":%.*g"
                          : shape == 4 ? ":%.*e"
                                       : ":%.*f",
                          (int)((choice >> 16) % 25), long_value);
    }
    (void)fclose(out);
    return keep(text);
}

Test(io_text, fast_paths_accept_what_libc_accepts)
{
    uint64_t state = 0;
    for (int trial = 0; trial < 3000; trial++) {
        const bool whole = trial % 19 == 0;
        char *entries = uniform_entries(&state, trial % 6, 1 + next_random(&state) % (whole ? 900 : 9));
        const char replacements[] = "/;.-+ 9\xb1";
        char *changed = entries + next_random(&state) % strlen(entries);
        if (!whole && *changed != ' ') /* Two entries joined could be SLOT:KEY:VALUE. */
            *changed = replacements[trial / 6 % (sizeof replacements - 1)];
        char *expected;
        size_t size;
        FILE *out = open_memstream(&expected, &size);
        const bool valid = print_with_libc(entries, out);
        (void)fclose(out);
        keep(expected);
        const reading result = read_text(text_of("1%s\n", entries), usual);
        cr_assert_str_eq(result.rows, valid ? text_of("1%s\n", expected) : "", "%s gave %s", entries,
                         result.rows);
    }
}

/* svm-scale reads the rows with libsvm's parser, and here scales them by 1, leaving out zeros. */
Test(io_text, agrees_with_libsvm)
{
    need_program("svm-scale");
    write_file("in", "+1 1:0 2:4 3:.5\r\n-1\t1:4 2:0  3:2.5e-1 \n2 3:4E0\n0.5 2:1.25\n");
    assert_status(shell("svm-scale -l 0 -u 4 in > theirs"), 0);
    cr_assert_str_eq(rows_of("theirs", usual), "1 2:4 3:0.5\n-1 1:4 3:0.25\n2 3:4\n0.5 2:1.25\n");
    cr_assert_str_eq(rows_of("in", usual), "1 1:0 2:4 3:0.5\n-1 1:4 2:0 3:0.25\n2 3:4\n0.5 2:1.25\n");
}

/* LIBLINEAR trains the same model from a real file and from the rows that we read in it. */
Test(io_text, agrees_with_liblinear)
{
    need_program("liblinear-train");
    const char *const names[] = {"dna.svm.gz", "sms_spam.svm.gz", "cpu_performance.svm"};
    for (size_t i = 0; i < CD_LENGTH(names); i++) {
        const char *path = shared_data(names[i]);
        write_file("ours", rows_of(path, usual));
        assert_status(
            shell(
                "gzip -dcf '%s' > theirs && liblinear-train -q -s 11 ours && liblinear-train -q -s 11 theirs",
                path),
            0);
        cr_assert(same_files("ours.model", "theirs.model"), "%s", names[i]);
    }
}
