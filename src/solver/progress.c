#include "solver/progress.h"

#include "core/host.h"
#include "core/shared.h"

enum { FEWEST_ROUNDS = 6 };

cd_status cd_progress_extend(cd_progress *progress, double objective, int rounds, cd_error *err)
{
    const size_t count = progress->count + (size_t)rounds;
    if (cd_reserve(&progress->objective, &progress->capacity, count, sizeof objective, err) != CD_OK)
        return err->status;
    for (size_t round = progress->count; round + 1 < count; round++)
        progress->objective[round] =
            objective + (progress->objective[round - 1] - objective) * (1 - 1 / (double)(count - round));
    progress->objective[count - 1] = objective;
    progress->count = count;
    return CD_OK;
}

/* Adds up the sizes of the steps, since the classic updater's can go either way. */
static double moved_between(const cd_progress *progress, size_t first, size_t last)
{
    double moved = 0;
    for (size_t round = first; round < last; round++)
        moved += fabs(progress->objective[round] - progress->objective[round + 1]);
    return moved;
}

double cd_progress_over(const cd_progress *progress, int rounds)
{
    const size_t last = progress->count - 1;
    return moved_between(progress, last - CD_MIN(last, (size_t)rounds), last);
}

/* A small last step proves nothing, so this looks at the last quarter of the rounds. If the error falls like
 * 1 / rounds, the slowest that theory allows, three times that quarter's gain is left. If the gains have been
 * shrinking even more slowly, more is. */
static double remaining_after(const cd_progress *progress, size_t last)
{
    const size_t recent = last * 3 / 4, earlier = recent * 3 / 4;
    const double gain = moved_between(progress, recent, last),
                 gain_before = moved_between(progress, earlier, recent);
    const double ratio = gain < gain_before ? gain / gain_before : 1;
    return gain * fmin(fmax(ratio / (1 - ratio), 3), 10);
}

/* The gains go up and down, and the first dip is not to be trusted. */
double cd_progress_remaining(const cd_progress *progress)
{
    const size_t last = progress->count - 1;
    if (last < FEWEST_ROUNDS)
        return INFINITY;
    return fmax(remaining_after(progress, last), remaining_after(progress, last - last / 12));
}
