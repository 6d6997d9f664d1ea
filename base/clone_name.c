#include "base/clone_name.h"

#include <string.h>

#include "base/crypto.h"
#include "base/text.h"

enum { RANDOM_PART = 6 };

static struct digest check_of(const char *id, const char *maker) {
    auto_free char *text = xformat("%s clone %.*s", maker, RANDOM_PART, id);
    return crypto_sha256(text, strlen(text));
}

struct clone_id clone_id_new(const char *maker) {
    struct clone_id id = { "" };
    crypto_random_hex(id.text, RANDOM_PART + 1);
    memcpy(id.text + RANDOM_PART, check_of(id.text, maker).hex, CLONE_ID_LENGTH - RANDOM_PART);
    return id;
}

bool clone_id_is_by(const char *id, const char *maker) {
    return text_is_hex(id, CLONE_ID_LENGTH) &&
           text_starts(check_of(id, maker).hex, id + RANDOM_PART);
}

const char *clone_id_of(const char *name) {
    const char *infix = name ? strrchr(name, '.') : NULL;
    return text_starts(infix, CLONE_INFIX) &&
                   text_is_hex(infix + strlen(CLONE_INFIX), CLONE_ID_LENGTH)
               ? infix + strlen(CLONE_INFIX)
               : NULL;
}

bool clone_is_same(const char *name, const char *other) {
    return clone_id_of(other) ? text_is(clone_id_of(name), clone_id_of(other)) : !clone_id_of(name);
}

char *clone_original_name(const char *name) {
    const char *id = clone_id_of(name);
    return xstrndup(name, id ? (size_t)(id - name) - strlen(CLONE_INFIX) : strlen(name));
}
