/* Line charts in SVG. Text may hold any bytes. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

typedef struct {
    const char *title;
    bool logarithmic, reversed, whole_numbers;
    const char *const *labels; /* of an x axis whose points are 0, 1, 2 and so on; or NULL */
    double low, high;          /* found by cd_chart_draw; logarithms on a logarithmic axis */
} cd_axis;

/* A value that its axis cannot show, such as NAN, is left out. */
typedef struct {
    const char *name;
    const double *y;
    const double *spread; /* half the height of a band around the line, or NULL */
    bool is_guide;        /* dashed and grey, to judge the others by */
} cd_series;

typedef struct {
    const char *title;
    cd_axis x_axis, y_axis;
    size_t points;
    const double *x;
    size_t series_count;
    const cd_series *series;
    const char *mark; /* names an upright line at `mark_x`, or NULL */
    double mark_x;
} cd_chart;

enum { CD_CHART_COLOURS = 10 };

/* Writes a whole document, with the charts one above the other. */
void cd_chart_draw(FILE *out, const char *heading, cd_chart *charts, int count);
