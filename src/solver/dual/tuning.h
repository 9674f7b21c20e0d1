/* The dual solver's constants. None takes part in the proof. Work is counted in sweeps: one is an epoch over
 * all rows. Those marked empirical were chosen on text, clicks and tables. */
#pragma once

#include "solver/tuning.h"

/* The sweeps that an output may be expected to take: about what the other solvers need on a few cores, for
 * the hinge and for a smooth loss (empirical). */
#define CD_SWEEPS_OF_KINK 300
#define CD_SWEEPS_OF_SMOOTH 100
/* They need this many times those with more columns than rows, and where their head holds all columns
 * (empirical). */
#define CD_SWEEPS_OF_WIDE 3
#define CD_SWEEPS_OF_NARROW 0.3
/* Fewer outputs than this leave most cores idle. With a smooth loss, the other solvers then win on many cores
 * if their head holds all columns, or if mean |x|^2 / lambda is under this (empirical). */
#define CD_FEW_OUTPUTS 4
#define CD_EASY_CONDITION 2000
/* The expected sweeps grow by kappa = mean |x|^2 / (rows lambda), times this for each row that a column has
 * to serve (empirical). */
#define CD_SWEEPS_OF_KAPPA 3
/* More rows than this for a column count as this many. Newton steps do well on tall data, more so with a
 * smooth loss (empirical). */
#define CD_TALLEST_OF_KINK 5
#define CD_TALLEST_OF_SMOOTH 20
/* The most of the mean |x|^2 that one direction may hold. It shortens every step, more so if it nearly
 * repeats the bias, and the other solvers mend that by scaling and centring (empirical). */
#define CD_HEAVIEST_WITH_BIAS 0.4
#define CD_HEAVIEST_WITHOUT 0.7
/* Progress is judged after this share of the sweeps and half of the expected ones, and then whenever the work
 * has doubled. */
#define CD_TRIAL_SHARE 0.1
/* It takes more than this share of a group's outputs to make it give up early. So one may take the sweeps
 * over this. */
#define CD_STALLED_SHARE 0.1

/* A row costs as much as this many entries, and a check of all rows this share of a sweep. */
#define CD_ENTRIES_OF_ROW 10
#define CD_WORK_OF_CHECK 0.5

/* A pass ends once its gap has fallen to this share, or to this share of the tolerance; or after these sweeps
 * or epochs (all empirical). */
#define CD_GAP_OF_PASS 0.03
#define CD_DUAL_AIM 0.5
#define CD_WORK_OF_PASS 4
#define CD_EPOCHS_OF_PASS 200

/* A row at a bound rests if its gradient holds it there by this many of the usual gradients, and any row does
 * if its gradient is under this share of the usual one. That is taken to be this at first (all empirical). */
#define CD_HELD_GRADIENT 0.5
#define CD_SETTLED_GRADIENT 0.1
#define CD_FIRST_GRADIENT 0.2

/* The square of the bias's constant column is this share of the mean |x|^2, plus this many lambdas. A larger
 * one finds the bias sooner, and shortens every step (empirical). */
#define CD_CONSTANT_OF_NORM 0.03
#define CD_CONSTANT_OF_LAMBDA 10

/* A group has at most this many outputs, so that passes are reported often, and takes at most these bytes. */
#define CD_DUAL_GROUP 64
#define CD_DUAL_GROUP_BYTES 2e9

/* For curvatures, the hinge is smoothed at least this widely. */
#define CD_LEAST_DUAL_SMOOTHING 1e-8
/* A column counts as constant if centring leaves under this share of its curvature. */
#define CD_LEAST_SPREAD 1e-10
