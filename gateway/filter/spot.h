// Spots the secrets in running text, by the forms that URLs, tokens, flags and settings take. Pure.
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct spotter {
    const char *text;
    bool is_prose; // where "token: expired" is no secret
    // The programs that it names, whose short flags take a password.
    bool names_mysql, names_redis, names_curl, names_sshpass, names_sqlcmd;
};

// A part of the text, as distances from where it was looked for.
struct span {
    size_t start, end;
};

struct spotter spotter_for(const char *text, bool is_prose);

// Looks at the word or sign at `at`. Returns true with the secret that it begins, or false with
// `span->end` where the next look is due.
bool spot_secret(const struct spotter *spotter, const char *at, struct span *span);
