#include "gateway/tools/disclosure.h"

#include "common/wire/frame.h"
#include "reconcile/plan/mounts.h"

bool disclosure_may_enter(const struct call *call, const struct blueprint *blueprint) {
    return call->caller->key->scope >= SCOPE_OPERATE && blueprint && !blueprint->why_closed;
}

bool disclosure_allows_tags(const struct call *call, const struct blueprint *blueprint) {
    return call->caller->key->scope == SCOPE_READ || disclosure_may_enter(call, blueprint);
}

void disclosure_for_files(struct masker *masker, const struct call *call,
                          const struct blueprint *blueprint) {
    if (blueprint && disclosure_allows_tags(call, blueprint))
        masker_learn(masker, blueprint->configured);
}

void confinement_write(const struct mounts *mounts, struct wire_out *fields) {
    // With no READABLE at all, the request would not be confined.
    wire_put_text(fields, TAG_READABLE, "");
    for (const char *const *file = WORDS("/etc/hosts", "/etc/resolv.conf", "/etc/hostname"); *file;
         file++)
        if (!mounts_at_path(mounts, *file))
            wire_put_text(fields, TAG_READABLE, *file);
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        bool is_listable = text_is(mount->type, "tmpfs") && !mounts_is_secret_path(mount->path);
        // After a restart, the app may have bound whatever a job put in place of an indirect
        // source.
        if ((mount->target && !mount->is_indirect) || is_listable)
            wire_put_text(fields, mount->target ? TAG_READABLE : TAG_LISTABLE, mount->path);
    }
}
