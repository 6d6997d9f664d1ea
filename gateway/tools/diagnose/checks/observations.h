// What is known of one app, and of the others that were examined with it. Pure.
#pragma once

#include "base/list.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "docker/inspect.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/diagnose/checks/log_summary.h"

// An app is well if it has shown that: by its health check, or by answering a request.
enum standing { STANDING_UNKNOWN, STANDING_WELL, STANDING_FAILING };

// The JSON is NULL where it could not be observed. Times are on the Engine's clock.
struct observations {
    struct node node; // among all that were examined
    json_object *app; // inspected
    int64_t now;
    int64_t asked_until;  // when the last request of the diagnosis ended
    int64_t since;        // the start of the ended trouble that is wanted; or 0
    int64_t commanded_at; // when a key's last command there ended; or 0
    struct masker masker;
    struct log_summary log;
    json_object *events;              // as sandbox_history has them
    json_object *usage;               // gateway/tools/app/usage.h
    json_object *listeners;           // gateway/sandbox/report.h
    json_object *dependencies;        // dependencies.h
    json_object *neighbours, *in_use; // gateway/tools/observe.h
    // Results of sandbox_check_connectivity, with `target`, `began`, `ended`, `is_check` and
    // `expects_http`. The second are to neighbours, and only for their certificates.
    json_object *requests, *handshakes;
    json_object *denied; // { path, owner, mode } of a file that it was denied, or of its folder
    bool may_write, may_rescue, may_control, may_configure; // what the key can do to it

    // Worked out from those, by standing.h and errors.h.
    enum standing standing;
    int64_t suspect_at; // of its last revision or change
    // When it, and when any app of its project, was last remedied or said that it was ready.
    int64_t own_mended_at, mended_at;
    int64_t failed_at;   // of the last failure in its access log that nothing has made good, or 0
    bool is_trusted;     // it is well; or its project has an app that is, and none that fails
    size_t more_errors;  // than the few that are kept
    json_object *errors; // the groups of its log that are trouble now, newest first
    json_object *open_errors; // also those that nothing is known to have ended
};

// Loops over the apps that were examined together, or over those of them in one's project.
#define each_examined(other, seen) list_each (struct observations, other, (seen)->node.list)
#define each_of_project(other, seen) \
    each_examined (other, seen)      \
        if ((other) == (seen) || observations_share_project(seen, other))

bool observations_share_project(const struct observations *seen, const struct observations *other);
// Lends a compose label of a listed or inspected container, or "".
const char *compose_label(json_object *container, const char *name);
// Lends those of a container that was examined too, or NULL.
const struct observations *observations_of(const struct observations *seen, const char *name);

// Lends the newest event of one of these kinds, or NULL. Its time is then 0.
json_object *observations_last(const struct observations *seen, const char *const *kinds);
int64_t event_time(json_object *event);
// Whether it is a revision or a change that could have broken something.
bool event_is_suspect(json_object *event);

// When somebody last did what may have been a fix: started, changed or signalled the app.
int64_t observations_remedied_at(const struct observations *seen);
// When it last started, was signalled, said that it was ready, or replaced its workers.
int64_t observations_reloaded_at(const struct observations *seen);
// The later of those two.
int64_t observations_renewed_at(const struct observations *seen);
// When it was last sent a signal to reload, or 0.
int64_t observations_signalled_at(const struct observations *seen);
// From when on its log has to do with its present state.
int64_t observations_log_start(const struct observations *seen);

// How long before `now` a time is, to the second.
struct units_text observations_age(const struct observations *seen, int64_t time);

// Frees all but `neighbours` and `in_use`.
void observations_free(struct observations *seen);
