/* The joint solver's constants. Only the first two take part in the proof. Those marked empirical were chosen
 * on images, embeddings and text. */
#pragma once

#include "solver/tuning.h"

/* The gap grows by this share of the sizes of the terms that the objective and the bound were added from. */
#define CD_ROUNDING_OF_TERMS 1e-11
/* Theta's sum may be off by this share of its sum of sizes. */
#define CD_ALLOWED_IMBALANCE CD_ALLOWED_ROUNDING

/* Larger penalties are cut to these, which give no NaN. That changes nothing while every weight is 0. */
#define CD_LARGEST_ALPHA 1e30
#define CD_LARGEST_LAMBDA 1e100
/* A column's largest |x| must lie between one over this and this, so that floats can sum its squares. */
#define CD_LARGEST_VALUE 1e12
/* The biases count as found if they foresee a gap of under this share of the loss. */
#define CD_FOUND_BIAS_GAP 1e-4
/* The share by which floats leave the slopes uncertain (empirical). */
#define CD_NOISE_OF_FLOATS 3e-9

/* The share of the tolerance that the foreseen gap aims for, at first and after a proof has shown how far off
 * it is. */
#define CD_AIMED_SHARE 0.8
#define CD_AIM_AFTER_FAILURE 0.5
/* To balance theta, the proof changes it in rows whose mean is off the columns' by about this share of the
 * whole variance (empirical). */
#define CD_CLASS_SPREAD 0.2
/* Failed proofs in one fit, and steps in a row that find no way down, before the solver gives up. */
#define CD_MOST_FAILED_PROOFS 6
#define CD_MOST_IDLE_STEPS 4
/* Likewise steps that gain under this share of the objective, and foresee no new least gap. */
#define CD_MOST_QUIET_STEPS 150
#define CD_QUIET_GAIN 1e-12
/* It also gives up once it has cost as much as this many of the single solver's passes. */
#define CD_PASSES_OF_SINGLE 150
/* Or this share of that, if the noise of floats is likely to keep it from the tolerance. */
#define CD_HOPE_BELOW_NOISE 0.03

/* Where rows are no longer than this, and outnumber the columns, the single solver's head costs a few passes
 * and saves hundreds. On the host that outweighs sharing the sweeps among folds (empirical). */
#define CD_SHORT_ROW 64

/* At the start, the biases are fitted to this share of the objective. */
#define CD_BEST_BIAS_GAP 1e-12

/* As CD_OVERREACH. */
#define CD_JOINT_OVERREACH 2
/* A line search ends where the slope is under this share of its first, or where Newton's and the secant's
 * lengths differ by under this share. */
#define CD_FLAT_ENOUGH 0.2
#define CD_MOST_LINE_ROUNDS 60

/* A weight whose gradient is alpha has at least about this share of alpha times |x| as its curvature, under a
 * loss whose margins have no unit (empirical). */
#define CD_LEAST_LANE_CURVATURE 0.03
/* A column works while one of its slopes is over this share of alpha (empirical). */
#define CD_WORKING_SHARE 0.95F
/* The preconditioner and the working columns are renewed whenever the iterations have doubled, but after no
 * fewer than these from w = 0, and from an earlier fit. */
#define CD_FIRST_RENEWAL 2
#define CD_FIRST_WARM_RENEWAL 48
/* Iterations between two sums of a loss that costs as much as its slope. */
#define CD_LOSS_INTERVAL 8

/* With fewer lanes, a dense product waits for memory, and TF32 gains nothing. */
#define CD_LEAST_ROUGH_LANES 24
/* The most columns of a head; the rows for each that its Gram matrix takes at least, and the iterations that
 * it may cost; and the share of its diagonal that covers the rounding in that matrix. */
#define CD_LARGEST_JOINT_HEAD 4096
#define CD_HEAD_ROWS_PER_COLUMN 16
#define CD_ITERATIONS_OF_HEAD 4
#define CD_JOINT_HEAD_DAMPING 1e-5
/* The inverse is made again once the ridge, beside the curvature, has changed by this factor. */
#define CD_STALE_RIDGE 1.5

/* Numbers in a tile of the proof, on a GPU, on the host, and where memory is shortest. */
#define CD_DEVICE_TILE (1 << 24)
#define CD_HOST_TILE (1 << 22)
#define CD_LEAST_TILE (1 << 20)
/* On the host, a group of sparse problems has this many lanes, so that a row's stay in few cache lines. Any
 * group's rows take at most this many bytes there. */
#define CD_HOST_LANES 48
#define CD_HOST_ROW_BYTES 4e9
/* So do the weights of all folds there, unless a model takes more. */
#define CD_HOST_WEIGHT_BYTES 4e9
/* Past this many lanes, a larger group gains nothing. */
#define CD_MOST_LANES 2048
