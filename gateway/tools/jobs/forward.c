// The gateway's part in `sidebox forward`: it checks the targets, and attaches the client to a job
// that is the far end of its tunnel (common/tunnel.h).
#include <netdb.h>

#include "base/text.h"
#include "common/tunnel.h"
#include "common/wire/link_local.h"
#include "gateway/api/routes.h"
#include "gateway/tools/jobs/attached_job.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/table.h"
#include "net/url.h"

// The runner checks what a name stands for, at each connection.
static bool is_link_local(const char *host) {
    struct addrinfo *found;
    if (getaddrinfo(host, NULL, &(struct addrinfo){ .ai_flags = AI_NUMERICHOST }, &found) != 0)
        return false;
    bool result = address_is_link_local(found->ai_addr);
    freeaddrinfo(found);
    return result;
}

static int write_target(const char *text, struct wire_out *fields, struct error *err) {
    auto_url url = { 0 };
    // An approver must be able to read where it leads.
    if (!text_is_made_of(text, TEXT_ALNUM ".-_:[]") || !url_parse(text, "tcp", &url) ||
        url.port <= 0 || !*url.host)
        return error_set(err, ERR_INVALID,
                         "the target '%.100s' must be HOST:PORT, such as localhost:5432", text);
    if (is_link_local(url.host))
        return error_set(err, ERR_FORBIDDEN, LINK_LOCAL_REFUSAL "; forwards do not go there",
                         url.host);
    size_t item = wire_open(fields, TAG_ITEM);
    wire_put_text(fields, TAG_HOST, url.host);
    wire_put_number(fields, TAG_PORT, url.port);
    wire_close(fields, item);
    return 0;
}

static int write_targets(json_object *arguments, struct wire_out *fields, struct error *err) {
    auto_strings targets = { 0 };
    strings_split(&targets, json_get_text(arguments, "target"));
    if (!targets.count || targets.count > TUNNEL_MAX_TARGETS)
        return error_set(err, ERR_INVALID, "a forward has from 1 to %d targets",
                         TUNNEL_MAX_TARGETS);
    for (size_t i = 0; i < targets.count; i++)
        if (write_target(targets.items[i], fields, err) < 0)
            return -1;
    return 0;
}

static int forward_check(json_object *arguments, struct error *err) {
    auto_wire unsent = { 0 };
    return write_targets(arguments, &unsent, err);
}

static void forward_run(struct call *call) {
    if (call->session->blueprint->spec.no_network) {
        call_refuse(
            call, ERR_FORBIDDEN,
            "this app's sandbox has no network, so nothing can be forwarded; see the labels "
            "sandbox.network and sandbox.profile");
        return;
    }
    auto_wire fields = { 0 };
    auto_free char *label = xformat("(forward to %s)", json_get_text(call->arguments, "target"));
    struct error checked_before;
    write_targets(call->arguments, &fields, &checked_before);
    job_id_claim(call, &fields);
    wire_put_text(&fields, TAG_COMMAND, label);
    attached_job_start(call, WIRE_FORWARD, &fields);
}

const struct tool tool_forward = {
    .name = "forward",
    .route = ROUTE_FORWARD,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(&argument_app,
                           ARGUMENT("target", ARGUMENT_TEXT,
                                    "One HOST:PORT or several, with spaces between them.",
                                    .most = 1024, .required = true, .audited = AUDITED_AS_SUBJECT),
                           &argument_reason),
    .uses = USES_SANDBOX,
    .needs_sandbox = true,
    .check = forward_check,
    .run = forward_run,
};
