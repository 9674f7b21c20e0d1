/* Files, pipes, compression, threads and ranks. */
#include "io/rows.h"

#include "io/file/gzip.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const compressors[] = {"gzip", "bzip2", "xz", "zstd"};

Test(io_reader, same_rows_however_cut)
{
    const size_t sizes[] = {1, 2, 3, 7, 64, 1000};
    for (uint64_t seed = 0; seed < 4; seed++) {
        const reading whole = read_text(random_text(seed, 40), (cd_input_options){.keep_comments = true});
        cr_assert_str_eq(whole.cuts, "40 ", "%s", whole.error);
        assert_status(shell("mkdir -p plain packed; gzip < in > packed/in; mv in plain"), 0);
        for (size_t i = 0; i < 4 * CD_LENGTH(sizes); i++) {
            const cd_input_options options = {
                .keep_comments = true, .piece_bytes = sizes[i / 4], .threads = 3};
            cr_assert_eq(chdir(i % 2 ? "plain" : "packed"), 0);
            const reading cut = read_input("in", options, i & 2);
            cr_assert_eq(chdir(".."), 0);
            cr_assert_str_eq(cut.rows, whole.rows, "seed %d, way %zu", (int)seed, i);
            cr_assert_str_eq(cut.places, whole.places, "seed %d, way %zu", (int)seed, i);
        }
    }
}

Test(io_reader, lines_are_counted_with_any_end)
{
    cr_assert_str_eq(read_text("1\r\n\r\n2\r3\n# x\n\r4", (cd_input_options){.piece_bytes = 2}).places,
                     "in:1 in:3 in:4 in:7 ");
}

Test(io_reader, a_line_may_span_many_pieces)
{
    assert_status(
        shell(
            "{ echo 0; printf 1; seq -f ' %%g:1' 20000 | tr -d '\\n'; printf '\\n2\\n'; } > in; gzip -k in"),
        0);
    cr_assert_str_eq(rows_of("in", (cd_input_options){.piece_bytes = 100, .threads = 2}),
                     read_file("in", NULL));
    cr_assert_str_eq(rows_of("in.gz", (cd_input_options){.piece_bytes = 100, .threads = 2}),
                     read_file("in", NULL));
}

Test(io_reader, pieces_do_not_depend_on_threads)
{
    write_file("a", random_text(1, 300));
    assert_status(shell("gzip < a > b; gzip < a > c"), 0);
    const reading one = read_input("b a c", (cd_input_options){.piece_bytes = 500, .threads = 1}, false);
    const reading many = read_input("b a c", (cd_input_options){.piece_bytes = 500, .threads = 7}, false);
    cr_assert_gt(strlen(one.cuts), 100);
    cr_assert_str_eq(one.cuts, many.cuts);
    cr_assert_str_eq(one.rows, many.rows);
}

Test(io_reader, ranks_share_the_rows)
{
    assert_status(shell("seq 100 > a; seq 101 110 | gzip > b; echo 111 > c; : > d; seq 112 120 | gzip > e"),
                  0);
    for (int ranks = 2; ranks <= 5; ranks++) {
        const char *rows = "", *places = "";
        for (int rank = 0; rank < ranks; rank++) {
            const reading share = read_input(
                "a b c d e", (cd_input_options){.piece_bytes = 16, .rank = rank, .ranks = ranks}, false);
            cr_assert_lt(parse_numbers(share.rows).count, 90);
            rows = text_of("%s%s", rows, share.rows);
            places = text_of("%s%s", places, share.places);
        }
        write_file("rows", rows);
        write_file("places", places);
        assert_status(shell("sort -n rows | cmp - <(seq 120)"), 0);
        assert_status(
            shell("paste -d: <(tr ' ' '\\n' < places) rows | awk -F: '$1 == \"a\" && $2 != $3 { exit 1 }'"),
            0);
    }
}

Test(io_reader, the_earliest_failure_is_reported)
{
    assert_status(shell("{ seq 5000; echo x; seq 5000; echo y; } > a; gzip -k a; echo z > b"), 0);
    for (int way = 0; way < 8; way++) {
        const reading result =
            read_input(way & 1 ? "a b" : "a.gz b",
                       (cd_input_options){.piece_bytes = 64, .threads = way & 4 ? 8 : 1}, way & 2);
        assert_contains(result.error, way & 1 ? "a:5001: " : "a.gz:5001: ");
        if (way & 2)
            cr_assert_eq(parse_numbers(result.rows).count, 5000);
    }
    assert_contains(
        read_input("a", (cd_input_options){.piece_bytes = 64, .rank = 2, .ranks = 3}, false).error,
        "a:10002: ");
}

static cd_status refuse_sevens(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    (void)context;
    (void)worker;
    for (size_t row = 0; row < rows->count; row++)
        if (rows->labels[row] == 7)
            return cd_rows_fail(rows, row, err, "no %d", 7);
    return CD_OK;
}

Test(io_reader, a_sink_blames_a_line_before_a_malformed_one)
{
    write_file("in", "1\n\n7\nx\n");
    cd_error err = {0};
    cd_input *input;
    cr_assert_eq(cd_input_open((char *[]){"in"}, 1, &(cd_input_options){0}, &input, &err), CD_OK);
    cd_input_read(input, &(cd_row_sink){.process = refuse_sevens}, &err);
    cd_input_close(input);
    cr_assert_str_eq(err.message, "in:3: no 7");
}

Test(io_reader, directories)
{
    assert_status(shell("mkdir -p d/sub empty; echo 2 > d/b; echo 1 | gzip > d/a.gz; : > d/c; echo x | tee "
                        "d/_SUCCESS d/.crc"),
                  0);
    cr_assert_str_eq(read_input("d", (cd_input_options){0}, true).places, "d/a.gz:1 d/b:1 ");
    assert_contains(read_input("empty", (cd_input_options){0}, true).error, "empty: the directory is empty");
    assert_contains(read_input("d missing", (cd_input_options){0}, true).error, "missing: No such file");
}

Test(io_reader, compressed_streams_may_be_joined_or_empty)
{
    for (size_t i = 0; i < CD_LENGTH(compressors); i++) {
        need_program(compressors[i]);
        assert_status(shell("z=%s; $z < /dev/null > none; { printf '1\\n2' | $z; cat none; printf '3\\n' | "
                            "$z; } > joined",
                            compressors[i]),
                      0);
        cr_assert_str_eq(rows_of("none joined", (cd_input_options){0}), "1\n23\n", "%s", compressors[i]);
    }
}

/* A change must be refused, unless it is to a bit that has no bearing on the text, such as gzip's
 * time stamp. */
Test(io_reader, damaged_compression_never_changes_the_rows)
{
    for (size_t i = 0; i < CD_LENGTH(compressors); i++) {
        need_program(compressors[i]);
        const size_t first_size = shell("seq 20 | %s", compressors[i]).out_size;
        const outcome packed = shell("seq 20 | %s; seq 21 40 | %s", compressors[i], compressors[i]);
        const char *expected = shell("seq 40").out;
        for (size_t at = 0; at < packed.out_size; at++) {
            write_bytes("cut", packed.out, at);
            if (at != 0 && at != first_size)
                cr_assert_str_not_empty(read_input("cut", (cd_input_options){0}, false).error,
                                        "%s cut at %zu", compressors[i], at);
            packed.out[at] ^= (char)(1 << at % 8);
            write_bytes("flipped", packed.out, packed.out_size);
            packed.out[at] ^= (char)(1 << at % 8);
            const reading result = read_input("flipped", (cd_input_options){0}, false);
            cr_assert(*result.error || strcmp(result.rows, expected) == 0, "%s flipped at %zu",
                      compressors[i], at);
        }
    }
}

/* The name makes the header long enough to have parts of its own. */
Test(io_reader, gzip_may_come_in_pieces_of_any_size)
{
    const outcome packed =
        shell("seq 300 > a-long-name; gzip -c a-long-name; head -c 3 /dev/zero; seq 301 320 | gzip");
    const char *expected = shell("seq 320").out;
    for (size_t step = 1; step < 40; step++) {
        cd_gzip *gzip = keep(cd_gzip_new(&(cd_error){0}));
        char text[2048] = "";
        for (size_t in = 0, out = 0, room = 1; in < packed.out_size || room > 0; out += room) {
            size_t size = CD_MIN(step, packed.out_size - in);
            room = step * 7 % 64 + 1;
            if (cd_gzip_inflate(gzip, packed.out + in, &size, text + out, &room))
                cr_assert_fail("pieces of %zu fail at byte %zu", step, in);
            in += size;
        }
        cr_assert(cd_gzip_is_whole(gzip));
        cr_assert_str_eq(text, expected);
    }
}

Test(io_reader, a_large_file_is_decompressed_ahead_and_fails_as_a_small_one_does)
{
    assert_status(
        shell("seq 1500000 | gzip -1 > whole; head -c -5 whole > cut; { echo x | gzip; cat whole; } > bad"),
        0);
    assert_contains(gpucd_ok("info whole --threads 3").out, "mean_label\t750000.5\n");
    assert_fails(gpucd("info cut --threads 3"), 1, "cut: the gzip data is truncated");
    assert_fails(gpucd("info bad --threads 3"), 1, "bad:1: ");
}

/* A pipe that has this text, and stays open. */
static int open_pipe(const char *name, const char *text)
{
    enter_scratch();
    cr_assert_eq(mkfifo(name, 0600), 0);
    const int fd = open(name, O_RDWR);
    cr_assert_eq(write(fd, text, strlen(text)), (ssize_t)strlen(text));
    return fd;
}

Test(io_reader, failures_do_not_wait_for_an_open_pipe)
{
    write_file("bad", "1\nx\n");
    for (int way = 0; way < 4; way++) {
        const char *name = text_of("pipe%d", way);
        open_pipe(name, "1\n1 1:x\n2");
        assert_contains(read_input(name, (cd_input_options){.threads = way & 1 ? 4 : 1}, way & 2).error,
                        text_of("%s:2: ", name));
    }
    open_pipe("quiet", "");
    assert_contains(read_input("quiet bad", (cd_input_options){.threads = 2}, false).error, "bad:2: ");
}

typedef struct {
    int fd;
    size_t rows;
} dialogue;

/* Sends more only once the last line has been handed on, splitting a line and a CR LF on the way. */
static cd_status reply(void *context, int worker, const cd_rows *rows, cd_error *err)
{
    static const char *const replies[] = {"\n2:1\n3", ":1\r", "\n"};
    (void)worker;
    dialogue *d = context;
    if (rows->count != 1 || rows->start[1] != 1 || rows->keys[0] != d->rows + 1)
        return cd_fail(err, "row %zu is wrong", d->rows + 1);
    if (write(d->fd, replies[d->rows], strlen(replies[d->rows])) < 0)
        return cd_fail(err, "cannot write");
    if (++d->rows == CD_LENGTH(replies))
        close(d->fd);
    return CD_OK;
}

Test(io_reader, a_slow_pipe_is_answered_line_by_line)
{
    dialogue d = {.fd = open_pipe("pipe", "1:1\r")};
    cd_error err = {0};
    cd_input *input;
    const cd_input_options options = {.first_field = CD_FIRST_FIELD_ENTRY, .threads = 3};
    if (cd_input_open((char *[]){"pipe"}, 1, &options, &input, &err) == CD_OK)
        cd_input_read(input, &(cd_row_sink){.context = &d, .commit = reply}, &err);
    cd_input_close(input);
    cr_assert_str_empty(err.message, "%s", err.message);
    cr_assert_eq(d.rows, 3);
}

Test(io_reader, an_endless_line_is_refused)
{
    assert_status(shell("echo 1 > sparse; truncate -s 20G sparse"), 0);
    assert_contains(read_input("sparse", (cd_input_options){0}, false).error, "sparse:2: the line is longer");
    assert_contains(read_input("/dev/zero", (cd_input_options){0}, false).error,
                    "/dev/zero:1: the line is longer");
}
