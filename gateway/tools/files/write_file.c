#include "gateway/api/routes.h"
#include "gateway/tools/files/change.h"
#include "gateway/tools/recording.h"

#include <string.h>

static const char *mode_digits(json_object *arguments) {
    const char *mode = json_get_text(arguments, "mode");
    return text_starts(mode, "0o") ? mode + 2 : mode;
}

static int write_check(json_object *arguments, struct error *err) {
    const char *mode = mode_digits(arguments);
    if (!mode ||
        (text_is_made_of(mode, "01234567") && strlen(mode) >= 3 && strtol(mode, NULL, 8) <= 07777))
        return 0;
    return error_set(err, ERR_INVALID, "mode must be octal digits, such as \"644\" or \"0755\"");
}

static int write_fields(json_object *arguments, struct wire_out *fields, struct error *err) {
    if (mode_digits(arguments))
        wire_put_number(fields, TAG_MODE, strtol(mode_digits(arguments), NULL, 8));
    auto_buf content = { 0 };
    if (arguments_read_bytes(arguments, "content", "encoding", &content, err) < 0)
        return -1;
    wire_put(fields, TAG_DATA, content.data, content.length);
    return 0;
}

static void write_run(struct call *call) {
    auto_wire fields = { 0 };
    struct error err;
    if (write_fields(call->arguments, &fields, &err) < 0)
        call_fail(call, &err);
    else
        file_change_start(call, &fields);
}

const struct tool tool_write_file = {
    .name = "sandbox_write_file",
    .title = "Write a file",
    .description =
        "Creates or replaces a file on one of the app's mounts, or in the sandbox, "
        "making folders as needed. An existing file keeps its owner and mode, and a new "
        "one takes its folder's owner, so a non-root app can still use it: prefer this "
        "to writing from a shell. A failed write leaves the old content. Files of the "
        "app's image or tmpfs need in: \"app\" and an operate key. The app is not reloaded.",
    .result = FILE_CHANGE_RESULT,
    .shape = FILE_CHANGE_SHAPE,
    .scope = SCOPE_WRITE,
    .arguments = ARGUMENTS(
        &argument_app, &argument_changed_path,
        ARGUMENT("content", ARGUMENT_BYTES, "The whole new content.", .most = API_MAX_BODY,
                 .required = true),
        ARGUMENT("encoding", ARGUMENT_TEXT, "Of the content. Default: utf-8.",
                 .choices = encoding_names),
        ARGUMENT("mode", ARGUMENT_TEXT,
                 .help =
                     "Octal permissions as a string, such as \"755\". Default: unchanged, or 644.",
                 .is_octal = true),
        &argument_changed_from, &argument_rescue, &argument_in, &argument_reason,
        &argument_irreversible, &argument_approval_wait),
    .is_idempotent = true,
    .has_preview = true,
    .uses = RECORDING_USES,
    .needs_sandbox = true,
    .check = write_check,
    .run = write_run,
};
