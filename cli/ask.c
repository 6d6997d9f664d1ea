#include "cli/ask.h"

#include <stdio.h>
#include <unistd.h>

#include "base/text.h"

bool ask_person(const char *question) {
    char line[16] = "";
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO))
        return false;
    fflush(stdout);
    fprintf(stderr, "%s [y/N] ", question);
    auto_free char *answer = text_lower(text_tidy(fgets(line, sizeof line, stdin) ? line : ""));
    return text_is_one_of(answer, WORDS("y", "yes"));
}
