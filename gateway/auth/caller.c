#include "gateway/auth/caller.h"

void caller_copy(struct caller *copy, const struct caller *caller) {
    *copy = *caller;
    copy->key = key_keep(caller->key);
    copy->secret = xstrdup(caller->secret);
}

void caller_free(struct caller *caller) {
    key_drop(caller->key);
    free(caller->secret);
}
