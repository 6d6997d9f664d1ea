#include "cli/host/trial.h"

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/text.h"
#include "docker/containers.h"
#include "gateway/sandbox/prepare.h"
#include "gateway/sandbox/session.h"
#include "reconcile/image_search.h"
#include "reconcile/images.h"
#include "reconcile/pass.h"

enum { COMMAND_SECONDS = 20 };

// If we are killed, it still ends and goes, and its sandbox stops with it.
static json_object *describe_app(const char *image) {
    json_object *app = json_new_object();
    json_set_text(app, "Image", image);
    json_set_words(app, "Entrypoint", WORDS("/bin/sh", "-c", "sleep 120"));
    json_set_words(app, "Cmd", NULL);
    json_set_text(app, "StopSignal", "SIGKILL");
    json_set_text(json_set_object(app, "Labels"), "sandbox.enabled", "true");
    json_set_object(json_set_object(app, "Volumes"), "/trial");
    json_set_bool(json_set_object(app, "HostConfig"), "AutoRemove", true);
    return app;
}

static int fetch_image(const struct site *site, const char *image, struct error *err) {
    struct outcome fetched = { 0 };
    image_ensure(site, &fetched.op, (struct image_need){ image, !site->policy->image },
                 engine_note_outcome, &fetched);
    return engine_await(&fetched, err);
}

// Gives the app's ID, which the caller frees, or NULL.
static char *create_app(const struct site *site, const char *image, struct error *err) {
    char random[9];
    crypto_random_hex(random, sizeof random);
    auto_free char *name = xformat("sidebox_trial_%s", random);
    auto_json *app = describe_app(image);
    struct outcome created = { 0 };
    docker_create(site->docker, &created.op, name, app, engine_note_reply, &created);
    engine_await(&created, err);
    auto_json *answer = created.json;
    return xstrdup(json_get_text(answer, "Id"));
}

static int start_app(const struct site *site, const char *id, struct error *err) {
    struct outcome started = { 0 };
    docker_start(site->docker, &started.op, id, engine_note_reply, &started);
    return engine_await(&started, err) < 0 ? error_wrap(err, "a plain container does not start")
                                           : 0;
}

static void on_report(void *owner, const struct link_reply *reply, const struct error *err) {
    static const struct error silent = { ERR_UNAVAILABLE,
                                         "the command in the sandbox gave no output" };
    bool has_output = wire_is(wire_get(wire_get(reply->fields, TAG_STDOUT), TAG_DATA), "42\n");
    engine_note_outcome(owner, err || has_output ? err : &silent);
}

static int run_command(struct session *session, struct error *err) {
    struct outcome outcome = { 0 };
    prepare_start(session, &outcome.op,
                  &(struct prepare_request){ .done = engine_note_outcome, .owner = &outcome });
    if (engine_await(&outcome, err) < 0)
        return -1;
    auto_wire fields = { 0 };
    wire_put_text(&fields, TAG_JOB, "trial");
    wire_put_text(&fields, TAG_COMMAND, "echo $((6 * 7))");
    wire_put_number(&fields, TAG_WAIT_MS, COMMAND_SECONDS * INT64_C(1000));
    wire_put_number(&fields, TAG_MAX, 100);
    link_request(session->link, &outcome.op, WIRE_START, &fields, COMMAND_SECONDS, on_report,
                 &outcome);
    return engine_await(&outcome, err);
}

static int use_sandbox(const struct site *site, const char *id, const char **withheld,
                       struct error *err) {
    struct sessions sessions = { site };
    struct session *session = session_use(&sessions, id, ROLE_SANDBOX);
    int result = run_command(session, err);
    const struct mount *volume =
        result < 0 ? NULL : mounts_at_path(&session->blueprint->mounts, "/trial");
    *withheld = volume && !volume->target ? volume->reason : NULL;
    session_release(session);
    sessions_close(&sessions);
    return result;
}

static void on_pass_done(void *owner, const struct pass_result *result) {
    engine_note_outcome(owner, result->err);
}

static int remove_both(const struct site *site, const char *id, struct error *err) {
    struct outcome removed = { 0 }, tidied = { 0 };
    struct history history = { 0 };
    docker_remove(site->docker, &removed.op, id, true, engine_note_reply, &removed);
    // It may be removing itself.
    if (engine_await(&removed, err) < 0 && err->kind != ERR_NOT_FOUND && err->kind != ERR_CONFLICT)
        return -1;
    pass_start(site, &tidied.op,
               &(struct pass_request){
                   .app_id = id, .history = &history, .done = on_pass_done, .owner = &tidied });
    return engine_await(&tidied, err);
}

int trial_run(const struct site *site, const char **withheld, struct error *err) {
    const struct policy *policy = site->policy;
    auto_free char *image = policy->image ? xstrdup(policy->image) : policy_toolbox_name(policy);
    auto_free char *id = fetch_image(site, image, err) < 0 ? NULL : create_app(site, image, err);
    if (!id)
        return -1;
    int result = start_app(site, id, err) < 0 ? -1 : use_sandbox(site, id, withheld, err);
    struct error leftover;
    if (remove_both(site, id, &leftover) < 0 && result == 0)
        return error_set(err, leftover.kind, "its containers cannot be removed: %s", leftover.text);
    return result;
}
