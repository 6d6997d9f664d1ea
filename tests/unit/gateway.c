// The gateway's other pure parts: names of apps, the keys file, and MCP messages.
#include "gateway/apps/match.h"
#include "gateway/http/mcp_message.h"
#include "tests/unit/unit.h"

static const char entries[] =
    "[{'id':'abcd01','app':'shop-web-1','node':'a','project':'shop','service':'web','slot':'1'},"
    " {'id':'abcd02','app':'abcd01x','node':'a','project':'blog','service':'web','slot':'1'},"
    " {'id':'t1','app':'api.1.old','node':'a','service':'api','slot':'1','is_task':true,'finished':"
    "true},"
    " {'id':'t2','app':'api.1.new','node':'b','service':'api','slot':'1','is_task':true},"
    " {'id':'t3','app':'api.2.new','node':'c','service':'api','slot':'2','is_task':true}]";

static const struct {
    const char *name, *id;
    enum error_kind kind;
    const char *candidates;
} names[] = {
    { "shop-web-1", "abcd01" },
    { "abcd01", "abcd01" },
    { "t3", "t3" },
    { "blog/web", "abcd02" },
    { "api.1", "t2" },
    { "api.1.old", "t1" },
    { "api@c", "t3" },
    { "web", NULL, ERR_AMBIGUOUS_APP, "shop-web-1@a, abcd01x@a" },
    { "abcd", NULL, ERR_AMBIGUOUS_APP, "2 apps" },
    { "api", NULL, ERR_AMBIGUOUS_APP, "api.1.new@b (api.1), api.2.new@c (api.2)" },
    { "abc", NULL, ERR_APP_NOT_FOUND },
    { "shop", NULL, ERR_APP_NOT_FOUND },
    { "api.3", NULL, ERR_APP_NOT_FOUND },
};

EACH_ROW(names) {
    auto_json *all = unit_json(entries);
    auto_match match = { .name = row->name, .key = &(struct key){ 0 } };
    struct error err = { 0 };
    for (int gateways_of_one_host = 0; gateways_of_one_host < 2; gateways_of_one_host++)
        json_each (json, all) {
            struct app_entry entry = entry_of(json);
            match_consider(&match, &entry);
        }
    const struct app_entry *chosen = match_choose(&match, true, &err);
    assert_string_equal(chosen ? chosen->id : "", row->id ? row->id : "");
    assert_int_equal(err.kind, row->kind);
    if (row->candidates)
        assert_contains(err.text, row->candidates);
}

#define HASH "'sha256':'0123456789ABCDEF0123456789abcdef0123456789abcdef0123456789abcdef'"
#define ONE_KEY(fields) "{'version':1,'keys':[{'name':'a'," HASH "," fields "}]}"

// The second is part of the error, or NULL. The first row is format 1, which must always open.
static const char *const keys_files[][2] = {
    { ONE_KEY("'scope':'read','apps':['w*'],'created':'2026-12-25T10:00:00Z','expires':'2030-01-"
              "01T00:00:00.000Z'"),
      NULL },
    { ONE_KEY("'scope':' Read ','expires':null,'comment':'kept'"), NULL },
    { ONE_KEY("'scope':'root'"), "read, write, operate, deploy or admin" },
    { ONE_KEY("'scope':'read','apps':'web'"), "must be a list" },
    { ONE_KEY("'scope':'read','apps':['']"), "not a pattern" },
    { ONE_KEY("'scope':'read','Apps':['web']"), "did you mean apps" },
    { ONE_KEY("'scope':'read','expires':'01/02/2030'"), "a time such as" },
    { ONE_KEY("'scope':'read','expires':1893456000"), "a time such as" },
    { ONE_KEY("'scope':'read','aproval':true"), "did you mean approval" },
    { ONE_KEY("'scope':'read','approval':'perhaps'"), "approval: " },
    { "{'version':3,'keys':[]}", "newer sidebox" },
    { "[]", "should look like" },
};

EACH_ROW(keys_files) {
    auto_json *document = unit_json((*row)[0]);
    auto_buf text = { 0 };
    auto_keys keys = { 0 };
    struct error err;
    buf_add_text(&text, json_line(document));
    assert_int_equal(keys_parse(&text, &keys, NULL, &err) < 0, (*row)[1] != NULL);
    if ((*row)[1])
        assert_contains(err.text, (*row)[1]);
    else
        assert_true(keys.items[0]->scope == SCOPE_READ && key_reaches(keys.items[0], "web"));
}

#define META                                                                 \
    "'_meta':{'" MCP_META_VERSION "':'2026-07-28','io.modelcontextprotocol/" \
    "clientCapabilities':{}}"

static const struct {
    const char *body;
    struct mcp_headers headers;
    int status;
    const char *answer;
} messages[] = {
    { "{'id':0,'method':'ping'}", { 0 }, 200, "\"id\":0,\"result\":{}" },
    { "{'id':'a','method':'initialize','params':{'protocolVersion':'2024-11-05'}}",
      { 0 },
      200,
      "2024-11-05" },
    { "{'id':1,'method':'initialize','params':{'protocolVersion':'2026-07-28'}}",
      { 0 },
      200,
      "2025-11-25" },
    { "{'id':1,'method':'prompts/list'}", { "2025-06-18" }, 200, "-32601" },
    { "{'id':1,'method':'tools/call','params':{'name':'sandbox_status','arguments':[]}}",
      { 0 },
      200,
      "-32602" },
    { "[{'id':1,'method':'ping'}]", { "2025-06-18" }, 400, "-32600" },
    { "{'id':1,'method':'tools/list'}", { "2099-01-01" }, 400, "-32022" },
    { "{'id':1,'method':'tools/list','params':{" META "}}",
      { "2026-07-28", "ping" },
      400,
      "-32020" },
    { "{'id':1,'method':'ping','params':{" META "}}", { "2026-07-28", "ping" }, 404, "-32601" },
    { "{'id':1,'method':'server/discover','params':{" META "}}",
      { "2026-07-28", "server/discover" },
      200,
      "\"cacheScope\":\"private\"" },
};

EACH_ROW(messages) {
    auto_json *json = unit_json(row->body);
    auto_buf body = { 0 };
    struct mcp_message message;
    buf_add_text(&body, json_line(json));
    mcp_message_read(&message, &body, &row->headers, &(struct key){ .scope = SCOPE_READ });
    assert_int_equal(message.status, row->status);
    assert_contains(json_line(message.answer), row->answer);
    mcp_message_free(&message);
}
