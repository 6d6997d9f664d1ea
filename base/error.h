// Errors as values. Callers branch on the kind, never on the text. The text holds no secret.
#pragma once

#include "base/alloc.h"

enum error_kind {
    ERR_NONE,
    ERR_INVALID,
    ERR_AMBIGUOUS_APP,
    ERR_UNAUTHORIZED,
    ERR_FORBIDDEN,
    ERR_APP_NOT_FOUND,
    ERR_NOT_FOUND,
    ERR_APP_NOT_RUNNING,
    ERR_SANDBOX_RESTARTED,
    ERR_TOO_LARGE,
    ERR_BLOCKED,
    ERR_TOO_MANY,
    ERR_UNAVAILABLE,
    ERR_CONFLICT, // the Engine's
    ERR_CHANGED_SINCE,
    ERR_NOT_UNDOABLE,
    ERR_DENIED,
    ERR_DISCONNECTED, // the connection failed, so the other side may or may not have acted
};

// A remedy that is worded differently for a model, which has tools, and for a person, who has
// commands. gateway/api/advice.c has the words. Any other remedy is simply part of the text.
enum advice {
    ADVICE_NONE,
    ADVICE_LIST_APPS,
    ADVICE_NAME_ONE_APP,
    ADVICE_USE_RESCUE,
    ADVICE_END_JOBS,
    ADVICE_FREE_PROCESSES,
    ADVICE_READ_INSTEAD,
    ADVICE_TRUST_CERTIFICATE,
    ADVICE_USE_DEBUGGER,
    ADVICE_GO_WITHOUT_UNDO,
    ADVICE_COPY_INTO_APP,
    ADVICE_SETTLE_CONFLICT,
};

struct error {
    enum error_kind kind;
    char text[1024];
    enum advice advice;
    struct json_object *conflicts; // lent: each { path, reason } that is in an undo's way; or NULL
};

// error_format clears all but the kind and the text, and error_prefix keeps the advice.
void error_format(struct error *err, enum error_kind kind, const char *format, ...) PRINTF(3, 4);
void error_vformat(struct error *err, enum error_kind kind, const char *format, va_list values)
    PRINTF(3, 0);
void error_prefix(struct error *err, const char *format, ...) PRINTF(2, 3);

// Both evaluate to -1, for `return error_set(...)`. error_wrap puts "what was being done: " first.
#define error_set(...) (error_format(__VA_ARGS__), -1)
#define error_wrap(...) (error_prefix(__VA_ARGS__), -1)
