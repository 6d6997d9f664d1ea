#include "gateway/filter/script.h"

#include <string.h>

#include "base/path.h"
#include "gateway/filter/shell_lexer.h"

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

void script_keep_code(const char *script, struct spans *spans) {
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
