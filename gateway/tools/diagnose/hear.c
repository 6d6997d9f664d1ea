// The third round: an app's history and logs, and the files and certificates that its errors name.
#include "base/path.h"
#include "base/timer.h"
#include "gateway/tools/diagnose/checks/errors.h"
#include "gateway/tools/diagnose/checks/standing.h"
#include "gateway/tools/diagnose/ports.h"
#include "gateway/tools/diagnose/request.h"
#include "gateway/tools/diagnose/subject.h"
#include "gateway/tools/history/recall.h"
#include "gateway/tools/observe.h"
#include "gateway/tools/table.h"
#include "reconcile/plan/labels.h"

enum { LOG_LINES = 500, LOG_BYTES = 128 * 1024, EVENTS = 50 };
enum { MAX_LOG_FILES = 4, FILE_BYTES = 8192, MAX_FOLDERS_UP = 4, HANDSHAKE_SECONDS = 2 };

struct hearing {
    bool has_waited;
    size_t next_file, files_read;
    char *denied_path;
    int folders_up;
};

static void hearing_clear(void *state) {
    free(((struct hearing *)state)->denied_path);
}

// Lends the newest line with a clue, whether or not it will turn out to count.
static const char *newest_error(const struct observations *seen, enum clue clue) {
    for (size_t i = json_length(seen->log.groups); i-- > 0;) {
        json_object *group = json_at(seen->log.groups, i);
        if (json_get_bool(group, "is_error") && clue_is_in(clue, json_get_text(group, "text")))
            return json_get_text(group, "text");
    }
    return NULL;
}

static void on_handshake(void *owner, const struct error *unused) {
    call_succeed(owner);
}

static bool is_known_as(const struct observations *seen, json_object *other, const char *host) {
    json_each_member (member, container_networks(other))
        if (json_get(container_networks(seen->app), json_member_key(member)) &&
            text_is_one_of(host,
                           WORDS(container_name(other), compose_label(other, "service"),
                                 json_get_text_or(json_member_value(member), "IPAddress", ""))))
            return true;
    return false;
}

// Only an app that the key reaches is dialled, and only where a request to it could be sent. `name`
// is what it is known as here. The caller frees the URL.
static char *url_at_neighbour(const struct observations *seen, const char *name, const char *host,
                              int port) {
    json_each (other, name && port_kind_of(port, NULL) != PORT_OTHER ? seen->neighbours : NULL)
        if (is_known_as(seen, other, name))
            return labels_refuse_requests(container_labels(other))
                       ? NULL
                       : xformat("https://%s:%d/", host, port);
    return NULL;
}

static char *find_secure_peer(const struct observations *seen, const char *line) {
    int port;
    auto_free char *host = clue_peer(line, &port);
    char *url = url_at_neighbour(seen, host, host, port);
    json_each (dependency, seen->dependencies)
        if (!url && text_is(json_get_text(dependency, "scheme"), "https"))
            url = url_at_neighbour(seen, json_get_text(dependency, "neighbour"),
                                   json_get_text(dependency, "host"),
                                   (int)json_get_int(dependency, "port"));
    return url;
}

static void look_at_certificate(struct call *call) {
    struct subject *subject = subject_of(call);
    const char *line = newest_error(&subject->seen, CLUE_CERTIFICATE);
    auto_free char *url =
        line && subject->seen.listeners && !subject->is_passive && !subject->refuses_requests
            ? find_secure_peer(&subject->seen, line)
            : NULL;
    subject->seen.handshakes = json_new_array();
    if (url)
        request_start(call, &call->step, json_push_object(subject->seen.handshakes), url,
                      HANDSHAKE_SECONDS, on_handshake);
    else
        call_succeed(call);
}

// It reads as the key may, and so never what is withheld.
static void read_file(struct call *call, const char *path, int64_t offset, int64_t most,
                      inner_done *done) {
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "path", path);
    json_set_text(arguments, "from", "app");
    json_set_int(arguments, "offset", offset);
    json_set_int(arguments, "max_bytes", most);
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_read_file, call->app, arguments, done, call });
}

// A file that could not be created is explained by its folder.
static void on_denied_file(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    struct hearing *hearing = call->state;
    if (err && err->kind == ERR_NOT_FOUND && hearing->folders_up++ < MAX_FOLDERS_UP) {
        xreplace(&hearing->denied_path, path_clean(hearing->denied_path, ".."));
        read_file(call, hearing->denied_path, 0, 1, on_denied_file);
        return;
    }
    json_object *denied = subject_of(call)->seen.denied = result ? json_new_object() : NULL;
    for (const char *const *name = WORDS("path", "owner", "mode"); denied && *name; name++)
        json_set_shared(denied, *name, json_get(result, *name));
    look_at_certificate(call);
}

static void look_at_denied_file(struct call *call) {
    struct hearing *hearing = call->state;
    const char *line = newest_error(&subject_of(call)->seen, CLUE_DENIED);
    hearing->denied_path = line && subject_of(call)->is_deep ? clue_path(line) : NULL;
    if (hearing->denied_path)
        read_file(call, hearing->denied_path, 0, 1, on_denied_file);
    else
        look_at_certificate(call);
}

// Lends a request to the app's project that got an error, or no answer.
static json_object *find_doubtful_request(const struct observations *seen) {
    each_of_project (other, seen)
        json_each (request, other->requests)
            if (request_has_failed(other, request) || json_get_int(request, "http_status") == 403)
                return request;
    return NULL;
}

static void read_next_log_file(struct call *call);

static void on_log_file(void *owner, json_object *result, const struct error *unused) {
    struct observations *seen = &subject_of(owner)->seen;
    if (text_is(json_get_text(result, "encoding"), "utf-8"))
        log_summary_add_file(&seen->log, json_get_text(result, "path"),
                             json_get_text_or(result, "content", ""),
                             json_get_int(find_doubtful_request(seen), "ended"));
    read_next_log_file(owner);
}

static void read_next_log_file(struct call *call) {
    struct hearing *hearing = call->state;
    const struct observations *seen = &subject_of(call)->seen;
    json_object *files = find_doubtful_request(seen) ? json_get(seen->usage, "open_files") : NULL,
                *file;
    while ((file = json_at(files, hearing->next_file++)) && json_get_bool(file, "is_deleted"))
        continue;
    if (file && hearing->files_read++ < MAX_LOG_FILES)
        read_file(call, json_get_text(file, "path"), json_get_int(file, "size"), FILE_BYTES,
                  on_log_file);
    else
        look_at_denied_file(call);
}

static void read_logs(void *owner);

static void on_logs(void *owner, json_object *result, const struct error *err) {
    struct call *call = owner;
    struct hearing *hearing = call->state;
    struct subject *subject = subject_of(call);
    log_summary_read(&subject->seen.log, json_get_text_or(result, "logs", ""),
                     json_get_bool(result, "truncated") ||
                         json_get_int(result, "lines") == LOG_LINES);
    subject_note_gap(subject, "its log", err);
    subject->seen.now = docker_latest_time(call->services.site->docker);
    double wait = hearing->has_waited || find_doubtful_request(&subject->seen)
                      ? 0
                      : errors_need_wait(&subject->seen);
    hearing->has_waited = true;
    if (wait > 0)
        timer_start(&call->step, wait, read_logs, call);
    else
        read_next_log_file(call);
}

static void read_logs(void *owner) {
    struct call *call = owner;
    const struct observations *seen = &subject_of(call)->seen;
    int64_t start = MIN(observations_log_start(seen), seen->since ? seen->since : INT64_MAX);
    auto_json *arguments = json_new_object();
    json_set_int(arguments, "tail", LOG_LINES);
    json_set_int(arguments, "max_bytes", LOG_BYTES);
    json_set_bool(arguments, "timestamps", true);
    json_set_text(arguments, "since", timestamp_format(MAX(start, 0), true).text);
    inner_start(call, &call->step,
                &(struct inner_request){ &tool_read_logs, call->app, arguments, on_logs, call });
}

static void on_recalled(void *owner, json_object *result, const struct error *err) {
    struct subject *subject = subject_of(owner);
    subject->seen.events = json_object_get(json_get(result, "events"));
    subject_note_gap(subject, "its history", err);
    read_logs(owner);
}

// It may have crashed since the first round, perhaps on our request. What was seen of that run is
// then of no use.
static void on_app(struct call *call, json_object *app) {
    struct observations *seen = &subject_of(call)->seen;
    if (container_state(app) != STATE_RUNNING ||
        container_time(app, "StartedAt") != container_time(seen->app, "StartedAt"))
        json_drop(&seen->listeners);
    json_object_put(seen->app);
    seen->app = json_object_get(app);
    seen->now = docker_latest_time(call->services.site->docker);
    recall_start(call, &call->step,
                 &(struct recall_request){ call->app->lineage, call->app->name, app, 0, EVENTS,
                                           on_recalled, call });
}

static void hear_run(struct call *call) {
    call_new_state(call, sizeof(struct hearing), hearing_clear);
    inspect_start(call, on_app);
}

const struct tool tool_hear = { .name = "hear", .scope = SCOPE_READ, .run = hear_run };
