// The stages of a call, with a tool that only counts its runs.
#include "gateway/dispatch/dispatch.h"
#include "tests/unit/unit.h"

#include <ev.h>

static struct rig {
    struct keyring keyring;
    struct audit audit;
    struct audit_subscriber subscriber;
    struct dispatcher dispatcher;
    struct caller caller;
    struct op *call;

    struct buf outcomes;
    struct services seen;
    json_object *app;
    int runs;
    bool audit_fails;
    enum error_kind answer;
} rig;

static void count_run(struct call *call) {
    rig.runs++;
    rig.seen = call->services;
    call_succeed(call);
}

static json_object *recall_app(const struct call *call) {
    return rig.app;
}

static const struct tool tool = {
    .name = "count",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(ARGUMENT("dry_run", ARGUMENT_SWITCH)),
    .recall_app = recall_app,
    .uses = USES_ENGINE,
    .run = count_run,
};

static int take_line(struct audit_subscriber *subscriber, const struct audit_record *record,
                     json_object *line, struct error *err) {
    buf_join(&rig.outcomes, " ", json_get_text(line, "outcome"));
    return rig.audit_fails ? error_set(err, ERR_UNAVAILABLE, "full") : 0;
}

static void on_answer(void *owner, json_object *result, const struct error *err) {
    rig.answer = err ? err->kind : ERR_NONE;
}

static void start(const char *arguments) {
    static struct site site;
    static struct sessions sessions;
    static struct peers peers;
    rig = (struct rig){
        .keyring.path = "/nonexistent",
        .audit = { &rig.keyring.secrets, 1 << 20 },
        .subscriber.take = take_line,
        .app = unit_json("{'app':'web','id':'1'}"),
        .dispatcher = { { &site, &sessions, NULL, &peers, .audit = &rig.audit }, &rig.keyring },
    };
    rig.caller.key = keys_add(&rig.keyring.fixed, "agent");
    rig.caller.key->scope = SCOPE_WRITE;
    audit_subscribe(&rig.audit, &rig.subscriber);
    auto_json *given = unit_json(arguments);
    dispatch_start(&rig.dispatcher, &rig.call,
                   &(struct dispatch_request){ &rig.caller, &tool, given, .done = on_answer });
}

static void expect(int runs, enum error_kind answer, const char *outcomes) {
    while (rig.call)
        ev_run(EV_DEFAULT, EVRUN_ONCE);
    assert_int_equal(rig.runs, runs);
    assert_int_equal(rig.answer, answer);
    assert_string_equal(buf_text(&rig.outcomes), outcomes);
    dispatcher_close(&rig.dispatcher);
    audit_close(&rig.audit);
    keyring_close(&rig.keyring);
    buf_free(&rig.outcomes);
    json_object_put(rig.app);
}

TEST(call_runs_with_only_its_own_services) {
    start("{'dry_run':true}");
    expect(1, ERR_NONE, "started ok");
    assert_true(rig.seen.site && !rig.seen.sessions && !rig.seen.peers);
}

TEST(call_does_not_run_if_its_key_was_narrowed_meanwhile) {
    start("{}");
    rig.caller.key->scope = SCOPE_READ;
    expect(0, ERR_FORBIDDEN, "forbidden");
}

TEST(call_can_be_cancelled) {
    start("{}");
    op_cancel(&rig.call);
    expect(0, ERR_NONE, "cancelled");
}

TEST(call_that_fails_its_checks_is_never_held) {
    start("{'append':true}");
    rig.caller.key->needs_approval = true;
    expect(0, ERR_INVALID, "invalid_argument");
}

TEST(subscriber_that_fails_refuses_a_write_call) {
    start("{}");
    rig.audit_fails = true;
    expect(0, ERR_UNAVAILABLE, "started unavailable");
}
