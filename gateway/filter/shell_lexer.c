#include "gateway/filter/shell_lexer.h"

#include <string.h>

enum { MAX_DEPTH = 16, MAX_WORDS = 256 };

struct reader {
    const char *at;
    int (*visit)(void *owner, const struct shell_command *command);
    void *owner;
    int verdict, depth;
};

// One level of nesting: the script, a subshell or a substitution.
struct level {
    struct strings words, documents; // documents: the ends of those that begin on the next line
    struct buf word;
    bool in_word, in_pattern;
    enum { NEXT_WORD, NEXT_TARGET, NEXT_DOCUMENT } next;
};

static void read_level(struct reader *reader, char closer);

static void skip_past(struct reader *reader, const char *end) {
    const char *found = strstr(reader->at, end);
    reader->at = found ? found + strlen(end) : reader->at + strlen(reader->at);
}

// What an expansion gives is unknown, so it becomes a "$", which matches nothing.
static void read_expansion(struct reader *reader, struct level *level, char first) {
    if (first == '`') {
        read_level(reader, '`');
    } else if (text_starts(reader->at, "((")) {
        skip_past(reader, "))");
    } else if (*reader->at == '(') {
        reader->at++;
        read_level(reader, ')');
    } else if (*reader->at == '{') {
        skip_past(reader, "}");
    }
    buf_add_char(&level->word, '$');
}

static void read_escape(struct reader *reader, struct level *level) {
    if (*reader->at && *reader->at != '\n')
        buf_add_char(&level->word, *reader->at);
    reader->at += *reader->at != '\0';
}

static void read_quoted(struct reader *reader, struct level *level, char quote) {
    for (char c; (c = *reader->at) && (reader->at++, c != quote);) {
        if (quote == '"' && c == '\\')
            read_escape(reader, level);
        else if (quote == '"' && (c == '$' || c == '`'))
            read_expansion(reader, level, c);
        else
            buf_add_char(&level->word, c);
    }
}

static bool opens_case(const struct strings *words) {
    return words->count >= 3 && text_is(words->items[words->count - 3], "case") &&
           text_is(words->items[words->count - 1], "in");
}

static void end_word(struct level *level) {
    if (!level->in_word)
        return;
    if (level->next == NEXT_DOCUMENT && level->documents.count < MAX_WORDS)
        strings_add(&level->documents, buf_text(&level->word));
    else if (level->next == NEXT_WORD && level->words.count < MAX_WORDS)
        strings_add(&level->words, buf_text(&level->word));
    if (opens_case(&level->words)) {
        level->in_pattern = true;
        strings_free(&level->words);
    } else if (text_is(buf_text(&level->word), "esac")) {
        level->in_pattern = false;
    }
    level->next = NEXT_WORD;
    level->in_word = false;
    buf_truncate(&level->word, 0);
}

static void end_command(struct reader *reader, struct level *level, char ended_by,
                        bool is_definition) {
    end_word(level);
    if (level->words.count && !level->in_pattern && !reader->verdict)
        reader->verdict = reader->visit(
            reader->owner, &(struct shell_command){ &level->words, ended_by, is_definition });
    strings_free(&level->words);
}

static void skip_documents(struct reader *reader, struct level *level) {
    for (size_t i = 0; i < level->documents.count; i++) {
        for (bool ended = false; *reader->at && !ended;) {
            reader->at += strspn(reader->at, "\t");
            auto_free char *line = xstrndup(reader->at, strcspn(reader->at, "\r\n"));
            ended = text_is(line, level->documents.items[i]);
            skip_past(reader, "\n");
        }
    }
    strings_free(&level->documents);
}

static void read_redirection(struct reader *reader, struct level *level, char first) {
    // The 2 of 2>file is no argument.
    if (text_is_made_of(buf_text(&level->word), TEXT_DIGITS)) {
        buf_truncate(&level->word, 0);
        level->in_word = false;
    }
    end_word(level);
    size_t length = strspn(reader->at, "<>&|");
    bool is_document = first == '<' && length == 1 && *reader->at == '<';
    reader->at += length + (is_document && reader->at[1] == '-');
    level->next = *reader->at == '(' ? NEXT_WORD : is_document ? NEXT_DOCUMENT : NEXT_TARGET;
}

static void read_parenthesis(struct reader *reader, struct level *level) {
    const char *after_blanks = reader->at + strspn(reader->at, " \t");
    if (level->in_pattern)
        return;
    if (*after_blanks == ')') {
        reader->at = after_blanks + 1;
        end_command(reader, level, ';', true);
    } else if (*reader->at == '(') {
        skip_past(reader, "))");
    } else if (level->word.length && level->word.data[level->word.length - 1] == '=') {
        skip_past(reader, ")"); // an array
    } else {
        read_level(reader, ')');
    }
}

static void read_operator(struct reader *reader, struct level *level, char c) {
    bool is_doubled = c != '\n' && *reader->at == c;
    reader->at += is_doubled;
    end_command(reader, level, (char)(is_doubled || c == '\n' ? ';' : c), false);
    if (c == '\n')
        skip_documents(reader, level);
    else if (c == ';' && is_doubled)
        level->in_pattern = true;
}

static void read_character(struct reader *reader, struct level *level, char c) {
    if (strchr(" \t\r", c)) {
        end_word(level);
    } else if (c == '<' || c == '>' || (c == '&' && *reader->at == '>')) {
        read_redirection(reader, level, c);
    } else if (strchr(";&|\n", c)) {
        read_operator(reader, level, c);
    } else if (c == '(') {
        read_parenthesis(reader, level);
    } else if (c == ')') {
        end_command(reader, level, ';', false);
        level->in_pattern = false;
    } else if (c == '#' && !level->in_word) {
        reader->at += strcspn(reader->at, "\n");
    } else {
        level->in_word |= c != '\\' || *reader->at != '\n';
        if (c == '\\')
            read_escape(reader, level);
        else if (c == '\'' || c == '"')
            read_quoted(reader, level, c);
        else if (c == '$' || c == '`')
            read_expansion(reader, level, c);
        else
            buf_add_char(&level->word, c);
    }
}

static void read_level(struct reader *reader, char closer) {
    if (reader->depth == MAX_DEPTH)
        return;
    reader->depth++;
    struct level level = { 0 };
    for (char c; !reader->verdict && (c = *reader->at);) {
        reader->at++;
        if (c == closer && (end_word(&level), !level.in_pattern))
            break;
        read_character(reader, &level, c);
    }
    end_command(reader, &level, 0, false);
    strings_free(&level.documents);
    buf_free(&level.word);
    reader->depth--;
}

int shell_each_command(const char *script,
                       int (*visit)(void *owner, const struct shell_command *command),
                       void *owner) {
    struct reader reader = { .at = script, .visit = visit, .owner = owner };
    read_level(&reader, '\0');
    return reader.verdict;
}
