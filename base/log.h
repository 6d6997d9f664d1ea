// One line per event on stderr, as logfmt or JSON.
//
//     log_info("sandbox started", "app", name, "reason", reason);
//
// Keys and values are strings; a pair whose value is NULL is left out. Values are escaped, so
// they may hold anything but secrets. Logging never waits: lines that a stalled reader has no room
// for are dropped, and the next line that is written counts them in `lines_dropped`.
#pragma once

#include <stddef.h>

enum log_level { LOG_DEBUG, LOG_INFO, LOG_WARN, LOG_ERROR, LOG_OFF };
enum log_format { LOG_TEXT, LOG_JSON };

void log_configure(enum log_level level, enum log_format format);

// Before exiting: gives a slow reader a moment to take the last lines.
void log_close(void);

// `line` is the message, then the pairs, then NULL.
void log_write(enum log_level level, const char *const *line);

#define log_at(level, ...) log_write(level, (const char *const[]){ __VA_ARGS__, NULL })
#define log_debug(...) log_at(LOG_DEBUG, __VA_ARGS__)
#define log_info(...) log_at(LOG_INFO, __VA_ARGS__)
#define log_warn(...) log_at(LOG_WARN, __VA_ARGS__)
#define log_error(...) log_at(LOG_ERROR, __VA_ARGS__)
