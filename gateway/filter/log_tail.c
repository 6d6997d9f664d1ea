#include "gateway/filter/log_tail.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/utf8.h"
#include "gateway/filter/plain.h"

enum { ROOM_FOR_MARKS = 80, LEAST_LONG = 256 };

// No one line may crowd out the others.
static size_t longest_share(const struct log_tail *tail) {
    return MAX(tail->most_bytes / 4, LEAST_LONG);
}

static void drop_oldest(struct log_tail *tail) {
    size_t length = strcspn(tail->kept.data, "\n");
    tail->long_lines -= length > longest_share(tail);
    tail->kept_lines--;
    buf_consume(&tail->kept, length + 1);
}

// Adds the line's start, and its end or else the part with the match.
static void add_shortened(const struct log_tail *tail, struct buf *out, const char *line) {
    size_t length = strlen(line), half = (longest_share(tail) - ROOM_FOR_MARKS) / 2,
           second = length - half;
    const char *match = tail->search.contains ? strcasestr(line, tail->search.contains) : NULL;
    if (match && (size_t)(match - line) + strlen(tail->search.contains) > half)
        second = MIN(second, MAX((size_t)(match - line), half + half / 4) - half / 4);
    size_t first_end = half - utf8_unfinished_end(line, half), second_end = second + half;
    second_end -= utf8_unfinished_end(line + second, half);
    second += utf8_orphaned_start(line + second, half);
    buf_format(out, "%.*s[... %zu bytes cut ...]%.*s%s\n", (int)first_end, line, second - first_end,
               (int)(second_end - second), line + second, second_end < length ? "[...]" : "");
}

// The oldest first, and only until all fits.
static void shorten_long_lines(struct log_tail *tail) {
    size_t rest_length = tail->kept.length;
    int64_t number = tail->seen_lines - tail->kept_lines;
    auto_free char *lines = buf_take(&tail->kept);
    for (char *rest = lines, *line; *rest && (line = strsep(&rest, "\n"));) {
        number++;
        if (strlen(line) > longest_share(tail) &&
            tail->kept.length + rest_length > tail->most_bytes) {
            add_shortened(tail, &tail->kept, line);
            tail->long_lines--;
            tail->last_shortened = MAX(tail->last_shortened, number);
        } else {
            buf_format(&tail->kept, "%s\n", line);
        }
        rest_length -= strlen(line) + 1;
    }
}

static void keep(struct log_tail *tail, const char *line) {
    buf_format(&tail->kept, "%s\n", line);
    tail->long_lines += strlen(line) > longest_share(tail);
    tail->seen_lines++;
    if (++tail->kept_lines > tail->most_lines)
        drop_oldest(tail);
    if (tail->kept.length <= tail->most_bytes)
        return;
    if (tail->long_lines)
        shorten_long_lines(tail);
    while (tail->kept.length > tail->most_bytes && tail->kept_lines > 1)
        drop_oldest(tail);
}

// Gives what the app wrote. The Engine repeats a line's timestamp before each of its pieces.
static char *read_text(const struct log_tail *tail, const char *line, size_t length, size_t stamp) {
    auto_buf joined = { 0 };
    for (const char *at = line + stamp, *end = line + length; at < end;) {
        const char *again = stamp ? memmem(at, (size_t)(end - at), line, stamp) : NULL;
        buf_add(&joined, at, (size_t)((again ? again : end) - at));
        at = again ? again + stamp : end;
    }
    for (size_t i = 0; i < joined.length; i++)
        if (!joined.data[i])
            joined.data[i] = ' ';
    if (joined.length && joined.data[joined.length - 1] == '\r')
        buf_truncate(&joined, joined.length - 1);
    if (tail->is_raw)
        return buf_take(&joined);
    struct buf plain = { 0 };
    plain_add(&plain, joined.data, joined.length);
    return buf_take(&plain);
}

static void keep_line(struct log_search *search, const char *stamp, const char *masked) {
    struct log_tail *tail = CONTAINER_OF(search, struct log_tail, search);
    auto_free char *whole = xformat("%s%s", tail->hides_timestamps ? "" : stamp, masked);
    keep(tail, whole);
}

static void take_line(struct log_tail *tail, const char *line, size_t length) {
    const char *space = tail->has_timestamps ? memchr(line, ' ', length) : NULL;
    auto_free char *stamp = xstrndup(line, space ? (size_t)(space - line) + 1 : 0);
    auto_free char *text = read_text(tail, line, length, strlen(stamp));
    mask_key_body(&tail->key_lines_left, text);
    tail->lines_read++;
    snprintf(tail->newest, sizeof tail->newest, "%.*s", (int)strcspn(stamp, " "), stamp);
    if (tail->search.contains || tail->search.pattern) {
        tail->search.masker = &tail->masker;
        tail->search.found = keep_line;
        log_search_take(&tail->search, stamp, text);
    } else {
        auto_free char *masked = mask_log(&tail->masker, text);
        keep_line(&tail->search, stamp, masked);
    }
}

void log_tail_take(struct log_tail *tail) {
    struct buf *pending = &tail->pending;
    while (pending->length) {
        const char *end = memchr(pending->data, '\n', pending->length);
        size_t length = end ? (size_t)(end - pending->data) : pending->length;
        if (!end && length <= LOG_TAIL_LONGEST_LINE)
            return;
        if (!tail->skips_rest_of_line)
            take_line(tail, pending->data, MIN(length, LOG_TAIL_LONGEST_LINE));
        tail->truncated |= length > LOG_TAIL_LONGEST_LINE;
        tail->skips_rest_of_line = !end;
        buf_consume(pending, length + 1);
    }
}

void log_tail_finish(struct log_tail *tail) {
    struct buf *kept = &tail->kept;
    if (tail->pending.length && !tail->skips_rest_of_line)
        take_line(tail, tail->pending.data, tail->pending.length);
    log_search_finish(&tail->search);
    // What happened to lines that were not asked for does not count.
    tail->truncated |= kept->length > tail->most_bytes ||
                       tail->kept_lines < MIN(tail->seen_lines, tail->most_lines) ||
                       tail->last_shortened > tail->seen_lines - tail->kept_lines;
    if (kept->length > tail->most_bytes)
        buf_truncate(kept, tail->most_bytes - utf8_unfinished_end(kept->data, tail->most_bytes));
}

void log_tail_free(struct log_tail *tail) {
    log_search_free(&tail->search);
    masker_free(&tail->masker);
    buf_free(&tail->pending);
    buf_free(&tail->kept);
}
