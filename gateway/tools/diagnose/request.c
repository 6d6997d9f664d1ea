#include "gateway/tools/diagnose/request.h"

#include "gateway/call/inner.h"
#include "gateway/filter/mask.h"
#include "gateway/tools/table.h"

// Nothing secret is sent, and no certificate is for localhost. Its dates are judged apart.
static const bool trusts_any = true;

struct request {
    struct op op;
    struct op *probe;
    struct call *call;
    json_object *json;
    op_done *done;
};

static void request_free(struct op *op) {
    struct request *request = CONTAINER_OF(op, struct request, op);
    op_cancel(&request->probe);
    free(request);
}

static void on_probed(void *owner, json_object *result, const struct error *err) {
    struct request *request = owner;
    struct docker *docker = request->call->services.site->docker;
    int64_t doubt = docker_time_doubt(docker);
    json_copy_members(request->json, result);
    json_set_int(request->json, "began", json_get_int(request->json, "began") - doubt);
    json_set_int(request->json, "ended", docker_latest_time(docker) + doubt);
    op_end(&request->op);
    request->done(request->call, err);
    op_free(&request->op);
}

void request_start(struct call *call, struct op **slot, json_object *json, const char *target,
                   double seconds, op_done *done) {
    struct request *request = xalloc(sizeof *request);
    *request = (struct request){ .call = call, .json = json, .done = done };
    op_begin(&request->op, slot, request_free);
    auto_free char *masked = mask_text(target);
    json_set_text(json, "target", masked);
    json_set_int(json, "began", docker_latest_time(call->services.site->docker));
    auto_json *arguments = json_new_object();
    json_set_text(arguments, "target", target);
    json_set_number(arguments, "timeout_seconds", seconds);
    inner_start(call, &request->probe,
                &(struct inner_request){ &tool_check_connectivity, call->app, arguments, on_probed,
                                         request, .input = &trusts_any });
}
