#include "tests/bench/harness/report.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum column { ROW, WORK, OURS, OTHER, THEIRS, RATIO, TARGET, RESULT, COLUMNS };

struct line {
    unsigned row;
    const char *cells[COLUMNS];
};

static GQueue lines = G_QUEUE_INIT;
static GQueue notes = G_QUEUE_INIT;
static struct {
    unsigned row;
    enum unit unit;
    double ours;
} current;

void series_add(struct series *series, double sample)
{
    REQUIRE(series->count < SAMPLES_MAX);
    size_t place = series->count++;
    for (; place && series->samples[place - 1] > sample; place--)
        series->samples[place] = series->samples[place - 1];
    series->samples[place] = sample;
}

double series_median(const struct series *series)
{
    REQUIRE(series->count);
    return (series->samples[(series->count - 1) / 2] + series->samples[series->count / 2]) / 2;
}

/* Three significant digits, without an exponent. */
static const char *number_text(double number)
{
    return textf(number < 999 ? "%.3g" : "%.0f", number);
}

const char *count_text(double count)
{
    if (count >= 1e6)
        return textf("%sM", number_text(count / 1e6));
    return count >= 1e3 ? textf("%sk", number_text(count / 1e3)) : number_text(count);
}

static const char *figure_text(double figure)
{
    if (current.unit == UNIT_PER_SECOND)
        return textf("%s/s", count_text(figure));
    if (current.unit == UNIT_SHARE)
        return textf("%s%%", number_text(figure * 100));
    if (current.unit == UNIT_SECONDS && figure < 1)
        return textf("%s ms", number_text(figure * 1e3));
    static const char *const names[] = {[UNIT_NANOSECONDS] = "ns", [UNIT_SECONDS] = "s", [UNIT_BYTES] = "B"};
    return textf("%s %s", number_text(figure), names[current.unit]);
}

static struct line *line_add(void)
{
    struct line *line = g_new0(struct line, 1);
    line->row = current.row;
    g_queue_push_tail(&lines, line);
    return line;
}

void report_ours(unsigned row, enum unit unit, const struct series *ours)
{
    current.row = row;
    current.unit = unit;
    current.ours = series_median(ours);
    const char **cells = line_add()->cells;
    cells[ROW] = textf("%u", row);
    cells[WORK] = ours->name;
    cells[OURS] = figure_text(current.ours);
}

void report_against(const struct series *other, double target)
{
    struct line *last = g_queue_peek_tail(&lines);
    const char **cells = last->cells[OTHER] ? line_add()->cells : last->cells;
    cells[OTHER] = other->name;
    if (target != NO_TARGET)
        cells[TARGET] = textf("%gx", target);
    if (!other->count) {
        cells[RESULT] = "skipped";
        return;
    }
    double theirs = series_median(other);
    double ratio = current.unit == UNIT_PER_SECOND ? current.ours / theirs : theirs / current.ours;
    cells[THEIRS] = figure_text(theirs);
    /* Rounded down, so that a near miss does not read as the target. */
    cells[RATIO] = textf("%.2fx", floor(ratio * 100) / 100);
    if (target != NO_TARGET)
        cells[RESULT] = ratio >= target ? "met" : "MISSED";
}

void report_note(const char *format, ...)
{
    FORMATTED(note, format);
    g_queue_push_tail(&notes, (void *)g_intern_string(note));
}

static int line_compare(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
    return (int)((const struct line *)a)->row - (int)((const struct line *)b)->row;
}

static void line_print(const struct line *line, const int *widths)
{
    for (enum column i = 0; i < COLUMNS; i++) {
        bool left = i == WORK || i == OTHER || i == RESULT;
        printf("| %*s ", left ? -widths[i] : widths[i], line->cells[i] ? line->cells[i] : "");
    }
    puts("|");
}

/* As Markdown, so that it can go into the docs as it is. */
void report_print(void)
{
    static struct line head = {
        0, {"#", "Work", "partdir", "Against", "Its figure", "Ratio", "Target", "Result"}};
    g_queue_push_head(&lines, &head);
    g_queue_sort(&lines, line_compare, NULL);

    int widths[COLUMNS] = {0};
    for (GList *link = lines.head; link; link = link->next) {
        const struct line *line = link->data;
        for (enum column i = 0; i < COLUMNS; i++)
            widths[i] = MAX(widths[i], line->cells[i] ? (int)strlen(line->cells[i]) : 0);
    }
    struct line rule = {0};
    for (enum column i = 0; i < COLUMNS; i++) {
        g_autofree char *dashes = g_strnfill(widths[i], '-');
        rule.cells[i] = g_intern_string(dashes);
    }
    line_print(&head, widths);
    line_print(&rule, widths);
    for (GList *link = lines.head->next; link; link = link->next)
        line_print(link->data, widths);

    puts("\nFigures are medians. Ratio is how many times better partdir is.");
    for (GList *link = notes.head; link; link = link->next)
        puts(link->data);
}
