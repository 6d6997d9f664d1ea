#include "gateway/procedures/stages.h"

#include "base/timer.h"
#include "gateway/procedures/procedures.h"

static const double REPEAT_AFTER = 0.5;
enum { MAX_REPEATS_WHILE_AWAY = 1200 };

static json_object *items_of(const struct call *call) {
    const char *name = call->position.stage->each;
    return json_get(json_get(call->memory, name) ? call->memory : call->scratch, name);
}

json_object *stages_item(const struct call *call) {
    return json_at(items_of(call), call->position.item);
}

static void run(void *owner);

static void run_now(struct call *call) {
    run(call);
}

static void enter(struct call *call, const struct stage *stage) {
    call->position = (struct position){ call->position.sequence, stage };
    assert(stage->run);
    if (stage->step) {
        procedure_step(call, stage->step, stage->words, run_now);
        return;
    }
    if (stage->words && (stage->each || !stage->applies || stage->applies(call)))
        procedure_tell(call, stage->words);
    timer_start(&call->step, 0, run, call);
}

static void run(void *owner) {
    struct call *call = owner;
    const struct stage *stage = call->position.stage;
    size_t count = stage->each ? json_length(items_of(call)) : 1;
    while (call->position.item < count && stage->applies && !stage->applies(call))
        call->position.item++;
    if (call->position.item < count)
        stage->run(call);
    else
        enter(call, stage + 1);
}

void stages_start(struct call *call, const struct sequence *sequence) {
    op_cancel(&call->step);
    call->position.sequence = sequence;
    enter(call, sequence->stages);
}

bool stages_start_at(struct call *call, const struct sequence *sequence, const char *step) {
    for (const struct stage *stage = sequence->stages; stage->run; stage++) {
        if (!stage->step || !text_is(step, stage->step))
            continue;
        op_cancel(&call->step);
        call->position.sequence = sequence;
        enter(call, stage);
        return true;
    }
    return false;
}

void stages_next(struct call *call) {
    call->position.item++;
    call->position.repeats = 0;
    timer_start(&call->step, 0, run, call);
}

bool stages_repeat(struct call *call, int most) {
    if (call->position.repeats >= most)
        return false;
    call->position.repeats++;
    timer_start(&call->step, REPEAT_AFTER, run, call);
    return true;
}

void stages_fail(struct call *call, const struct error *err) {
    struct error kept = *err; // it may live in what the next stage replaces
    if (err->kind != ERR_DISCONNECTED || !json_get(call->memory, "step") ||
        !stages_repeat(call, MAX_REPEATS_WHILE_AWAY))
        call->position.sequence->fail(call, &kept);
}

void stages_refuse(struct call *call, enum error_kind kind, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *text = xvformat(format, values);
    va_end(values);
    struct error err;
    error_format(&err, kind, "%s", text);
    stages_fail(call, &err);
}

bool stages_failed(struct call *call, const struct error *err) {
    if (err)
        stages_fail(call, err);
    return err != NULL;
}

void stages_on_done(void *owner, const struct error *err) {
    if (!stages_failed(owner, err))
        stages_next(owner);
}

void stages_on_answer(void *owner, const struct docker_reply *reply, const struct error *err) {
    stages_on_done(owner, err);
}

static void on_looked(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct call *call = owner;
    if (!stages_failed(call, err && err->kind != ERR_NOT_FOUND ? err : NULL))
        call->position.then(call, reply->json);
}

void stages_look(struct call *call, docker_query *query, const char *name,
                 void (*then)(struct call *call, json_object *found)) {
    call->position.then = then;
    query(call->services.site->docker, &call->step, name, on_looked, call);
}
