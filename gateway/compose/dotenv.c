#include "gateway/compose/dotenv.h"

#include <string.h>

#include "base/pattern.h"
#include "base/text.h"

#define BLANKS " \t"
#define NEEDS_NO_QUOTES TEXT_ALNUM "_./:@%+=,-"

// Offsets of its lines, and of its value with any quotes. `end` is 0 if there is none.
struct assignment {
    size_t start, value, value_end, end;
};

static const char *skip_value(const char *at) {
    if (*at == '"' || *at == '\'') {
        const char *end = at + 1;
        while (*end && *end != *at)
            end += 1 + (*end == '\\' && end[1]);
        return end + (*end != '\0');
    }
    const char *end = at;
    while (*end && *end != '\n' && !(*end == '#' && strchr(BLANKS, end[-1])))
        end++;
    while (end > at && strchr(BLANKS "\r", end[-1]))
        end--;
    return end;
}

static struct assignment find_last(const char *text, const char *name) {
    struct assignment last = { 0 };
    for (const char *line = text + (text_starts(text, TEXT_BOM) ? strlen(TEXT_BOM) : 0), *at; *line;
         line = at) {
        at = line + strspn(line, BLANKS);
        if (text_starts(at, "export ") || text_starts(at, "export\t"))
            at += strlen("export") + strspn(at + strlen("export"), BLANKS);
        size_t length = strspn(at, TEXT_ALNUM "_.-");
        bool is_it = length == strlen(name) && text_starts(at, name);
        at += length + strspn(at + length, BLANKS);
        bool assigns = length && (*at == '=' || *at == ':');
        const char *value = assigns ? at + 1 + strspn(at + 1, BLANKS) : at,
                   *value_end = assigns ? skip_value(value) : at;
        at = strchrnul(value_end, '\n');
        at += *at != '\0';
        if (assigns && is_it)
            last = (struct assignment){ (size_t)(line - text), (size_t)(value - text),
                                        (size_t)(value_end - text), (size_t)(at - text) };
    }
    return last;
}

bool dotenv_assigns(const char *text, const char *name) {
    return find_last(text, name).end > 0;
}

static void replace(struct buf *text, size_t from, size_t to, const char *with) {
    auto_free char *rest = xstrdup(text->data + to);
    buf_truncate(text, from);
    buf_format(text, "%s%s", with, rest);
}

// Owners source this file in the scripts that run compose, as root.
static struct pattern steering_name = { "^((COMPOSE|DOCKER|BUILDKIT|BUILDX|LD|BASH|GIT|SSH|XDG)_.*|"
                                        "PATH|HOME|ENV|IFS|SHELL|CDPATH|TMPDIR|"
                                        "PS[0-4]|PROMPT_COMMAND|EDITOR|VISUAL|PAGER|PYTHON(PATH|"
                                        "HOME|STARTUP)|PERL5.*|NODE_(OPTIONS|PATH)|"
                                        "(HTTPS?|ALL)_PROXY)$",
                                        .any_case = true };

bool dotenv_set(struct buf *text, const char *name, const char *value) {
    struct assignment old = find_last(buf_text(text), name);
    bool is_plain = !*value || text_is_made_of(value, NEEDS_NO_QUOTES);
    // After `NAME= ` or `NAME: ` a shell would run the value.
    if (!old.end || text->data[old.value - 1] != '=' || strchr(BLANKS, text->data[old.value - 2]) ||
        pattern_is_in(&steering_name, name) ||
        !(is_plain || text_is_made_of(value, NEEDS_NO_QUOTES " !\"#$&()*;<>?[]^`{|}~")))
        return false;
    const char *quote = !is_plain || text->data[old.value] == '\'' ? "'"
                        : text->data[old.value] == '"'             ? "\""
                                                                   : "";
    auto_free char *written = xformat("%s%s%s", quote, value, quote);
    replace(text, old.value, old.value_end, written);
    return true;
}

bool dotenv_remove(struct buf *text, const char *name) {
    enum { MAX_REPEATS = 16 };
    struct assignment old;
    if (pattern_is_in(&steering_name, name))
        return false;
    for (int i = 0; i < MAX_REPEATS && (old = find_last(buf_text(text), name)).end; i++)
        replace(text, old.start, old.end, "");
    return true;
}
