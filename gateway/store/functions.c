#include "gateway/store/functions.h"

#include <fnmatch.h>
#include <git2.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/clone_name.h"
#include "base/crypto.h"

static const char *bytes_of(sqlite3_value *value) {
    const char *bytes = sqlite3_value_blob(value);
    return bytes ? bytes : "";
}

static size_t length_of(sqlite3_value *value) {
    return (size_t)sqlite3_value_bytes(value);
}

static void sha256(sqlite3_context *context, int count, sqlite3_value **values) {
    struct digest digest = crypto_sha256(bytes_of(values[0]), length_of(values[0]));
    sqlite3_result_text(context, digest.hex, -1,
                        SQLITE_TRANSIENT); // NOLINT(performance-no-int-to-ptr)
}

static int add_hunk(const git_diff_delta *delta, const git_diff_hunk *hunk, void *out) {
    buf_format(out, "@@ -%d,%d +%d,%d @@\n", hunk->old_start, hunk->old_lines, hunk->new_start,
               hunk->new_lines);
    return 0;
}

static int add_line(const git_diff_delta *delta, const git_diff_hunk *hunk,
                    const git_diff_line *line, void *out) {
    if (strchr(" +-", line->origin))
        buf_add_char(out, line->origin);
    buf_add(out, line->content, line->content_len);
    return 0;
}

// It loads every certificate of the system, so it waits until there is a diff to make.
static void start_libgit2(void) {
    git_libgit2_init();
}

static void diff(sqlite3_context *context, int count, sqlite3_value **values) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *old = bytes_of(values[0]), *new = bytes_of(values[1]);
    size_t old_length = length_of(values[0]), new_length = length_of(values[1]);
    git_diff_options options = GIT_DIFF_OPTIONS_INIT;
    auto_buf out = { 0 };
    options.flags = GIT_DIFF_FORCE_TEXT;
    if (count > 2)
        options.context_lines = (uint32_t)sqlite3_value_int(values[2]);
    pthread_once(&once, start_libgit2);
    if (!memchr(old, '\0', old_length) && !memchr(new, '\0', new_length) &&
        git_diff_buffers(old, old_length, NULL, new, new_length, NULL, &options, NULL, NULL,
                         add_hunk, add_line, &out) == 0)
        sqlite3_result_text(context, buf_take(&out), -1, free);
}

static void matches(sqlite3_context *context, int count, sqlite3_value **values) {
    const unsigned char *pattern = sqlite3_value_text(values[0]),
                        *name = sqlite3_value_text(values[1]);
    auto_free char *original = name ? clone_original_name((const char *)name) : NULL;
    sqlite3_result_int(context,
                       pattern && name && fnmatch((const char *)pattern, original, 0) == 0);
}

void functions_register(sqlite3 *connection) {
    sqlite3_create_function(connection, "matches", 2, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            matches, NULL, NULL);
    sqlite3_create_function(connection, "sha256", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                            sha256, NULL, NULL);
    for (int count = 2; count <= 3; count++)
        sqlite3_create_function(connection, "diff", count, SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL,
                                diff, NULL, NULL);
}
