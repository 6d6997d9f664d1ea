#include "net/health.h"

#include "base/metrics.h"
#include "base/text.h"

#define PLAIN "text/plain; charset=utf-8"

bool health_respond(struct http_request *request, const char *last_error) {
    bool asks_readiness = text_is(http_path(request), "/readyz");
    if (!asks_readiness && !text_is(http_path(request), "/healthz"))
        return false;
    bool fails = asks_readiness && last_error;
    auto_free char *line = xformat("%s\n", fails ? last_error : "ok");
    http_respond(request, fails ? 503 : 200, PLAIN, line);
    return true;
}

void health_respond_with_metrics(struct http_request *request) {
    auto_buf text = { 0 };
    metrics_write(&text);
    http_respond(request, 200, METRICS_CONTENT_TYPE, buf_text(&text));
}
