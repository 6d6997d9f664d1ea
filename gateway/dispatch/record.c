#include "gateway/dispatch/record.h"

#include "base/timer.h"

static void add_argument(const struct audit *audit, json_object *details,
                         const struct argument *argument, json_object *arguments) {
    const char *text = json_get_text(arguments, argument->name);
    auto_free char *redacted = text && argument->redact ? argument->redact(text) : NULL;
    if (argument->type == ARGUMENT_SWITCH && json_get_bool(arguments, argument->name))
        json_set_bool(details, argument->name, true);
    else if (argument->type != ARGUMENT_SWITCH)
        audit_set_typed(audit, details, argument->name, redacted ? redacted : text,
                        argument->audited == AUDITED_AS_SUBJECT ? AUDIT_SUBJECT : AUDIT_NAME);
}

static int publish(struct audit *audit, const struct call_record *record, const struct call *call,
                   const char *outcome, double seconds, struct error *err) {
    if (!audit->subscribers.count)
        return 0;
    auto_json *details = json_new_object();
    for (const struct argument *const *argument = call->tool->arguments; *argument; argument++)
        if ((*argument)->audited)
            add_argument(audit, details, *argument,
                         (*argument)->audited == AUDITED_AS_SUBJECT ? record->given
                                                                    : call->arguments);
    json_set_text(details, "job_id", *call->job_id ? call->job_id : NULL);
    return audit_publish(audit,
                         &(struct audit_record){
                             .caller = call->caller,
                             .call = record->id,
                             .app = json_get_text(call->app ? call->app : record->given, "app"),
                             .tool = call->tool->name,
                             .details = details,
                             .outcome = outcome,
                             .exit_code = json_get(call->result, "exit_code"),
                             .seconds = seconds,
                         },
                         err);
}

int record_start(struct audit *audit, const struct call_record *record, const struct call *call,
                 struct error *err) {
    return publish(audit, record, call, "started", -1, err);
}

void record_end(struct audit *audit, const struct call_record *record, const struct call *call,
                const char *outcome) {
    struct error logged_already;
    publish(audit, record, call, outcome, timer_now() - call->began, &logged_already);
}
