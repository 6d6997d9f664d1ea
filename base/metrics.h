// Counters, gauges and histograms, written in Prometheus's text format.
// A metric is a static variable of the module that moves it, and is listed from its first use.
#pragma once

#include "base/buf.h"
#include "base/list.h"

enum metric_type { METRIC_COUNTER, METRIC_GAUGE, METRIC_HISTOGRAM };

struct metric {
    const char *name, *help;
    enum metric_type type;
    const char *labels[2];
    struct list series;
    struct node node;
};

// `first` and `second` are the labels' values, or NULL. They are constants, never users' text.
void metric_add(struct metric *metric, const char *first, const char *second, double amount);
void metric_set(struct metric *metric, const char *first, double value);
void metric_observe(struct metric *metric, const char *first, double seconds);

void metric_write(const struct metric *metric, struct buf *out);
void metrics_write(struct buf *out);

#define METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"
