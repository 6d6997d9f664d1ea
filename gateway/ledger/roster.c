#include "gateway/ledger/roster.h"

#include <stdio.h>

#include "base/log.h"
#include "base/timer.h"
#include "gateway/ledger/collect.h"
#include "gateway/sandbox/attach.h"

static const double TICK = 0.5, LOOK_EVERY = 20, RETRY_AFTER = 2, ANSWER_SECONDS = 5;

#define THE_POST(post)                                                        \
    value_text((post)->session->app_id), value_number((post)->session->role), \
        value_text((post)->key.hex)

// One key in one container.
struct post {
    struct node node;
    struct roster *roster;
    struct session *session;
    struct digest key;
    char *key_name, *app_name;
    struct op *step;
    double looks_at;
    bool has_new_job; // since the present look began
    bool is_over;     // its key has ended
};

static void post_free(struct post *post) {
    list_remove(&post->node);
    op_cancel(&post->step);
    session_release(post->session);
    free(post->key_name);
    free(post->app_name);
    free(post);
}

static void end_look(struct post *post, bool has_jobs, const struct error *err) {
    post->looks_at = timer_now() + (err || post->is_over ? RETRY_AFTER : LOOK_EVERY);
    if (err || has_jobs || post->has_new_job)
        return;
    store_ask(post->roster->store, NULL,
              "DELETE FROM roster WHERE app_id = ? AND role = ? AND key_digest = ?",
              VALUES(THE_POST(post)), NULL, NULL);
    post_free(post);
}

static void on_collected(void *owner, const struct error *err) {
    end_look(owner, false, err);
}

static void on_jobs(void *owner, const struct link_reply *reply, const struct error *err) {
    struct post *post = owner;
    bool has_jobs = wire_number(reply->fields, TAG_RUNNING); // of a kill
    wire_each (job, reply->fields, TAG_ITEM)
        has_jobs |= wire_is(wire_get(job, TAG_OWNER), post->key_name) &&
                    (wire_number(job, TAG_RUNNING) || wire_number(job, TAG_HAS_CHILDREN));
    if (has_jobs && post->is_over)
        log_info("jobs killed, since their key has ended", "key", post->key_name, "app",
                 post->app_name);
    if (err || has_jobs)
        end_look(post, has_jobs, err);
    else
        collect_spool(post->session, &post->step, on_collected, post);
}

static void ask_runner(void *owner, const struct error *err) {
    struct post *post = owner;
    auto_wire fields = { 0 };
    if (!link_is_ready(post->session->link)) {
        end_look(post, false, err && err->kind == ERR_UNAVAILABLE ? err : NULL);
        return;
    }
    wire_put_text(&fields, TAG_OWNER, post->key_name);
    link_request(post->session->link, &post->step, post->is_over ? WIRE_KILL : WIRE_JOBS, &fields,
                 ANSWER_SECONDS, on_jobs, post);
}

static void look(struct post *post) {
    post->has_new_job = false;
    if (link_is_ready(post->session->link))
        ask_runner(post, NULL);
    else
        attach_start(post->session, &post->step, ask_runner, post);
}

static bool has_ended(const struct post *post) {
    const struct key *key = keyring_find(post->roster->keyring, post->key.hex);
    return key ? !key_reaches(key, post->app_name)
               : !keyring_spares_jobs(post->roster->keyring, post->key.hex);
}

static void tick(void *owner) {
    struct roster *roster = owner;
    list_each (struct post, post, &roster->posts) {
        bool was_over = post->is_over;
        if (post->step)
            continue;
        post->is_over = has_ended(post);
        if (timer_now() >= post->looks_at || post->is_over != was_over)
            look(post);
    }
    if (roster->posts.count)
        timer_start(&roster->ticking, TICK, tick, roster);
}

static struct post *find_post(const struct roster *roster, const char *app_id, enum role role,
                              const char *digest) {
    list_each (struct post, post, &roster->posts)
        if (post->session->role == role && text_is(post->key.hex, digest) &&
            text_is(post->session->app_id, app_id))
            return post;
    return NULL;
}

static struct post *add_post(struct roster *roster, const char *app_id, enum role role,
                             const char *digest) {
    struct post *post = xalloc(sizeof *post);
    *post =
        (struct post){ .roster = roster, .session = session_use(roster->sessions, app_id, role) };
    snprintf(post->key.hex, sizeof post->key.hex, "%s", digest);
    list_append(&roster->posts, &post->node);
    if (!roster->ticking)
        timer_start(&roster->ticking, 0, tick, roster);
    return post;
}

void roster_note_job(struct roster *roster, struct session *session, const struct key *key) {
    struct post *post = find_post(roster, session->app_id, session->role, key->digest.hex);
    if (!post) {
        post = add_post(roster, session->app_id, session->role, key->digest.hex);
        post->key_name = xstrdup(key->name);
        store_ask(
            roster->store, NULL, "INSERT OR REPLACE INTO roster VALUES (?, ?, ?, ?, ?)",
            VALUES(THE_POST(post), value_text(key->name), value_text(session->blueprint->app_name)),
            NULL, NULL);
    }
    xreplace(&post->app_name, xstrdup(session->blueprint->app_name));
    post->has_new_job = true;
    post->looks_at = timer_now() + LOOK_EVERY;
}

static void on_loaded(void *owner, json_object *rows, const struct error *err) {
    struct roster *roster = owner;
    json_each (row, rows) {
        const char *app_id = json_get_text(row, "app_id"),
                   *digest = json_get_text(row, "key_digest");
        enum role role = (enum role)json_get_int(row, "role");
        if (role >= ROLE_COUNT || find_post(roster, app_id, role, digest))
            continue;
        struct post *post = add_post(roster, app_id, role, digest);
        post->key_name = xstrdup(json_get_text(row, "key"));
        post->app_name = xstrdup(json_get_text(row, "app"));
    }
}

void roster_open(struct roster *roster) {
    store_ask(roster->store, &roster->loading, "SELECT * FROM roster", NULL, on_loaded, roster);
}

void roster_close(struct roster *roster) {
    op_cancel(&roster->loading);
    op_cancel(&roster->ticking);
    list_each (struct post, post, &roster->posts)
        post_free(post);
}
