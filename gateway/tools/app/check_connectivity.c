#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/call/call.h"
#include "gateway/call/inner.h"
#include "gateway/filter/mask.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/app/certificate.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/table.h"
#include "net/url.h"

enum { LONGEST_TARGET = 4096, DEFAULT_SECONDS = 5, MAX_ADDRESSES = 8 };
// More is read than is shown, so that a secret is seen whole before the cut.
enum { BODY_SHOWN = 1024, BODY_READ = 8192 };

struct probe {
    struct url target;
    char *authorities; // the content of ca_file, or NULL
};

static void probe_clear(void *state) {
    struct probe *probe = state;
    url_free(&probe->target);
    free(probe->authorities);
}

// A user and password in the URL are dropped here, and never sent.
static int parse_target(const char *typed, struct url *target, struct error *err) {
    auto_free char *tidy = text_tidy(typed);
    if (url_parse(tidy, strchr(tidy, '/') ? "http" : "tcp", target) && target->port == URL_NO_PORT)
        target->port = url_usual_port(target->scheme);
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

static void set_body(struct call *call, struct wire_view body) {
    auto_masker masker = { 0 };
    masker_learn(&masker, call->session->blueprint->configured);
    auto_free char *text = wire_copy(body);
    auto_buf masked = { 0 };
    buf_add_text(&masked, text);
    mask_lines(&masked, &masker);
    json_set(call->result, "body",
             json_new_bytes(buf_text(&masked), MIN(masked.length, BODY_SHOWN)));
    json_set_bool(call->result, "body_truncated", masked.length > BODY_SHOWN);
}

static bool redirects_to_itself(const struct url *target, struct wire_view findings) {
    auto_free char *location = wire_text(findings, TAG_LOCATION);
    auto_url to = { 0 };
    if (*location == '/' || !url_parse(location, "tcp", &to))
        return text_is(location, target->target);
    int port = to.port == URL_NO_PORT ? url_usual_port(to.scheme) : to.port;
    return text_is(to.scheme, target->scheme) && text_is(to.host, target->host) &&
           port == target->port && text_is(to.target, target->target);
}

static void on_probed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    const struct url *target = &((struct probe *)call->state)->target;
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
    if (wire_has(findings, TAG_HTTP_STATUS) && call->caller->key->scope >= SCOPE_WRITE)
        set_body(call, wire_get(findings, TAG_DATA));
    if (wire_has(findings, TAG_LOCATION) && redirects_to_itself(target, findings))
        json_set_bool(call->result, "redirects_to_itself", true);
    json_set_text(call->result, "host", target->host);
    json_set_int(call->result, "port", target->port);
    certificate_describe(call->result, wire_get(findings, TAG_CERTIFICATE), target->host,
                         timestamp_now());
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

static void send_probe(void *owner, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    const struct probe *probe = call->state;
    const struct url *target = &probe->target;
    double seconds = json_get(call->arguments, "timeout_seconds")
                         ? json_get_number(call->arguments, "timeout_seconds")
                         : DEFAULT_SECONDS;
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_SCHEME, target->scheme);
    wire_put_text(&fields, TAG_HOST, target->host);
    wire_put_number(&fields, TAG_PORT, target->port);
    wire_put_text(&fields, TAG_PATH, target->target);
    wire_put_number(&fields, TAG_WAIT_MS, (int64_t)(seconds * 1000));
    wire_put_number(&fields, TAG_MAX, call->caller->key->scope >= SCOPE_WRITE ? BODY_READ : 0);
    wire_put_number(&fields, TAG_TRUSTS_ANY, call->input && *(const bool *)call->input);
    wire_put_text(&fields, TAG_AUTHORITIES, probe->authorities);
    call_ask(call, WIRE_PROBE, &fields, seconds + 0.6, on_probed);
}

static void on_authorities(void *owner, json_object *file, const struct error *err) {
    struct call *call = owner;
    if (err) {
        call_refuse(call, err->kind, "ca_file: %s", err->text);
    } else if (!strstr(json_get_text_or(file, "content", ""), "-----BEGIN CERTIFICATE-----")) {
        call_refuse(call, ERR_INVALID,
                    "ca_file holds no PEM certificate; name a file such as ca.crt");
    } else {
        ((struct probe *)call->state)->authorities = xstrdup(json_get_text(file, "content"));
        call_prepare_sandbox(call, (struct prepare_request){ .done = send_probe });
    }
}

static void probe_run(struct call *call) {
    struct probe *probe = call_new_state(call, sizeof *probe, probe_clear);
    struct error checked_before;
    parse_target(json_get_text(call->arguments, "target"), &probe->target, &checked_before);
    if (!json_get(call->arguments, "ca_file")) {
        send_probe(call, NULL);
        return;
    }
    auto_json *arguments = json_new_object();
    json_set_shared(arguments, "path", json_get(call->arguments, "ca_file"));
    json_set_int(arguments, "max_bytes", WIRE_MAX_READ);
    inner_start(
        call, &call->step,
        &(struct inner_request){ &tool_read_file, call->app, arguments, on_authorities, call });
}

// As an inner call, its input may be a bool: whether to send the GET whatever the certificate.
const struct tool tool_check_connectivity = {
    .name = "sandbox_check_connectivity",
    .title = "Check a connection from the app",
    .description =
        "Tests, from inside the app's network, whether a host and port can be reached, and says "
        "which stage fails (dns, tcp, tls or http) and why. localhost is the app "
        "itself. For an http or https URL it sends one GET, follows no redirect and returns "
        "the status, and to a write key the start of the body; any status counts as reachable. It "
        "shows a certificate too.",
    .result = "`reachable`, `failed_stage` (null if none), `error`, `host`, `port`, `addresses`, "
              "`connected_to`, `timings_ms` by stage, `http_status`, `redirects_to_itself`, for a "
              "write key the first "
              "1024 bytes of `body` with `body_truncated`, `certificate` (`subject`, "
              "`issuer`, `names`, `not_before`, `not_after`, `problem`), `hint`.",
    .shape = "host port:integer reachable:boolean failed_stage? error hint addresses[] "
             "connected_to redirects_to_itself:boolean body body_truncated:boolean "
             "http_status:integer timings_ms{dns:number "
             "tcp:number tls:number "
             "http:number} certificate{subject issuer names[] not_before not_after problem}",
    .scope = SCOPE_READ,
    .arguments = ARGUMENTS(
        &argument_app,
        ARGUMENT("target", ARGUMENT_TEXT,
                 "host:port or a URL, such as db:5432 or http://localhost:8080/health.",
                 .required = true, .audited = AUDITED_AS_SUBJECT, .redact = redact_target),
        ARGUMENT("timeout_seconds", ARGUMENT_NUMBER,
                 "For all stages together. Default 5, at most 30.", 0.1, 30),
        ARGUMENT("ca_file", ARGUMENT_TEXT,
                 "A PEM file of the app's, with the authority to trust for https.",
                 .audited = AUDITED_AS_NAME)),
    .is_open_world = true,
    .masks = true,
    .uses = USES_ENGINE | USES_SANDBOX,
    .needs_sandbox = true,
    .check = probe_check,
    .run = probe_run,
};
