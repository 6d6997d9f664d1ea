#include "gateway/ledger/collected.h"

#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "common/wire/gap.h"

enum {
    SHOWN_PATHS = 10,
    MAX_ACCESS = 16,
    ROW_BYTES = 2048,
    PIECE_BYTES = 200,
    LONGEST_WORDS = 2000
};

static json_object *read_label(const char *text) {
    json_object *label = json_new_object();
    auto_json *given = NULL;
    struct error ignored;
    json_parse(text, strlen(text), 100, &given, &ignored);
    for (const char *const *name = WORDS("key", "tool", "command", "path", "reason", "undoes");
         *name; name++) {
        const char *value = json_get_text(given, *name);
        if (value)
            json_set(label, *name, json_new_bytes(value, strnlen(value, LONGEST_WORDS)));
    }
    if (json_get_bool(given, "irreversible"))
        json_set_bool(label, "irreversible", true);
    return label;
}

static const struct mount *find_writable(const struct mounts *mounts, const char *path) {
    const struct mount *found = NULL;
    for (size_t i = 0; i < mounts->count; i++) {
        const struct mount *mount = &mounts->items[i];
        if (mount->target && !mount->is_indirect && path_within(path, mount->target) &&
            (!found || strlen(mount->target) > strlen(found->target)))
            found = mount;
    }
    return found && !found->read_only ? found : NULL;
}

// Returns whether the path is one of the app's.
static bool name_as_app(const struct mounts *mounts, char **path) {
    const struct mount *mount = find_writable(mounts, *path);
    if (mount)
        xreplace(path, path_clean(mount->path, path_below(*path, mount->target)));
    return mount;
}

static void name_all_as_app(struct manifest *manifest, const struct blueprint *blueprint) {
    for (size_t i = manifest->count; i-- > 0;) {
        struct change_entry *entry = manifest->entries[i];
        entry->root_length = 1;
        entry->origin = NULL;
        if (roles[blueprint->role].joins_processes)
            continue;
        if (entry->twin && !name_as_app(&blueprint->mounts, &entry->twin))
            xreplace(&entry->twin, NULL);
        if (!name_as_app(&blueprint->mounts, &entry->path) ||
            (entry->moved_to && !name_as_app(&blueprint->mounts, &entry->moved_to)))
            manifest_remove(manifest, i);
    }
    manifest_sort(manifest);
}

static void note_mount(json_object *summary, const struct mount *mount) {
    if (!mount || text_is(mount->type, "tmpfs")) {
        json_set_bool(summary, "has_layer", true);
        return;
    }
    json_each (noted, json_get(summary, "mounts"))
        if (text_is(json_get_text(noted, "path"), mount->path))
            return;
    json_object *noted = json_push_object(json_get(summary, "mounts"));
    json_set_text(noted, "path", mount->path);
    json_set_text(noted, "source", mount->source);
    json_set_text(noted, "volume", mount->name);
}

static void set_status(json_object *parent, const char *key, uint32_t uid, uint32_t gid,
                       uint32_t mode) {
    json_object *status = json_set_object(parent, key);
    json_set_int(status, "uid", uid);
    json_set_int(status, "gid", gid);
    json_set_int(status, "mode", mode & 07777);
}

static void note_access(json_object *access, const struct change_entry *entry) {
    const struct file_state *before = &entry->before, *after = &entry->after;
    if (!(S_ISREG(after->mode) || S_ISDIR(after->mode)) || state_same_status(before, after) ||
        json_length(access) == MAX_ACCESS)
        return;
    auto_json *states = json_new_object();
    set_status(states, "after", after->uid, after->gid, after->mode);
    if (before->mode)
        set_status(states, "before", before->uid, before->gid, before->mode);
    else
        set_status(states, "folder", entry->folder.uid, entry->folder.gid, 0);
    json_each (noted, access)
        if (json_object_equal(json_get(noted, "states"), states))
            return;
    json_object *noted = json_push_object(access);
    json_set_text(noted, "path", entry->path);
    json_set_shared(noted, "states", states);
}

// Through a link or a renamed folder, any path that a debugger gives may lie on any mount.
static bool could_be_withheld(const struct manifest *manifest, const struct blueprint *blueprint) {
    if (mounts_withhold_any(&blueprint->mounts))
        return true;
    for (size_t i = 0; i < manifest->count; i++)
        if (mounts_is_secret_path(manifest->entries[i]->path))
            return true;
    return false;
}

static json_object *summarize(const struct manifest *manifest, const struct blueprint *blueprint) {
    json_object *summary = json_new_object(), *paths = json_set_array(summary, "paths"),
                *access = json_set_array(summary, "access");
    json_set_int(summary, "files", (int64_t)manifest->count);
    json_set_array(summary, "mounts");
    json_set_bool(summary, "needs_operate",
                  roles[blueprint->role].joins_processes && could_be_withheld(manifest, blueprint));
    for (size_t i = 0; i < manifest->count; i++) {
        const struct change_entry *entry = manifest->entries[i];
        if (i < SHOWN_PATHS)
            json_push_text(paths, entry->path);
        note_mount(summary, mounts_at_path(&blueprint->mounts, entry->path));
        note_access(access, entry);
        if (entry->had_writer)
            json_set_bool(summary, "has_writer", true);
    }
    return summary;
}

static int by_position(const void *a, const void *b) {
    const struct piece *one = a, *other = b;
    return (one->position > other->position) - (one->position < other->position);
}

static void add_pieces(struct collected *collected, struct buf *pieces,
                       const struct file_state *state) {
    for (int64_t done = 0; state->offset >= 0 && done < state->size &&
                           collected->size <= 2 * (int64_t)CHANGE_MAX_BYTES;
         done += COLLECTED_PIECE) {
        struct piece piece = { state->offset + done, MIN(state->size - done, COLLECTED_PIECE) };
        buf_add(pieces, &piece, sizeof piece);
        collected->size += piece.length + PIECE_BYTES;
    }
}

// Returns whether each copy has a place of its own.
static bool plan_pieces(struct collected *collected) {
    auto_buf pieces = { 0 };
    for (size_t i = 0; i < collected->manifest.count; i++) {
        add_pieces(collected, &pieces, &collected->manifest.entries[i]->before);
        add_pieces(collected, &pieces, &collected->manifest.entries[i]->after);
    }
    collected->piece_count = pieces.length / sizeof(struct piece);
    collected->pieces = memcpy(xalloc(pieces.length + 1), buf_text(&pieces), pieces.length);
    qsort(collected->pieces, collected->piece_count, sizeof(struct piece), by_position);
    for (size_t i = 1; i < collected->piece_count; i++)
        if (collected->pieces[i].position <
            collected->pieces[i - 1].position + collected->pieces[i - 1].length)
            return false;
    return collected->size <= 2 * (int64_t)CHANGE_MAX_BYTES;
}

static void drop_copies(struct collected *collected, size_t manifest_size, const char *why) {
    for (size_t i = 0; i < collected->manifest.count; i++)
        collected->manifest.entries[i]->before.offset =
            collected->manifest.entries[i]->after.offset = -1;
    collected->piece_count = 0;
    collected->size = ROW_BYTES + (int64_t)manifest_size;
    collected->why_not = why;
}

static bool lacks_a_copy(const struct manifest *manifest) {
    for (size_t i = 0; i < manifest->count; i++)
        if (entry_needs_copy(manifest->entries[i]) && manifest->entries[i]->before.offset < 0)
            return true;
    return false;
}

void collected_read(struct collected *collected, struct wire_view bytes,
                    const struct blueprint *blueprint, int64_t room) {
    struct manifest *manifest = &collected->manifest;
    *collected = (struct collected){ .size = ROW_BYTES + (int64_t)bytes.length };
    bool is_sound = manifest_read(manifest, bytes);
    while (!is_sound && manifest->count)
        manifest_remove(manifest, manifest->count - 1);
    size_t count = manifest->count;
    collected->is_withdrawal = is_sound && !count && manifest->time_us;
    collected->completes_undo = manifest->completes_undo;
    name_all_as_app(manifest, blueprint);
    collected->label = read_label(manifest->label);
    xreplace(&manifest->label, NULL);
    xreplace(&manifest->owner, NULL);
    collected->summary = summarize(manifest, blueprint);
    if (!manifest->gap && (!count || count != manifest->count || lacks_a_copy(manifest)))
        manifest->gap = GAP_DAMAGED;
    collected->why_not = gap_explain(manifest->gap);
    if (!plan_pieces(collected))
        drop_copies(collected, bytes.length, gap_explain(GAP_DAMAGED));
    else if (manifest_copied_bytes(manifest) > room)
        drop_copies(collected, bytes.length, gap_explain(GAP_OVER_KEEP_SIZE));
}

void collected_free(struct collected *collected) {
    manifest_free(&collected->manifest);
    json_drop(&collected->label);
    json_drop(&collected->summary);
    free(TAKE(collected->pieces));
}
