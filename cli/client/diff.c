#include "cli/client/diff.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

static const char *colour_of(const char *line) {
    if (text_starts(line, "--- ") || text_starts(line, "+++ "))
        return "\033[1m";
    return *line == '-' ? "\033[31m" : *line == '+' ? "\033[32m" : *line == '@' ? "\033[36m" : "";
}

// Tabs are kept, and all else that could drive a terminal is not.
static void print_diff_line(char *line, bool is_coloured) {
    fputs(is_coloured ? colour_of(line) : "", stdout);
    for (char *part; (part = strsep(&line, "\t"));)
        printf("%s%s", text_make_printable(part), line ? "\t" : "");
    puts(is_coloured ? "\033[m" : "");
}

void diff_print(const char *diff) {
    auto_free char *copy = xstrdup(diff);
    for (char *rest = copy, *line; (line = strsep(&rest, "\n")) && *line;)
        print_diff_line(line, isatty(STDOUT_FILENO) && !getenv("NO_COLOR"));
}
