#include "gateway/api/routes.h"
#include "gateway/tools/files/change.h"
#include "gateway/tools/recording.h"

static int edit_check(json_object *arguments, struct error *err) {
    if (json_object_get_string_len(json_get(arguments, "old_text")) > 0)
        return 0;
    return error_set(err, ERR_INVALID,
                     "old_text is empty; to write a whole file, use sandbox_write_file");
}

static void put_argument(struct wire_out *fields, enum wire_tag tag, json_object *value) {
    wire_put(fields, tag, json_object_get_string(value), (size_t)json_object_get_string_len(value));
}

static void edit_run(struct call *call) {
    auto_wire fields = { 0 };
    put_argument(&fields, TAG_OLD_DATA, json_get(call->arguments, "old_text"));
    put_argument(&fields, TAG_DATA, json_get(call->arguments, "new_text"));
    file_change_start(call, &fields);
}

const struct tool tool_edit_file = {
    .name = "sandbox_edit_file",
    .title = "Edit a file",
    .description =
        "Replaces one piece of text in a file of up to 8 MiB, on one of the app's mounts or in the "
        "sandbox. old_text must be there exactly once; otherwise nothing changes. The file keeps "
        "its owner and mode. Files of the app's image need in: \"app\" and an operate key. The app "
        "is not reloaded.",
    .result = FILE_CHANGE_RESULT,
    .shape = FILE_CHANGE_SHAPE,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_changed_path,
        ARGUMENT("old_text", ARGUMENT_BYTES,
                 "The exact text to replace, with its spaces. The file keeps its kind of line end.",
                 .most = API_MAX_BODY, .required = true),
        ARGUMENT("new_text", ARGUMENT_BYTES, "What to put in its place; may be empty.",
                 .most = API_MAX_BODY, .required = true),
        &argument_changed_from, &argument_rescue, &argument_in, &argument_reason,
        &argument_irreversible, &argument_approval_wait),
    .check = edit_check,
    .has_preview = true,
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .run = edit_run,
};
