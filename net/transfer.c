#include "net/transfer.h"

#include <ev.h>
#include <string.h>

#include "base/text.h"
#include "base/timer.h"
#include "net/dns.h"
#include "net/url.h"

struct transfer {
    struct op op;
    struct node node; // in `ready` while it has news for its owner
    struct transfer_request request;
    CURL *easy;
    struct curl_slist *headers, *connect_to, *addresses;
    struct url url;
    struct buf body;
    struct op *idle, *lookup;
    CURLcode result;
    int attempts;
    bool finished, too_large;
    char detail[CURL_ERROR_SIZE];
};

static CURLM *multi;
static struct op *multi_timer;
static struct list ready;

void transfer_close(CURL *easy) {
    if (easy) {
        curl_multi_remove_handle(multi, easy);
        curl_easy_cleanup(easy);
    }
}

static void transfer_free(struct op *op) {
    struct transfer *transfer = CONTAINER_OF(op, struct transfer, op);

    list_remove(&transfer->node);
    op_cancel(&transfer->idle);
    op_cancel(&transfer->lookup);
    transfer_close(transfer->easy);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->connect_to);
    curl_slist_free_all(transfer->addresses);
    url_free(&transfer->url);
    buf_free(&transfer->body);
    free(transfer);
}

static struct transfer_reply reply_of(struct transfer *transfer) {
    long status = 0, os_error = 0, sent = 0;
    curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    curl_easy_getinfo(transfer->easy, CURLINFO_OS_ERRNO, &os_error);
    curl_easy_getinfo(transfer->easy, CURLINFO_REQUEST_SIZE, &sent);
    return (struct transfer_reply){ (int)status, (int)os_error, sent > 0 || transfer->attempts,
                                    &transfer->body, transfer->easy };
}

static void report_end(struct transfer *transfer, const struct transfer_reply *reply) {
    struct error err = { 0 };
    if (transfer->too_large)
        error_format(&err, ERR_TOO_LARGE, "the answer is larger than %zu bytes",
                     transfer->request.limit);
    else if (transfer->result != CURLE_OK)
        error_format(&err, ERR_DISCONNECTED, "%s",
                     transfer->attempts > 1 ? "the connection broke"
                     : *transfer->detail    ? transfer->detail
                                            : curl_easy_strerror(transfer->result));
    if (transfer->result == CURLE_PEER_FAILED_VERIFICATION ||
        transfer->result == CURLE_SSL_CACERT_BADFILE)
        err.advice = ADVICE_TRUST_CERTIFICATE;
    if (transfer->request.connect_only && !err.kind) {
        curl_easy_setopt(transfer->easy, CURLOPT_ERRORBUFFER, NULL);
        transfer->easy = NULL;
    }
    op_end(&transfer->op);
    transfer->request.done(transfer->request.owner, reply, err.kind ? &err : NULL);
}

static void on_idle(void *owner);

static void watch_silence(struct transfer *transfer) {
    if (transfer->request.idle_timeout > 0)
        timer_start(&transfer->idle, transfer->request.idle_timeout, on_idle, transfer);
}

static void notify(struct transfer *transfer) {
    list_remove(&transfer->node);
    watch_silence(transfer);
    struct transfer_reply reply = reply_of(transfer);
    op_hold(&transfer->op);
    if (reply.status && transfer->request.progress)
        transfer->request.progress(transfer->request.owner, &reply);
    if (transfer->finished && transfer->op.slot)
        report_end(transfer, &reply);
    op_release(&transfer->op);
}

static void on_idle(void *owner) {
    struct transfer *transfer = owner;
    transfer->finished = true;
    transfer->result = CURLE_OPERATION_TIMEDOUT;
    notify(transfer);
}

static void mark_ready(struct transfer *transfer) {
    if (!transfer->node.list)
        list_append(&ready, &transfer->node);
}

static void drive(curl_socket_t fd, int events) {
    int count;
    curl_multi_socket_action(multi, fd, events, &count);
    for (CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
        struct transfer *transfer = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, (char **)&transfer);
        transfer->finished = true;
        transfer->result = message->data.result;
        mark_ready(transfer);
    }
    while (ready.first)
        notify(list_first(&ready, struct transfer));
}

static void on_socket_ready(struct ev_loop *loop, ev_io *watcher, int events) {
    drive(watcher->fd,
          (events & EV_READ ? CURL_CSELECT_IN : 0) | (events & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_multi_timer(void *owner) {
    drive(CURL_SOCKET_TIMEOUT, 0);
}

static int watch_socket(CURL *easy, curl_socket_t fd, int wanted, void *unused, void *assigned) {
    ev_io *watcher = assigned ? assigned : xalloc(sizeof *watcher);
    ev_io_stop(EV_DEFAULT, watcher);
    if (wanted == CURL_POLL_REMOVE) {
        free(watcher);
        return 0;
    }
    ev_io_init(watcher, on_socket_ready, fd,
               (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0));
    ev_io_start(EV_DEFAULT, watcher);
    curl_multi_assign(multi, fd, watcher);
    return 0;
}

static int set_multi_timer(CURLM *unused, long milliseconds, void *owner) {
    if (milliseconds < 0)
        op_cancel(&multi_timer);
    else
        timer_start(&multi_timer, (double)milliseconds / 1000, on_multi_timer, NULL);
    return 0;
}

static void open_multi(void) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    multi = must(curl_multi_init());
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, set_multi_timer);
}

static size_t on_body(char *data, size_t size, size_t length, void *owner) {
    struct transfer *transfer = owner;
    size_t room = transfer->request.limit - transfer->body.length;
    transfer->too_large = length > room;
    buf_add(&transfer->body, data, MIN(length, room));
    mark_ready(transfer);
    return transfer->too_large ? 0 : length;
}

static size_t on_header(const char *line, size_t size, size_t length, void *owner) {
    if (length <= 2 && (*line == '\r' || *line == '\n'))
        mark_ready(owner);
    return length;
}

static int before_sending(void *owner, const char *remote, const char *local, int remote_port,
                          int local_port) {
    struct transfer *transfer = owner;
    return transfer->attempts++ ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

static void set_endpoint(struct transfer *transfer, const struct endpoint *endpoint,
                         const char *path) {
    CURL *easy = transfer->easy;
    auto_free char *url = xformat("%s%s", endpoint->url, path);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_PROXY, endpoint->proxy ? endpoint->proxy : "");
    curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    curl_easy_setopt(easy, CURLOPT_PROXYPORT, text_starts(endpoint->proxy, "https:") ? 443L : 80L);
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, endpoint->unix_socket);
    curl_easy_setopt(easy, CURLOPT_SSLCERT, endpoint->cert_file);
    curl_easy_setopt(easy, CURLOPT_SSLKEY, endpoint->key_file);
    if (endpoint->ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, endpoint->ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (endpoint->connect_to) {
        transfer->connect_to = must(curl_slist_append(NULL, endpoint->connect_to));
        curl_easy_setopt(easy, CURLOPT_CONNECT_TO, transfer->connect_to);
    }
    if (!endpoint->unix_socket) {
        // A server that vanishes says nothing; these notice it within about half a minute.
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPIDLE, 10L);
        curl_easy_setopt(easy, CURLOPT_TCP_KEEPINTVL, 2L);
    }
}

static void set_message(struct transfer *transfer, const struct transfer_request *request) {
    CURL *easy = transfer->easy;
    // Waiting for "100 Continue" stalls a large body for a second.
    transfer->headers = must(curl_slist_append(NULL, "Expect:"));
    for (const char *const *header = request->headers; header && *header; header++)
        transfer->headers = must(curl_slist_append(transfer->headers, *header));
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "sidebox");
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (text_is(request->method, "HEAD")) {
        curl_easy_setopt(easy, CURLOPT_NOBODY, 1L);
    } else if (text_is_one_of(request->method, WORDS("POST", "PUT"))) {
        curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_length);
        curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS, request->body ? request->body : "");
    }
}

static double connect_timeout(const struct transfer_request *request) {
    return request->connect_timeout > 0 ? request->connect_timeout : 10;
}

static void hand_to_curl(struct transfer *transfer) {
    op_cancel(&transfer->idle);
    curl_multi_add_handle(multi, transfer->easy);
    watch_silence(transfer);
}

static void fail_lookup(struct transfer *transfer, const char *why) {
    snprintf(transfer->detail, sizeof transfer->detail, "the name %.100s %s", transfer->url.host,
             why);
    transfer->finished = true;
    transfer->result = CURLE_COULDNT_RESOLVE_HOST;
    notify(transfer);
}

static void on_lookup_late(void *owner) {
    fail_lookup(owner, "was not resolved in time");
}

static void on_resolved(void *owner, const struct strings *addresses) {
    struct transfer *transfer = owner;
    const struct url *url = &transfer->url;
    if (!addresses->count) {
        fail_lookup(transfer, "cannot be resolved");
        return;
    }
    int usual_port = text_is(url->scheme, "https") ? 443 : 80;
    auto_buf entry = { 0 };
    buf_format(&entry, "%s:%d", url->host, url->port == URL_NO_PORT ? usual_port : url->port);
    for (size_t i = 0; i < addresses->count; i++) {
        auto_free char *address = url_join_host(addresses->items[i], URL_NO_PORT);
        buf_join(&entry, i ? "," : ":", address);
    }
    transfer->addresses = must(curl_slist_append(NULL, entry.data));
    curl_easy_setopt(transfer->easy, CURLOPT_RESOLVE, transfer->addresses);
    hand_to_curl(transfer);
}

// libcurl is never left to look a name up: when a transfer ends first, it waits for its resolver's
// thread, and so would the whole loop.
static void find_server(struct transfer *transfer, const struct endpoint *endpoint) {
    const struct transfer_request *request = &transfer->request;
    if (endpoint->unix_socket || endpoint->connect_to ||
        !url_parse(endpoint->proxy ? endpoint->proxy : endpoint->url, "http", &transfer->url) ||
        url_host_is_address(&transfer->url)) {
        hand_to_curl(transfer);
        return;
    }
    const struct strings *addresses = dns_recent(transfer->url.host);
    if (addresses) {
        on_resolved(transfer, addresses);
        return;
    }
    double seconds = connect_timeout(request);
    dns_start(&transfer->lookup, transfer->url.host, on_resolved, transfer);
    timer_start(&transfer->idle, request->timeout > 0 ? MIN(request->timeout, seconds) : seconds,
                on_lookup_late, transfer);
}

void transfer_start(struct op **slot, const struct transfer_request *request) {
    if (!multi)
        open_multi();
    struct transfer *transfer = xalloc(sizeof *transfer);
    op_begin(&transfer->op, slot, transfer_free);
    transfer->request = *request;
    CURL *easy = transfer->easy = must(curl_easy_init());
    set_endpoint(transfer, request->endpoint, request->path);
    if (request->connect_only) {
        curl_easy_setopt(easy, CURLOPT_CONNECT_ONLY, 1L);
    } else {
        set_message(transfer, request);
        curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(request->timeout * 1000));
    }
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)request->connect_only);
    if (request->only_once) {
        curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
        curl_easy_setopt(easy, CURLOPT_PREREQDATA, transfer);
    }
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(connect_timeout(request) * 1000));
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->detail);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, transfer);
    find_server(transfer, request->endpoint);
}

const char *transfer_header(const struct transfer_reply *reply, const char *name) {
    struct curl_header *header;
    return curl_easy_header(reply->easy, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? header->value
               : NULL;
}

void transfer_shutdown(void) {
    dns_shutdown();
    if (!multi)
        return;
    curl_multi_cleanup(TAKE(multi));
    op_cancel(&multi_timer);
    curl_global_cleanup();
}
