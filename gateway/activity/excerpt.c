#include "gateway/activity/excerpt.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#include "base/text.h"
#include "base/utf8.h"

// More is kept than is shown, so that a secret at the cut is still seen whole.
enum { SHOWN = 2048, MARGIN = 512, KEPT = SHOWN + MARGIN };

void excerpt_add(struct excerpt *excerpt, const char *data, size_t length) {
    size_t for_head = MIN(length, KEPT - excerpt->head.length),
           for_tail = MIN(length - for_head, KEPT);
    excerpt->total += length;
    if (for_head)
        buf_add(&excerpt->head, data, for_head);
    if (for_tail)
        buf_add(&excerpt->tail, data + length - for_tail, for_tail);
    if (excerpt->tail.length > KEPT)
        buf_consume(&excerpt->tail, excerpt->tail.length - KEPT);
}

static char *join_ends(const struct buf *head, const struct buf *tail, size_t total) {
    size_t first = MIN(SHOWN, head->length - MIN(head->length, MARGIN));
    size_t last = MIN(SHOWN, tail->length - MIN(tail->length, MARGIN));
    const char *end = buf_text(tail) + tail->length - last;
    return xformat("%.*s\n[cut: %zu bytes in all]\n%s",
                   (int)(first - utf8_unfinished_end(buf_text(head), first)), buf_text(head), total,
                   end + utf8_orphaned_start(end, last));
}

char *excerpt_text(const struct excerpt *excerpt, const struct masker *masker) {
    bool is_whole = excerpt->total == excerpt->head.length + excerpt->tail.length;
    auto_buf head = { 0 };
    auto_buf tail = { 0 };
    buf_add(&head, buf_text(&excerpt->head), excerpt->head.length);
    buf_add(is_whole ? &head : &tail, buf_text(&excerpt->tail), excerpt->tail.length);
    mask_lines(&head, masker);
    if (is_whole)
        return head.length <= (size_t)2 * SHOWN ? buf_take(&head)
                                                : join_ends(&head, &head, excerpt->total);
    mask_lines(&tail, masker);
    return join_ends(&head, &tail, excerpt->total);
}

// Nothing marks a password that is piped in by itself, or one of several in answer to prompts.
static bool may_be_secret(const char *text, const char *command) {
    return !strpbrk(text, " \t;(") ||
           text_holds_one_of(command,
                             WORDS("passwd", "password-stdin", "passphrase", "sudo -s", "secret"));
}

// Lends the end of a line's last word that announces a password, or NULL.
static const char *find_announcement(const char *line) {
    const char *last = strncasecmp(line, "auth ", 5) == 0 ? line + 4 : NULL;
    for (const char *const *word =
             WORDS("password", "passwd", "requirepass", "masterauth", "identified", "setuser");
         *word; word++)
        for (const char *at = line; (at = strcasestr(at, *word));) {
            at += strlen(*word);
            if (!isalnum((unsigned char)*at) && *at != '_' && (!last || at > last))
                last = at;
        }
    return last;
}

// Each client has its own ways to be given a password. Where one is announced and masking has found
// none, all the rest is hidden.
static void hide_announced(struct buf *text) {
    for (size_t start = 0, length; start < text->length; start += length + 1) {
        length = strcspn(text->data + start, "\n");
        auto_free char *line = xstrndup(text->data + start, length);
        const char *announced = find_announcement(line);
        if (!announced)
            continue;
        size_t end = start + (size_t)(announced - line);
        const char *value = text->data + end + strspn(text->data + end, " \t\r\n");
        if (!memmem(value, strcspn(value, "\n"), MASK, strlen(MASK))) {
            buf_truncate(text, end);
            buf_add_text(text, " " MASK);
            return;
        }
    }
}

char *excerpt_input(const struct excerpt *excerpt, const char *command,
                    const struct masker *masker) {
    const struct buf *head = &excerpt->head;
    size_t length = head->length - utf8_unfinished_end(head->data, head->length);
    if (memchr(head->data, '\0', length) || !utf8_is_valid(head->data, length))
        return xformat("[%zu bytes that are not text]", excerpt->total);
    if (may_be_secret(head->data, command))
        return xstrdup(MASK);
    auto_buf text = { 0 };
    bool is_whole = excerpt->total == head->length;
    // First as a whole, since a statement can span lines.
    auto_free char *start = xstrndup(head->data, length), *masked = mask_prose(start);
    buf_add_text(&text, masked);
    mask_lines(&text, masker);
    if (!is_whole) {
        length = text.length - MIN(text.length, MARGIN);
        buf_truncate(&text, length - utf8_unfinished_end(text.data, length));
    }
    hide_announced(&text);
    if (!is_whole)
        buf_format(&text, "\n[cut: %zu bytes in all]", excerpt->total);
    return buf_take(&text);
}

void excerpt_free(struct excerpt *excerpt) {
    buf_free(&excerpt->head);
    buf_free(&excerpt->tail);
    excerpt->total = 0;
}
