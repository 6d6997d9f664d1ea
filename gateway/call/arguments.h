// The arguments of tools: how they are declared, and how what a caller gave is checked.
#pragma once

#include "base/json.h"
#include "gateway/api/keyfile.h"

enum argument_type {
    ARGUMENT_TEXT,
    ARGUMENT_BYTES, // text that may hold NUL
    ARGUMENT_INTEGER,
    ARGUMENT_NUMBER,
    ARGUMENT_SWITCH,
    ARGUMENT_LIST, // of text; an object stands for one of NAME=value
};

struct argument {
    const char *name;
    enum argument_type type;
    const char *help;
    double least, most;         // of a number; `most` is also the longest text, 4096 bytes if 0
    const char *const *choices; // ends with NULL
    bool required;
    bool keeps_empty; // to leave it out would widen access, so an empty one is not taken for that
    bool may_be_structured;  // text, for which a list or an object may stand as JSON
    bool is_octal;           // text that a number cannot stand for: is 644 octal, or is 420?
    enum scope scope;        // a key with less is not shown it
    bool takes_default_wait; // left out, it is as long as the caller's protocol can wait
    enum { AUDITED_NOT, AUDITED_AS_NAME, AUDITED_AS_SUBJECT } audited;
    char *(*redact)(const char *text); // optional: gives an owned copy that the audit may keep
    bool is_about_approval;            // only a key that needs approval is shown it
    // Of `wait_seconds`. A caller gives little so as not to wait for a person, and still wants the
    // result.
    double least_once_approved;
};

// The largest whole number that JavaScript can tell from the next.
#define ARGUMENT_LARGEST (0x1p53 - 1)

// A list of them ends with NULL.
#define ARGUMENTS(...) ((const struct argument *const[]){ __VA_ARGS__, NULL })
#define ARGUMENT(...) (&(const struct argument){ __VA_ARGS__ })

// Those that several tools share.
extern const struct argument argument_app, argument_apps, argument_project, argument_rescue,
    argument_in, argument_reason, argument_raw, argument_approval_wait, argument_irreversible;
extern const char *const encoding_names[], *const from_names[];

// Gives a command as it is recorded and listed. The caller frees it.
char *arguments_show_command(const char *command);

// Gives the declared arguments, checked, with choices in their one spelling. Others are left out,
// since some clients add their own, and `ignored` gets a warning that names them.
json_object *arguments_read(const struct argument *const *declared, json_object *given,
                            struct buf *ignored, struct error *err);

// Refuses checked arguments that name two different places to work in.
int arguments_check_place(json_object *arguments, struct error *err);
bool arguments_ask_for_bytes(json_object *arguments); // `encoding` is base64
// Adds the bytes of a checked argument, decoded as the argument named `encoding` says.
int arguments_read_bytes(json_object *arguments, const char *name, const char *encoding,
                         struct buf *out, struct error *err);
