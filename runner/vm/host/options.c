#include "runner/vm/host/options.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **options, **variables;

void options_open(char **words) {
    options = words;
    variables = environ;
    clearenv(); // or a probe would look for our programs on the guest's PATH
}

char **options_variables(void) {
    return variables;
}

const char *options_text(const char *name, int index) {
    for (char **word = options; *word; word++)
        if (strncmp(*word, name, strlen(name)) == 0 && !index--)
            return *word + strlen(name);
    return NULL;
}

int64_t options_number(const char *name) {
    const char *text = options_text(name, 0);
    return text ? strtoll(text, NULL, 10) : 0;
}
