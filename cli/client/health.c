// `sidebox health`: a container's health check, with no need for curl.
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "cli/client/client.h"
#include "cli/run.h"
#include "net/url.h"

// A listener's address may be a port alone, or name every interface.
static char *url_of_listener(const char *listen) {
    auto_url url = { 0 };
    if (!url_parse_listener(listen, &url))
        return xstrdup(listen);
    return url_join_host(text_is(url.host, "0.0.0.0") ? "127.0.0.1" : url.host, url.port);
}

int run_health(const struct config *config, char *const *words, struct error *err) {
    auto_free char *url =
        config->url ? xstrdup(config->url)
                    : url_of_listener(config->metrics_listen ? config->metrics_listen : "7420");
    auto_client client = { 0 };
    auto_buf answer = { 0 };
    int status = client_locate(&client, url, config, err) < 0
                     ? -1
                     : client_fetch(&client, "/readyz", NULL, &answer, err);
    auto_free char *said = text_tidy(buf_text(&answer));
    if (status == 200)
        puts("ready");
    else if (status > 0)
        error_format(err, ERR_UNAVAILABLE, "not ready: %s", said);
    return status == 200 ? 0 : EXIT_FAILURE;
}
