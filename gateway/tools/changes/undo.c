// Chooses a container that can reach the change's files, and feeds the change to a job there.
#include "base/alloc.h"
#include "docker/inspect.h"
#include "gateway/tools/changes/load.h"
#include "gateway/tools/changes/reach.h"
#include "gateway/tools/jobs/job_id.h"
#include "gateway/tools/recording.h"

enum { LONGEST_MS = 600000, FEEDING_SECONDS = 60, MAX_TRIES = 3 };

static const struct argument argument_undone_id = { "change_id", ARGUMENT_TEXT,
                                                    .help = "The change's id. It needs no app.",
                                                    .required = true, .audited = AUDITED_AS_NAME };

struct undoing {
    struct loaded loaded;
    struct wire_out manifest; // with the runner's paths
    size_t manifest_sent;
    int tries;             // before this one
    int64_t last_position; // of the pieces that have been sent
};

static void undoing_clear(void *state) {
    wire_free(&((struct undoing *)state)->manifest);
    loaded_clear(state);
}

static void try_undo(struct call *call, int tries);

static void undo_fail(struct call *call, const struct error *err) {
    bool is_lost = err->kind == ERR_DISCONNECTED || err->kind == ERR_APP_NOT_RUNNING;
    int tries = ((struct undoing *)call->state)->tries;
    if (call->owns_job)
        session_kill_job(call->session, call->job_id);
    // An app that keeps crashing takes its sandbox along. An undo can be run twice, but the rescue
    // container is used only once the sandbox is known to be down, so that two never run at once.
    if (is_lost && call->session->role == ROLE_SANDBOX && tries < MAX_TRIES) {
        call->owns_job = false;
        json_set_bool(call->arguments, argument_rescue.name, err->kind == ERR_APP_NOT_RUNNING);
        try_undo(call, tries + 1);
    } else if (err->kind == ERR_APP_NOT_RUNNING) {
        call_refuse(call, ERR_APP_NOT_RUNNING,
                    "the change is to files that can be reached only while the app runs. "
                    "Recreating the container drops changes to its own files");
    } else if (err->kind == ERR_CHANGED_SINCE) {
        call_refuse(call, err->kind,
                    "%s. Undo later changes first, or pass force: true to overwrite it", err->text);
    } else if (*call->job_id) {
        call_refuse(call, is_lost ? ERR_UNAVAILABLE : err->kind,
                    "%s. If any files were restored, the same call finishes the rest", err->text);
    } else {
        call_fail(call, err);
    }
}

static void on_ended(void *owner, const struct link_reply *reply, const struct error *err) {
    static const struct error killed = { ERR_UNAVAILABLE,
                                         "the undo was killed before it had finished" };
    struct call *call = owner;
    const struct loaded *loaded = call->state;
    if (err || !wire_has(reply->fields, TAG_EXIT_CODE) ||
        wire_number(reply->fields, TAG_EXIT_CODE)) {
        undo_fail(call, err ? err : &killed);
        return;
    }
    struct change_key key = change_key_of(call->app, json_get_text(loaded->row, "id"));
    ledger_mark_undone(call->services.ledger, &key,
                       json_get_text(json_get(loaded->row, "label"), "undoes"));
    json_set_text(call->result, "app", json_get_text(call->app, "app"));
    json_set_text(call->result, "undone", key.id.text);
    if (json_get(loaded->row, "why_not"))
        call_note(call, "The change was incomplete, so check its files. If a copy was missing, no "
                        "file was removed or overwritten.");
    if (state_is_up(container_state(loaded->app)))
        call_note(call, "Most apps read a file again only after a signal or a restart.");
    recording_report(call, reply->fields, call_succeed);
}

static void send_frames(struct call *call, const struct wire_out *frames, bool is_last);

static void put_frame(struct wire_out *frames, enum wire_type type, int64_t offset,
                      struct wire_view data) {
    size_t frame = wire_open_frame(frames, 0, type);
    wire_put_number(frames, TAG_OFFSET, offset);
    wire_put(frames, TAG_DATA, data.data, data.length);
    wire_close_frame(frames, frame);
}

static void on_pieces(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    struct undoing *undoing = call->state;
    auto_wire frames = { 0 };
    json_each (row, rows) {
        undoing->last_position = json_get_int(row, "position");
        put_frame(&frames, WIRE_CONTENT, undoing->last_position, store_bytes(row, "data"));
    }
    if (!json_length(rows))
        put_frame(&frames, WIRE_END, 0, (struct wire_view){ 0 });
    if (err)
        undo_fail(call, err);
    else
        send_frames(call, &frames, !json_length(rows));
}

static void on_taken(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    struct undoing *undoing = call->state;
    size_t length = MIN(undoing->manifest.length - undoing->manifest_sent, WIRE_MAX_READ);
    auto_wire frames = { 0 };
    if (err) {
        undo_fail(call, err);
    } else if (length) {
        put_frame(&frames, WIRE_ENTRY, 0,
                  (struct wire_view){ undoing->manifest.data + undoing->manifest_sent, length });
        undoing->manifest_sent += length;
        send_frames(call, &frames, false);
    } else {
        ledger_read_pieces(call->services.ledger, &call->step,
                           json_get_int(undoing->loaded.row, "number"), undoing->last_position,
                           on_pieces, call);
    }
}

static void ask_job(struct call *call, enum wire_type type, struct wire_out *fields, bool is_last) {
    int64_t wait_ms = is_last ? LONGEST_MS : FEEDING_SECONDS * 1000;
    wire_put_text(fields, TAG_JOB, call->job_id);
    wire_put_number(fields, TAG_CLOSE_STDIN, is_last);
    wire_put_number(fields, TAG_UNTIL, is_last ? UNTIL_END : UNTIL_STDIN_TAKEN);
    wire_put_number(fields, TAG_WAIT_MS, wait_ms);
    // Once it has everything, it finishes even if the caller leaves.
    call->owns_job = !is_last;
    link_request(call->session->link, &call->step, type, fields, (double)wait_ms / 1000 + 5,
                 is_last ? on_ended : on_taken, call);
}

static void send_frames(struct call *call, const struct wire_out *frames, bool is_last) {
    auto_wire fields = { 0 };
    wire_put(&fields, TAG_STDIN, frames->data, frames->length);
    ask_job(call, WIRE_JOB, &fields, is_last);
}

static int64_t size_of_copies(const struct manifest *manifest) {
    int64_t size = 0;
    for (size_t i = 0; i < manifest->count; i++)
        size += manifest->entries[i]->before.offset < 0 ? 0 : manifest->entries[i]->before.size;
    return size;
}

static void on_ready(void *owner, const struct error *unready) {
    struct call *call = owner;
    struct undoing *undoing = call->state;
    struct manifest *manifest = &undoing->loaded.manifest;
    auto_free char *name = xformat("(undo %s)", json_get_text(call->arguments, "change_id"));
    auto_wire fields = { 0 };
    struct error err;
    wire_put_number(&fields, TAG_IN_APP, roles[call->session->role].joins_processes);
    if (unready || reach_place_paths(manifest, call->session->blueprint, &err) < 0 ||
        recording_ask(call, WIRE_UNDO, &fields, &err) < 0) {
        undo_fail(call, unready ? unready : &err);
        return;
    }
    manifest_write(manifest, &undoing->manifest);
    undoing->last_position = -1;
    job_id_claim(call, &fields);
    wire_put_text(&fields, TAG_COMMAND, name);
    wire_put_number(&fields, TAG_TIMEOUT_MS, LONGEST_MS);
    wire_put_number(&fields, TAG_FORCE, json_get_bool(call->arguments, "force"));
    wire_put_number(&fields, TAG_SIZE, size_of_copies(manifest));
    ask_job(call, WIRE_UNDO, &fields, false);
}

static int check_undoable(const struct call *call, struct error *err) {
    const struct loaded *loaded = call->state;
    const char *why_not = ledger_why_not(loaded->row);
    bool has_files = loaded->manifest.count && json_get_int(loaded->row, "is_collected");
    if (!why_not || (has_files && json_get_bool(call->arguments, "force")))
        return 0;
    return error_set(err, ERR_CHANGED_SINCE, "the change cannot be undone, since %s%s", why_not,
                     has_files ? ". With force: true, what can safely be restored is" : "");
}

static void on_loaded(struct call *call) {
    const struct loaded *loaded = call->state;
    enum role role;
    struct error err;
    if (check_undoable(call, &err) < 0 ||
        reach_choose_role(loaded->row, loaded->blueprint, call->app_id, &role, &err) < 0 ||
        (roles[role].joins_processes &&
         tool_check_scope(SCOPE_OPERATE, call->caller->key->scope, &err) < 0)) {
        call_fail(call, &err);
        return;
    }
    bool needs_rescue = json_get_bool(call->arguments, argument_rescue.name) ||
                        !state_is_up(container_state(loaded->app)) || loaded->blueprint->is_barred;
    call_use_session(call, role == ROLE_SANDBOX && needs_rescue ? ROLE_RESCUE : role);
    call_prepare_sandbox(call, (struct prepare_request){ .done = on_ready });
}

static void try_undo(struct call *call, int tries) {
    ((struct undoing *)call_new_state(call, sizeof(struct undoing), undoing_clear))->tries = tries;
    load_start(call, on_loaded);
}

static void undo_run(struct call *call) {
    try_undo(call, 0);
}

const struct tool tool_undo = {
    .name = "sandbox_undo",
    .title = "Undo a change",
    .description =
        "Puts the files of a change back as they were: content, owner, mode, links and names. It "
        "works when the app is down too. If one has been written since, it refuses and touches "
        "nothing, so undo later changes first. An undo is itself a change. It does not reach what "
        "went over the network, such as SQL, and does not reload the app.",
    .result = "`app`, `undone` (the ID), and the undo's own `change`.",
    .shape = RECORDING_SHAPE "app undone",
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(&argument_app, &argument_undone_id,
                           ARGUMENT("force", ARGUMENT_SWITCH,
                                    .help = "Overwrite what was written since, and restore what "
                                            "was kept of an incomplete change.",
                                    .audited = AUDITED_AS_NAME),
                           &argument_rescue, &argument_reason, &argument_approval_wait),
    .points_to = load_points_to,
    .check = load_check,
    .uses = RECORDING_USES,
    .run = undo_run,
};
