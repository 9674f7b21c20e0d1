/* The joint and the dual solver. The scripts in tests/solver/joint say what each check holds. */
#include "support/training.h"

static void run(const char *script, const char *arguments)
{
    need_python("numpy, scipy, safetensors");
    assert_status(shell("python3 -B '%s/%s' %s", source_path("tests/solver/joint"), script, arguments), 0);
}

static void check(const char *arguments)
{
    run("check.py", arguments);
}

Test(backend_joint, reaches_the_optimum_and_its_gap_is_never_under_the_error)
{
    check(SANITIZED ? "optima 0 7" : "optima 0 14");
}

Test(backend_joint, outputs_match_those_fitted_alone_and_repeat)
{
    check("alone");
}

Test(backend_joint, folds_match_those_fitted_one_at_a_time)
{
    check("folds");
}

Test(backend_joint, the_single_solver_finishes_what_it_cannot)
{
    check("hand_over");
}

Test(backend_joint, large_arrays_load_whole)
{
    check("arrays");
}

Test(backend_joint, numbers_beyond_floats_are_left_to_the_single_solver)
{
    run("edges.py", "extremes");
}

Test(backend_joint, limits_hold_for_every_group_and_fold)
{
    run("edges.py", "limits");
}

Test(backend_joint, shards_that_divide_the_rows_repeat_and_agree_with_one)
{
    run("shards.py", SANITIZED ? "optima 0 3" : "optima 0 6");
}

Test(backend_joint, shards_validate_as_one_does)
{
    run("shards.py", "validation");
}

Test(backend_joint, shards_may_have_no_rows)
{
    run("shards.py", "few_rows");
}

Test(backend_joint, ranks_take_the_steps_of_as_many_shards)
{
    run("shards.py", text_of("ranks \"%s\"", mpirun(3)));
}

Test(dual, reaches_the_optimum_and_its_gap_is_never_under_the_error)
{
    run("dual.py", SANITIZED ? "optima 2" : "optima 6");
}

Test(dual, models_repeat_and_match_the_single_solvers)
{
    run("dual.py", "repeats");
}

Test(dual, folds_and_paths_reach_their_optima)
{
    run("dual.py", "folds");
}

Test(dual, other_solvers_finish_what_it_cannot)
{
    run("dual.py", "hand_over");
}
