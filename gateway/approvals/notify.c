#include "gateway/approvals/notify.h"

#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "base/units.h"
#include "base/utf8.h"
#include "gateway/approvals/approval.h"
#include "gateway/filter/mask.h"
#include "net/url.h"

enum { NOTICES_PER_KEY = 64, TRIES = 3, SECONDS = 10, LONGEST_QUOTE = 300 };

struct notice {
    struct node node;
    struct notifier *notifier;
    json_object *body;
    struct claim claim;
    struct op *step;
    int tries;
};

int notifier_open(struct notifier *notifier, const char *url, struct error *err) {
    auto_url parsed = { 0 };
    if (!url)
        return 0;
    // A webhook's URL is its secret, so it is never quoted.
    if (!url_parse(url, NULL, &parsed) || !text_is_one_of(parsed.scheme, WORDS("http", "https")) ||
        parsed.has_user)
        return error_set(
            err, ERR_INVALID,
            "--notify-url must look like https://chat.example/hooks/abc, with no user or password");
    auto_free char *authority = url_authority(&parsed);
    *notifier = (struct notifier){ xformat("%s://%s", parsed.scheme, authority),
                                   xstrdup(parsed.target), .budget.share = NOTICES_PER_KEY };
    notifier->endpoint.url = notifier->base;
    return 0;
}

static void notice_free(struct notice *notice) {
    list_remove(&notice->node);
    op_cancel(&notice->step);
    claim_release(&notice->claim);
    json_object_put(notice->body);
    free(notice);
}

void notifier_close(struct notifier *notifier) {
    list_each (struct notice, notice, &notifier->notices)
        notice_free(notice);
    free(notifier->base);
    free(notifier->target);
}

static void post(void *owner);

static void on_posted(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct notice *notice = owner;
    if ((err || reply->status == 429 || reply->status >= 500) && ++notice->tries < TRIES) {
        timer_start(&notice->step, notice->tries * notice->tries, post, notice);
        return;
    }
    if (err || reply->status >= 300)
        log_warn("the webhook was not told of an approval", "id",
                 json_get_text(json_get(notice->body, "approval"), "id"), "error",
                 err ? err->text : NULL, "status",
                 err ? NULL : units_format_count(reply->status).text);
    notice_free(notice);
}

static void post(void *owner) {
    struct notice *notice = owner;
    const char *body = json_line(notice->body);
    transfer_start(&notice->step, &(struct transfer_request){
                                      .endpoint = &notice->notifier->endpoint,
                                      .method = "POST",
                                      .path = notice->notifier->target,
                                      .headers = WORDS("Content-Type: application/json"),
                                      .body = body,
                                      .body_length = strlen(body),
                                      .timeout = SECONDS,
                                      .limit = 1 << 20,
                                      .done = on_posted,
                                      .owner = notice,
                                  });
}

// Chats read markup and mentions in a message, but not within `code`. Slack reads <…> even there.
static void add_quote(struct buf *out, const char *label, const char *typed) {
    if (!typed)
        return;
    auto_free char *masked = text_make_printable(mask_text(typed));
    size_t length = strnlen(masked, LONGEST_QUOTE);
    length -= utf8_unfinished_end(masked, length);
    buf_format(out, "\n%s: `", label);
    for (const char *at = masked; at < masked + length; at++) {
        const char *instead = *at == '<'   ? "&lt;"
                              : *at == '>' ? "&gt;"
                              : *at == '&' ? "&amp;"
                              : *at == '`' ? "'"
                                           : NULL;
        buf_add(out, instead ? instead : at, instead ? strlen(instead) : 1);
    }
    buf_add_text(out, masked[length] ? "…`" : "`");
}

static json_object *make_body(const struct approval *approval) {
    json_object *body = json_new_object(), *state = approval_describe_state(approval);
    auto_buf text = { 0 };
    json_set_text(state, "key", approval->key);
    json_set_text(state, "app", approval->app);
    json_set_text(state, "tool", approval->tool);
    buf_format(&text, "`%s` asks to use `%s` on `%s`.", approval->key, approval->tool,
               approval->app);
    for (const char *const *name = WORDS("command", "path", "target", "action", "reason"); *name;
         name++)
        add_quote(&text, *name, json_get_text(approval->details, *name));
    buf_format(&text,
               "\nSee all of it in the console or with `sidebox approvals %s`, and decide there.",
               approval->id);
    json_set_text(body, "text", text.data);
    json_set(body, "approval", state);
    return body;
}

void notifier_send(struct notifier *notifier, const struct approval *approval) {
    if (!notifier->base)
        return;
    struct notice *notice = xalloc(sizeof *notice);
    *notice = (struct notice){ .notifier = notifier, .body = make_body(approval) };
    list_append(&notifier->notices, &notice->node);
    if (budget_claim(&notifier->budget, approval->key_digest, &notice->claim, 1)) {
        post(notice);
        return;
    }
    log_warn("the webhook was not told of an approval", "id", approval->id, "error",
             "it is behind");
    notice_free(notice);
}
