#include "gateway/filter/mask.h"

#include <stdio.h>
#include <string.h>

#include "base/crypto.h"
#include "base/path.h"
#include "gateway/filter/known.h"
#include "gateway/filter/shell_lexer.h"
#include "gateway/filter/spot.h"

// Keeps a mask from hiding what a shell would run, since the audit must show that. Pure.

static bool is_interpreter(const char *program) {
    return text_is_one_of(
               program, WORDS("sh", "bash", "dash", "ash", "zsh", "perl", "node", "ruby", "php")) ||
           text_starts(program, "python");
}

// `owner` is whether the command's input is a pipe.
static int runs_text(void *owner, const struct shell_command *command) {
    bool *is_piped = owner, has_program = false, interprets = false;
    for (size_t i = 0; i < command->words->count; i++) {
        const char *word = command->words->items[i];
        if (!has_program && word[strspn(word, TEXT_ALNUM "_")] == '=')
            continue;
        if (!has_program &&
            (strchr(word, '$') || text_is_one_of(word, WORDS("eval", "source", "."))))
            return 1;
        has_program = true;
        interprets |= is_interpreter(path_name(word));
        if (interprets && (*is_piped || strchr(word, '$')))
            return 1;
    }
    *is_piped = command->ended_by == '|';
    return 0;
}

static size_t length_before_code(const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        if (strchr("`;|&<>\n \t", text[i]) || (text[i] == '$' && strchr("({", text[i + 1])))
            return i;
    return length;
}

// Cuts each of the script's secrets short where code could begin. It drops them all if the script
// runs text that it has put together, for then any of them could be that text.
static void script_keep_code(const char *script, struct spans *spans) {
    struct spans kept = { 0 };
    bool is_piped = false;
    if (spans->count && !shell_each_command(script, runs_text, &is_piped))
        spans_each (span, spans)
            spans_add(&kept, span->start,
                      span->start +
                          length_before_code(script + span->start, span->end - span->start));
    spans_free(spans);
    *spans = kept;
}

enum { LONGEST_MASKED_SCRIPT = 64 << 10 };

static const struct masker unknowing;
static char tag_key[128];

void mask_set_key(const char *key) {
    snprintf(tag_key, sizeof tag_key, "%s", key);
}

struct tag {
    char text[MASK_TAG_LENGTH + 1];
};

static struct tag tag_of(const char *secret, size_t length) {
    struct tag tag;
    snprintf(tag.text, sizeof tag.text, MASK "{%.6s}", crypto_hmac(tag_key, secret, length).hex);
    return tag;
}

void mask_add_range(struct buf *out, const char *text, const struct spans *spans, struct span range,
                    bool has_tags) {
    size_t done = range.start;
    for (size_t i = spans_after(spans, done); i < spans->count && spans->items[i].start < range.end;
         i++) {
        struct span secret = spans->items[i];
        buf_add(out, text + done, MAX(secret.start, done) - done);
        buf_add_text(out,
                     has_tags ? tag_of(text + secret.start, secret.end - secret.start).text : MASK);
        done = MIN(secret.end, range.end);
    }
    buf_add(out, text + done, range.end - done);
}

// Takes the spans.
static char *hide(const struct masker *masker, const char *text, struct spans *spans,
                  bool has_tags) {
    struct buf out = { 0 };
    known_find(&masker->secrets, text, strlen(text), spans);
    spans_tidy(spans);
    mask_add_range(&out, text, spans, (struct span){ 0, strlen(text) }, has_tags);
    spans_free(spans);
    return buf_take(&out);
}

void masker_learn(struct masker *masker, json_object *app) {
    known_learn(&masker->secrets, app);
}

void masker_learn_text(struct masker *masker, const char *text) {
    enum { SHORTEST = 6, MOST = 200 };
    auto_spans spans = { 0 };
    spot_all(text, false, 0, &spans);
    spans_each (span, &spans) {
        auto_free char *secret = xstrndup(text + span->start, span->end - span->start);
        if (strlen(secret) >= SHORTEST && masker->secrets.count < MOST)
            strings_add(&masker->secrets, secret);
    }
}

void masker_free(struct masker *masker) {
    strings_free(&masker->secrets);
}

void mask_known(const struct masker *masker, struct buf *text) {
    auto_spans spans = { 0 };
    known_find(&masker->secrets, text->data, text->length, &spans);
    if (!spans.count)
        return;
    struct buf out = { 0 };
    spans_tidy(&spans);
    mask_add_range(&out, text->data, &spans, (struct span){ 0, text->length }, masker->has_tags);
    buf_free(text);
    *text = out;
}

char *mask_variable(const struct masker *masker, const char *name_and_value) {
    struct spans spans = { 0 };
    variable_find_secrets(name_and_value, &spans);
    return hide(masker, name_and_value, &spans, masker->has_tags);
}

char *mask_command(const struct masker *masker, const char *command) {
    struct spans spans = { 0 };
    spot_all(command, false, 0, &spans);
    return hide(masker, command, &spans, masker->has_tags);
}

char *mask_arguments(const struct masker *masker, json_object *arguments) {
    auto_free char *line = known_join_arguments(arguments);
    return mask_command(masker, line);
}

char *mask_log(const struct masker *masker, const char *text) {
    struct spans spans = { 0 };
    spot_all(text, true, 0, &spans);
    return hide(masker, text, &spans, false);
}

// Nobody keeps more of a script than its start. An app's own secret is not the caller's to choose,
// so it hides nothing that runs.
char *mask_script(const struct masker *masker, const char *script) {
    auto_free char *start = xstrndup(script, strnlen(script, LONGEST_MASKED_SCRIPT));
    struct spans spans = { 0 };
    spot_all(start, false, 0, &spans);
    script_keep_code(script, &spans);
    return hide(masker, script, &spans, false);
}

char *mask_text(const char *text) {
    return mask_command(&unknowing, text);
}

char *mask_prose(const char *text) {
    return mask_log(&unknowing, text);
}

char *mask_shell(const char *script) {
    return mask_script(&unknowing, script);
}

void mask_lines(struct buf *text, const struct masker *masker) {
    int key_lines_left = 0;
    for (size_t i = 0; i < text->length; i++)
        if (!text->data[i])
            text->data[i] = ' ';
    auto_free char *copy = buf_take(text);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        mask_key_body(&key_lines_left, line);
        auto_free char *masked = spot_is_key_line(line) ? xstrdup(MASK) : mask_log(masker, line);
        buf_format(text, "%s%s", masked, rest ? "\n" : "");
    }
}

void mask_key_body(int *lines_left, char *line) {
    struct span body = spot_key_body(lines_left, line);
    if (body.end)
        memcpy(line + body.start, MASK, sizeof MASK);
}

const char *mask_find_tag(const char *text, size_t length) {
    const char *end = text + length;
    for (const char *at = text; length && (at = memmem(at, (size_t)(end - at), MASK "{", 5));
         at++) {
        auto_free char *digits = end - at < MASK_TAG_LENGTH ? NULL : xstrndup(at + 5, 6);
        if (text_is_hex(digits, 6) && at[MASK_TAG_LENGTH - 1] == '}')
            return at;
    }
    return NULL;
}

const char *mask_put_back(struct buf *out, const char *text, size_t length,
                          const struct strings *secrets) {
    auto_json *by_tag = json_new_object();
    for (size_t i = 0; i < secrets->count; i++) {
        const char *secret = secrets->items[i];
        bool is_tag = mask_find_tag(secret, strlen(secret)) == secret && !secret[MASK_TAG_LENGTH];
        json_set_int(by_tag, is_tag ? secret : tag_of(secret, strlen(secret)).text, (int64_t)i);
    }
    const char *end = text + length;
    for (const char *at; (at = mask_find_tag(text, (size_t)(end - text)));
         text = at + MASK_TAG_LENGTH) {
        auto_free char *tag = xstrndup(at, MASK_TAG_LENGTH);
        if (!json_get(by_tag, tag))
            return at;
        buf_add(out, text, (size_t)(at - text));
        buf_add_text(out, secrets->items[json_get_int(by_tag, tag)]);
    }
    buf_add(out, text, (size_t)(end - text));
    return NULL;
}

char *mask_drop_tags(const char *text) {
    struct buf out = { 0 };
    const char *end = strchr(text, '\0');
    for (const char *tag; (tag = mask_find_tag(text, (size_t)(end - text)));
         text = tag + MASK_TAG_LENGTH)
        buf_format(&out, "%.*s" MASK, (int)(tag - text), text);
    buf_add_text(&out, text);
    return buf_take(&out);
}
