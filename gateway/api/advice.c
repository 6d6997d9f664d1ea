#include "gateway/api/advice.h"

#include "base/text.h"

#define WHAT_AN_APP_IS \
    "a container is one when it has the label sandbox.enabled=true, or --include names it"

#define UNLESS_REQUIRED                                                                        \
    "which works unless sandbox.undo is required. The app's owner can exempt a path with the " \
    "label sandbox.undo-skip"

// The IDs are public. An audience that has no words here gets the error's text alone.
static const struct {
    const char *id, *words[2];
} wordings[] = {
    [ADVICE_LIST_APPS] = { "list_apps",
                           {
                               "sandbox_status lists the apps that this key sees; " WHAT_AN_APP_IS,
                               "`sidebox status` lists the apps that this key "
                               "sees; " WHAT_AN_APP_IS,
                           } },
    [ADVICE_NAME_ONE_APP] = { "name_one_app",
                              {
                                  "To choose, set `app` to one of them; sandbox_status lists all",
                                  "Name one of them; `sidebox status` lists all",
                              } },
    [ADVICE_USE_RESCUE] = { "use_rescue",
                            {
                                "sandbox_diagnose, sandbox_inspect_app, sandbox_read_logs and "
                                "sandbox_read_file "
                                "still work. To change its volumes, call a write tool with rescue: "
                                "true; to start it, sandbox_control_app with an operate key",
                                "`sidebox start` starts it. To change its volumes until then, add "
                                "--rescue to exec, shell or cp",
                            } },
    [ADVICE_END_JOBS] = { "end_jobs",
                          {
                              "List them with sandbox_job, and kill some or wait",
                              "`sidebox jobs` lists them; wait for some, or `sidebox kill` them",
                          } },
    [ADVICE_FREE_PROCESSES] = { "free_processes",
                                {
                                    "Kill a job with sandbox_job, or call sandbox_reset",
                                    "End a job with `sidebox kill`, or use `sidebox reset`",
                                } },
    [ADVICE_USE_DEBUGGER] = { "use_debugger",
                              {
                                  "Use in: \"debugger\", which has the toolbox's programs, and the "
                                  "app's files under $APP_ROOT",
                                  "Use --in debugger, which has the toolbox's programs, and the "
                                  "app's files under $APP_ROOT",
                              } },
    [ADVICE_GO_WITHOUT_UNDO] = { "go_without_undo",
                                 {
                                     "To write it anyway, repeat the call with irreversible: "
                                     "true, " UNLESS_REQUIRED,
                                     "To write it anyway, add --irreversible, " UNLESS_REQUIRED,
                                 } },
    [ADVICE_COPY_INTO_APP] = { "copy_into_app",
                               {
                                   "An operate key can copy to the app's own files with in: "
                                   "\"app\". For the sandbox's own, pass in: \"sandbox\"",
                                   "An operate key can copy to the app's own files with --in app. "
                                   "For the sandbox's own, add --in sandbox",
                               } },
    [ADVICE_SETTLE_CONFLICT] = { "settle_conflict",
                                 {
                                     "Undo later changes first, name the other files in `paths`, "
                                     "or pass force: true to overwrite",
                                     "Undo later changes first, name the other files with --path, "
                                     "or add --force to overwrite",
                                 } },
    [ADVICE_READ_INSTEAD] = { "read_instead",
                              { "Read it with sandbox_read_file",
                                "With an operate key, add --in app" } },
    [ADVICE_TRUST_CERTIFICATE] = { "trust_certificate",
                                   {
                                       NULL,
                                       "To trust its certificate, name the authority with --tls-ca",
                                   } },
};

const char *advice_id(enum advice advice) {
    return wordings[advice].id;
}

enum advice advice_from_id(const char *id) {
    for (size_t i = 0; i < COUNT(wordings); i++)
        if (text_is(id, wordings[i].id))
            return (enum advice)i;
    return ADVICE_NONE;
}

char *advice_message(const struct error *err, enum audience audience) {
    const char *words = wordings[err->advice].words[audience];
    return words ? xformat("%s. %s", err->text, words) : xstrdup(err->text);
}
