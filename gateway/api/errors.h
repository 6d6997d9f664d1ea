// Errors as callers see them: a code, an HTTP status, and {"error":{"code","message"}}.
// One that has advice also has {"advice":{"id","cause"}}, so that a client can use its own words.
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "common/wire/problem.h"
#include "net/request.h"

struct code {
    enum error_kind kind;
    int status;
    const char *name, *meaning;
};
extern const struct code errors_table[]; // ends with a row that has no name

// Kinds that have no code of their own are `unavailable`.
const struct code *errors_code(const struct error *err);

json_object *errors_describe(const struct error *err); // gives a reference
void errors_respond(struct http_request *request, const struct error *err);

// Reads another gateway's answer that is not a success. The error's conflicts are lent from it.
void errors_read(json_object *body, int status, struct error *err);

// A runner's problem, as the error that callers see.

// Returns -1.
int problem_as_error(const struct problem *problem, struct error *err);

// A held call's result, for both of its ends.

// Whether the call still waits for approval, or is approved and still running.
bool approval_is_to_come(json_object *result);
