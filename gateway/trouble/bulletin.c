#include "gateway/trouble/bulletin.h"

#include "base/timer.h"
#include "base/turns.h"
#include "gateway/notices/format.h"
#include "gateway/tools/table.h"

// Trouble is told late rather than never, and without its findings rather than much later.
enum {
    LONGEST_SECONDS = 20,
    EVENTS = 220,
    MOST_FINDINGS = 3,
    EVIDENCE_LINES = 3,
    MOST_DIFFERENCES = 4
};

// When a whole host is in trouble, it must not also be diagnosed all at once.
static struct turns diagnoses = { .width = 2 };

struct bulletin {
    struct op op;
    const struct call *outer;
    struct bulletin_request request;
    struct app_entry *app;
    json_object *notice;
    struct buf text;
    struct op *turn, *step, *deadline;
};

static void bulletin_free(struct op *op) {
    struct bulletin *bulletin = CONTAINER_OF(op, struct bulletin, op);
    op_cancel(&bulletin->turn);
    op_cancel(&bulletin->step);
    op_cancel(&bulletin->deadline);
    entry_free(bulletin->app);
    json_object_put(bulletin->notice);
    buf_free(&bulletin->text);
    free(bulletin);
}

static void finish(void *owner) {
    struct bulletin *bulletin = owner;
    buf_format(&bulletin->text, "\nSee more in the console, or with `sidebox %s %s`.",
               bulletin->app ? "diagnose" : "history", json_get_text(bulletin->notice, "app"));
    json_set_text(bulletin->notice, "text", bulletin->text.data);
    op_end(&bulletin->op);
    bulletin->request.done(bulletin->request.owner, bulletin->notice);
    op_free(&bulletin->op);
}

static void add_revision(struct buf *text, json_object *event) {
    buf_format(text, "\nIts last revision, %d, is of %.19sZ", (int)json_get_int(event, "revision"),
               json_get_text_or(event, "time", ""));
    size_t count = 0;
    json_each (difference, json_get(event, "differences")) {
        const char *field = json_get_text_or(difference, "field", "");
        if (text_is(field, "image_digest") || count++ >= MOST_DIFFERENCES)
            continue;
        auto_free char *line =
            xformat("%s: %s → %s", field, json_get_text_or(difference, "from", "(none)"),
                    json_get_text_or(difference, "to", "(none)"));
        buf_add_text(text, "\n  ");
        format_add_quote(text, line);
    }
}

static void on_history(void *owner, json_object *result, const struct error *unused) {
    struct bulletin *bulletin = owner;
    json_each (event, json_get(result, "events")) {
        if (json_get(event, "revision") && !json_get(bulletin->notice, "revision")) {
            json_set_shared(bulletin->notice, "revision", event);
            add_revision(&bulletin->text, event);
        }
    }
    finish(bulletin);
}

static void add_finding(struct buf *text, json_object *finding) {
    auto_free char *evidence = xstrdup(json_get_text_or(finding, "evidence", ""));
    char *rest = evidence;
    buf_format(text, "\n`%s` of `%s`: ", json_get_text(finding, "kind"),
               json_get_text(finding, "app"));
    format_add_quote(text, strsep(&rest, "\n"));
    size_t left = 0;
    for (const char *at = rest; at; at = strchr(at + 1, '\n'))
        left++;
    // The end of a log says most.
    for (char *line; (line = strsep(&rest, "\n"));) {
        if (left-- <= EVIDENCE_LINES && *line) {
            buf_add_text(text, "\n  ");
            format_add_quote(text, line + strspn(line, " "));
        }
    }
}

static void ask(struct bulletin *bulletin, const struct tool *tool, json_object *arguments,
                inner_done *done) {
    inner_start(bulletin->outer, &bulletin->step,
                &(struct inner_request){ tool, bulletin->app, arguments, done, bulletin });
}

static void on_diagnosed(void *owner, json_object *result, const struct error *unused) {
    struct bulletin *bulletin = owner;
    json_object *findings = json_get(result, "findings");
    auto_json *arguments = json_new_object();
    json_set_shared(bulletin->notice, "verdict", json_get(result, "verdict"));
    json_set_shared(bulletin->notice, "findings", findings);
    for (size_t i = 0; i < MIN(json_length(findings), MOST_FINDINGS); i++)
        add_finding(&bulletin->text, json_at(findings, i));
    json_set_int(arguments, "limit", EVENTS);
    ask(bulletin, &tool_history, arguments, on_history);
}

static void diagnose(void *owner) {
    auto_json *arguments = json_new_object();
    json_set_bool(arguments, "passive", true);
    ask(owner, &tool_diagnose, arguments, on_diagnosed);
}

json_object *bulletin_begin(const struct call *outer, const char *kind, const char *name,
                            struct buf *text) {
    json_object *notice = json_new_object();
    const char *node = local_apps_node(outer->services.local_apps);
    json_set_text(notice, "kind", kind);
    json_set_text(notice, "app", name);
    json_set_text(notice, "node", node);
    buf_format(text, "`%s` on ", name);
    format_add_quote(text, node);
    return notice;
}

void bulletin_start(const struct call *outer, struct op **slot,
                    const struct bulletin_request *request) {
    struct bulletin *bulletin = xalloc(sizeof *bulletin);
    *bulletin =
        (struct bulletin){ .outer = outer, .request = *request, .app = entry_copy(request->app) };
    op_begin(&bulletin->op, slot, bulletin_free);
    bulletin->notice = bulletin_begin(outer, "trouble", request->name, &bulletin->text);
    json_set_array(bulletin->notice, "findings");
    buf_format(&bulletin->text, " is in trouble: %s.", request->what);
    timer_start(&bulletin->deadline, request->app ? LONGEST_SECONDS : 0, finish, bulletin);
    if (request->app)
        turns_wait(&diagnoses, "", &bulletin->turn, diagnose, bulletin);
}
