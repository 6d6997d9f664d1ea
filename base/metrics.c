#include "base/metrics.h"

#include <inttypes.h>

#include "base/text.h"

static const double bounds[] = { 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                 0.5,   1,      2.5,   5,    10,    30,   60,  300 };

struct series {
    struct node node;
    const char *values[2];
    double value;
    uint64_t count, at_most[COUNT(bounds)];
};

static struct list metrics;

static bool same_value(const char *a, const char *b) {
    return a == b || text_is(a, b);
}

static struct series *series_of(struct metric *metric, const char *first, const char *second) {
    if (!metric->node.list)
        list_append(&metrics, &metric->node);
    list_each (struct series, series, &metric->series)
        if (same_value(series->values[0], first) && same_value(series->values[1], second))
            return series;
    struct series *series = xalloc(sizeof *series);
    *series = (struct series){ .values = { first, second } };
    list_append(&metric->series, &series->node);
    return series;
}

void metric_add(struct metric *metric, const char *first, const char *second, double amount) {
    series_of(metric, first, second)->value += amount;
}

void metric_set(struct metric *metric, const char *first, double value) {
    series_of(metric, first, NULL)->value = value;
}

void metric_observe(struct metric *metric, const char *first, double seconds) {
    struct series *series = series_of(metric, first, NULL);
    series->value += seconds;
    series->count++;
    for (size_t i = 0; i < COUNT(bounds); i++)
        series->at_most[i] += seconds <= bounds[i];
}

static void write_sample(struct buf *out, const struct metric *metric, const struct series *series,
                         const char *suffix, const char *bound, double value) {
    auto_buf labels = { 0 };
    for (size_t i = 0; i < COUNT(series->values) && series->values[i]; i++)
        buf_format(&labels, "%s%s=\"%s\"", i ? "," : "", metric->labels[i], series->values[i]);
    if (bound)
        buf_format(&labels, "%sle=\"%s\"", labels.length ? "," : "", bound);
    buf_format(out, "%s%s", metric->name, suffix);
    if (labels.length)
        buf_format(out, "{%s}", labels.data);
    buf_format(out, " %.15g\n", value);
}

static void write_histogram(struct buf *out, const struct metric *metric,
                            const struct series *series) {
    for (size_t i = 0; i < COUNT(bounds); i++) {
        auto_free char *bound = xformat("%g", bounds[i]);
        write_sample(out, metric, series, "_bucket", bound, (double)series->at_most[i]);
    }
    write_sample(out, metric, series, "_bucket", "+Inf", (double)series->count);
    write_sample(out, metric, series, "_sum", NULL, series->value);
    write_sample(out, metric, series, "_count", NULL, (double)series->count);
}

void metric_write(const struct metric *metric, struct buf *out) {
    static const char *const type_names[] = { "counter", "gauge", "histogram" };
    buf_format(out, "# HELP %s %s\n# TYPE %s %s\n", metric->name, metric->help, metric->name,
               type_names[metric->type]);
    list_each (struct series, series, &metric->series) {
        if (metric->type == METRIC_HISTOGRAM)
            write_histogram(out, metric, series);
        else
            write_sample(out, metric, series, "", NULL, series->value);
    }
}

void metrics_write(struct buf *out) {
    list_each (struct metric, metric, &metrics)
        metric_write(metric, out);
}
