#include "gateway/ledger/change_id.h"

#include <string.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/text.h"

enum { RANDOM_PART = 9, CHECK_PART = 6 };
_Static_assert(RANDOM_PART + CHECK_PART + 1 == CHANGE_ID_LENGTH, "the parts make an ID");

static struct digest check_of(const char *id, const char *lineage) {
    auto_free char *text = xformat("%.*s %s", RANDOM_PART, id, lineage);
    return crypto_sha256(text, strlen(text));
}

struct change_id change_id_new(const char *lineage) {
    struct change_id id = { "" };
    crypto_random_hex(id.text, RANDOM_PART + 1);
    memcpy(id.text + RANDOM_PART, check_of(id.text, lineage).hex, CHECK_PART);
    id.text[CHANGE_ID_LENGTH - 1] = '0';
    return id;
}

bool change_id_is_of(const char *id, const char *lineage) {
    return text_is_hex(id, CHANGE_ID_LENGTH) &&
           memcmp(check_of(id, lineage).hex, id + RANDOM_PART, CHECK_PART) == 0;
}
