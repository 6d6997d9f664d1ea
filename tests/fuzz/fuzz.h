// What every libFuzzer target defines, and how it states what must hold.
#pragma once

#include <assert.h>
#include <stdint.h>
#include <string.h>

#include "base/json.h"
#include "base/utf8.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size);

// Whatever came in, what goes out to a client is valid UTF-8.
static inline void fuzz_check_answer(json_object *answer) {
    const char *line = json_line(answer);
    assert(utf8_is_valid(line, strlen(line)) && !strchr(line, '\n'));
}
