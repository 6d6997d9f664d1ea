#include "gateway/tools/diagnose/dependency_probe.h"

#include "gateway/sandbox/report.h"

static const double RESOLVE_SECONDS = 1.5, CONNECT_SECONDS = 1;

struct probe {
    struct op op;
    struct op *step;
    const struct call *call;
    json_object *dependency, *neighbours;
    op_done *done;
    void *owner;
};

static void probe_free(struct op *op) {
    struct probe *probe = CONTAINER_OF(op, struct probe, op);
    op_cancel(&probe->step);
    free(probe);
}

static void probe_end(struct probe *probe) {
    op_end(&probe->op);
    probe->done(probe->owner, NULL);
    op_free(&probe->op);
}

static void ask_runner(struct probe *probe, const char *host, bool connects, link_done *done) {
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_HOST, host);
    wire_put_number(&fields, TAG_PORT, json_get_int(probe->dependency, "port"));
    wire_put_number(&fields, TAG_WAIT_MS, (int64_t)(CONNECT_SECONDS * 1000));
    wire_put_number(&fields, TAG_RESOLVE_ONLY, !connects);
    session_ask(probe->call->session, probe->call->caller->key->name, &probe->step, WIRE_PROBE,
                &fields, connects ? 2 * CONNECT_SECONDS : RESOLVE_SECONDS, done, probe);
}

static void on_connected(void *owner, const struct link_reply *reply, const struct error *err) {
    struct probe *probe = owner;
    if (!err && wire_has(reply->fields, TAG_STAGE))
        report_text(probe->dependency, "error", reply->fields, TAG_TEXT);
    probe_end(probe);
}

static json_object *neighbour_at(json_object *neighbours, const char *address) {
    json_each (neighbour, neighbours)
        json_each_member (member, container_networks(neighbour))
            if (*address && text_is(json_get_text(json_member_value(member), "IPAddress"), address))
                return neighbour;
    return NULL;
}

static void on_resolved(void *owner, const struct link_reply *reply, const struct error *err) {
    struct probe *probe = owner;
    json_object *dependency = probe->dependency, *neighbour = NULL;
    bool timed_out = err && reply->is_late && err->kind != ERR_DISCONNECTED;
    json_set_bool(dependency, "unresolved", timed_out || wire_has(reply->fields, TAG_STAGE));
    json_set_bool(dependency, "no_such_name",
                  wire_number(reply->fields, TAG_CAUSE) == CAUSE_NO_SUCH_NAME);
    wire_each (item, reply->fields, TAG_ADDRESS) {
        auto_free char *address = wire_copy(item);
        json_set_text(dependency, "address", address);
        if ((neighbour = neighbour_at(probe->neighbours, address)))
            break;
    }
    if (!neighbour || !json_get_int(dependency, "port")) {
        probe_end(probe);
        return;
    }
    json_set_text(dependency, "neighbour", container_name(neighbour));
    ask_runner(probe, json_get_text(dependency, "address"), true, on_connected);
}

void dependency_probe_start(const struct call *call, struct op **slot, json_object *dependency,
                            json_object *neighbours, op_done *done, void *owner) {
    struct probe *probe = xalloc(sizeof *probe);
    *probe = (struct probe){ .call = call,
                             .dependency = dependency,
                             .neighbours = neighbours,
                             .done = done,
                             .owner = owner };
    op_begin(&probe->op, slot, probe_free);
    ask_runner(probe, json_get_text(dependency, "host"), false, on_resolved);
}
