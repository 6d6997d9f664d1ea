#include "gateway/procedures/stages.h"

#include "base/timer.h"
#include "gateway/procedures/procedures.h"

static const double REPEAT_AFTER = 0.5;
enum { MAX_REPEATS_WHILE_AWAY = 1200 };

static json_object *items_of(const struct call *call) {
    const char *name = call->position.stage->each ? call->position.stage->each : "";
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
    if (!stage->run && !stage->part) {
        assert(call->depth);
        call->position = call->outer_positions[--call->depth];
        stages_next(call);
        return;
    }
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
    if (call->position.item >= count) {
        enter(call, stage + 1);
    } else if (stage->part) {
        assert(call->depth < COUNT(call->outer_positions));
        call->outer_positions[call->depth++] = call->position;
        call->position.sequence = stage->part;
        enter(call, stage->part->stages);
    } else {
        stage->run(call);
    }
}

static void jump(struct call *call, const struct sequence *sequence, const struct stage *stage) {
    op_cancel(&call->step);
    call->depth = 0;
    call->position.sequence = sequence;
    enter(call, stage);
}

void stages_start(struct call *call, const struct sequence *sequence) {
    jump(call, sequence, sequence->stages);
}

bool stages_start_at(struct call *call, const struct sequence *sequence, const char *step) {
    for (const struct stage *stage = sequence->stages; stage->run || stage->part; stage++) {
        if (!stage->step || !text_is(step, stage->step))
            continue;
        jump(call, sequence, stage);
        return true;
    }
    return false;
}

bool stages_resume(struct call *call, const struct sequence *const *all) {
    for (; *all; all++)
        if (stages_start_at(call, *all, json_get_text(call->memory, "step")))
            return true;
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

void stages_repeat_part(struct call *call) {
    const struct sequence *part = call->position.sequence;
    call->position = (struct position){ part, part->stages };
    timer_start(&call->step, REPEAT_AFTER, run, call);
}

void stages_fail(struct call *call, const struct error *err) {
    struct error kept = *err; // it may live in what the next stage replaces
    if (err->kind == ERR_DISCONNECTED && json_get(call->memory, "step") &&
        stages_repeat(call, MAX_REPEATS_WHILE_AWAY))
        return;
    const struct sequence *sequence = call->position.sequence;
    for (size_t depth = call->depth; !sequence->fail;)
        sequence = call->outer_positions[--depth].sequence;
    sequence->fail(call, &kept);
}

void stages_refuse(struct call *call, enum error_kind kind, const char *format, ...) {
    struct error err;
    va_list values;
    va_start(values, format);
    error_vformat(&err, kind, format, values);
    va_end(values);
    stages_fail(call, &err);
}

bool stages_failed(struct call *call, const struct error *err) {
    if (err)
        stages_fail(call, err);
    return err != NULL;
}

void stages_abandon(struct call *call, const struct error *err, const struct sequence *undoing) {
    if (!json_get(call->memory, "step")) {
        call_fail(call, err);
        return;
    }
    json_set_text(call->memory, "failure", err->text);
    json_set_int(call->memory, "failure_kind", err->kind);
    stages_start(call, undoing);
}

void stages_carry_on(struct call *call, const struct error *err) {
    enum { MAX_REPEATS = 10 };
    if (err->kind != ERR_FORBIDDEN && stages_repeat(call, MAX_REPEATS))
        return;
    call_note(call, "A step failed for %s, so check it: %s.",
              json_get_text_or(stages_item(call), "name", "the app"), err->text);
    stages_next(call);
}

void stages_on_stored(void *owner, json_object *rows, const struct error *err) {
    stages_on_done(owner, err);
}

void stages_on_done(void *owner, const struct error *err) {
    if (!stages_failed(owner, err))
        stages_next(owner);
}

void stages_on_answer(void *owner, const struct docker_reply *reply, const struct error *err) {
    stages_on_done(owner, err);
}

void stages_on_updated(void *owner, const struct docker_reply *reply, const struct error *err) {
    enum { MAX_REPEATS = 10 };
    if (!err || err->kind == ERR_NOT_FOUND)
        stages_next(owner);
    else if (err->kind == ERR_FORBIDDEN || !stages_repeat(owner, MAX_REPEATS))
        stages_fail(owner, err);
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
