#include "gateway/approvals/notify.h"

#include "base/text.h"

void notify_of_approval(struct outbox *outbox, const struct approval *approval) {
    if (!outbox_wants(outbox, TOPIC_APPROVALS))
        return;
    auto_json *notice = json_new_object();
    json_object *state = approval_describe_state(approval);
    auto_buf text = { 0 };
    json_set_text(state, "key", approval->key);
    json_set_text(state, "app", approval->app);
    json_set_text(state, "tool", approval->tool);
    buf_format(&text, "`%s` asks to use `%s` on `%s`.", approval->key, approval->tool,
               approval->app);
    for (const char *const *name =
             WORDS("command", "path", "target", "action", "image", "revision", "reason");
         *name; name++) {
        if (json_get_text(approval->details, *name)) {
            buf_format(&text, "\n%s: ", *name);
            format_add_quote(&text, json_get_text(approval->details, *name));
        }
    }
    buf_format(&text,
               "\nSee all of it in the console or with `sidebox approvals %s`, and decide there.",
               approval->id);
    json_set_text(notice, "kind", "approval");
    json_set_text(notice, "app", approval->app);
    json_set_text(notice, "text", text.data);
    json_set(notice, "approval", state);
    outbox_add(outbox, approval->key_digest, approval->expires, notice);
}
