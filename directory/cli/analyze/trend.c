#include "directory/cli/analyze/trend.h"

#include <glib.h>

/* Fewer rows are too often in order by chance. */
#define ROWS_MIN 6
#define AGREEMENT 0.9

const char *const direction_names[DIRECTION_COUNT] = {"none", "rising", "falling"};

static size_t sample_count(const struct trend *trend)
{
    return MIN(trend->rows, TREND_SAMPLES);
}

void trend_add(struct trend *trend, struct slice key, uint64_t luck)
{
    uint64_t row = trend->rows++;
    uint64_t place = row < TREND_SAMPLES ? row : (uint64_t)((unsigned __int128)luck * trend->rows >> 64);
    if (place >= TREND_SAMPLES)
        return;
    g_free(trend->samples[place].text);
    trend->samples[place] = (struct trend_sample){row, g_strndup((const char *)key.data, key.len)};
}

void trend_clear(struct trend *trend)
{
    for (size_t i = 0; i < sample_count(trend); i++)
        g_free(trend->samples[i].text);
}

static int int_compare(const char *a, const char *b)
{
    /* strverscmp() would put -1 before -2. */
    if (*a == '-' || *b == '-')
        return *a == *b ? strverscmp(b, a) : *a == '-' ? -1 : 1;
    return strverscmp(a, b);
}

static enum direction direction_by(const struct trend *trend, int (*compare)(const char *, const char *))
{
    double up = 0, down = 0, count = (double)sample_count(trend);
    for (size_t i = 0; i < sample_count(trend); i++) {
        for (size_t j = 0; j < sample_count(trend); j++) {
            const struct trend_sample *early = &trend->samples[i], *late = &trend->samples[j];
            int order = early->row < late->row ? compare(early->text, late->text) : 0;
            up += order < 0;
            down += order > 0;
        }
    }
    /* Where most pairs are equal, a few odd rows would decide. */
    if (count < ROWS_MIN || up + down < count * (count - 1) / 4)
        return DIRECTION_NONE;
    return up >= AGREEMENT * (up + down)     ? DIRECTION_RISING
           : down >= AGREEMENT * (up + down) ? DIRECTION_FALLING
                                             : DIRECTION_NONE;
}

enum direction trend_direction(const struct trend *trend, enum key_type type)
{
    enum direction direction = direction_by(trend, type == KEY_INT ? int_compare : strcmp);
    /* order-9, order-10, order-11 are not in byte order, but also arrive at one range at a time. */
    return direction || type != KEY_STRING ? direction : direction_by(trend, strverscmp);
}

bool trend_misorders_numbers(const struct trend *trend, char end)
{
    double numbers[TREND_SAMPLES];
    bool misordered = false;
    for (size_t i = 0; i < sample_count(trend); i++) {
        const char *text = trend->samples[i].text;
        char *rest;
        numbers[i] = g_ascii_strtod(text, &rest);
        if (rest == text || *rest != end)
            return false;
        for (size_t j = 0; j < i; j++)
            misordered |= numbers[i] != numbers[j] &&
                          (numbers[i] < numbers[j]) != (strcmp(text, trend->samples[j].text) < 0);
    }
    return misordered;
}

bool trend_is_measurement(const struct trend *trend)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "^(-?\\d+[.,]\\d+$|\\d{4}-\\d\\d-\\d\\d|\\d\\d?[./]\\d\\d?[./]\\d{4})", G_REGEX_RAW, 0, NULL);
    size_t matches = 0;
    for (size_t i = 0; i < sample_count(trend); i++)
        matches += g_regex_match(pattern, trend->samples[i].text, 0, NULL);
    return 2 * matches > sample_count(trend);
}
