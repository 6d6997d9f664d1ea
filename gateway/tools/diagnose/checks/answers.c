// What an app says: in its log, and in answer to a request.
#include <inttypes.h>

#include "gateway/tools/diagnose/checks/checks.h"
#include "gateway/tools/diagnose/checks/standing.h"

enum { ERRORS_SHOWN = 3, ADDED_SHOWN = 3, BODY_SHOWN = 200, LONGEST_LINES = 2000 };

static void quote(struct buf *evidence, json_object *group) {
    const char *file = json_get_text(group, "file");
    buf_format(evidence, "%.200s%s%.*s", file ? file : "", file ? ": " : "", QUOTED,
               json_get_text(group, "text"));
}

// A status says less than the error that led to it, so those lines come last.
static struct finding *add_errors(const struct observations *seen, struct list *findings,
                                  json_object *groups) {
    struct finding *finding = findings_add(findings, seen, FINDING_LOG_ERRORS, "%s", "");
    size_t shown = 0,
           count = json_length(groups) + (groups == seen->errors ? seen->more_errors : 0);
    for (int statuses = 0; statuses < 2; statuses++)
        json_each (group, groups) {
            if ((log_status_of(json_get_text(group, "text")) > 0) != statuses ||
                shown == ERRORS_SHOWN)
                continue;
            buf_format(&finding->evidence, "%s%s%" PRId64 "x, last %s ago: ", shown++ ? "\n" : "",
                       seen->log.is_cut ? "at least " : "", json_get_int(group, "count"),
                       observations_age(seen, json_get_int(group, "time")).text);
            quote(&finding->evidence, group);
        }
    if (count > shown)
        buf_format(&finding->evidence, "\nand %zu other kinds", count - shown);
    return finding;
}

// A proxy in front of an app may be the one that logs the app's errors, as with FastCGI.
static void add_errors_of_others(const struct observations *seen, struct finding *finding) {
    json_each (group, seen->errors)
        if (!log_status_of(json_get_text(group, "text")))
            return;
    each_of_project (other, seen)
        json_each (group, other->errors)
            if (!log_status_of(json_get_text(group, "text"))) {
                buf_format(&finding->evidence,
                           "\nWith that, %s logged: ", container_name(other->app));
                quote(&finding->evidence, group);
                return;
            }
}

static bool is_among(json_object *groups, json_object *group) {
    json_each (other, groups)
        if (other == group)
            return true;
    return false;
}

void check_logs(const struct observations *seen, struct list *findings) {
    auto_json *ended = json_new_array();
    for (size_t i = json_length(seen->log.groups); seen->since && i-- > 0;) {
        json_object *group = json_at(seen->log.groups, i);
        if (json_get_bool(group, "is_error") && json_get_int(group, "time") >= seen->since &&
            !is_among(seen->errors, group))
            json_push(ended, json_object_get(group));
    }
    json_object *open = json_at(seen->open_errors, 0);
    if (json_length(seen->errors))
        add_errors_of_others(seen, add_errors(seen, findings, seen->errors));
    else if (open && !seen->since)
        findings_add(findings, seen, FINDING_LOG_ERRORS, "%s ago: %.160s",
                     observations_age(seen, json_get_int(open, "time")).text,
                     json_get_text(open, "text"))
            ->is_remark = true;
    if (json_length(ended))
        add_errors(seen, findings, ended)->has_ended = true;
}

// Errors first, and then whatever else is no line of an access log. An app may explain itself in
// a warning.
static void add_lines_of(const struct observations *seen, json_object *request,
                         struct buf *evidence) {
    size_t shown = 0;
    for (int errors = 1; errors >= 0; errors--)
        for (size_t i = json_length(seen->log.groups);
             i-- > 0 && shown < (errors ? ADDED_SHOWN : 1);) {
            json_object *group = json_at(seen->log.groups, i);
            if (!request_covers(request, json_get_int(group, "time")) ||
                json_get_bool(group, "is_error") != errors ||
                log_status_of(json_get_text(group, "text")))
                continue;
            buf_format(evidence, "\n%s | ", container_name(seen->app));
            quote(evidence, group);
            shown++;
        }
}

static void add_failed_request(const struct observations *seen, struct list *findings,
                               json_object *request) {
    struct finding *finding =
        findings_add(findings, seen, FINDING_REQUEST_FAILED, "%s%.300s gave ",
                     json_get_bool(request, "is_check") ? "Its sandbox.check, " : "GET ",
                     json_get_text(request, "target"));
    auto_free char *body = text_make_printable(text_tidy(json_get_text_or(request, "body", "")));
    if (json_get_bool(request, "redirects_to_itself"))
        buf_add_text(&finding->evidence,
                     "a redirect to itself, which a browser follows without end.");
    else if (json_get(request, "http_status"))
        buf_format(&finding->evidence, "status %" PRId64 "%s%.*s.",
                   json_get_int(request, "http_status"), *body && *body != '<' ? ": " : "",
                   *body == '<' ? 0 : BODY_SHOWN, body);
    else
        buf_format(&finding->evidence, "no answer: %.200s.",
                   json_get_text_or(request, "error", ""));
    auto_buf lines = { 0 };
    each_of_project (other, seen)
        if (lines.length < LONGEST_LINES)
            add_lines_of(other, request, &lines);
    if (lines.length)
        buf_format(&finding->evidence, " The logs got these lines meanwhile:%s", lines.data);
}

void check_requests(const struct observations *seen, struct list *findings) {
    json_each (request, seen->requests)
        if (json_get_bool(request, "has_failed"))
            add_failed_request(seen, findings, request);
}
