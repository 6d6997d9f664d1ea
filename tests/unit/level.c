#include "gateway/filter/level.h"
#include "tests/unit/unit.h"

static const struct {
    const char *line;
    bool is_error;
} levelled[] = {
    { "fail: Microsoft.AspNetCore.Server.Kestrel[13]", true },
    { "[12:00:01 ERR] The queue is gone", true },
    { "12:00PM FTL the queue is gone", true },
    { "31-Dec-2026 12:00:00.000 SEVERE [main] org.apache.catalina The queue is gone", true },
    { "E1231 12:00:00.000000       1 reflector.go:138] the queue is gone", true },
    { "{\"level\":50,\"msg\":\"the queue is gone\"}", true },
    { "{\"t\":{\"$date\":\"2026\"},\"s\":\"E\",\"msg\":\"the queue is gone\"}", true },
    { "time=2026-12-31T12:00:00Z level=\"error\" msg=gone", true },
    { "2026/12/31 12:00:00 [emerg] 1#1: unknown directive", true },
    { "[Thu Dec 31 12:00:00 2026] [core:error] [pid 7] gone", true },
    { "INFO: 10.0.0.1 - \"GET / HTTP/1.1\" 502 Bad Gateway", true },
    { "12:00:00 INFO JVM flags: -XX:+ExitOnOutOfMemoryError", false },
    { "level=info msg=\"added the column error to jobs\"", false },
    { "{\"level\":30,\"msg\":\"retry after error\"}", false },
    { "info: the login failed, so the form is shown again", false },
    { "I1231 12:00:00.000000       1 main.go:1] cannot be better", false },
    { "GET /ERROR/page 200", false },
};

EACH_ROW(levelled) {
    assert_int_equal(level_is_error(row->line), row->is_error);
}
