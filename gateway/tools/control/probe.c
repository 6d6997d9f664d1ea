#include "gateway/tools/control/probe.h"

#include "base/timer.h"
#include "gateway/call/inner.h"
#include "gateway/sandbox/report.h"
#include "gateway/tools/app/net_hints.h"
#include "gateway/tools/table.h"

// Beyond its own time, a probe may have to wait for its sandbox.
static const double PROBE_SECONDS = 3, LONGEST = 8;

struct probe {
    struct op op;
    struct call *call;
    struct op *step, *deadline;
    json_object *ports;
    probe_done *done;
    void *owner;
};

static void probe_free(struct op *op) {
    struct probe *probe = CONTAINER_OF(op, struct probe, op);
    op_cancel(&probe->step);
    op_cancel(&probe->deadline);
    json_object_put(probe->ports);
    free(probe);
}

static void probe_end(struct probe *probe, json_object *seen, const struct error *err) {
    op_end(&probe->op);
    op_cancel(&probe->step);
    probe->done(probe->owner, err ? NULL : seen, err);
    op_free(&probe->op);
}

static void on_checked(void *owner, json_object *result, const struct error *err) {
    auto_json *seen = json_new_object();
    for (const char *const *field = WORDS("reachable", "http_status", "error", "hint"); *field;
         field++)
        json_set_shared(seen, *field, json_get(result, *field));
    probe_end(owner, seen, err);
}

static void on_listeners(void *owner, const struct link_reply *reply, const struct error *err) {
    struct probe *probe = owner;
    auto_json *listeners = report_listeners(reply->fields);
    auto_json *seen = json_new_object();
    json_object *closed = json_set_array(seen, "closed");
    json_each (port, probe->ports)
        if (!net_hints_is_listening(listeners, json_object_get_int(port)))
            json_push(closed, json_object_get(port));
    probe_end(probe, seen, err);
}

static void on_sandbox(void *owner, const struct error *err) {
    static const struct error apart = { ERR_FORBIDDEN, "the sandbox is not on the app's network" };
    struct probe *probe = owner;
    struct session *session = probe->call->session;
    auto_wire fields = { 0 };
    if (err || session->blueprint->spec.no_network)
        probe_end(probe, NULL, err ? err : &apart);
    else
        session_ask(session, probe->call->caller->key->name, &probe->step, WIRE_LISTENERS, &fields,
                    PROBE_SECONDS, on_listeners, probe);
}

static void on_late(void *owner) {
    probe_end(
        owner, NULL,
        &(struct error){ ERR_UNAVAILABLE,
                         "the sandbox, from which the check is made, did not answer in time" });
}

void probe_start(struct call *call, struct op **slot, json_object *app, const char *check,
                 probe_done *done, void *owner) {
    struct probe *probe = xalloc(sizeof *probe);
    *probe = (struct probe){
        .call = call, .ports = container_published_ports(app), .done = done, .owner = owner
    };
    op_begin(&probe->op, slot, probe_free);
    timer_start(&probe->deadline, LONGEST, on_late, probe);
    if (!check) {
        call_use_session(call, ROLE_SANDBOX);
        prepare_start(call->session, &probe->step,
                      &(struct prepare_request){ .done = on_sandbox, .owner = probe });
        return;
    }
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "target", check);
    json_set_number(arguments, "timeout_seconds", PROBE_SECONDS);
    inner_start(call, &probe->step,
                &(struct inner_request){ &tool_check_connectivity, call->app, arguments, on_checked,
                                         probe });
}
