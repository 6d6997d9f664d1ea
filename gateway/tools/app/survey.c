#include "gateway/tools/app/survey.h"

#include "gateway/tools/app/usage.h"
#include "gateway/tools/disclosure.h"

enum { SAMPLE_MS = 100, SURVEY_SECONDS = 5 };

struct survey {
    struct op op;
    struct op *step;
    struct call *call;
    json_object *app;
    enum survey_depth depth;
    survey_done *done;
};

static void survey_free(struct op *op) {
    struct survey *survey = CONTAINER_OF(op, struct survey, op);
    op_cancel(&survey->step);
    json_object_put(survey->app);
    free(survey);
}

// Not even the names of files in a withheld mount are shown.
static void drop_withheld_files(json_object *files, const struct mounts *mounts) {
    for (size_t i = json_length(files); i-- > 0;) {
        const char *path = json_get_text_or(json_at(files, i), "path", "");
        const struct mount *mount = mounts_at_path(mounts, path);
        if (*path != '/' || mounts_is_secret_path(path) ||
            (mount && !mount->target && !text_is(mount->type, "tmpfs")))
            json_object_array_del_idx(files, i, 1);
    }
}

static void on_surveyed(void *owner, const struct link_reply *reply, const struct error *err) {
    struct survey *survey = owner;
    auto_json *usage = err ? NULL : usage_read(reply->fields, survey->app);
    if (usage) {
        drop_withheld_files(json_get(usage, "open_files"),
                            &survey->call->session->blueprint->mounts);
        json_set_int(usage, "time", docker_latest_time(survey->call->services.site->docker));
    }
    op_end(&survey->op);
    survey->done(survey->call, usage, err);
    op_free(&survey->op);
}

static void write_mounts(const struct survey *survey, struct wire_out *fields) {
    const struct mounts *mounts = &survey->call->session->blueprint->mounts;
    wire_put_text(fields, TAG_DISK, "/");
    wire_put_text(fields, TAG_DISK, mounts_at_path(mounts, "/dev/shm") ? NULL : "/dev/shm");
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        wire_put_text(fields, TAG_DISK, mount->path);
        // What the app itself can write to a volume is its data, and changes all the time.
        if (survey->depth == SURVEY_CHANGES && mount->target &&
            (mount->read_only || text_is(mount->type, "bind")))
            wire_put_text(fields, TAG_CHANGED, mount->path);
    }
    wire_put_number(fields, TAG_CHANGED_US, container_time(survey->app, "StartedAt") / 1000);
    confinement_write(mounts, fields);
}

static void on_debugger(void *owner, const struct error *err) {
    struct survey *survey = owner;
    if (err) {
        on_surveyed(survey, NULL, err);
        return;
    }
    auto_wire fields = { 0 };
    if (survey->depth != SURVEY_PROCESSES) {
        wire_put_number(&fields, TAG_WAIT_MS, SAMPLE_MS);
        write_mounts(survey, &fields);
    }
    session_ask(survey->call->session, survey->call->caller->key->name, &survey->step, WIRE_SURVEY,
                &fields, SURVEY_SECONDS, on_surveyed, survey);
}

void survey_start(struct call *call, json_object *app, enum survey_depth depth, survey_done *done) {
    struct survey *survey = xalloc(sizeof *survey);
    *survey =
        (struct survey){ .call = call, .app = json_object_get(app), .depth = depth, .done = done };
    op_begin(&survey->op, &call->step, survey_free);
    call_use_session(call, ROLE_DEBUGGER);
    prepare_start(
        call->session, &survey->step,
        &(struct prepare_request){ .is_optional = true, .done = on_debugger, .owner = survey });
}
