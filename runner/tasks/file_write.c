#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/files/lock.h"
#include "common/files/pins.h"
#include "common/files/replace.h"
#include "runner/app/app.h"
#include "runner/journal/seal.h"
#include "runner/journal/state.h"
#include "runner/tasks/files.h"
#include "runner/tasks/whole_file.h"

static const char *find(struct wire_view text, const char *from, struct wire_view wanted) {
    return memmem(from, text.length - (size_t)(from - text.data), wanted.data, wanted.length);
}

// Adds the text with each line ending in `line_end`, or unchanged if that is NULL.
static void add_lines(struct wire_out *out, struct wire_view text, const char *line_end) {
    wire_extend(out, 0);
    const char *at = text.data, *end = at + text.length;
    for (const char *newline;
         line_end && at < end && (newline = memchr(at, '\n', (size_t)(end - at)));
         at = newline + 1) {
        wire_append(out, at, (size_t)(newline - at) - (newline > at && newline[-1] == '\r'));
        wire_append(out, line_end, strlen(line_end));
    }
    wire_append(out, at, (size_t)(end - at));
}

// That of the line that holds `place`, or else of the one before; NULL if the text has none.
static const char *line_end_at(struct wire_view text, const char *place) {
    size_t before = (size_t)(place - text.data);
    const char *newline = memchr(place, '\n', text.length - before);
    newline = newline ? newline : memrchr(text.data, '\n', before);
    return !newline ? NULL : newline > text.data && newline[-1] == '\r' ? "\r\n" : "\n";
}

static bool differ_only_in_line_ends(struct wire_view one, struct wire_view other) {
    auto_wire a = { 0 };
    auto_wire b = { 0 };
    add_lines(&a, one, "\n");
    add_lines(&b, other, "\n");
    return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

// A model cannot see line ends, so either kind will do. `found` becomes the form that matched.
static const char *find_lines(struct wire_view text, struct wire_view wanted,
                              struct wire_out *found) {
    static const char *const line_ends[] = { NULL, "\r\n", "\n" };
    const char *match = NULL;
    for (size_t i = 0; !match && wanted.length && i < sizeof line_ends / sizeof *line_ends; i++) {
        found->length = 0;
        add_lines(found, wanted, line_ends[i]);
        match = find(text, text.data, wire_written(found));
        // Half of a CRLF is no line end.
        if (match && match > text.data && match[-1] == '\r' && *match == '\n')
            match = NULL;
    }
    return match;
}

static bool starts_line(struct wire_view text, size_t at) {
    return at == 0 || text.data[at - 1] == '\n';
}

// Adds `new` in place of `old`. The lines that both begin and end with stay byte for byte, since a
// file may have both kinds of line end.
static void add_replacement(struct wire_out *out, struct wire_view old, struct wire_view new,
                            const char *line_end) {
    size_t shorter = old.length < new.length ? old.length : new.length, head = 0, tail = 0;
    while (head < shorter && old.data[head] == new.data[head])
        head++;
    while (!starts_line(new, head))
        head--;
    while (head + tail < shorter &&
           old.data[old.length - tail - 1] == new.data[new.length - tail - 1])
        tail++;
    while (tail && !(starts_line(old, old.length - tail) && starts_line(new, new.length - tail)))
        tail--;
    wire_append(out, new.data, head);
    add_lines(out, (struct wire_view){ new.data + head, new.length - head - tail }, line_end);
    wire_append(out, new.data + new.length - tail, tail);
}

// Gives the whole file, with the request's OLD_DATA replaced by its DATA.
static int edit(const struct place *place, const struct wide *wide, struct wire_view request,
                struct wire_out *edited, struct problem *problem) {
    auto_wire file = { 0 };
    if (whole_file_read(place, wide, &file, problem) < 0)
        return -1;
    struct wire_view text = wire_written(&file), old = wire_get(request, TAG_OLD_DATA),
                     new = wire_get(request, TAG_DATA);
    auto_wire found = { 0 };
    const char *match = find_lines(text, old, &found);
    if (!match)
        return problem_set(problem, PROBLEM_INVALID,
                           "old_text is not in %.250s, which was left unchanged. Read the file and "
                           "copy the text exactly",
                           place->path);
    if (find(text, match + 1, wire_written(&found)))
        return problem_set(problem, PROBLEM_INVALID,
                           "old_text is in %.250s more than once, so it was left unchanged. "
                           "Include more of the lines around it",
                           place->path);
    size_t before = (size_t)(match - text.data);
    wire_extend(edited, 0);
    wire_append(edited, text.data, before);
    // The file keeps its line ends, unless to change them is the whole edit.
    add_replacement(edited, wire_written(&found), new,
                    differ_only_in_line_ends(old, new) ? NULL : line_end_at(text, match));
    wire_append(edited, match + found.length, text.length - before - found.length);
    return 0;
}

// A request that version 0.2 stored for approval has a weak digest and a size.
static bool holds_weak_proof(const struct place *place, struct wire_view given) {
    struct file_state state = state_of(place);
    char proof[64 + PATH_MAX];
    uint64_t mark;
    if (state_prove(&state, place, PROOF_WEAK_DIGEST, -1) < 0)
        return false;
    memcpy(&mark, state.mark, sizeof mark);
    snprintf(proof, sizeof proof, "%" PRIx64 " %" PRId64 " %s", mark, state.size, place->path);
    return wire_is(given, proof);
}

// A proof stands for the file's content and for where its path leads. A preview gives one, and the
// approved write must find the same.
static int check_proof(const struct place *place, struct wire_view request, struct wire_out *reply,
                       struct problem *problem) {
    struct file_state state = state_of(place);
    char proof[2 * BLAKE2B_SIZE + 1 + PATH_MAX];
    if (state_prove(&state, place, PROOF_DIGEST, -1) < 0)
        return problem_from_errno(problem, "read", place->path);
    blake2b_format(state.mark, proof);
    snprintf(proof + 2 * sizeof state.mark, PATH_MAX + 1, " %s", place->path);
    if (wire_has(request, TAG_PREVIEW))
        wire_put_text(reply, TAG_PROOF, proof);
    else if (!wire_is(wire_get(request, TAG_PROOF), proof) &&
             !holds_weak_proof(place, wire_get(request, TAG_PROOF)))
        return problem_set(
            problem, PROBLEM_CONFLICT,
            "%.250s has changed since approval was asked for, so it was left as it is. "
            "Read it, and ask again",
            place->path);
    return 0;
}

static int preview(const struct place *place, const struct wide *wide, struct wire_view content,
                   struct wire_out *reply, struct problem *problem) {
    auto_wire old = { 0 };
    wire_put_text(reply, TAG_KIND, place->file < 0 ? NULL : "file");
    if (content.length > WIRE_MAX_READ ||
        (place->file >= 0 && place->status.st_size > WIRE_MAX_READ))
        return 0;
    if (place->file >= 0 && whole_file_read(place, wide, &old, problem) < 0)
        return -1;
    wire_put(reply, TAG_OLD_DATA, old.data, old.length);
    wire_put(reply, TAG_DATA, content.data, content.length);
    return 0;
}

static int write_place(const struct place *place, struct wire_view request, struct wire_out *reply,
                       struct problem *problem) {
    if (place->file >= 0 && !place_is(place, S_IFREG))
        return problem_set(problem, PROBLEM_INVALID, "%.250s is not a regular file", place->path);
    bool is_edit = wire_has(request, TAG_OLD_DATA), has_mode = wire_has(request, TAG_MODE);
    auto_wire edited = { 0 };
    auto_wire encoded = { 0 };
    const struct wide *wide = wire_number(request, TAG_AS_TEXT) ? wide_of_file(place) : NULL;
    if (is_edit && edit(place, wide, request, &edited, problem) < 0)
        return -1;
    struct wire_view content = is_edit ? wire_written(&edited) : wire_get(request, TAG_DATA);
    if (wide && wide_encode(wide, content, &encoded) < 0)
        return problem_set(problem, PROBLEM_INVALID, "%.250s is in %s, so it takes only valid text",
                           place->path, wide->name);
    struct replacement replacement = {
        .content = wide ? wire_written(&encoded) : content,
        .mode = has_mode ? (mode_t)wire_count(request, TAG_MODE, 07777) : 0644,
        .forces_mode = has_mode,
        .is_edit = is_edit,
    };
    wire_put_text(reply, TAG_PATH, place->path);
    wire_put_number(reply, TAG_SIZE, (int64_t)replacement.content.length);
    wire_put_text(reply, TAG_ENCODING, wide ? wide->name : NULL);
    return wire_has(request, TAG_PREVIEW) ? preview(place, wide, content, reply, problem)
                                          : replace_file(place, &replacement, problem);
}

static int write_file(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    if (!wire_has(request, TAG_DATA))
        return problem_set(problem, PROBLEM_INVALID, "a write needs content");
    char path[PATH_MAX];
    bool may_be_new = !wire_has(request, TAG_OLD_DATA), is_preview = wire_has(request, TAG_PREVIEW),
         has_proof = wire_has(request, TAG_PROOF);
    struct place_request wanted = { .verb = "write", .foresees_folders = may_be_new };
    auto_place place = PLACE_NONE;
    auto_lock lock = LOCK_NONE;
    if (place_read_request(&wanted, path, request, problem) < 0 || lock_sandbox(problem) < 0 ||
        app_enter_if_asked(request, problem) < 0)
        return -1;
    // Before any folder is made, and again under the lock.
    if ((is_preview || has_proof) && (place_resolve(&place, &wanted, problem) < 0 ||
                                      check_proof(&place, request, reply, problem) < 0))
        return -1;
    if (is_preview)
        return write_place(&place, request, reply, problem);
    wanted.makes_folders = may_be_new;
    if (place_resolve(&place, &wanted, problem) < 0)
        return -1;
    if (lock_place(&lock, &place) < 0)
        return problem_from_errno(problem, "write", place.path);
    if (has_proof && check_proof(&place, request, reply, problem) < 0)
        return -1;
    return write_place(&place, request, reply, problem);
}

int files_write(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    struct journal journal;
    pins_use(request);
    if (journal_open(&journal, request))
        journal_follow_writes(&journal);
    int result = write_file(request, reply, problem);
    pins_use((struct wire_view){ 0 });
    struct sealed sealed = seal_journal(&journal);
    sealed_write(&sealed, reply);
    return result < 0 ? sealed_explain(&sealed, problem) : 0;
}
