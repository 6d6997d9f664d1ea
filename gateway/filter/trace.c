#include "gateway/filter/trace.h"

#include <string.h>

#include "base/pattern.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "gateway/filter/level.h"

enum { LONGEST_ENTRY = 500, DEEPEST_INDENT = 200 };

static bool starts_with_one_of(const char *line, const char *const *starts) {
    while (*starts && !text_starts(line, *starts))
        starts++;
    return *starts;
}

// Padding, as some loggers put before their levels, makes no line a part of the one before.
static bool is_indented(const char *line) {
    size_t indent = strspn(line, " \t");
    return (*line == '\t' || indent >= 2) && indent <= DEEPEST_INDENT && !level_of(line + indent);
}

// As Java, PHP, Node.js and PostgreSQL write them.
static bool is_sequel(const char *line) {
    return starts_with_one_of(line, WORDS("Caused by", "Stack trace:", "stack backtrace:")) ||
           text_is_one_of(line, WORDS("}", "]")) ||
           (*line == '#' && strspn(line + 1, TEXT_DIGITS) &&
            line[1 + strspn(line + 1, TEXT_DIGITS)] == ' ') ||
           (strstr(line, ":  ") &&
            text_holds_one_of(line,
                              WORDS(" detail:  ", " hint:  ", " statement:  ", " context:  ")) &&
            !strstr(line, "LOG:  "));
}

static bool names_exception(const char *line) {
    static struct pattern name = { "^([[:alnum:]_$]+\\.)+[[:alnum:]_$]*(Exception|Error)(:|$)" };
    return (strstr(line, "Exception") || strstr(line, "Error")) && pattern_is_in(&name, line);
}

static bool is_of_go(const char *line) {
    return starts_with_one_of(line,
                              WORDS("goroutine ", "created by ", "[signal ", "exit status ")) ||
           (text_ends(line, ")") && strcspn(line, "(") < strcspn(line, " "));
}

static bool follows(struct trace *trace, const char *previous, const char *line) {
    typeof(trace->kind) kind = trace->kind;
    if (!*line)
        return kind != TRACE_NONE;
    if (is_indented(line) || is_sequel(line) || (kind == TRACE_GO && is_of_go(line))) {
        trace->kind = kind ? kind : TRACE_INDENTED;
        return true;
    }
    if (text_starts(line, "Traceback (most recent call last)")) {
        trace->kind = TRACE_PYTHON;
        return kind == TRACE_PYTHON_CHAIN || (!kind && level_is_error(previous));
    }
    if (kind &&
        starts_with_one_of(line, WORDS("During handling of the above", "The above exception"))) {
        trace->kind = TRACE_PYTHON_CHAIN;
        return true;
    }
    // Python names its exception last, and Java first.
    if (kind == TRACE_PYTHON || (!kind && names_exception(line) && level_is_error(previous))) {
        trace->kind = TRACE_INDENTED;
        return true;
    }
    trace->kind =
        starts_with_one_of(line, WORDS("panic: ", "fatal error: ")) ? TRACE_GO : TRACE_NONE;
    return false;
}

bool trace_goes_on(struct trace *trace, const char *previous, const char *line, int64_t time) {
    bool is_near = previous && time - trace->time < NANOSECONDS && trace->lines < LONGEST_ENTRY;
    trace->kind = is_near ? trace->kind : TRACE_NONE;
    bool goes_on = follows(trace, is_near ? previous : "", line) && is_near;
    trace->time = time;
    trace->lines = goes_on ? trace->lines + 1 : 1;
    return goes_on;
}
