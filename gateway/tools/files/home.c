#include "gateway/tools/files/home.h"

#include "base/path.h"
#include "base/text.h"
#include "gateway/tools/identify.h"

static void run_from(struct call *call, const char *prefix, const char *home) {
    json_set_format(call->arguments, "path", "%s%s%s", prefix, home,
                    json_get_text(call->arguments, "path") + 1);
    call->tool->run(call);
}

static void on_app_user(struct call *call, const struct app_user *user, const struct error *err) {
    if (call_failed(call, err))
        return;
    run_from(call, *user->home == '/' ? "" : "/", user->home);
}

// The path stays relative, from /sandbox, since that is what marks it as the sandbox's own.
static void on_sandbox_ready(void *owner, const struct error *err) {
    struct call *call = owner;
    if (!call_failed(call, err))
        run_from(call, "..", call->session->home);
}

bool home_awaits(struct call *call) {
    if (!path_is_from_home(json_get_text(call->arguments, "path")))
        return false;
    if (call_is_in_app(call) || text_is(json_get_text(call->arguments, "from"), "app"))
        identify_login(call, on_app_user);
    else
        call_prepare_sandbox(call, (struct prepare_request){ .done = on_sandbox_ready });
    return true;
}
