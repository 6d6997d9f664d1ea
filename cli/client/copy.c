#include "cli/client/copy.h"

#include <string.h>

#include "base/utf8.h"
#include "cli/interrupt.h"

int copy_attach(const struct copy *copy, const struct attachment *attachment, struct error *err) {
    if (!utf8_is_valid(copy->remote, strlen(copy->remote)))
        return error_set(err, ERR_INVALID, "the path is not UTF-8; copy the folder that holds it");
    json_set_text(attachment->arguments, "app", copy->app);
    json_set_text(attachment->arguments, "path", *copy->remote ? copy->remote : ".");
    attach_add_place(attachment->arguments, copy->config);
    if (attach_run(copy->client, attachment, err) == 0)
        return 0;
    return err->kind || interrupt_signal()
               ? -1
               : error_set(err, ERR_UNAVAILABLE,
                           "the copy was killed in the sandbox; check what arrived, and try again");
}

char *copy_name_of(const char *source) {
    size_t end = strlen(source);
    while (end && source[end - 1] == '/')
        end--;
    auto_free char *bare = xstrndup(source, end);
    const char *slash = strrchr(bare, '/'), *name = slash ? slash + 1 : bare;
    return xstrdup(text_is_one_of(name, WORDS(".", "..")) ? "" : name);
}
