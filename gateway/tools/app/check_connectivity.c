#include "base/units.h"
#include "gateway/call/call.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/report.h"
#include "net/url.h"

enum { LONGEST_TARGET = 4096, DEFAULT_SECONDS = 5, MAX_ADDRESSES = 8 };

static void target_clear(void *state) {
    url_free(state);
}

static int usual_port(const char *scheme) {
    static const struct {
        const char *scheme;
        int port;
    } ports[] = { { "http", 80 },         { "https", 443 },  { "postgres", 5432 },
                  { "postgresql", 5432 }, { "mysql", 3306 }, { "redis", 6379 },
                  { "mongodb", 27017 },   { "amqp", 5672 } };
    for (size_t i = 0; i < COUNT(ports); i++)
        if (text_is(scheme, ports[i].scheme))
            return ports[i].port;
    return 0;
}

// A user and password in the URL are dropped here, and never sent.
static int parse_target(const char *typed, struct url *target, struct error *err) {
    auto_free char *tidy = text_tidy(typed);
    if (url_parse(tidy, strchr(tidy, '/') ? "http" : "tcp", target) && target->port == URL_NO_PORT)
        target->port = usual_port(target->scheme);
    if (!target->port || !text_is_made_of(target->host, TEXT_ALNUM "._-:") ||
        *target->host == '-' || strlen(target->host) > 253)
        return error_set(err, ERR_INVALID,
                         "target must be host:port or a URL, with no spaces, such as db:5432 or "
                         "http://localhost:8080/health");
    return 0;
}

static void read_findings(json_object *result, struct wire_view reply) {
    static const struct {
        const char *name;
        enum wire_tag tag;
    } stages[] = {
        { "dns", TAG_DNS_US }, { "tcp", TAG_TCP_US }, { "tls", TAG_TLS_US }, { "http", TAG_HTTP_US }
    };
    json_set_bool(result, "reachable", !wire_has(reply, TAG_STAGE));
    json_set(result, "failed_stage", NULL);
    report_text(result, "failed_stage", reply, TAG_STAGE);
    report_text(result, "error", reply, TAG_TEXT);
    json_object *addresses = json_set_array(result, "addresses"),
                *timings = json_set_object(result, "timings_ms");
    wire_each (address, reply, TAG_ADDRESS)
        if (json_length(addresses) < MAX_ADDRESSES)
            json_push(addresses, json_new_bytes(address.data, address.length));
    report_text(result, "connected_to", reply, TAG_CONNECTED_TO);
    for (size_t i = 0; i < COUNT(stages); i++)
        if (wire_has(reply, stages[i].tag))
            json_set_number(timings, stages[i].name,
                            (double)wire_count(reply, stages[i].tag, INT32_MAX) / 1000);
    if (wire_has(reply, TAG_HTTP_STATUS))
        json_set_int(result, "http_status", wire_count(reply, TAG_HTTP_STATUS, 999));
}

static void on_probed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct url *target = call->state;
    auto_wire timed_out = { 0 };
    struct wire_view findings = reply->fields;
    // Every later stage keeps its own time, so a probe that had to be killed was still resolving.
    if (reply->is_late && err->kind != ERR_DISCONNECTED) {
        wire_put_text(&timed_out, TAG_STAGE, "dns");
        wire_put_text(&timed_out, TAG_TEXT, "Timed out");
        findings = wire_written(&timed_out);
    } else if (call_failed(call, err)) {
        return;
    }
    read_findings(call->result, findings);
    json_set_text(call->result, "host", target->host);
    json_set_int(call->result, "port", target->port);
    auto_json *listeners = report_listeners(findings);
    enum wire_cause cause = (enum wire_cause)wire_count(findings, TAG_CAUSE, UINT8_MAX);
    auto_free char *hint = net_hints_for_probe(call->result, cause, listeners);
    json_set_text(call->result, "hint",
                  call->session->blueprint->spec.no_network
                      ? "This sandbox has no network, so the result says nothing about the app's."
                      : hint);
    call_succeed(call);
}

static int probe_check(json_object *arguments, struct error *err) {
    auto_url target = { 0 };
    return parse_target(json_get_text(arguments, "target"), &target, err);
}

// A URL may hold a password or a token.
static char *redact_target(const char *target) {
    auto_free char *start = xstrndup(target, LONGEST_TARGET);
    return mask_text(start);
}

static void probe_run(struct call *call) {
    struct url *target = call_new_state(call, sizeof *target, target_clear);
    struct error checked_before;
    parse_target(json_get_text(call->arguments, "target"), target, &checked_before);
    double seconds = json_get(call->arguments, "timeout_seconds")
                         ? json_get_number(call->arguments, "timeout_seconds")
                         : DEFAULT_SECONDS;
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_SCHEME, target->scheme);
    wire_put_text(&fields, TAG_HOST, target->host);
    wire_put_number(&fields, TAG_PORT, target->port);
    wire_put_text(&fields, TAG_PATH, target->target);
    wire_put_number(&fields, TAG_WAIT_MS, (int64_t)(seconds * 1000));
    call_ask(call, WIRE_PROBE, &fields, seconds + 0.6, on_probed);
}

const struct tool tool_check_connectivity = {
    .name = "sandbox_check_connectivity",
    .title = "Check a connection from the app",
    .description =
        "Tests, from inside the app's network, whether a host and port can be reached, and says "
        "which stage fails (dns, tcp, tls or http) and the likely cause. localhost is the app "
        "itself. For an http or https URL it sends one GET, follows no redirect and returns only "
        "the status; any status counts as reachable. Link-local addresses are refused.",
    .result = "`reachable`, `failed_stage` (null if none), `error`, `host`, `port`, `addresses`, "
              "`connected_to`, `timings_ms` by stage, `http_status`, `hint`.",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("target", ARGUMENT_TEXT,
                 "host:port or a URL, such as db:5432 or http://localhost:8080/health.",
                 .required = true, .audited = AUDITED_AS_SUBJECT, .redact = redact_target),
        ARGUMENT("timeout_seconds", ARGUMENT_NUMBER,
                 "For all stages together. Default 5, at most 30.", 0.1, 30)),
    .is_open_world = true,
    .uses = USES_SANDBOX,
    .needs_sandbox = true,
    .check = probe_check,
    .run = probe_run,
};
