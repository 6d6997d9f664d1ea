#include "gateway/tools/jobs/job_list.h"

#include "base/timer.h"
#include "base/timestamp.h"
#include "base/utf8.h"
#include "gateway/apps/match.h"
#include "gateway/jobs/kept.h"
#include "gateway/procedures/procedures.h"
#include "gateway/sandbox/attach.h"
#include "gateway/tools/jobs/start.h"

enum { MOST_LISTED = 256, MOST_FOR_MODEL = 30, COMMAND_FOR_MODEL = 200, ANSWER_SECONDS = 5 };

static const enum role places[] = { ROLE_SANDBOX, ROLE_DEBUGGER, ROLE_RESCUE };

enum scope job_list_scope(enum role role) {
    return roles[role].joins_processes ? SCOPE_OPERATE : SCOPE_WRITE;
}

static bool is_wanted(const struct call *call, enum role role) {
    bool names_place = json_get(call->arguments, argument_in.name) ||
                       json_get_bool(call->arguments, argument_rescue.name);
    return job_list_scope(role) <= call->caller->key->scope &&
           (!names_place || role == call_asked_role(call));
}

// The jobs of one app.
struct listing {
    struct op op;
    struct call *call;
    struct app_entry *entry;
    inner_done *done;
    void *owner;
    json_object *jobs; // by ID
    size_t next_place;
    struct session *session;
    struct op *step;
};

static void listing_free(struct op *op) {
    struct listing *listing = CONTAINER_OF(op, struct listing, op);
    op_cancel(&listing->step);
    session_release(listing->session);
    entry_free(listing->entry);
    json_object_put(listing->jobs);
    free(listing);
}

static void listing_end(struct listing *listing) {
    const struct call *call = listing->call;
    auto_json *result = json_new_object();
    json_object *jobs = procedures_list(call->services.procedures, listing->entry->lineage,
                                        call->caller->key->scope);
    json_set(result, "jobs", jobs);
    json_each_member (member, listing->jobs)
        json_push(jobs, json_object_get(json_member_value(member)));
    json_each (job, jobs)
        json_set_text(job, "app", listing->entry->name);
    op_end(&listing->op);
    listing->done(listing->owner, result, NULL);
    op_free(&listing->op);
}

static void ask_next_runner(struct listing *listing);

// A runner also has copies, forwards, and the commands of other gateways.
static void add_unkept(struct listing *listing, const char *id, struct wire_view item) {
    json_object *job = json_set_object(listing->jobs, id);
    int64_t age = wire_count(item, TAG_AGE_MS, INT32_MAX) * (NANOSECONDS / 1000);
    report_state(item, job);
    json_set_text(job, "in", start_place(listing->session->role, false));
    report_text(job, "command", item, TAG_COMMAND);
    report_text(job, "key", item, TAG_OWNER);
    json_set_text(job, "time", timestamp_format(timestamp_now() - age, true).text);
}

static void on_listed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct listing *listing = owner;
    wire_each (item, reply->fields, TAG_ITEM) {
        auto_free char *id = wire_text(item, TAG_JOB);
        if (json_get(listing->jobs, id))
            report_state(item, json_get(listing->jobs, id));
        else if (json_object_object_length(listing->jobs) < 2 * MOST_LISTED)
            add_unkept(listing, id, item);
    }
    ask_next_runner(listing);
}

static void on_attached(void *owner, const struct error *err) {
    struct listing *listing = owner;
    link_request(listing->session->link, &listing->step, WIRE_JOBS, &(struct wire_out){ 0 },
                 ANSWER_SECONDS, on_listed, listing);
}

// The gateway stays linked wherever its keys have jobs, so a list of all apps links to no more.
static void ask_next_runner(struct listing *listing) {
    const struct call *call = listing->call;
    while (listing->next_place < COUNT(places)) {
        enum role role = places[listing->next_place++];
        const struct session *known =
            session_find(call->services.sessions, listing->entry->id, role);
        bool is_linked = known && link_is_ready(known->link);
        if (!is_wanted(call, role) || !(is_linked || call->app))
            continue;
        session_release(listing->session);
        listing->session = session_use(call->services.sessions, listing->entry->id, role);
        if (is_linked)
            on_attached(listing, NULL);
        else
            attach_start(listing->session, &listing->step, on_attached, listing);
        return;
    }
    listing_end(listing);
}

static void on_kept(void *owner, json_object *rows, const struct error *err) {
    struct listing *listing = owner;
    json_each (row, rows) {
        struct kept_job job = kept_job_of(row);
        if (is_wanted(listing->call, job.role))
            json_set(listing->jobs, job.id, kept_job_describe(&job));
    }
    ask_next_runner(listing);
}

static void start_one(struct call *call, const struct app_entry *entry, struct op **slot,
                      inner_done *done, void *owner) {
    struct listing *listing = xalloc(sizeof *listing);
    *listing = (struct listing){ .call = call,
                                 .entry = entry_copy(entry),
                                 .done = done,
                                 .owner = owner,
                                 .jobs = json_new_object() };
    op_begin(&listing->op, slot, listing_free);
    kept_list(call->services.jobs, &listing->step, entry->lineage, MOST_LISTED, on_kept, listing);
}

static int newest_first(const void *a, const void *b) {
    return strcmp(json_get_text_or(*(json_object *const *)b, "time", ""),
                  json_get_text_or(*(json_object *const *)a, "time", ""));
}

static bool is_alive(json_object *job) {
    return json_get_bool(job, "running") || json_get_bool(job, "has_children");
}

static void shorten_command(json_object *job) {
    const char *command = json_get_text_or(job, "command", "");
    if (strlen(command) > COMMAND_FOR_MODEL)
        json_set_format(job, "command", "%.*s[cut]",
                        (int)(COMMAND_FOR_MODEL - utf8_unfinished_end(command, COMMAND_FOR_MODEL)),
                        command);
}

// Two gateways of one host, or two tasks of one slot, can list the same job.
static void add_unseen(json_object *all, json_object *seen, json_object *result) {
    json_each (job, json_get(result, "jobs")) {
        const char *id = json_get_text_or(job, "job_id", "");
        if (!json_get(seen, id))
            json_push(all, json_object_get(job));
        json_set_bool(seen, id, true);
    }
}

static void on_all(struct call *call, json_object *own, json_object *peers) {
    auto_json *all = json_new_array();
    auto_json *seen = json_new_object();
    json_each (item, own)
        add_unseen(all, seen, json_get(item, "result"));
    json_each (result, peers)
        add_unseen(all, seen, result);
    json_object_array_sort(all, newest_first);
    json_object *jobs = json_set_array(call->result, "jobs");
    json_each (job, all) {
        if (json_length(jobs) >= (call->is_for_model ? MOST_FOR_MODEL : MOST_LISTED) &&
            !is_alive(job))
            continue;
        if (call->is_for_model)
            shorten_command(job);
        json_push(jobs, json_object_get(job));
    }
    call_succeed(call);
}

void job_list_start(struct call *call) {
    const char *name = json_get_text(call->arguments, argument_app.name);
    struct error err;
    if (call->app || !name) {
        fan_out_start(call, &(struct fan_out_request){ start_one, .done = on_all });
        return;
    }
    match_not_found(name, &err);
    call_fail(call, &err);
}
