#include "gateway/ledger/change_id.h"

#include <stdio.h>

#include "base/alloc.h"
#include "base/crypto.h"
#include "base/text.h"

enum { RANDOM_PART = 9, CHECK_PART = 6 };
_Static_assert(RANDOM_PART + CHECK_PART + 1 == CHANGE_ID_LENGTH, "the parts make an ID");

struct lineage lineage_of(const char *app_name, bool is_task) {
    struct lineage lineage;
    const char *task_id = is_task ? strrchr(app_name, '.') : NULL;
    snprintf(lineage.text, sizeof lineage.text, "%.*s",
             (int)(task_id ? (size_t)(task_id - app_name) : strlen(app_name)), app_name);
    // The end of a longer name must still count.
    if (strlen(lineage.text) == sizeof lineage.text - 1)
        snprintf(lineage.text, sizeof lineage.text, "#%s",
                 crypto_sha256(app_name, strlen(app_name)).hex);
    return lineage;
}

struct lineage lineage_of_entry(const struct app_entry *entry) {
    return lineage_of(entry->name, entry->is_task);
}

static struct digest check_of(const char *id, const struct lineage *lineage) {
    auto_free char *text = xformat("%.*s %s", RANDOM_PART, id, lineage->text);
    return crypto_sha256(text, strlen(text));
}

struct change_id change_id_new(const struct lineage *lineage) {
    struct change_id id = { "" };
    crypto_random_hex(id.text, RANDOM_PART + 1);
    memcpy(id.text + RANDOM_PART, check_of(id.text, lineage).hex, CHECK_PART);
    id.text[CHANGE_ID_LENGTH - 1] = '0';
    return id;
}

bool change_id_is_of(const char *id, const struct lineage *lineage) {
    return text_is_hex(id, CHANGE_ID_LENGTH) &&
           memcmp(check_of(id, lineage).hex, id + RANDOM_PART, CHECK_PART) == 0;
}
