#include "solver/progress.h"

#include "core/host.h"
#include "core/shared.h"

enum { FEWEST_PASSES = 6 };

cd_status cd_progress_add(cd_progress *progress, double objective, cd_error *err)
{
    if (cd_reserve(&progress->objective, &progress->capacity, progress->count + 1, sizeof objective, err) ==
        CD_OK)
        progress->objective[progress->count++] = objective;
    return err->status;
}

/* Adds up the sizes of the steps, since the classic updater's can go either way. */
static double moved_between(const cd_progress *progress, size_t first, size_t last)
{
    double moved = 0;
    for (size_t pass = first; pass < last; pass++)
        moved += fabs(progress->objective[pass] - progress->objective[pass + 1]);
    return moved;
}

double cd_progress_over(const cd_progress *progress, int passes)
{
    const size_t last = progress->count - 1;
    return moved_between(progress, last - CD_MIN(last, (size_t)passes), last);
}

/* A small last step proves nothing, so this looks at the last quarter of the passes. If the error falls like
 * 1 / passes, the slowest that theory allows, three times that quarter's gain is left. If the gains have been
 * shrinking even more slowly, more is. */
double cd_progress_remaining(const cd_progress *progress)
{
    const size_t last = progress->count - 1;
    if (last < FEWEST_PASSES)
        return INFINITY;
    const size_t recent = last * 3 / 4, earlier = recent * 3 / 4;
    const double gain = moved_between(progress, recent, last),
                 gain_before = moved_between(progress, earlier, recent);
    const double ratio = gain < gain_before ? gain / gain_before : 1;
    return gain * fmin(fmax(ratio / (1 - ratio), 3), 10);
}
