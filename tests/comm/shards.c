/* `train` on several shards, and on several ranks under mpirun. */
#include "support/training.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const shard_lists[] = {"0", "0,0", "0,0,0", "0,0,0,0,0,0,0,0"};
static const char *const splits[] = {"columns", "rows"};

/* Every `stride`th optimum is tried with one selector and one layout, in rotation. With GPUCD_TEST_ALL set,
 * all are tried with each of both. */
static void reach_optima(const char *const commands[], size_t layouts, size_t stride)
{
    const tsv optima = read_tsv(shared_data("optima.tsv"));
    for (size_t row = 0; row < optima.rows; row++) {
        for (size_t pairing = 0; pairing < cd_selector_count * layouts; pairing++) {
            const bool has_turn = row % stride == 0 &&
                                  pairing / cd_selector_count == row / stride % layouts &&
                                  pairing % cd_selector_count == row / stride % cd_selector_count;
            if (has_turn || getenv("GPUCD_TEST_ALL"))
                expect_objective(
                    shell("%s --json --tol 1e-5 --selector %s %s", commands[pairing / cd_selector_count],
                          cd_selectors[pairing % cd_selector_count].name, optimum_arguments(&optima, row)),
                    tsv_number(&optima, row, "objective"), 1e-5);
        }
    }
}

Test(backend_shards, reach_the_optima)
{
    const char *commands[2 * (CD_LENGTH(shard_lists) - 1)];
    for (size_t i = 0; i < CD_LENGTH(commands); i++)
        commands[i] = text_of("gpucd train --gpus %s --split %s", shard_lists[i / 2 + 1], splits[i % 2]);
    reach_optima(commands, CD_LENGTH(commands), 1);
}

Test(backend_shards, take_the_row_and_column_options)
{
    use_reference_files();
    const tsv cases = read_tsv("options.tsv");
    for (size_t i = 0; i < 2 * cases.rows; i++)
        expect_objective(gpucd("train --json --gpus %s --split %s %s", shard_lists[1 + i % 3], splits[i % 2],
                               tsv_text(&cases, i / 2, "arguments")),
                         tsv_number(&cases, i / 2, "objective"), 1e-6);
}

Test(backend_shards, give_the_same_bytes_however_many_divide_the_columns)
{
    const char *data = source_path("data/train.svm");
    for (size_t selector = 0; selector < cd_selector_count; selector++) {
        for (size_t i = 0; i < CD_LENGTH(shard_lists); i++) {
            gpucd_ok("train '%s' --alpha 1e-3 --selector %s --split columns --gpus %s -m %zu.model", data,
                     cd_selectors[selector].name, shard_lists[i], i);
            cr_expect(same_files("0.model", text_of("%zu.model", i)), "%s on %s", cd_selectors[selector].name,
                      shard_lists[i]);
        }
    }
}

/* Sorted by label, so that the shards' rows are unlike, and with keys that only validation has. */
Test(backend_shards, that_divide_the_rows_repeat_and_agree_with_one)
{
    static const char *const runs[] = {"train.svm --alpha 1e-3 --selector greedy --top-k 20",
                                       "train.csc --alpha 1e-3 --selector random",
                                       "train.svm --valid valid.svm --path 3 --class-weight balanced",
                                       "train.svm --cv 3 --path 2 --standardize",
                                       "train.svm --classic --selector thrifty --top-k 30 --passes 3"};
    assert_status(shell("sort '%s' > train.svm && sed 's/ *\\(#.*\\)\\?$/ 77777:1/' '%s' > valid.svm && "
                        "gpucd convert train.svm -o train.csc",
                        source_path("data/train.svm"), source_path("data/test.svm")),
                  0);
    for (size_t i = 0; i < CD_LENGTH(runs); i++) {
        const char *run = text_of("%s --split rows --gpus %s", runs[i], shard_lists[1 + i % 3]);
        const double objective = json_number(train_json("%s -m one.model", runs[i]), "objective");
        const cJSON *result = train_json("%s --threads 1", run);
        cr_assert_str_eq(json_text(result, "split"), "rows");
        assert_near(json_number(result, "objective"), objective, 1e-7);
        assert_same_model("gpucd.model", "one.model", 1e-4);
        gpucd_ok("train %s --threads 3 -m again.model", run);
        cr_assert(same_files("gpucd.model", "again.model"), "%s", run);
    }
    assert_fails(gpucd("train train.svm --classic --gpus 0,0 --split columns"), 2,
                 "cannot divide the columns");
}

Test(backend_shards, that_divide_the_rows_see_a_column_whole)
{
    write_file("nearly.svm", "0 1:4000000 2:7\n0 1:4000000 2:7\n1 1:4000001 2:7\n1 1:4000001 2:7\n");
    gpucd_ok("train nearly.svm --loss squared --standardize --lambda 1 --split rows --gpus 0,0");
    assert_near(dump_model("gpucd.model").weights[0], 0.5, 1e-6);
    assert_near(dump_model("gpucd.model").weights[1], 0, 0);
    write_file("separable.svm", "0\n1\n1 1:1\n");
    assert_fails(gpucd("train separable.svm --lambda 0 --split rows --gpus 0,0,0"), 0,
                 "key 1 has no finite optimum");
}

/* Each of 40,000 keys has 8 rows, of which 2 are ones. Most of a row's entries are of columns that all rows
 * have, and that the bias makes needless. */
static void write_large_rows(int constants)
{
    assert_status(
        shell("awk 'BEGIN { for (k = 0; k < %d; k++) rest = rest \" \" 50000 + k \":2\"; for (r = 0; r < "
              "320000; r++) "
              "{ k = r %% 40000; print (r < 80000 * (1 + 2 * (k %% 2))) \" \" k \":1\" rest } }' > large.svm",
              constants),
        0);
}

/* The means are 1/4 and 3/4, and this lambda halves their distance from the bias. */
static const char large_problem[] = "large.svm --json --loss squared --lambda 2.5e-5 --tol 1e-7";
static const double large_objective = 0.1875 / 2 + 0.0625 / 4;

/* The CPU has no memory limit; splits.c streams on stand-ins. */
Test(backend_shards, stream_what_does_not_fit)
{
    write_large_rows(on_gpu() ? 40 : 1);
    static const char *const layouts[] = {"--gpu-memory 120M", "--gpu-memory 140M --gpus 0,0 --split rows"};
    for (size_t i = 0; i < CD_LENGTH(layouts); i++) {
        const outcome result = gpucd("train %s %s", large_problem, layouts[i]);
        expect_objective(result, large_objective, 1e-7);
        cr_assert_eq(json_bool(parse_json(result.out), "streamed"), on_gpu(), "%s", layouts[i]);
    }
}

Test(backend_shards, may_outnumber_the_rows_and_the_columns)
{
    write_file("rows.svm", "12 1:1\n14 1:2\n16 1:3\n");
    write_file("bare.svm", "1\n2\n6\n");
    for (size_t i = 0; i < 2 * cd_selector_count; i++) {
        const char *options = text_of("--lambda 0 --selector %s --gpus %s --split %s",
                                      cd_selectors[i / 2].name, shard_lists[3], splits[i % 2]);
        assert_near(json_number(train_json("rows.svm %s", options), "shards"), 8, 0);
        assert_near(dump_model("gpucd.model").weights[0], 2, 1e-4);
        gpucd_ok("train bare.svm %s", options);
        assert_near(dump_model("gpucd.model").bias[0], 3, 1e-9);
    }
}

Test(backend_ranks, reach_the_optima)
{
    const char *commands[4];
    for (size_t i = 0; i < CD_LENGTH(commands); i++)
        commands[i] = text_of("%s gpucd train --threads 1 --split %s", mpirun(2 + i / 2), splits[i % 2]);
    reach_optima(commands, CD_LENGTH(commands), 3);
}

Test(backend_ranks, cross_validate_as_one_process_does)
{
    use_reference_files();
    static const char run[] = "gpucd train classes.svm --loss softmax --weights weights.txt --standardize "
                              "--cv 2 --path 2 --passes 2 --split columns "
                              "--threads 1 --checkpoint progress --plot p.svg --json";
    assert_status(shell("%s -m alone.model", run), 0);
    for (size_t ranks = 1; ranks <= 3; ranks++) {
        const outcome result = shell("%s %s", mpirun(ranks), run);
        assert_status(result, 0);
        assert_near(json_number(parse_json(result.out), "shards"), (double)ranks, 0);
        cr_assert(strchr(result.out, '\n') == strrchr(result.out, '\n'), "more than one rank spoke:\n%s",
                  result.out);
        cr_assert(same_files("gpucd.model", "alone.model"), "on %zu ranks", ranks);
    }
}

Test(backend_ranks, settle_one_encoding_for_a_table)
{
    const char *run =
        text_of("gpucd train %s --target tree --spline age --cross soil:price --fold-column open --path 2 "
                "--threads 1 --split columns",
                source_path("tests/tables/files/train.csv"));
    assert_status(shell("%s -m alone.model", run), 0);
    assert_status(shell("%s %s", mpirun(3), run), 0);
    const outcome alone = gpucd_ok("dump -m alone.model --top 5 | cut -f 1");
    cr_assert_str_eq(gpucd_ok("dump --top 5 | cut -f 1").out, alone.out);
    cr_assert_str_eq(
        gpucd_ok("convert %s -m gpucd.model -o -", source_path("tests/tables/files/train.csv")).out,
        gpucd_ok("convert %s -m alone.model -o -", source_path("tests/tables/files/train.csv")).out);
}

Test(backend_ranks, exchange_large_vectors)
{
    write_large_rows(0);
    for (size_t i = 0; i < CD_LENGTH(splits); i++) {
        const char *run =
            text_of("%s gpucd train --threads 1 %s --split %s", mpirun(3), large_problem, splits[i]);
        expect_objective(shell("%s", run), large_objective, 1e-7);
        assert_status(shell("%s -m again.model && cmp gpucd.model again.model", run), 0);
    }
}

/* Each rank has a run of every file of one number a row. Those of classes.svm see one or two classes each. */
Test(backend_ranks, that_divide_the_rows_agree_with_one_process)
{
    static const char *const runs[] = {
        "sorted.svm --loss softmax --weights weights.txt --class-weight balanced --folds folds --lambda 0.1",
        "- --loss poisson --offsets offsets --folds folds --lambda 0.1 < sorted.svm",
        "sorted.csc --loss softmax --weights weights.txt --standardize",
        "a.svm b.svm.gz --loss softmax --weights weights.txt --valid classes.svm --valid-weights weights.txt "
        "--lambda 0.1"};
    use_reference_files();
    assert_status(
        shell("sort classes.svm > sorted.svm && awk '{ print NR %% 7 < 3 ? NR %% 2 : 9 }' sorted.svm > folds "
              "&& "
              "awk '{ print NR %% 5 / 4 }' sorted.svm > offsets && gpucd convert sorted.svm -o sorted.csc && "
              "head -n 9 sorted.svm > a.svm && tail -n +10 sorted.svm | gzip > b.svm.gz"),
        0);
    for (size_t i = 0; i < CD_LENGTH(runs); i++) {
        const cJSON *alone = train_json("-m one.model %s", runs[i]);
        const outcome result = shell("%s gpucd train --json --threads 1 --split rows %s %s",
                                     mpirun(3 - i % 2), i == 3 ? "--gpus 0,0" : "", runs[i]);
        expect_objective(result, json_number(alone, "objective"), 1e-7);
        assert_same_model("gpucd.model", "one.model", 1e-4);
        for (size_t point = 0; i != 2 && point < path_length(alone); point++) {
            assert_near(path_number(parse_json(result.out), point, "valid_loss"),
                        path_number(alone, point, "valid_loss"), 1e-4);
            assert_near(path_number(parse_json(result.out), point, "valid_error"),
                        path_number(alone, point, "valid_error"), 1e-3);
        }
    }
}

/* Each level lies on one rank. Its rate is its weighted counts over its weighted exposure. */
Test(backend_ranks, divide_the_rows_of_a_table)
{
    write_file("rows.csv", "y,c,e,w,f\n1,a,1,1,p\n4,a,2,2,q\n6,b,1,1,p\n2,b,1,3,q\n1,c,4,2,p\n3,c,2,1,q\n");
    assert_status(shell("%s gpucd train rows.csv --target y --loss poisson --exposure e --weight-column w "
                        "--fold-column f --lambda 1e-9 --split rows",
                        mpirun(3)),
                  0);
    const number_list rates = parse_numbers(
        shell("printf 'c,e\\na,1\\nb,1\\nc,1\\n' > new.csv; gpucd predict new.csv | tail -n +2").out);
    cr_assert_eq(rates.count, 3);
    assert_near(rates.values[0], 9.0 / 5, 1e-5);
    assert_near(rates.values[1], 12.0 / 4, 1e-5);
    assert_near(rates.values[2], 5.0 / 10, 1e-5);
}

Test(backend_ranks, that_divide_the_rows_resume_another_layout)
{
    static const char run[] =
        "train binary.svm --weights weights.txt --cv 3 --lambda 1e-3 --checkpoint progress";
    use_reference_files();
    assert_fails(gpucd("%s --max-seconds 1e-9", run), 3, "kept progress");
    assert_fails(shell("%s gpucd %s --split rows --threads 1", mpirun(3), run), 0, "resuming from progress");
}

/* One rank reads a binary file, and so the names of its classes. Each reads a part of the text, and its
 * lists. */
Test(backend_ranks, share_names_lists_and_targets)
{
    static const char *const runs[] = {"x.npy --labels names.txt", "lists.svm --multi-label",
                                       "x.npy --labels targets.npy"};
    assert_status(shell("cp %s/* .", source_path("tests/reference/outputs")), 0);
    for (size_t i = 0; i < 2 * CD_LENGTH(runs); i++) {
        const double alone = json_number(train_json("-m alone %s", runs[i / 2]), "objective");
        expect_objective(
            shell("%s gpucd train --threads 1 --json %s --split %s", mpirun(2), runs[i / 2], splits[i % 2]),
            alone, 1e-9);
        cr_assert_str_eq(shell("gpucd dump | sed -n 1p").out, shell("gpucd dump -m alone | sed -n 1p").out);
    }
}

Test(backend_ranks, may_have_no_rows_and_no_columns)
{
    write_file("rows.svm", "3 1:1\n-3 1:-1\n");
    for (size_t i = 0; i < CD_LENGTH(splits); i++) {
        assert_status(shell("%s gpucd train rows.svm --loss squared --alpha 1 --lambda 1 --split %s",
                            mpirun(3), splits[i]),
                      0);
        assert_near(dump_model("gpucd.model").weights[0], 1, 1e-4);
    }
}

Test(ranks, pass_on_status_3)
{
    use_reference_files();
    assert_fails(shell("%s gpucd train binary.svm --max-passes 1", mpirun(2)), 3, "not converged");
    cr_assert(file_exists("gpucd.model"));
}

Test(ranks, only_train_joins_the_job)
{
    write_file("rows.svm", "1 1:1\n0 2:1\n");
    write_file("script", "set -e; me=$OMPI_COMM_WORLD_RANK\n"
                         "if [ $me = 1 ]; then gpucd --version; gpucd train --help; fi > version.$me\n"
                         "gpucd info rows.svm > info.$me\n"
                         "gpucd train rows.svm --json > train.$me\n"
                         "gpucd train rows.svm --alone -m model.$me --lambda 1$me\n"
                         "gpucd update rows.svm --alone -m model.$me\n"
                         "gpucd predict rows.svm -m model.$me > predictions.$me\n");
    assert_status(shell("%s bash script", mpirun(2)), 0);
    assert_contains(read_file("version.1", NULL), PACKAGE_STRING);
    cr_assert_str_eq(read_file("info.1", NULL), gpucd_ok("info rows.svm").out);
    assert_near(json_number(parse_json(read_file("train.0", NULL)), "shards"), 2, 0);
    cr_assert_str_eq(read_file("predictions.1", NULL), gpucd_ok("predict rows.svm -m model.1").out);
    cr_assert_not(same_files("model.0", "model.1"));
    assert_fails(shell("%s bash -c 'gpucd train rows.svm; gpucd train rows.svm'", mpirun(2)), 2, "only once");
}

Test(ranks, other_launchers_are_refused_and_so_is_update)
{
    static const char *const launchers[] = {"PMI_SIZE", "SLURM_STEP_NUM_TASKS", "MV2_COMM_WORLD_SIZE"};
    write_file("rows.svm", "1 1:1\n0 2:1\n");
    assert_status(shell("gpucd train rows.svm && cp gpucd.model old.model"), 0);
    assert_fails(shell("%s gpucd update rows.svm", mpirun(2)), 2, "would learn its rows in each");
    for (size_t i = 0; i < CD_LENGTH(launchers); i++) {
        assert_fails(shell("%s=4 gpucd train rows.svm --lambda 7", launchers[i]), 2, "started 4 processes");
        assert_fails(shell("%s=4 gpucd update rows.svm", launchers[i]), 2, "started 4 processes");
        assert_status(
            shell("export %s=4; gpucd predict rows.svm && gpucd train rows.svm --alone -m own", launchers[i]),
            0);
        assert_status(
            shell("export %s=1; gpucd train rows.svm -m own && gpucd update rows.svm -m own", launchers[i]),
            0);
    }
    cr_assert(same_files("gpucd.model", "old.model"));
    assert_status(shell("SLURM_STEP_NUM_TASKS=4 OMPI_COMM_WORLD_SIZE=1 gpucd train rows.svm"), 0);
}

Test(ranks, must_have_the_same_options_and_files)
{
    static const struct {
        const char *command, *words;
        int status;
    } cases[] = {
        {"gpucd train rows.0 --lambda 1$me", "differ in --lambda", 2},
        {"gpucd train rows.0 -m model.$me", "differ in --model", 2},
        {"gpucd train rows.$me", "differ in their data", 2},
        {"gpucd train rows.0 --threads $((1 - me))", "--threads needs", 2},
        {"cd $me; gpucd train rows", "different data", 1},
        {"cd $me; gpucd train ../rows.0 --weights weights", "different contents", 1},
        {"gpucd train rows.0 --threads $((1 + me))", "2 shards on 2 ranks", 0},
    };
    assert_status(shell("mkdir 0 1 && seq 0 1 | tee rows.0 rows.1 0/rows && seq 3 > 1/rows && "
                        "seq 1 2 > 0/weights && seq 2 3 > 1/weights"),
                  0);
    for (size_t i = 0; i < CD_LENGTH(cases); i++) {
        cr_assert_not(file_exists("gpucd.model") || file_exists("0/gpucd.model"));
        assert_fails(shell("%s bash -c 'me=$OMPI_COMM_WORLD_RANK; %s'", mpirun(2), cases[i].command),
                     cases[i].status, cases[i].words);
    }
}

Test(ranks, one_that_is_bound_to_one_core_warns)
{
    static const char bound[] = "taskset -c $(awk '/Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)";
    write_file("rows.svm", "1 1:1\n0 2:1\n");
    const outcome result = shell("%s %s gpucd train -q rows.svm", mpirun(2), bound);
    assert_status(result, 0);
    cr_assert_eq(strstr(result.err, "bound this process to one core") != NULL,
                 sysconf(_SC_NPROCESSORS_ONLN) > 1, "%s", result.err);
    cr_assert_str_empty(shell("%s %s gpucd train -q rows.svm --threads 1", mpirun(2), bound).err);
    cr_assert_str_empty(shell("%s gpucd train -q rows.svm", bound).err);
}

Test(ranks, leave_bad_usage_to_the_first)
{
    const outcome refused = shell("%s gpucd train --lamda 1", mpirun(2));
    assert_fails(refused, 2, "unknown option");
    cr_assert_null(strstr(strstr(refused.err, "unknown option") + 1, "unknown option"));
}

Test(ranks, a_bad_line_on_one_ends_them_all)
{
    write_file("gpucd.model", "old");
    assert_status(shell("sed '1900s/$/ 7:x/' '%s' > malformed.svm; sed '1900s/^./5/' '%s' > third.svm",
                        source_path("data/train.svm"), source_path("data/train.svm")),
                  0);
    assert_fails(shell("%s gpucd train malformed.svm", mpirun(3)), 1, "malformed.svm:1900: ");
    static const char *const options[][2] = {{"--loss logistic --split columns", "a third label, 5,"},
                                             {"--loss logistic --split rows", "a third label, 5,"},
                                             {"--split rows", "label 5, where all but 1 of the 2000 rows"}};
    for (size_t i = 0; i < CD_LENGTH(options); i++)
        assert_fails(shell("%s gpucd train third.svm %s", mpirun(3), options[i][0]), 1,
                     text_of("third.svm:1900: %s", options[i][1]));
    assert_fails(shell("echo 1 2 3 4 -5 6 | xargs -n 1 > counts.svm; %s gpucd train counts.svm --loss "
                       "poisson --split rows",
                       mpirun(3)),
                 1, "counts.svm:5: label -5 is negative");
    cr_assert_str_eq(read_file("gpucd.model", NULL), "old");
}

Test(ranks, a_killed_one_ends_them_all)
{
    write_file("gpucd.model", "old");
    const outcome result = shell(
        "%s bash -c 'echo $$ > pid.$OMPI_COMM_WORLD_RANK; exec gpucd \"$@\"' - train '%s' -v --passes "
        "2000000000 2> log &"
        "until grep -qs 'pass 3 ' log || ! kill -0 $!; do sleep 0.05; done; kill -9 $(cat pid.1); wait $!",
        mpirun(3), source_path("data/train.svm"));
    assert_status(result, 128 + SIGKILL);
    assert_contains(text_of("%s%s", result.out, read_file("log", NULL)), "signal 9");
    cr_assert_str_eq(read_file("gpucd.model", NULL), "old");
}
