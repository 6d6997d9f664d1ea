#include "gateway/call/tool.h"

static const char *article(enum scope scope) {
    return scope == SCOPE_OPERATE || scope == SCOPE_ADMIN ? "an" : "a";
}

int tool_check_scope(enum scope needed, enum scope scope, struct error *err) {
    static const char *const limits[] = {
        [SCOPE_READ] = "runs no command and changes nothing",
        [SCOPE_WRITE] = "works only in the sandbox: it cannot enter, restart or signal the app",
        [SCOPE_OPERATE] = "cannot change an app's image, variables, limits or mounts",
        [SCOPE_DEPLOY] = "decides no approval, and sees no other key",
    };
    if (needed <= scope)
        return 0;
    return error_set(err, ERR_FORBIDDEN,
                     "this is %s %s key, which %s. Ask the operator for %s %s key, which `sidebox "
                     "key create NAME --scope %s%s` makes",
                     article(scope), scope_names[scope], limits[scope], article(needed),
                     scope_names[needed], scope_names[needed],
                     needed == SCOPE_DEPLOY ? " --apps PATTERNS" : "");
}

bool tool_is_shown(const struct tool *tool, const struct key *key) {
    return tool->scope <= key->scope && (!tool->is_about_approval || key->needs_approval);
}

bool tool_changes_something(const struct tool *tool, json_object *arguments) {
    return tool->scope != SCOPE_READ && !(tool->is_passive && tool->is_passive(arguments));
}
