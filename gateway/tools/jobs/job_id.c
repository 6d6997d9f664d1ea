#include "gateway/tools/jobs/job_id.h"

#include <string.h>

enum { RUN_PART = 4, RANDOM_PART = 12, CHECK_PART = 4 };
_Static_assert(RUN_PART + RANDOM_PART + CHECK_PART == JOB_ID_LENGTH, "the parts make an ID");

static struct digest check_of(const char *job_id, const char *app_id, enum role role) {
    auto_free char *text = xformat("%s %d %.*s", app_id, role, RUN_PART + RANDOM_PART, job_id);
    return crypto_sha256(text, strlen(text));
}

bool job_id_find_role(const char *job_id, const char *app_id, enum role *role) {
    for (*role = 0; text_is_hex(job_id, JOB_ID_LENGTH) && *role < ROLE_COUNT; ++*role)
        if (!roles[*role].only_visits && !roles[*role].only_scouts &&
            text_starts(check_of(job_id, app_id, *role).hex, job_id + RUN_PART + RANDOM_PART))
            return true;
    return false;
}

void job_id_claim(struct call *call, struct wire_out *fields) {
    char *id = call->job_id;
    enum role found;
    memcpy(id, call->session->run, RUN_PART);
    // The check is short, so now and then it would also fit another role.
    do {
        crypto_random_hex(id + RUN_PART, RANDOM_PART + 1);
        memcpy(id + RUN_PART + RANDOM_PART, check_of(id, call->app_id, call->session->role).hex,
               CHECK_PART);
    } while (!job_id_find_role(id, call->app_id, &found) || found != call->session->role);
    call->owns_job = true;
    roster_note_job(call->services.roster, call->session, call->caller->key);
    wire_put_text(fields, TAG_OWNER, call->caller->key->name);
}

void job_id_explain_missing(const struct call *call, const char *job_id, struct error *err) {
    enum role role;
    bool was_ours = job_id_find_role(job_id, call->app_id, &role);
    if (was_ours && strncmp(job_id, call->session->run, RUN_PART) != 0)
        error_format(err, ERR_SANDBOX_RESTARTED,
                     "job %s is no longer kept, and its sandbox has stopped since it began. It is "
                     "not run again, so check what it had done before you repeat it",
                     job_id);
    else if (was_ours)
        error_format(err, ERR_NOT_FOUND, "job %s has ended, and is no longer kept", job_id);
    else
        error_format(err, ERR_NOT_FOUND,
                     "this sandbox has no job '%.40s'. Check `app`; action \"list\" "
                     "shows the jobs",
                     job_id);
}
