// A notice as each chat service wants it. Pure.
//
// A notice is { kind, text } and any further members for programs. Its text has lines, in which
// all that is not our own words stands between backticks. No service reads markup there.
#pragma once

#include "base/buf.h"
#include "base/json.h"
#include "net/url.h"

enum format {
    FORMAT_GUESS,
    FORMAT_JSON,
    FORMAT_SLACK,
    FORMAT_DISCORD,
    FORMAT_TEAMS,
    FORMAT_GOOGLE_CHAT,
    FORMAT_TELEGRAM,
    FORMAT_MATTERMOST,
    FORMAT_NTFY,
    FORMAT_GOTIFY
};
extern const char *const format_names[]; // ends with NULL

// Adds the start of someone else's text to a notice's, masked and between backticks.
void format_add_quote(struct buf *text, const char *typed);

enum format format_guess(const struct url *url);
// Gives the path and query to post to, which the caller frees; or NULL if the URL cannot work.
char *format_target(enum format format, const struct url *url, struct error *err);
const char *const *format_headers(enum format format);      // lends them
char *format_body(enum format format, json_object *notice); // the caller frees it
