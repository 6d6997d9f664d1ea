#include "gateway/trouble/check.h"

#include "gateway/tools/diagnose/checks/standing.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/table.h"
#include "reconcile/gather.h"

// Nothing secret is sent, and no certificate is for localhost.
static const bool trusts_any = true;

static void on_probed(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    json_set_bool(result, "is_check", true);
    json_set_bool(call->result, "passed", !request_has_failed(NULL, result));
    if (json_get(result, "http_status"))
        json_set_format(call->result, "why", "HTTP %d", (int)json_get_int(result, "http_status"));
    else
        json_set_text(call->result, "why", json_get_text_or(result, "error", ""));
    call_succeed(call);
}

static void on_gathered(void *owner, struct blueprint *blueprint, bool refused,
                        const struct error *err) {
    struct call *call = owner;
    const char *check =
        blueprint && !text_is(blueprint->spec.check, "none") ? blueprint->spec.check : NULL;
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "target", check);
    json_set_bool(call->result, "has_check", check);
    if (check)
        inner_start(call, &call->step,
                    &(struct inner_request){ &tool_check_connectivity, call->app, arguments,
                                             on_probed, call, .input = &trusts_any });
    else if (refused || !call_failed(call, err))
        call_succeed(call);
}

static void on_app(struct call *call, json_object *app) {
    if (container_state(app) == STATE_RUNNING)
        gather_for_reading(call->services.site, &call->step, app, ROLE_SANDBOX, on_gathered, call);
    else
        call_refuse(call, ERR_APP_NOT_RUNNING, "it is not running");
}

static void check_run(struct call *call) {
    inspect_start(call, on_app);
}

const struct tool tool_ask_check = { .name = "ask_check", .scope = SCOPE_READ, .run = check_run };
