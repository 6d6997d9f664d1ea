#include "gateway/notices/format.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "gateway/filter/mask.h"

enum { LONGEST_QUOTE = 300 };

const char *const format_names[] = { "auto",  "json",        "slack",    "discord",
                                     "teams", "google-chat", "telegram", "mattermost",
                                     "ntfy",  "gotify",      NULL };

enum escaping {
    AS_IT_IS,
    ENTITIES,   // for & < and >, which the service reads even between backticks
    LOOK_ALIKE, // for <, which the service reads there too, and has no escape for
};

static const struct style {
    enum escaping escaping;
    size_t most;              // bytes of the text, which keeps within the service's own limit
    const char *open, *close; // of a quote
} styles[] = {
    [FORMAT_JSON] = { ENTITIES, 16000, "`", "`" },
    [FORMAT_SLACK] = { ENTITIES, 16000, "`", "`" },
    [FORMAT_DISCORD] = { AS_IT_IS, 2000, "`", "`" },
    [FORMAT_TEAMS] = { AS_IT_IS, 8000, "", "" },
    [FORMAT_GOOGLE_CHAT] = { LOOK_ALIKE, 16000, "`", "`" },
    [FORMAT_TELEGRAM] = { ENTITIES, 4096, "<code>", "</code>" },
    [FORMAT_MATTERMOST] = { LOOK_ALIKE, 16000, "`", "`" },
    [FORMAT_NTFY] = { AS_IT_IS, 4000, "", "" },
    [FORMAT_GOTIFY] = { AS_IT_IS, 8000, "", "" },
};

// A backslash before the last backtick would escape that in some dialects.
void format_add_quote(struct buf *text, const char *typed) {
    auto_free char *masked = text_make_printable(mask_text(typed));
    size_t length = strnlen(masked, LONGEST_QUOTE);
    length -= utf8_unfinished_end(masked, length);
    for (char *backtick = masked; (backtick = strchr(backtick, '`'));)
        *backtick = '\'';
    buf_format(text, "`%.*s%s`", (int)length, masked,
               masked[length]                          ? "…"
               : !length || masked[length - 1] == '\\' ? " "
                                                       : "");
}

enum format format_guess(const struct url *url) {
    static const struct {
        const char *host, *target;
        enum format format;
    } signs[] = {
        { "hooks.slack*.com", "*", FORMAT_SLACK },
        { "*discord*.com", "*/slack*", FORMAT_SLACK },
        { "*discord*.com", "/api/*", FORMAT_DISCORD },
        { "*.logic.azure.com", "*", FORMAT_TEAMS },
        { "*.powerplatform.com", "*", FORMAT_TEAMS },
        { "*.webhook.office.com", "*", FORMAT_TEAMS },
        { "chat.googleapis.com", "*", FORMAT_GOOGLE_CHAT },
        { "*", "/bot*/sendMessage*", FORMAT_TELEGRAM },
        { "ntfy.*", "*", FORMAT_NTFY },
        { "*", "*/message[?]*token=*", FORMAT_GOTIFY },
        { "*mattermost*", "*/hooks/*", FORMAT_MATTERMOST },
    };
    for (size_t i = 0; i < COUNT(signs); i++)
        if (fnmatch(signs[i].host, url->host, FNM_CASEFOLD) == 0 &&
            fnmatch(signs[i].target, url->target, 0) == 0)
            return signs[i].format;
    return FORMAT_JSON;
}

char *format_target(enum format format, const struct url *url, struct error *err) {
    if (format == FORMAT_TELEGRAM && !strstr(url->target, "chat_id=")) {
        error_format(err, ERR_INVALID, "for Telegram it must end in /sendMessage?chat_id=NUMBER");
        return NULL;
    }
    // Otherwise Discord gives no error for a message that it drops.
    bool adds_wait = format == FORMAT_DISCORD && !strstr(url->target, "wait=");
    return xformat("%s%s", url->target,
                   !adds_wait       ? ""
                   : url->has_query ? "&wait=true"
                                    : "?wait=true");
}

const char *const *format_headers(enum format format) {
    static const char *const json[] = { "Content-Type: application/json", NULL }, *const plain[] = {
        "Content-Type: text/plain; charset=utf-8", "Title: sidebox", NULL
    };
    return format == FORMAT_NTFY ? plain : json;
}

static char *write_line(const struct style *style, const char *line) {
    struct buf out = { 0 };
    bool is_quoted = false;
    for (const char *at = line; *at; at++) {
        const char *instead = *at == '`' ? ((is_quoted = !is_quoted) ? style->open : style->close)
                              : style->escaping == LOOK_ALIKE && *at == '<' ? "‹"
                              : style->escaping != ENTITIES                 ? NULL
                              : *at == '<'                                  ? "&lt;"
                              : *at == '>'                                  ? "&gt;"
                              : *at == '&'                                  ? "&amp;"
                                                                            : NULL;
        buf_add(&out, instead ? instead : at, instead ? strlen(instead) : 1);
    }
    return buf_take(&out);
}

// Lines that do not fit are left out whole, so that no quote stays open. The last says what to do.
static char *write_text(const struct style *style, const char *text) {
    const char *end = strrchr(text, '\n');
    auto_free char *copy = xstrndup(text, end ? (size_t)(end - text) : 0),
                   *last = write_line(style, end ? end + 1 : text);
    struct buf out = { 0 };
    for (char *rest = copy, *line; end && (line = strsep(&rest, "\n"));) {
        auto_free char *written = write_line(style, line);
        if (out.length + strlen(written) + strlen(last) + 2 <= style->most)
            buf_join(&out, "\n", written);
    }
    buf_join(&out, "\n", last);
    return buf_take(&out);
}

// Unlike a TextBlock, a TextRun is not read as Markdown.
static void set_card(json_object *body, char *text) {
    json_object *attachment = json_push_object(json_set_array(body, "attachments")),
                *card = json_set_object(attachment, "content"),
                *blocks = json_set_array(card, "body");
    json_set_text(body, "type", "message");
    json_set_text(attachment, "contentType", "application/vnd.microsoft.card.adaptive");
    json_set_text(card, "type", "AdaptiveCard");
    json_set_text(card, "version", "1.2");
    for (char *line; (line = strsep(&text, "\n"));) {
        json_object *block = json_push_object(blocks),
                    *run = json_push_object(json_set_array(block, "inlines"));
        json_set_text(block, "type", "RichTextBlock");
        json_set_text(run, "type", "TextRun");
        json_set_text(run, "text", line);
    }
}

char *format_body(enum format format, json_object *notice) {
    enum { DISCORD_NO_PREVIEWS = 4, GOTIFY_USUAL_PRIORITY = 5 };
    auto_free char *text = write_text(&styles[format], json_get_text_or(notice, "text", ""));
    auto_json *body = format == FORMAT_JSON ? json_copy(notice) : json_new_object();
    switch (format) {
    case FORMAT_NTFY:
        return TAKE(text);
    case FORMAT_TEAMS:
        set_card(body, text);
        return xstrdup(json_line(body));
    case FORMAT_SLACK:
        json_set_bool(body, "unfurl_links", false);
        json_set_bool(body, "unfurl_media", false);
        break;
    case FORMAT_DISCORD:
        json_set_array(json_set_object(body, "allowed_mentions"), "parse");
        json_set_int(body, "flags", DISCORD_NO_PREVIEWS);
        break;
    case FORMAT_TELEGRAM:
        json_set_text(body, "parse_mode", "HTML");
        json_set_bool(json_set_object(body, "link_preview_options"), "is_disabled", true);
        break;
    case FORMAT_GOTIFY:
        json_set_text(body, "title", "sidebox");
        json_set_int(body, "priority", GOTIFY_USUAL_PRIORITY);
        break;
    default:
        break;
    }
    json_set_text(body,
                  format == FORMAT_DISCORD  ? "content"
                  : format == FORMAT_GOTIFY ? "message"
                                            : "text",
                  text);
    return xstrdup(json_line(body));
}
