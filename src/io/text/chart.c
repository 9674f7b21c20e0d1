#include "io/text/chart.h"

#include "base/escape.h"
#include "base/portable.h"

/* In pixels. Each chart is drawn with the top left corner of its frame as the origin. */
enum { LEFT = 90, WIDTH = 620, RIGHT = 250, HEADING = 40, ABOVE = 44, HEIGHT = 260, BELOW = 56 };
enum { LETTER = 7, BELOW_LABELS = 80 };
enum { LONGEST_TEXT = 90, LONGEST_LABEL = 20 }; /* in characters */
enum { MOST_TICKS = 7, MOST_DOTS = 100 };

static const char *const colours[CD_CHART_COLOURS] = {"#1f63b5", "#d9580d", "#2b8a3e", "#c2255c", "#7048c8",
                                                      "#0c98ab", "#b08900", "#6b4a32", "#e57fb0", "#555f6b"};

static const char dashes[] = " stroke-dasharray=\"5 4\"";

static double scaled(const cd_axis *axis, double value)
{
    return axis->logarithmic ? log10(value) : value;
}

static void include(cd_axis *axis, double value)
{
    const double position = scaled(axis, value);
    if (isfinite(position)) {
        axis->low = fmin(axis->low, position);
        axis->high = fmax(axis->high, position);
    }
}

static void pad(cd_axis *axis)
{
    if (axis->low > axis->high)
        axis->low = axis->high = 0;
    const double span = axis->high - axis->low, size = fabs(axis->high);
    const double margin = span > 1e-6 * size ? span / 25 : fmax(size / 10, 1);
    axis->low -= margin;
    axis->high += margin;
}

static void fit_axes(cd_chart *chart)
{
    chart->x_axis.low = chart->y_axis.low = INFINITY;
    chart->x_axis.high = chart->y_axis.high = -INFINITY;
    for (size_t i = 0; i < chart->points; i++) {
        include(&chart->x_axis, chart->x[i]);
        for (const cd_series *series = chart->series; series < chart->series + chart->series_count;
             series++) {
            const double spread = series->spread ? fmax(series->spread[i], 0) : 0;
            include(&chart->y_axis, series->y[i] - spread);
            include(&chart->y_axis, series->y[i] + spread);
        }
    }
    pad(&chart->x_axis);
    pad(&chart->y_axis);
}

static double share_of(const cd_axis *axis, double value)
{
    const double share = (scaled(axis, value) - axis->low) / (axis->high - axis->low);
    return axis->reversed ? 1 - share : share;
}

static double x_of(const cd_chart *chart, double value)
{
    return WIDTH * share_of(&chart->x_axis, value);
}

static double y_of(const cd_chart *chart, double value)
{
    return HEIGHT * (1 - share_of(&chart->y_axis, value));
}

/* Round values along an axis: powers of ten where a logarithmic one spans enough. Returns their number. */
static int find_ticks(const cd_axis *axis, double ticks[MOST_TICKS + 1])
{
    const bool decades = axis->logarithmic && axis->high - axis->low >= 2;
    const double low = axis->logarithmic && !decades ? pow(10, axis->low) : axis->low;
    const double high = axis->logarithmic && !decades ? pow(10, axis->high) : axis->high;
    const double least = fmax((high - low) / MOST_TICKS, decades || axis->whole_numbers ? 1 : 0);
    const double unit = pow(10, floor(log10(least)));
    const double step = unit * (least <= unit ? 1 : least <= 2 * unit ? 2 : least <= 5 * unit ? 5 : 10);
    int count = 0;
    for (; count <= MOST_TICKS; count++) {
        const double tick = (ceil(low / step) + count) * step;
        if (!(tick <= high))
            break;
        ticks[count] = decades ? pow(10, tick) : tick;
    }
    return count;
}

static void draw_line(FILE *out, double x1, double y1, double x2, double y2, const char *colour,
                      const char *style)
{
    (void)fprintf(out, "<line x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" stroke=\"%s\"%s/>\n", x1, y1,
                  x2, y2, colour, style);
}

/* Up to `most` characters, as XML. Returns how many there are; `out` may be NULL. */
static int write_text(FILE *out, const char *text, int most)
{
    int width = 0;
    for (; *text && width < most; width++) {
        char shown[CD_ESCAPE_BYTES + 1];
        /* XML has no U+FFFE or U+FFFF. */
        const bool is_banned = strncmp(text, "\xef\xbf", 2) == 0 && (unsigned char)text[2] >= 0xbe;
        const char *end = cd_escape(shown, text, 1, is_banned ? CD_KEEP_ASCII : CD_KEEP_UTF8);
        const int size = (int)(end - shown);
        if (out && strchr("<>&", *text))
            (void)fprintf(out, "&#%d;", *text);
        else if (out)
            (void)fprintf(out, "%.*s", size, shown);
        text += *shown == '\\' ? 1 : size;
    }
    if (out && *text)
        (void)fputs("&#8230;", out);
    return width;
}

static void draw_text(FILE *out, double x, double y, const char *anchor, const char *style, const char *text)
{
    (void)fprintf(out, "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\"%s>", x, y, anchor, style);
    write_text(out, text, LONGEST_TEXT);
    (void)fputs("</text>\n", out);
}

static void draw_labels(FILE *out, const cd_chart *chart)
{
    for (size_t i = 0; i < chart->points; i++) {
        const double x = x_of(chart, chart->x[i]);
        draw_line(out, x, 0, x, HEIGHT, "#e6e6e6", "");
        (void)fprintf(out,
                      "<text transform=\"translate(%.1f %d) rotate(-45)\" text-anchor=\"end\" fill=\"#555\">",
                      x + 3, HEIGHT + 12);
        write_text(out, chart->x_axis.labels[i], LONGEST_LABEL);
        (void)fputs("</text>\n", out);
    }
}

/* Between the frame and the title of the x axis, beyond what numbers need. */
static int room_for_labels(const cd_chart *chart)
{
    int longest = 0;
    for (size_t i = 0; chart->x_axis.labels && i < chart->points; i++)
        longest = CD_MAX(longest, write_text(NULL, chart->x_axis.labels[i], LONGEST_LABEL));
    return longest * BELOW_LABELS / LONGEST_LABEL;
}

static void draw_tick_label(FILE *out, double x, double y, const char *anchor, double value)
{
    char label[32];
    (void)snprintf(label, sizeof label, "%.8g", value);
    draw_text(out, x, y, anchor, " fill=\"#555\"", label);
}

static void draw_frame(FILE *out, const cd_chart *chart)
{
    double ticks[MOST_TICKS + 1];
    if (chart->x_axis.labels)
        draw_labels(out, chart);
    for (int i = chart->x_axis.labels ? 0 : find_ticks(&chart->x_axis, ticks); i-- > 0;) {
        const double x = x_of(chart, ticks[i]);
        draw_line(out, x, 0, x, HEIGHT, "#e6e6e6", "");
        draw_tick_label(out, x, HEIGHT + 18, "middle", ticks[i]);
    }
    for (int i = find_ticks(&chart->y_axis, ticks); i-- > 0;) {
        const double y = y_of(chart, ticks[i]);
        draw_line(out, 0, y, WIDTH, y, ticks[i] == 0 ? "#aaa" : "#e6e6e6", "");
        draw_tick_label(out, -8, y + 4, "end", ticks[i]);
    }
    (void)fprintf(out, "<rect width=\"%d\" height=\"%d\" fill=\"none\" stroke=\"#888\"/>\n", WIDTH, HEIGHT);
    draw_text(out, 0, -22, "start", " font-size=\"14\" font-weight=\"bold\"", chart->title);
    draw_text(out, WIDTH / 2.0, HEIGHT + 40 + room_for_labels(chart), "middle", "", chart->x_axis.title);
    draw_text(out, -HEIGHT / 2.0, 20 - LEFT, "middle", " transform=\"rotate(-90)\"", chart->y_axis.title);
}

static void draw_band(FILE *out, const cd_chart *chart, const cd_series *series, const char *colour)
{
    (void)fprintf(out, "<polygon fill=\"%s\" fill-opacity=\"0.15\" points=\"", colour);
    for (size_t corner = 0; corner < 2 * chart->points; corner++) {
        const bool upper = corner < chart->points;
        const size_t i = upper ? corner : 2 * chart->points - 1 - corner;
        const double x = x_of(chart, chart->x[i]),
                     y = y_of(chart, series->y[i] + (upper ? 1 : -1) * series->spread[i]);
        if (isfinite(x + y))
            (void)fprintf(out, "%.1f,%.1f ", x, y);
    }
    (void)fputs("\"/>\n", out);
}

static void draw_curve(FILE *out, const cd_chart *chart, const cd_series *series, const char *colour)
{
    bool begun = false;
    (void)fprintf(out, "<path fill=\"none\" stroke=\"%s\" stroke-width=\"1.6\"%s d=\"", colour,
                  series->is_guide ? dashes : "");
    for (size_t i = 0; i < chart->points; i++) {
        const double x = x_of(chart, chart->x[i]), y = y_of(chart, series->y[i]);
        if (isfinite(x + y)) {
            (void)fprintf(out, "%c%.1f %.1f", begun ? 'L' : 'M', x, y);
            begun = true;
        }
    }
    (void)fputs("\"/>\n", out);
    for (size_t i = 0;
         !series->is_guide && chart->series_count * chart->points <= MOST_DOTS && i < chart->points; i++) {
        const double x = x_of(chart, chart->x[i]), y = y_of(chart, series->y[i]);
        if (isfinite(x + y))
            (void)fprintf(out, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"2.3\" fill=\"%s\"/>\n", x, y, colour);
    }
}

static void draw_chart(FILE *out, const cd_chart *chart)
{
    draw_frame(out, chart);
    if (chart->mark) {
        const double x = x_of(chart, chart->mark_x);
        draw_line(out, x, 0, x, HEIGHT, "#222", dashes);
        draw_text(out, x, -5, "middle", "", chart->mark);
    }
    for (size_t i = 0; i < chart->series_count; i++) {
        const cd_series *series = &chart->series[i];
        const char *colour = series->is_guide ? "#888" : colours[i % CD_CHART_COLOURS];
        const double legend_y = 10 + 20 * (double)i;
        if (series->spread)
            draw_band(out, chart, series, colour);
        draw_curve(out, chart, series, colour);
        draw_line(out, WIDTH + 14, legend_y, WIDTH + 32, legend_y, colour,
                  series->is_guide ? dashes : " stroke-width=\"3\"");
        draw_text(out, WIDTH + 38, legend_y + 4, "start", "", series->name);
    }
}

void cd_chart_draw(FILE *out, const char *heading, cd_chart *charts, int count)
{
    const int pitch = ABOVE + HEIGHT + BELOW;
    int legend = RIGHT, height = HEADING;
    for (const cd_chart *chart = charts; chart < charts + count; chart++) {
        height += pitch + room_for_labels(chart);
        for (size_t i = 0; i < chart->series_count; i++)
            legend = CD_MAX(legend, 50 + LETTER * write_text(NULL, chart->series[i].name, LONGEST_TEXT));
    }
    const int width = LEFT + WIDTH + legend;
    (void)fprintf(
        out,
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
        "font-family=\"sans-serif\" font-size=\"12\" fill=\"#222\">\n<title>",
        width, height, width, height);
    write_text(out, heading, LONGEST_TEXT);
    (void)fputs("</title>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n", out);
    draw_text(out, LEFT, 28, "start", " font-size=\"16\"", heading);
    for (int i = 0, top = HEADING; i < count; top += pitch + room_for_labels(&charts[i++])) {
        fit_axes(&charts[i]);
        (void)fprintf(out, "<g transform=\"translate(%d %d)\">\n", LEFT, top + ABOVE);
        draw_chart(out, &charts[i]);
        (void)fputs("</g>\n", out);
    }
    (void)fputs("</svg>\n", out);
}
