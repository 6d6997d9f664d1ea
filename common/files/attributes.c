#include "common/files/attributes.h"

#include <errno.h>
#include <sys/xattr.h>

// The kernel's limit, for one value and for the list of names.
enum { LONGEST = 65536 };

// The others are the kernel's or a security module's, which gives them to each new file itself.
static bool is_ours_to_keep(const char *name) {
    return strncmp(name, "user.", 5) == 0 || strncmp(name, "system.posix_acl_", 17) == 0 ||
           strcmp(name, "security.capability") == 0;
}

// Lends the first name in order after `last`, or NULL.
static const char *next_name(struct wire_view names, const char *last) {
    const char *next = NULL;
    for (const char *name = names.data; name < names.data + names.length; name += strlen(name) + 1)
        if (is_ours_to_keep(name) && strcmp(name, last) > 0 && (!next || strcmp(name, next) < 0))
            next = name;
    return next;
}

int attributes_read(const struct place *place, struct wire_out *attributes) {
    static char names[LONGEST], value[LONGEST];
    if (!place_is(place, S_IFREG) && !place_is(place, S_IFDIR))
        return 0;
    struct place_alias alias = place_alias(place);
    ssize_t length = listxattr(alias.path, names, sizeof names);
    if (length < 0)
        return errno == ENOTSUP ? 0 : -1;
    for (const char *name = "";
         (name = next_name((struct wire_view){ names, (size_t)length }, name));) {
        ssize_t size = getxattr(alias.path, name, value, sizeof value);
        if (size < 0)
            return -1;
        wire_put_text(attributes, TAG_NAME, name);
        wire_put(attributes, TAG_DATA, value, (size_t)size);
    }
    return 0;
}

static struct wire_view find_value(struct wire_view attributes, const char *wanted) {
    for (struct wire_view name; (name = wire_next(&attributes, TAG_NAME)).data;)
        if (wire_is(name, wanted))
            return wire_next(&attributes, TAG_DATA);
    return (struct wire_view){ 0 };
}

// Makes one attribute as `wanted` has it.
static int write_one(const char *path, struct wire_view given_name, struct wire_view now,
                     struct wire_view wanted) {
    char *name = wire_copy(given_name);
    struct wire_view old = find_value(now, name), value = find_value(wanted, name);
    int result = !is_ours_to_keep(name) || wire_equal(old, value) ? 0
                 : value.data ? setxattr(path, name, value.data, value.length, 0)
                              : removexattr(path, name);
    free(name);
    return result;
}

int attributes_write(const struct place *place, struct wire_view attributes) {
    auto_wire now = { 0 };
    struct place_alias alias = place_alias(place);
    if (!place_is(place, S_IFREG) && !place_is(place, S_IFDIR))
        return 0;
    if (attributes_read(place, &now) < 0)
        return -1;
    wire_each (name, wire_written(&now), TAG_NAME)
        if (write_one(alias.path, name, wire_written(&now), attributes) < 0)
            return -1;
    wire_each (name, attributes, TAG_NAME)
        if (write_one(alias.path, name, wire_written(&now), attributes) < 0)
            return -1;
    return 0;
}
