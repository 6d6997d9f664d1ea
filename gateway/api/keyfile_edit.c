#include "gateway/api/keyfile_edit.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/file.h>

#include "base/file.h"
#include "base/timestamp.h"
#include "common/files/replace.h"
#include "gateway/api/errors.h"

void keyfile_edit_close(struct keyfile_edit *edit) {
    descriptor_close(&edit->lock);
    keys_free(&edit->keys);
    json_object_put(edit->document);
}

// The file is replaced by each change, so the lock is on its folder.
static int lock_folder(struct keyfile_edit *edit, bool may_wait, struct error *err) {
    auto_free char *copy = xstrdup(edit->path);
    const char *folder = dirname(copy);
    edit->lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (edit->lock >= 0 && flock(edit->lock, LOCK_EX | (may_wait ? 0 : LOCK_NB)) == 0)
        return 0;
    if (errno == EWOULDBLOCK)
        return error_set(err, ERR_UNAVAILABLE, "the keys file is being changed; try again");
    return error_set(err, ERR_INVALID,
                     "cannot use the folder %s: %s; make it, or check --keys-file", folder,
                     strerror(errno));
}

int keyfile_edit_open(struct keyfile_edit *edit, const char *path, bool may_wait,
                      struct error *err) {
    *edit = (struct keyfile_edit){ .path = path, .lock = -1 };
    auto_buf text = { 0 };
    if (lock_folder(edit, may_wait, err) < 0 ||
        (file_read(path, KEYS_MAX_FILE, &text, err) < 0 && err->kind != ERR_NOT_FOUND))
        return -1;
    if (!text.length)
        edit->document = keys_new_document();
    else if (keys_parse(&text, &edit->keys, &edit->document, err) < 0)
        return error_wrap(err, "%s is damaged, and was left as it is", path);
    return 0;
}

static int save(const struct keyfile_edit *edit, struct error *err) {
    auto_buf text = { 0 };
    buf_format(&text, "%s\n", json_pretty(edit->document));
    if (text.length > KEYS_MAX_FILE)
        return error_set(err, ERR_TOO_LARGE, "the keys file would be over 4 MiB; revoke some keys");
    auto_place place = PLACE_NONE;
    struct problem problem;
    // A gateway may read it at any moment.
    struct replacement replacement = {
        { text.data, text.length }, .mode = 0600, .forces_mode = true, .is_atomic = true
    };
    if (local_path_resolve(&place, edit->path, "write", &problem) < 0 ||
        replace_file(&place, &replacement, &problem) < 0)
        return problem_as_error(&problem, err);
    return 0;
}

int keyfile_edit_add(struct keyfile_edit *edit, const struct key *key, struct error *err) {
    json_object *entries = json_get(edit->document, "keys");
    for (size_t i = edit->keys.count; i-- > 0;) {
        const struct key *other = edit->keys.items[i];
        if (!text_is(other->name, key->name))
            continue;
        if (crypto_same_digest(&other->digest, &key->digest))
            return 0;
        if (!key_has_expired(other, timestamp_now()))
            return error_set(err, ERR_INVALID,
                             "there is already a key named %s; choose another name, or revoke it",
                             key->name);
        json_object_array_del_idx(entries, i, 1);
    }
    if (json_length(entries) >= KEYS_MAX)
        return error_set(err, ERR_TOO_LARGE, "there are already %d keys; revoke some", KEYS_MAX);
    keys_write(edit->document, key);
    return save(edit, err);
}

static void keep_jobs(json_object *document, const struct key *key) {
    json_object *kept = json_ensure_array(document, "kept_jobs");
    json_push_text(kept, key->digest.hex);
    if (json_length(kept) > KEYS_MAX)
        json_object_array_del_idx(kept, 0, 1);
}

int keyfile_edit_revoke(struct keyfile_edit *edit, const char *name, bool keeps_jobs,
                        struct error *err) {
    json_object *entries = json_get(edit->document, "keys");
    for (size_t i = edit->keys.count; i-- > 0;) {
        if (!text_is(edit->keys.items[i]->name, name))
            continue;
        json_object_array_del_idx(entries, i, 1);
        if (keeps_jobs)
            keep_jobs(edit->document, edit->keys.items[i]);
    }
    if (json_length(entries) == edit->keys.count)
        return error_set(err, ERR_NOT_FOUND,
                         "there is no key of that name; `sidebox key list` shows the names");
    return save(edit, err);
}
