#include "gateway/tools/files/change.h"

#include "base/path.h"
#include "gateway/tools/files/resolve.h"
#include "gateway/tools/report.h"
#include "wire/paths.h"

#define OR_THE_SANDBOX "To change the sandbox's own copy, pass from: \"sandbox\""

const struct argument argument_changed_path = {
    "path", ARGUMENT_TEXT,
    .help = "The file, as the app names it. A relative path is the sandbox's, from /sandbox.",
    .required = true
};
const struct argument argument_changed_from = {
    "from", ARGUMENT_TEXT,
    .help = "sandbox: take the path as the sandbox's own. app: refuse unless the app will see the "
            "change.",
    .choices = from_names
};

static void clear(void *state) {
    wire_free(state);
}

static void on_written(void *owner, const struct link_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    auto_free char *path = wire_text(reply->fields, TAG_PATH);
    bool is_visible = mounts_at_target(&call->session->blueprint->mounts, path);
    json_set_text(call->result, "path", path);
    json_set_int(call->result, "size", wire_number(reply->fields, TAG_SIZE));
    json_set_bool(call->result, "visible_to_app", is_visible);
    if (!is_visible && !path_within(path, PATH_WORKING_DIRECTORY))
        call_note(call, "The file is only in the sandbox. The app sees just its own mounts, which "
                        "sandbox_status lists.");
    call_succeed(call);
}

static void write_to(struct call *call, const char *path) {
    wire_put_text(call->state, TAG_PATH, path);
    op_cancel(&call->following);
    call_ask(call, WIRE_WRITE, call->state, 30, on_written);
}

static void on_followed(struct call *call, const struct app_path *found, const struct error *err) {
    if (call_failed(call, err))
        return;
    if (found->mount) {
        auto_free char *path = app_path_in_sandbox(found->mount, found->path);
        write_to(call, path);
    } else if (found->exists && found->type == TAR_DIRECTORY) {
        call_refuse(call, ERR_INVALID, "%s is a folder; name a file", found->path);
    } else if (found->exists) {
        call_refuse(call, ERR_INVALID,
                    "%s exists only in the app's image, not on a mount, so the app would never see "
                    "the change. Fix it where "
                    "the image is built, or mount a file over it. " OR_THE_SANDBOX,
                    found->path);
    } else if (json_get(call->arguments, "from")) {
        call_refuse(call, ERR_INVALID,
                    "%s is on none of the app's mounts, so the app would never see it. "
                    "sandbox_status lists them",
                    found->path);
    } else {
        auto_free char *path = path_clean("/", json_get_text(call->arguments, "path"));
        write_to(call, path);
    }
}

static void on_sandbox(void *owner, const struct error *err) {
    struct call *call = owner;
    if (call_failed(call, err))
        return;
    const char *typed = json_get_text(call->arguments, "path"),
               *from = json_get_text(call->arguments, "from");
    auto_free char *path = path_clean(PATH_WORKING_DIRECTORY, typed);
    const struct mounts *mounts = &call->session->blueprint->mounts;
    bool is_the_sandboxes = *typed != '/' || (path_within(path, PATH_WORKING_DIRECTORY) &&
                                              !mounts_at_path(mounts, path));
    if (text_ends(typed, "/"))
        call_refuse(call, ERR_INVALID, "%s names a folder; name a file", typed);
    else if (from ? text_is(from, "sandbox") : is_the_sandboxes)
        write_to(call, path);
    else
        app_path_follow(call, typed, NULL, on_followed);
}

void file_change_start(struct call *call, struct wire_out *fields) {
    *(struct wire_out *)call_new_state(call, sizeof *fields, clear) = *fields;
    *fields = (struct wire_out){ 0 };
    call_need_sandbox(call, on_sandbox);
}
