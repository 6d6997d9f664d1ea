#include "gateway/tools/jobs/in_app.h"

#include "base/path.h"
#include "base/text.h"
#include "reconcile/plan/capability.h"

static bool forbids_new_privileges(json_object *host) {
    json_each (option, json_get(host, "SecurityOpt"))
        if (text_starts(json_as_text(option), "no-new-privileges") &&
            !text_ends(json_as_text(option), "false"))
            return true;
    return false;
}

// A later one replaces an earlier one of the same name.
static void write_variables(json_object *config, struct wire_out *fields) {
    auto_free char *hostname = xformat("HOSTNAME=%s", json_get_text_or(config, "Hostname", ""));
    wire_put_text(fields, TAG_ENV,
                  "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
    wire_put_text(fields, TAG_ENV, hostname);
    json_each (variable, json_get(config, "Env"))
        if (json_as_text(variable) && strchr(json_as_text(variable), '='))
            wire_put_text(fields, TAG_ENV, json_as_text(variable));
}

void in_app_write(json_object *app, const char *user, const char *cwd, struct wire_out *fields) {
    json_object *config = json_get(app, "Config"), *host = json_get(app, "HostConfig");
    auto_free char *directory = path_clean("/", json_get_text_or(config, "WorkingDir", ""));
    auto_free char *chosen = path_clean(directory, cwd ? cwd : ".");
    wire_put_number(fields, TAG_IN_APP, true);
    wire_put_text(fields, TAG_CWD, path_is_from_home(cwd) ? cwd : chosen);
    wire_put_text(fields, TAG_USER, user ? user : json_get_text_or(config, "User", ""));
    json_each (group, json_get(host, "GroupAdd"))
        wire_put_text(fields, TAG_GROUP, json_as_text(group));
    wire_put_number(fields, TAG_CAPABILITIES, (int64_t)capabilities_of(app));
    wire_put_number(fields, TAG_NO_NEW_PRIVILEGES, forbids_new_privileges(host));
    write_variables(config, fields);
}
