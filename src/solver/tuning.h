/* The solver's constants. Only the first two take part in the proof: the others decide how soon it comes.
 * Those marked empirical were chosen on real tables, text and generated valleys. */
#pragma once

/* Rounding. */

/* A column's sum of theta x may be off by this share of its sum of |theta x|. Adding millions of equal terms
 * can lose that much, and it is 1e-5 of what separates two floats. */
#define CD_ALLOWED_ROUNDING 1e-12

/* A margin at which a loss of two classes is nothing beside the smallest size that errors are relative to. */
#define CD_SURE_MARGIN 60.0
/* The gap grows by this share, to cover that rounding times the distance to the optimum. */
#define CD_ROUNDING_OF_GAP 1e-3
/* What the iterations aim for, so that the last corrections leave them within that. */
#define CD_TARGET_ROUNDING 1e-13
/* What rounding usually leaves. The head does not follow it: along dependent columns it would lead far
 * astray. */
#define CD_GRADIENT_NOISE 4e-15
/* Iterations at that level that gain no less than an earlier one, before it is clear that nothing is left. */
#define CD_BLIND_ITERATIONS 8
/* A gain under this share of the objective moves no theta that matters by its last digit. */
#define CD_NO_GAIN 1e-40
/* A change of the objective under this share of it is rounding. */
#define CD_OBJECTIVE_NOISE 1e-14
/* With a variance under this share of its mean square, a column's moments have no digits left for it. */
#define CD_LEAST_VARIANCE 1e-13

/* The dual point. */

/* A theta under this share of its slope is on its way to 0, as happens where rows can be separated. */
#define CD_VANISHING_SHARE 0.25
/* A theta under this share of the mean is what the iterations left of 0. */
#define CD_NEGLIGIBLE_THETA 1e-10
/* Times that theta is clipped and corrected again. Each leaves far fewer rows to clip. */
#define CD_MOST_CLIPPINGS 8
/* Iterations that take the sums of theta to 0. One output needs 1 or 2, and softmax about 20. */
#define CD_MOST_BIAS_ITERATIONS 200

/* Newton steps. */

/* A pass that gains more than this share of the last one's gain is slower than a Newton step (empirical). */
#define CD_SLOW_PASS 0.5
/* The shares of the tolerance that the tail and the head aim for. The head's comes cheaper. */
#define CD_HEAD_GAP_SHARE 0.1
#define CD_TAIL_GAP_SHARE 0.7
/* A step that gains over this many tolerances will not be the last, so it need not be exact (empirical). It
 * ends when iterations times the last one's gain fall under CD_TRUNCATION of its gain (Nash and Sofer). */
#define CD_FAR_GAIN 10
#define CD_TRUNCATION 0.1
/* For that, a looser tolerance counts as this, past which the model itself is rough. */
#define CD_LOOSE_GAP 1e-3
/* A step may take this many iterations, or as many as the fit has had passes. */
#define CD_LEAST_ITERATIONS 40
/* The proximal step reaches this many times as far as the last one went, so that the line search, which must
 * stop at its end, seldom wants more (empirical). */
#define CD_OVERREACH 2
/* The curvature that is lent to rows where the loss is straight or flat (Levenberg's damping). It falls
 * tenfold after a whole step, and rises tenfold after a short one. A smooth loss has none until then
 * (empirical). */
#define CD_FIRST_DAMPING 1e-3
#define CD_LEAST_DAMPING 1e-10
#define CD_SHORT_STEP 0.2
/* Steps in a row that gain only rounding and leave the gap as it was, before a fit gives up. */
#define CD_STALLED_STEPS 6

/* Smoothing (all empirical). A narrower one needs fewer moves of the anchors, and makes each of them dearer.
 */

/* The first is this many mean losses wide. Huber's own corner serves unless that is this many times wider. */
#define CD_FIRST_SMOOTHING 2
#define CD_NARROW_CORNER 100
/* Newton steps are solved to this share of what a move of the anchors would gain, and the anchors move after
 * a step that gained under this share of it. */
#define CD_INNER_GAP 0.1
#define CD_INNER_GAIN 0.3
/* If a move leaves over this share of the smoothing's gap, and over this share of the tolerance, the
 * smoothing narrows by this factor; but not below this share of the first, where the slopes would be
 * rounding. */
#define CD_SLOW_ANCHORS 0.3
#define CD_SMOOTHING_GAP_SHARE 0.3
#define CD_NARROWING 3
#define CD_LEAST_SMOOTHING 1e-9

/* Passes. */

/* A weight at 0 rests while its slope is under this share of alpha (empirical). */
#define CD_RESTING_SHARE 0.9
/* For a Newton step it needs more room: as if the step gained this share of the objective, spread over the
 * nonzero weights (empirical). */
#define CD_GAIN_OF_WEIGHT 4e-4
/* Passes between two checks of the resting weights, each of which reads all columns (empirical). */
#define CD_LONGEST_REST 8

/* Finishing exactly, when no tolerance is given. */

/* The entries plus rows, times the outputs, up to which nobody waits for it. */
#define CD_CHEAP_SWEEP (1 << 20)
/* It ends with a step that gains under this share of the objective, or is solved as finely and proves this
 * gap, or else after this many more passes. */
#define CD_POLISHED 1e-15
#define CD_POLISHED_GAP 1e-12
#define CD_POLISHING_PASSES 200

/* Weights with no finite optimum. */

/* A step that gains under this share of the objective, and still moves a margin this far, is chasing rows
 * that can be separated. Where that can happen, steps go on to such a gain. One row in 1e8 gains more on its
 * way to a finite optimum. */
#define CD_RUNAWAY_GAIN 1e-10
#define CD_RUNAWAY_MOVE 0.25

/* The head's budget. Costs are rough nanoseconds of one host core. They are counted, not timed, so that runs
 * repeat (all empirical). */

#define CD_COST_OF_ENTRY 12 /* in a pass on the CPU */
#define CD_COST_OF_ROW 400
#define CD_COST_OF_COLUMN 150
#define CD_GPU_SPEEDUP 100      /* over all of its host's cores */
#define CD_COST_OF_LAUNCHES 6e6 /* of one output's pass on a GPU */
#define CD_ITERATION_WORK 0.5   /* an iteration of a Newton step, as a share of a pass */
#define CD_ITERATION_LAUNCHES 0.2
#define CD_COST_OF_FIRST_HEAD 2e8 /* on a GPU: opening OpenBLAS and pinning memory */
#define CD_COST_OF_COPY 30        /* of one of the head's entries, by rows */
#define CD_COST_OF_SOLVES 2       /* in an iteration, for each number of the Hessian */
#define CD_COST_OF_FACTOR 0.015   /* for the cube of its size */
#define CD_SOLVES_OF_FACTOR 8     /* that finding the active set takes */
/* GPUs that divide the rows take a pass down to this. Below it, exchanges take what more of them save. */
#define CD_LEAST_SHARE_OF_GPU 1e8
/* The factor and its solves leave all other cores idle. These stand in for their number. */
#define CD_CORES_OF_CPU 4
#define CD_CORES_OF_GPU 10
/* Unless it leaves no tail, the head takes only columns this many doublings heavier than the lightest
 * candidate. An exact solve on an arbitrary part of like columns slows the iterations. */
#define CD_HEAD_HALVINGS 2
/* A head may cost this much, plus this share of the work so far. */
#define CD_FREE_HEAD 5e6
#define CD_HEAD_SHARE 1
/* The most unknowns in one block, and the root of the most numbers in all: 256 MiB with the factors. */
#define CD_LARGEST_HEAD 4096
/* Until all rows can be paid for, the Hessian is formed from this many stripes of them. Those must hold this
 * many entries of each column, and rows for each unknown; a few times that is ample. */
#define CD_HEAD_STRIPES 128
#define CD_SAMPLED_ENTRIES 32
#define CD_AMPLE_SAMPLE 4
/* Beside a tail an exact head gains less, so it waits until the budget covers it this many times. */
#define CD_THRIFT_WITH_TAIL 4
/* A column that the stripes have mostly missed keeps this share of its own curvature. */
#define CD_LEAST_SAMPLED_SHARE 0.25
/* A column with entries in over this share of the rows is stored dense, and centred. */
#define CD_DENSE_SHARE 0.25
/* Numbers that come to the host at once. */
#define CD_HEAD_TILE (1 << 19)
/* Changes of the active set in one iteration, at most; the next goes on from there. With a tail, a head is
 * kept so small that an iteration can afford the least number. */
#define CD_ACTIVE_SET_ROUNDS 64
#define CD_LEAST_ROUNDS 12
