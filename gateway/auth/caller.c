#include "gateway/auth/caller.h"

#include "api/errors.h"

void caller_copy(struct caller *copy, const struct caller *caller) {
    *copy = *caller;
    copy->key = key_keep(caller->key);
    copy->secret = xstrdup(caller->secret);
}

void caller_free(struct caller *caller) {
    key_drop(caller->key);
    free(caller->secret);
}

bool caller_sees_peers(const struct caller *caller) {
    return caller->gateway->options->peers.count && !caller->is_forwarded;
}

void caller_audit_refusal(const struct caller *caller, const char *tool, const struct error *err) {
    struct error ignored;
    audit_write(&caller->gateway->audit,
                &(struct audit_record){ .key = caller->key ? caller->key->name : NULL,
                                        .peer = caller->peer,
                                        .via = caller->via,
                                        .tool = tool,
                                        .outcome = errors_code(err)->name },
                &ignored);
}
