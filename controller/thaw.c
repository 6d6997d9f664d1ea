#include "controller/thaw.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timestamp.h"
#include "docker/containers.h"
#include "docker/inspect.h"
#include "reconcile/plan/identity.h"

enum { MAX_REQUESTS = 256 };
// After an event of more seconds than this, an app that is paused may be so by its owner.
enum { OLDEST = 60 };

struct thaw {
    struct node node;
    struct op *request;
    char *id;
};

static void thaw_free(struct thaw *thaw) {
    list_remove(&thaw->node);
    op_cancel(&thaw->request);
    free(thaw->id);
    free(thaw);
}

// It usually fails, since the gateway has done it.
static void on_answer(void *owner, const struct docker_reply *reply, const struct error *err) {
    struct thaw *thaw = owner;
    if (!err)
        log_warn("unpaused an app that a gateway had left paused", "id", thaw->id);
    thaw_free(thaw);
}

void thaw_note_event(struct docker *docker, struct list *requests,
                     const struct docker_event *event) {
    auto_strings ids = { 0 };
    if (text_is(event->action, "die") && text_starts(event->name, CHORE_PREFIX) &&
        docker_time(docker) - event->time < OLDEST * NANOSECONDS)
        strings_split(&ids, json_get_text_or(event->labels, LABEL_PAUSES, ""));
    for (size_t i = 0;
         i < ids.count && requests->count < MAX_REQUESTS && text_is_hex(ids.items[i], ID_LENGTH);
         i++) {
        struct thaw *thaw = xalloc(sizeof *thaw);
        thaw->id = xstrdup(ids.items[i]);
        list_append(requests, &thaw->node);
        docker_control(docker, &thaw->request, thaw->id, "unpause", on_answer, thaw);
    }
}

void thaw_cancel(struct list *requests) {
    list_each (struct thaw, thaw, requests)
        thaw_free(thaw);
}
