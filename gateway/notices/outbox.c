#include "gateway/notices/outbox.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/crypto.h"
#include "base/log.h"
#include "base/timer.h"
#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/filter/mask.h"
#include "net/proxy.h"

enum {
    NOTICES_OF_A_SHARE = 64,
    MOST_NOTICES = 2000,
    ANSWER_SECONDS = 10,
    DAY = 24 * 3600,
    LONGEST_BACK_OFF = 300,
    LOGGED_BYTES = 200
};
// Slack and Google Chat take about one message a second.
static const double CHAT_PAUSE = 1;

struct notice {
    struct node node;
    char id[17];
    int64_t expires;
    json_object *json;
    struct claim claim;
};

static void notice_free(struct notice *notice) {
    list_remove(&notice->node);
    claim_release(&notice->claim);
    json_object_put(notice->json);
    free(notice);
}

static void forget(struct outbox *outbox, struct notice *notice) {
    store_ask(outbox->store, NULL, "DELETE FROM notices WHERE id = ?",
              VALUES(value_text(notice->id)), NULL, NULL);
    notice_free(notice);
}

static void log_loss(json_object *notice, const char *why) {
    log_warn("the webhook was not told", "kind", json_get_text(notice, "kind"), "id",
             json_get_text(json_get(notice, "approval"), "id"), "app", json_get_text(notice, "app"),
             "error", why);
}

// The answer holds the cause. It may also repeat the URL, which is the webhook's secret.
static char *explain(const struct outbox *outbox, const struct transfer_reply *reply) {
    auto_masker masker = { 0 };
    auto_buf answer = { 0 };
    auto_free char *parts = xstrdup(outbox->target);
    for (char *rest = parts, *part; (part = strsep(&rest, "/?&="));)
        if (strlen(part) > strlen("messages") || !rest)
            strings_add(&masker.secrets, *part ? part : outbox->base);
    buf_add(&answer, buf_text(reply->body),
            strnlen(buf_text(reply->body), (size_t)4 * LOGGED_BYTES));
    mask_known(&masker, &answer);
    return xformat("HTTP %d: %.*s", reply->status, LOGGED_BYTES, buf_text(&answer));
}

// Slack and Discord use the header, and Telegram its body.
static double asked_wait(const struct transfer_reply *reply) {
    auto_json *body = NULL;
    curl_off_t seconds = 0;
    curl_easy_getinfo(reply->easy, CURLINFO_RETRY_AFTER, &seconds);
    json_parse(buf_text(reply->body), reply->body->length, JSON_MAX_VALUES, &body,
               &(struct error){ 0 });
    double in_body = MAX(json_get_number(body, "retry_after"),
                         json_get_number(json_get(body, "parameters"), "retry_after"));
    return MIN(MAX((double)seconds, in_body), DAY);
}

static void send_next(void *owner);

static void on_answer(void *owner, const struct transfer_reply *reply, const struct error *err) {
    struct outbox *outbox = owner;
    struct notice *notice = list_first(&outbox->notices, struct notice);
    bool is_taken = reply->status / 100 == 2, may_pass = !reply->status || reply->status == 408 ||
                                                         reply->status == 429 ||
                                                         reply->status >= 500;
    auto_free char *why = is_taken        ? NULL
                          : reply->status ? explain(outbox, reply)
                                          : xstrdup(err ? err->text : "");
    if (may_pass) {
        if (!outbox->failures)
            log_warn("the webhook is not taking notices, which wait", "error", why);
        double back_off = MIN(1 << MIN(outbox->failures, 10), LONGEST_BACK_OFF),
               asked = reply->status ? asked_wait(reply) : 0;
        outbox->failures++;
        timer_start(&outbox->step, asked > 0 ? MAX(asked, CHAT_PAUSE) : back_off, send_next,
                    outbox);
        return;
    }
    if (!is_taken)
        log_loss(notice->json, why);
    forget(outbox, notice);
    outbox->failures = 0;
    timer_start(&outbox->step, outbox->format == FORMAT_JSON ? 0 : CHAT_PAUSE, send_next, outbox);
}

static void send_next(void *owner) {
    struct outbox *outbox = owner;
    list_each (struct notice, notice, &outbox->notices) {
        if (notice->expires < timestamp_now()) {
            log_loss(notice->json, "it waited until it was of no use");
            forget(outbox, notice);
        }
    }
    const struct notice *first = list_first(&outbox->notices, struct notice);
    auto_free char *body = first ? format_body(outbox->format, first->json) : NULL;
    if (body)
        transfer_start(&outbox->step, &(struct transfer_request){
                                          &outbox->endpoint, "POST", outbox->target,
                                          format_headers(outbox->format), body, strlen(body),
                                          .timeout = ANSWER_SECONDS, .limit = 1 << 20,
                                          .done = on_answer, .owner = outbox });
}

// Lends it, or NULL if there is no room.
static struct notice *enqueue(struct outbox *outbox, const char *share, int64_t expires,
                              json_object *json) {
    struct notice *notice = xalloc(sizeof *notice);
    *notice = (struct notice){ .expires = expires, .json = json_object_get(json) };
    list_append(&outbox->notices, &notice->node);
    // Not the usual three shares in all, since every app of a host can be in trouble at once.
    budget_charge(&outbox->budget, share, &notice->claim, 1);
    if (outbox->notices.count > MOST_NOTICES || claim_total(&notice->claim) > NOTICES_OF_A_SHARE) {
        log_loss(json, "it is behind");
        notice_free(notice);
        return NULL;
    }
    if (!outbox->step)
        timer_start(&outbox->step, 0, send_next, outbox);
    return notice;
}

// It is sent from memory, since a full disk may be the very trouble.
void outbox_add(struct outbox *outbox, const char *share, int64_t expires, json_object *json) {
    struct notice *notice =
        enqueue(outbox, share, expires ? expires : timestamp_now() + DAY * NANOSECONDS, json);
    if (!notice)
        return;
    crypto_random_hex(notice->id, sizeof notice->id);
    store_ask(outbox->store, NULL, "INSERT INTO notices VALUES (?, ?, ?, ?)",
              VALUES(value_text(notice->id), value_text(share), value_number(notice->expires),
                     value_text(json_line(json))),
              NULL, NULL);
}

bool outbox_wants(const struct outbox *outbox, enum topic topic) {
    return outbox->base && outbox->topics & (int)topic;
}

static int load(struct outbox *outbox, struct error *err) {
    struct transaction *transaction = NULL;
    transaction_add(&transaction, "SELECT * FROM notices ORDER BY rowid", NULL);
    auto_json *rows = store_read_first(outbox->store, transaction, err);
    json_each (row, rows) {
        struct notice *notice = enqueue(outbox, json_get_text(row, "share"),
                                        json_get_int(row, "expires"), json_get(row, "notice"));
        if (notice)
            snprintf(notice->id, sizeof notice->id, "%s", json_get_text(row, "id"));
    }
    return rows ? 0 : -1;
}

// A webhook's URL is its secret, so it is never quoted.
int outbox_open(struct outbox *outbox, struct store *store, const struct outbox_options *options,
                struct error *err) {
    auto_url url = { 0 };
    if (!options->url)
        return 0;
    if (!url_parse(options->url, NULL, &url) ||
        !text_is_one_of(url.scheme, WORDS("http", "https")) || url.has_user)
        return error_set(
            err, ERR_INVALID,
            "--notify-url must look like https://chat.example/hooks/abc, with no user or password");
    auto_free char *authority = url_authority(&url);
    *outbox =
        (struct outbox){ store, options->format ? (enum format)options->format : format_guess(&url),
                         options->topics, xformat("%s://%s", url.scheme, authority) };
    if (!(outbox->target = format_target(outbox->format, &url, err)) ||
        proxy_find(&url, &outbox->proxy, err) < 0)
        return error_wrap(err, "--notify-url");
    outbox->endpoint = (struct endpoint){ outbox->base, .proxy = outbox->proxy };
    log_info("notices go to a webhook", "format", format_names[outbox->format]);
    return load(outbox, err);
}

void outbox_close(struct outbox *outbox) {
    op_cancel(&outbox->step);
    list_each (struct notice, notice, &outbox->notices)
        notice_free(notice);
    free(outbox->base);
    free(outbox->target);
    free(outbox->proxy);
}
