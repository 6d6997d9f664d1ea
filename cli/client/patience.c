#include "cli/client/patience.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/timer.h"
#include "gateway/api/routes.h"

static const double ASK_EVERY = 3;
enum { MAX_STATUS = 1 << 20 };

struct patience {
    struct op op;
    struct op *step;
    const struct client *client;
    json_object *arguments;
};

static void patience_free(struct op *op) {
    struct patience *patience = CONTAINER_OF(op, struct patience, op);
    op_cancel(&patience->step);
    json_object_put(patience->arguments);
    free(patience);
}

static void ask(void *owner);

static void on_status(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct patience *patience = owner;
    auto_json *status = NULL;
    struct error ignored;
    if (!err)
        json_parse(reply->body->data, reply->body->length, JSON_MAX_VALUES, &status, &ignored);
    auto_free char *progress =
        xstrdup(json_get_text(json_at(json_get(status, "apps"), 0), "progress"));
    if (progress)
        fprintf(stderr, "sidebox: %s\n", text_make_printable(progress));
    timer_start(&patience->step, ASK_EVERY, ask, patience);
}

static void ask(void *owner) {
    struct patience *patience = owner;
    const char *body = json_line(patience->arguments);
    transfer_start(&patience->step, &(struct transfer_request){
                                        .endpoint = &patience->client->endpoint,
                                        .method = "POST",
                                        .path = ROUTE_TOOLS "sandbox_status",
                                        .headers = WORDS("Content-Type: application/json",
                                                         patience->client->authorization),
                                        .body = body,
                                        .body_length = strlen(body),
                                        .timeout = 10,
                                        .limit = MAX_STATUS,
                                        .done = on_status,
                                        .owner = patience,
                                    });
}

void patience_start(struct op **slot, const struct client *client, const char *app) {
    struct patience *patience = xalloc(sizeof *patience);
    *patience = (struct patience){ .client = client, .arguments = json_new_object() };
    json_set_text(patience->arguments, "app", app);
    op_begin(&patience->op, slot, patience_free);
    timer_start(&patience->step, ASK_EVERY, ask, patience);
}
