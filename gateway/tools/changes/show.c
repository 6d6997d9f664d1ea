#include "gateway/tools/changes/show.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/utf8.h"
#include "gateway/filter/file_mask.h"
#include "gateway/history/setup.h"
#include "gateway/tools/changes/listing.h"
#include "gateway/tools/changes/load.h"
#include "gateway/tools/disclosure.h"

enum { USUAL_BYTES = 10240, MAX_FILES = 200, MAX_COMPARED = 4 << 20, BYTES_A_FILE = 100 };

struct showing {
    struct loaded loaded;
    bool is_compared[MAX_FILES];
};

static const char *kind_of(const struct change_entry *entry) {
    if (entry->origin)
        return "renamed";
    if (!entry->before.mode || !entry->after.mode)
        return entry->after.mode ? "created" : "deleted";
    return state_same_content(&entry->before, &entry->after) ? "permissions" : "modified";
}

static bool is_at_hand(const struct file_state *state) {
    return !state_has_content(state) || (state->offset >= 0 && state->size <= CHANGE_MAX_SHOWN);
}

static int64_t offset_of(const struct file_state *state) {
    return state->size ? state->offset : -1;
}

static void add_name(struct buf *diff, const char *start, const char *path) {
    auto_free char *plain = text_make_printable(xstrdup(path));
    buf_format(diff, "%s%s\n", start, plain);
}

static void add_status(struct buf *diff, const struct file_state *before,
                       const struct file_state *after) {
    if ((before->mode ^ after->mode) & S_IFMT)
        buf_format(diff, "# it became %s\n",
                   S_ISDIR(after->mode)   ? "a folder"
                   : S_ISLNK(after->mode) ? "a symbolic link"
                                          : "a file");
    else if (before->mode != after->mode)
        buf_format(diff, "# its mode %o became %o\n", before->mode & ALLPERMS,
                   after->mode & ALLPERMS);
    if (before->uid != after->uid || before->gid != after->gid)
        buf_format(diff, "# its owner %u:%u became %u:%u\n", before->uid, before->gid, after->uid,
                   after->gid);
}

static void add_head(struct buf *diff, const struct change_entry *entry) {
    const struct file_state *before = &entry->before, *after = &entry->after;
    add_name(diff, before->mode ? "--- a" : "--- ", before->mode ? entry->path : "/dev/null");
    add_name(diff, after->mode ? "+++ b" : "+++ ", after->mode ? entry->path : "/dev/null");
    if (entry->origin || entry->moved_to)
        add_name(diff, entry->origin ? "# renamed from " : "# renamed to ",
                 entry->origin ? entry->origin->path : entry->moved_to);
    else if (before->mode && after->mode && before->mode == after->mode &&
             before->uid == after->uid && before->gid == after->gid &&
             !state_same_status(before, after))
        buf_add_text(diff, "# its extended attributes changed\n");
    else if (before->mode && after->mode && !state_same_status(before, after))
        add_status(diff, before, after);
    else if (S_ISDIR(before->mode | after->mode) || S_ISLNK(before->mode | after->mode))
        buf_format(diff, "# a %s\n",
                   S_ISDIR(before->mode | after->mode) ? "folder" : "symbolic link");
}

static void add_hunks(struct buf *diff, const char *hunks, const struct masker *masker,
                      const char *path) {
    // The marks at the start of the lines would get in the way of the masking.
    auto_free char *copy = xstrdup(hunks);
    auto_buf marks = { 0 };
    auto_buf text = { 0 };
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && *line;) {
        buf_add_char(&marks, *line);
        buf_format(&text, "%s\n", line + 1);
    }
    auto_free char *masked = file_mask_text(masker, path, buf_text(&text));
    const char *mark = buf_text(&marks);
    for (char *rest = masked, *line; *mark && (line = strsep(&rest, "\n")); mark++)
        buf_format(diff, "%c%s\n", *mark, line);
}

static size_t most_bytes(const struct call *call) {
    return json_get(call->arguments, "max_bytes")
               ? (size_t)json_get_int(call->arguments, "max_bytes")
               : USUAL_BYTES;
}

static void write_diff(const struct call *call, json_object *rows, const struct masker *masker,
                       struct buf *diff) {
    const struct showing *showing = call->state;
    const struct manifest *manifest = &showing->loaded.manifest;
    for (size_t i = 0, row = 0; i < manifest->count && diff->length <= most_bytes(call); i++) {
        const struct change_entry *entry = manifest->entries[i];
        const char *hunks = i < MAX_FILES && showing->is_compared[i]
                                ? json_get_text(json_at(rows, row++), "hunks")
                                : NULL;
        add_head(diff, entry);
        if (hunks)
            add_hunks(diff, hunks, masker, entry->path);
        else if (!entry->origin && !entry->moved_to &&
                 (state_has_content(&entry->before) || state_has_content(&entry->after)) &&
                 !state_same_content(&entry->before, &entry->after))
            buf_add_text(diff, "# its content is binary, large or not kept, and is not shown\n");
    }
}

static void set_diff(struct call *call, const struct buf *diff, bool is_cut) {
    size_t most = most_bytes(call);
    is_cut |= diff->length > most;
    json_set(call->result, "diff",
             json_new_bytes(diff->data, diff->length > most
                                            ? most - utf8_unfinished_end(diff->data, most)
                                            : diff->length));
    json_set_bool(call->result, "truncated", is_cut);
    if (is_cut)
        call_note(call, "Not all fitted; raise max_bytes.");
    call_succeed(call);
}

static void on_compared(void *owner, json_object *rows, const struct error *err) {
    struct call *call = owner;
    const struct loaded *loaded = call->state;
    if (call_failed(call, err))
        return;
    auto_masker masker = { 0 };
    auto_buf diff = { 0 };
    size_t most = most_bytes(call),
           listed = MIN(loaded->manifest.count, MAX(most / BYTES_A_FILE, 10));
    masker_learn(&masker, loaded->app);
    json_push(json_set_array(call->result, "changes"),
              listing_describe(&loaded->change, loaded->app, &masker));
    json_object *files = json_set_array(call->result, "files");
    for (size_t i = 0; i < listed; i++) {
        json_object *file = json_push_object(files);
        json_set_text(file, "path", loaded->manifest.entries[i]->path);
        json_set_text(file, "kind", kind_of(loaded->manifest.entries[i]));
        if (loaded->manifest.entries[i]->origin)
            json_set_text(file, "from", loaded->manifest.entries[i]->origin->path);
    }
    auto_masker of_files = { 0 };
    disclosure_for_files(&of_files, call, loaded->blueprint);
    write_diff(call, rows, &of_files, &diff);
    set_diff(call, &diff, listed < loaded->manifest.count);
}

// Its patch may have lines of each of its apps.
static void show_setup(struct call *call, const struct loaded *loaded) {
    json_object *setup = loaded->change.setup, *files = json_set_array(call->result, "files");
    auto_masker masker = { 0 };
    auto_buf diff = { 0 };
    bool reaches_all = true;
    masker_learn(&masker, loaded->app);
    json_push(json_set_array(call->result, "changes"),
              listing_describe(&loaded->change, loaded->app, &masker));
    json_each (name, json_get(setup, "apps"))
        reaches_all &= key_reaches(call->caller->key, json_object_get_string(name));
    json_each (path, loaded->change.paths) {
        json_object *file = json_push_object(files);
        json_set_shared(file, "path", path);
        json_set_text(file, "kind", "modified");
    }
    setup_write_differences(&diff, json_get(setup, "differences"));
    buf_add_text(&diff, reaches_all ? json_get_text_or(setup, "patch", "") : "");
    set_diff(call, &diff, false);
}

static void on_loaded(struct call *call) {
    struct showing *showing = call->state;
    const struct loaded *loaded = &showing->loaded;
    if (loaded->change.setup) {
        show_setup(call, loaded);
        return;
    }
    struct transaction *transaction = NULL;
    int64_t compared = 0;
    for (size_t i = 0; i < MIN(loaded->manifest.count, MAX_FILES) && compared < MAX_COMPARED &&
                       loaded->change.is_collected;
         i++) {
        const struct change_entry *entry = loaded->manifest.entries[i];
        const struct file_state *before = &entry->before, *after = &entry->after;
        showing->is_compared[i] =
            !entry->origin && !entry->moved_to && is_at_hand(before) && is_at_hand(after);
        if (!showing->is_compared[i])
            continue;
        compared += MIN(before->size, CHANGE_MAX_SHOWN) + MIN(after->size, CHANGE_MAX_SHOWN);
        ledger_add_diff(&transaction, loaded->change.number, offset_of(before), offset_of(after));
    }
    store_run(call->services.ledger->store, &call->step, transaction, on_compared, call);
}

void show_start(struct call *call) {
    call_new_state(call, sizeof(struct showing), loaded_clear);
    load_start(call, on_loaded);
}
