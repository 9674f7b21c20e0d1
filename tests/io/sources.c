/* Where rows come from: no row goes missing in silence, and what is not read is named. */
#include "base/portable.h"
#include "io/rows.h"

static double rows_in(outcome described)
{
    assert_status(described, 0);
    return json_number(parse_json(described.out), "rows");
}

Test(io_sources, a_spreadsheets_error_is_no_comment)
{
    static const char *const errors[] = {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"};
    static const char *const lines[] = {"%s 1:1", " %s\t1:1", "%s", "%s:2 1:1", "1 %s 2:1"};
    static const char *const commands[] = {"train", "predict", "eval", "update", "convert -o out.csc"};
    write_file("good.svm", "1 1:1\n0 2:1\n");
    gpucd_ok("train good.svm");
    for (size_t i = 0; i < CD_LENGTH(errors) * CD_LENGTH(lines); i++) {
        const char *error = errors[i % CD_LENGTH(errors)];
        write_file("rows.svm", text_of("1 1:1\n%s\n0 2:1\n", text_of(lines[i / CD_LENGTH(errors)], error)));
        assert_fails(gpucd("%s rows.svm", commands[i % CD_LENGTH(commands)]), 1,
                     text_of("rows.svm:2: \"%s\"", error));
    }
    write_file("factors", "#N/A 0\n");
    assert_fails(gpucd("train good.svm --penalty-factors factors"), 1, "factors:1: \"#N/A\"");
    write_file("rows.svm", "# N/A 1:1\n#N/About\n#1 1:1\n1 1:1 #N/A\n");
    assert_near(rows_in(gpucd("info --json rows.svm")), 1, 0);
}

Test(io_sources, partitions_are_read_and_other_directories_named)
{
    assert_status(
        shell("mkdir -p logs/dt=2/h=0 logs/dt=1 logs/dt=3 logs/_temporary && cd logs && echo 0 > a && "
              "echo 1 > dt=1/a && echo 2 > dt=2/h=0/a && echo 9 > _temporary/a"),
        0);
    const outcome all = gpucd_ok("convert -q logs -o -");
    cr_assert_str_eq(all.out, "0\n1\n2\n");
    cr_assert_str_empty(all.err);

    assert_status(shell("mkdir logs/dt=1/old && echo 9 > logs/dt=1/old/a && rm logs/a"), 0);
    const outcome some = gpucd_ok("convert -q logs -o -");
    cr_assert_str_eq(some.out, "1\n2\n");
    assert_contains(some.err, "warning: logs/dt=1/old is a directory");

    assert_status(shell("ln -s . logs/dt=3/loop=1"), 0);
    assert_fails(gpucd("info logs"), 1, "symbolic links");
}

Test(io_sources, a_pipe_in_a_directory_is_an_error)
{
    assert_status(shell("mkdir logs && echo 1 > logs/a && mkfifo logs/b"), 0);
    assert_fails(gpucd("train logs"), 1, "logs/b: this is a pipe");
    assert_fails(gpucd("train logs/a --valid logs"), 1, "logs/b: this is a pipe");
}

/* Opening the named pipe returns once gpucd has mapped the columns and waits for their labels. */
Test(io_sources, a_mapped_file_that_shrinks_or_changes_is_an_error)
{
    static const char *const changes[] = {"truncate -s 200 rows.csc", "truncate -s -1 rows.csc",
                                          "touch -d tomorrow rows.csc"};
    static const char *const commands[] = {"train", "convert -o out.svm"};
    assert_status(shell("mkfifo pipe && cut -d ' ' -f 1 '%s' > labels", source_path("data/train.svm")), 0);
    for (size_t i = 0; i < CD_LENGTH(changes) * CD_LENGTH(commands); i++) {
        gpucd_ok("convert '%s' -o rows.csc", source_path("data/train.svm"));
        assert_fails(shell("gpucd %s rows.csc --labels pipe & { %s; cat labels; } > pipe; wait $!",
                           commands[i % CD_LENGTH(commands)], changes[i / CD_LENGTH(commands)]),
                     1, "gpucd: rows.csc: the file shrank or changed");
        cr_assert_str_eq(shell("ls -A | xargs").out, "labels pipe rows.csc\n");
    }
}

Test(io_sources, other_compressions_are_read_or_named)
{
    need_program("lz4");
    need_program("zstd");
    need_program("xz");
    const char *data = source_path("data/train.svm");
    static const char *const read[] = {"lz4", "lz4 -l", "lz4 -BD -B4", "zstd --long"};
    for (size_t i = 0; i < CD_LENGTH(read); i++)
        assert_near(rows_in(shell("cat '%s' | %s -c > packed; cat packed packed | gpucd info --json -", data,
                                  read[i])),
                    4000, 0);
    assert_fails(shell("lz4 -c '%s' > whole; head -c -9 whole > cut; gpucd info cut", data), 1,
                 "lz4 data is truncated");

    static const char *const named[][2] = {{"zstd --long=31", "pipe it through zstd -dc --long=31"},
                                           {"xz --format=lzma", "pipe it through xz -dc"}};
    for (size_t i = 0; i < CD_LENGTH(named); i++) {
        const outcome refused = shell("cat '%s' | %s -c > packed; gpucd info packed", data, named[i][0]);
        assert_fails(refused, 1, named[i][1]);
        cr_assert(!strstr(refused.err, "damaged") && !strstr(refused.err, "corrupt"));
    }
}

Test(io_sources, text_is_written_with_ascending_keys)
{
    write_file("rows.svm", "1 0:7:1 1:3:1\n0 0:5:1 1:2:1\n1 18446744073709551615:2 9:0.5 10:3 9:1\n");
    cr_assert_str_eq(gpucd_ok("convert rows.svm -o -").out,
                     "1 3:1 7:1\n0 2:1 5:1\n1 9:1.5 10:3 18446744073709551615:2\n");
}

Test(io_sources, liblinears_habits_are_answered_with_our_spelling)
{
    static const struct {
        const char *command, *words;
        int status;
    } cases[] = {
        {"train -v 5 rows.svm", "--cv 5", 2},
        {"train -v5 rows.svm", "--cv", 2},
        {"train -s 0 rows.svm", "--loss", 2},
        {"train -c 1 rows.svm", "--cost", 2},
        {"train -w1 3 rows.svm", "--class-weight", 2},
        {"train rows.svm out.model", "-m out.model", 1},
        {"train rows.svm gpucd.model -m new", "name it with -m", 1},
        {"train rows.svm theirs", "name it with -m", 1},
        {"predict rows.svm theirs out", "-m names the model", 1},
    };
    write_file("rows.svm", "1 1:1\n0 2:1\n");
    assert_status(shell("gpucd train rows.svm && gpucd dump --format liblinear > theirs"), 0);
    for (size_t i = 0; i < CD_LENGTH(cases); i++)
        assert_fails(gpucd("%s", cases[i].command), cases[i].status, cases[i].words);
    assert_fails(gpucd("train rows.svm gpucd.model"), 2, "-m");
}
