// The second round: one GET to the owner's check, or else to each published port that may be HTTP.
#include "gateway/tools/diagnose/ports.h"
#include "gateway/tools/diagnose/request.h"
#include "gateway/tools/diagnose/subject.h"

enum { MAX_REQUESTS = 4 };
// A server of another protocol often waits in silence for its client to speak that.
static const double HTTP_SECONDS = 4, UNKNOWN_SECONDS = 1;

struct asking {
    struct op *slots[MAX_REQUESTS];
    size_t sent, answered;
};

static void asking_clear(void *state) {
    for (size_t i = 0; i < MAX_REQUESTS; i++)
        op_cancel(&((struct asking *)state)->slots[i]);
}

static void on_answered(void *owner, const struct error *err) {
    struct call *call = owner;
    struct asking *asking = call->state;
    subject_note_gap(subject_of(call), "its answer", err);
    subject_of(call)->is_unsure |= err != NULL;
    if (++asking->answered == asking->sent)
        call_succeed(call);
}

static json_object *send_to(struct call *call, const char *target, double seconds) {
    struct asking *asking = call->state;
    json_object *request = json_push_object(subject_of(call)->seen.requests);
    request_start(call, &asking->slots[asking->sent++], request, target, seconds, on_answered);
    return request;
}

// Lends the host under which the app's own listener on a port is reached, or NULL if it has none.
static const char *host_of(json_object *listeners, int port) {
    const char *host = NULL;
    json_each (listener, listeners) {
        const char *address = json_get_text_or(listener, "address", "");
        if (json_get_int(listener, "port") != port ||
            !text_is(json_get_text(listener, "protocol"), "tcp") ||
            !text_is(json_get_text(listener, "owner"), "app"))
            continue;
        if (text_is_one_of(address, WORDS("0.0.0.0", "::", "127.0.0.1", "::1")))
            return "localhost";
        host = strchr(address, ':') ? host : address;
    }
    return host;
}

static void send_to_port(struct call *call, int port) {
    const char *host = host_of(subject_of(call)->seen.listeners, port);
    enum port_kind kind = port_kind_of(port, json_get(subject_of(call)->seen.usage, "processes"));
    bool is_secure = kind == PORT_HTTPS, is_http = kind != PORT_UNKNOWN;
    if (!host || kind == PORT_OTHER || ((struct asking *)call->state)->sent == MAX_REQUESTS)
        return;
    auto_free char *target = xformat("http%s://%s:%d/", is_secure ? "s" : "", host, port);
    json_set_bool(send_to(call, target, is_http ? HTTP_SECONDS : UNKNOWN_SECONDS), "expects_http",
                  is_http);
}

static void ask_run(struct call *call) {
    struct subject *subject = subject_of(call);
    const struct asking *asking = call_new_state(call, sizeof *asking, asking_clear);
    auto_json *ports = container_published_ports(subject->seen.app);
    bool may_ask = subject->seen.listeners && !subject->refuses_requests;
    subject->seen.requests = json_new_array();
    if (may_ask && subject->check)
        json_set_bool(send_to(call, subject->check, HTTP_SECONDS), "is_check", true);
    json_each (port, may_ask && !subject->check && !subject->is_passive ? ports : NULL)
        send_to_port(call, json_object_get_int(port));
    if (!asking->sent)
        call_succeed(call);
}

const struct tool tool_ask = { .name = "ask", .scope = SCOPE_READ, .run = ask_run };
