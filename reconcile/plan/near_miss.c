#include "reconcile/plan/near_miss.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"

#define NARROWING "volumes", "network", "user", "profile", "runtime", "operate", "isolation"

// Other words for the same thing, as a label's name or as its value.
static const struct {
    const char *word, *meant;
} synonyms[] = {
    { "ro", "volumes" },        { "readonly", "volumes" },  { "read-only", "volumes" },
    { "read_only", "volumes" }, { "mounts", "volumes" },    { "net", "network" },
    { "uid", "user" },          { "locked", "profile" },    { "vm", "isolation" },
    { "qemu", "isolation" },    { "isolate", "isolation" },
};

static bool is_like_our_prefix(const char *word) {
    return strlen(word) >= strlen("sandbx") && text_nearest(word, WORDS("sandbox", "sidebox")) &&
           strlen(word) <= strlen("sandboxes");
}

static bool opts_out(const char *value) {
    struct error ignored;
    bool is_on;
    return *value && units_parse_switch(value, &is_on, &ignored) == 0 && !is_on;
}

const char *near_miss_of(const char *key, const char *value) {
    size_t length = strcspn(key, "._-/:");
    auto_free char *prefix = xstrndup(key, length);
    if (!key[length] || !is_like_our_prefix(prefix))
        return NULL;
    const char *name = key + length + 1, *near = text_nearest(name, WORDS(NARROWING, "enabled"));
    if (near)
        return !text_is(near, "enabled") || opts_out(value) ? near : NULL;
    for (size_t i = 0; i < COUNT(synonyms); i++)
        if (text_is(name, synonyms[i].word) || text_is_any_case(value, synonyms[i].word))
            return synonyms[i].meant;
    return NULL;
}
