#include "support/support.h"

Test(options, help_and_version_go_to_standard_output)
{
    const outcome help = gpucd_ok("--help");
    assert_contains(help.out, "Usage: gpucd COMMAND");
    cr_assert_str_empty(help.err);
    cr_assert_str_eq(gpucd_ok("--version").out, PACKAGE_STRING "\n");
    cr_assert_str_eq(gpucd_ok("help train").out, gpucd_ok("train -h").out);
}

Test(options, help_shows_only_the_commands_own_options)
{
    const char *help = gpucd_ok("dump --help").out;
    assert_contains(help, "--format text|json|xgboost|liblinear");
    assert_contains(help, "-m, --model FILE");
    cr_assert_null(strstr(help, "--lambda"));
}

Test(options, a_mistake_is_bad_usage_and_names_what_is_valid)
{
    static const char *const cases[][2] = {
        {"", "a command is needed: train, predict"},
        {"fit x", "unknown command 'fit'; the commands are train, predict, eval"},
        {"train --lamda 1", "unknown option '--lamda' (did you mean --lambda?); train takes --loss"},
        {"train --reg_alpha=1", "'--reg_alpha' (did you mean --alpha?)"},
        {"train --lamb 1", "'--lamb' (did you mean --lambda?)"},
        {"train -alpha 1", "'-alpha' (did you mean --alpha?)"},
        {"train -x", "unknown option '-x'; train takes"},
        {"train --zzz", "--help --version\n"},
        {"predict --alpha 1", "unknown option '--alpha'; predict takes"},
        {"train --loss lasso", "the choices are squared, logistic, softmax, squared_hinge"},
        {"train --feature-selector best", "the choices are cyclic, shuffle, thrifty, greedy, random"},
        {"train --device cuda", "the choices are auto, cpu, gpu"},
        {"train --alpha -1", "--alpha needs a number of at least 0, not '-1'"},
        {"train --alpha nan", "--alpha needs"},
        {"train --lambda 1e999", "--lambda needs"},
        {"train --lambda 0,5", "--lambda needs"},
        {"train --eta 0", "--eta needs a number above 0"},
        {"train --power 2", "strictly between 1 and 2"},
        {"train --max-passes 1.5", "a whole number from 1 to 2147483647"},
        {"train --threads 0", "from 1 to 1024"},
        {"train --seed -1", "from 0 to 2^64-1"},
        {"train --seed 18446744073709551616", "from 0 to 2^64-1"},
        {"pull --padding-key -9223372036854775809", "from -2^63"},
        {"train --gpu-memory 1Q", "a size such as 512M"},
        {"train --gpus 0,,1", "device ids such as 0,1"},
        {"train --gpus $(seq -s, 65)", "at most 64 ids"},
        {"train --gpus 0 --n-gpus 1", "--gpus and --n-gpus cannot be used together"},
        {"train --n-gpus 0", "give --device cpu"},
        {"train --alpha", "--alpha needs a value"},
        {"train -m", "--model needs a value"},
        {"train -m ''", "--model needs a value"},
        {"train -m --json", "--model needs a value"},
        {"train --json=yes", "--json takes no value"},
        {"dump my.model", "unexpected argument 'my.model'; usage: gpucd dump [-m MODEL]"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const outcome result = gpucd("%s", cases[i][0]);
        assert_fails(result, 2, cases[i][1]);
        cr_assert_str_empty(result.out);
        cr_assert(strncmp(result.err, "gpucd: ", strlen("gpucd: ")) == 0);
    }
}

Test(options, may_stand_anywhere_and_end_at_two_dashes)
{
    write_file("--json", "1 1:1\n");
    write_file("a.svm", "1 1:1\n");
    assert_contains(shell("POSIXLY_CORRECT=1 gpucd -qv --threads=1 info a.svm --json").out, "\"rows\":1,");
    assert_contains(gpucd_ok("info a.svm -- --json").out, "rows\t2\n");
}

Test(options, control_characters_in_messages_are_escaped)
{
    assert_fails(gpucd("$'\\e[2J\\n\\xff\\xc2\\x9b\\xc3\\xa9'"), 2, "'\\x1b[2J\\x0a\\xff\\xc2\\x9b\xc3\xa9'");
}
