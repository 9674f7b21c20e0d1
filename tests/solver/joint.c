/* The joint solver of many outputs and folds. tests/solver/joint/check.py says what each check holds. */
#include "support/training.h"

static void check(const char *arguments)
{
    need_python("numpy, scipy, safetensors");
    assert_status(shell("python3 -B '%s' %s", source_path("tests/solver/joint/check.py"), arguments), 0);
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
