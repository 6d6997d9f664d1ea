// The pure parts of sandbox_diagnose, on made-up observations.
#include "gateway/filter/level.h"
#include "gateway/tools/app/usage.h"
#include "gateway/tools/diagnose/checks/clues.h"
#include "gateway/tools/diagnose/checks/dependencies.h"
#include "gateway/tools/diagnose/checks/verdict.h"
#include "tests/unit/unit.h"

static const struct {
    const char *line;
    bool is_error;
} lines[] = {
    { "2026/01/31 12:00:00 [emerg] 1#1: unknown directive", true },
    { "FATAL:  password authentication failed", true },
    { "{\"level\":\"error\",\"msg\":\"no route\"}", true },
    { "psycopg2.OperationalError: server closed the connection", true },
    { "connect ECONNREFUSED 10.0.0.3:6379", true },
    { "10.0.0.1 - - \"GET / HTTP/1.1\" 502 157", true },
    { "10.0.0.1 - - \"GET /error.html HTTP/1.1\" 200 502", false },
    { "12 applied, 0 errors, 0 failed", false },
    { "{\"msg\":\"done\",\"error\":null}", false },
    { "WARNING: failed to set a hint; going on", false },
    { "using error_log /var/log/x, errors=0", false },
    { "    raise ValueError", false },
    { "ts=1 caller=a.io/b/c/d/e/pool.go:12 part=db level=info msg=\"column error added\"", false },
    { "2026-01-31T12:00:00Z info: 3 failed jobs cleaned", false },
    { "{\"level\":50,\"msg\":\"boom\",\"stack\":\"at a[... 9000 bytes cut", true },
};

EACH_ROW(lines) {
    assert_int_equal(level_is_error(row->line), row->is_error);
}

// A variable or two, and the host and port that they name.
static const char *const variables[][2] = {
    { "'A_URL=postgresql+psycopg2://u:p@db/x'", "db 5432" },
    { "'A_URL=jdbc:mysql://db:3307/x'", "db 3307" },
    { "'PGHOST=db','PGPORT=6432'", "db 6432" },
    { "'CACHE_ADDR= \\\"cache:6379\\\"\\r'", "cache 6379" },
    { "'MAIL_SERVER=mail'", "mail 0" },
    { "'DB_HOST=localhost','DB_PORT=5432'", "localhost 5432" },
    { "'HOST=0.0.0.0','PORT=80'", "" },
    { "'APP_URL=http://localhost:3000'", "" },
    { "'PUBLIC_URL=https://shop.test'", "" },
    { "'PGHOST=/run/postgresql'", "" },
    { "'A_URL=sqlite:///data/x.db'", "" },
    { "'SECRET=https://hidden.test/x'", "" },
};

EACH_ROW(variables) {
    auto_free char *text = xformat("{'Config':{'Env':[%s]}}", (*row)[0]);
    auto_json *app = unit_json(text), *found = dependencies_find(app, &(struct masker){ 0 });
    auto_buf named = { 0 };
    json_each (one, found)
        buf_format(&named, "%s %d", json_get_text(one, "host"), (int)json_get_int(one, "port"));
    assert_string_equal(buf_text(&named), (*row)[1]);
}

static void put_file(struct wire_out *reply, const char *name, const char *before,
                     const char *now) {
    size_t item = wire_open(reply, TAG_CGROUP);
    wire_put_text(reply, TAG_NAME, name);
    wire_put_text(reply, TAG_OLD_DATA, before);
    wire_put_text(reply, TAG_DATA, now);
    wire_close(reply, item);
}

// The test Engines have version 1.
TEST(cgroup_version_2_is_read) {
    auto_wire reply = { 0 };
    wire_put_number(&reply, TAG_DURATION_MS, 400);
    put_file(&reply, "cpu.stat", "usage_usec 1000\nnr_periods 6\nnr_throttled 1\n",
             "usage_usec 201000\nnr_periods 10\nnr_throttled 5\n");
    put_file(&reply, "memory.current", NULL, "9000\n");
    put_file(&reply, "memory.stat", NULL, "anon 5\ninactive_file 1000\nactive_file 500\n");
    put_file(&reply, "memory.events", NULL, "oom 7\noom_kill 2\n");
    put_file(&reply, "pids.current", NULL, "3\n");
    put_file(&reply, "pids.max", NULL, "max\n");
    auto_json *app = unit_json("{'HostConfig':{'NanoCpus':500000000,'Memory':10000}}");
    auto_json *usage = usage_read(wire_written(&reply), app);
    assert_string_equal(json_line(json_get(usage, "resources")),
                        "{\"cpu\":{\"used\":0.5,\"limit\":0.5,\"periods\":10,\"throttled_periods\":"
                        "5,\"throttled_now\":true},"
                        "\"memory\":{\"used\":7500,\"limit\":10000,\"oom_kills\":2},\"pids\":{"
                        "\"used\":3,\"limit\":null,\"refused\":0},\"disks\":[]}");
}

#define USES(resource) "{'resources':{" resource "}}"
#define OWNED_BY_ROOT(path, mode)                                                                \
    "{'processes':[{'uid':33,'groups':[44]}],'mounts':[{'path':'" path "','gid':44,'mode':" mode \
    "}]}"

// A name, what the debugger saw, a line of the log, and the kinds that are found.
static const char *const usages[][4] = {
    { "throttled as it started", USES("'cpu':{'periods':30,'throttled_periods':20}"), "", "" },
    { "often throttled", USES("'cpu':{'periods':300,'throttled_periods':90}"), "",
      "cpu_throttled" },
    { "memory to spare", USES("'memory':{'used':89,'limit':100}"), "", "" },
    { "memory nearly gone", USES("'memory':{'used':90,'limit':100}"), "", "memory_limit" },
    { "a child was killed", USES("'memory':{'used':1,'limit':null,'oom_kills':1}"), "",
      "oom_killed" },
    { "a large disk with 2 GiB left",
      USES("'disks':[{'path':'/','used':98000000000,'limit':100000000000}]"), "", "" },
    { "one disk under two mounts",
      USES("'disks':[{'path':'/','used':9,'limit':9},{'path':'/data','used':9,'limit':9}]"), "",
      "disk_full" },
    { "a full disk that is only read", USES("'disks':[{'path':'/ro','used':9,'limit':9}]"), "",
      "" },
    { "a volume that its group writes", OWNED_BY_ROOT("/data", "16893"), "", "" },
    { "a volume that nobody writes", OWNED_BY_ROOT("/data", "16877"), "", "not_writable" },
    { "a bind that may only be read", OWNED_BY_ROOT("/bind", "16877"), "", "" },
    { "a bind that it tried to write", OWNED_BY_ROOT("/bind", "16877"),
      "/bind/x: Permission denied", "log_errors not_writable" },
    { "an address of nobody's", "{}", "connect() failed to 10.0.0.9:80",
      "log_errors stale_address" },
    { "an address of the wider world", "{}", "connect() failed to 10.0.1.9:80", "log_errors" },
    { "the host's address", "{}", "connect() failed to 10.0.0.1:80", "log_errors" },
};

EACH_ROW(usages) {
    auto_json *app = unit_json(
        "{'State':{'Status':'running'},'Mounts':[{'Destination':'/data','Type':'volume','RW':true},"
        "{'Destination':'/bind','Type':'bind','RW':true},{'Destination':'/ro','Type':'bind'}],"
        "'NetworkSettings':{'Networks':{'n':{'IPAddress':'10.0.0.2','IPPrefixLen':24,'Gateway':'10."
        "0.0.1'}}}}");
    auto_free char *log = xformat("2026-01-31T12:00:00.000000000Z %s\n", (*row)[2]);
    struct observations seen = { .app = json_object_get(app), .usage = unit_json((*row)[1]) };
    timestamp_parse("2026-01-31T12:00:01Z", &seen.now);
    log_summary_read(&seen.log, log, false);
    struct list all = { 0 }, findings = { 0 };
    list_append(&all, &seen.node);
    verdict_find(&all, NULL, &findings);
    auto_buf kinds = { 0 };
    list_each (struct finding, finding, &findings)
        if (finding_is_trouble(finding))
            buf_join(&kinds, " ", finding_name(finding->kind));
    findings_free(&findings);
    observations_free(&seen);
    assert_string_equal(buf_text(&kinds), (*row)[3]);
}

// A line, and the host and port that it failed to reach.
static const char *const peers[][2] = {
    { "connect() failed (111: Connection refused) while connecting to upstream, client: 10.0.0.1, "
      "request: \"GET / HTTP/1.1\", upstream: \"http://10.0.0.3:8001/\", host: \"localhost:80\"",
      "10.0.0.3 8001" },
    { "Error: connect ECONNREFUSED 127.0.0.1:6379", "127.0.0.1 6379" },
    { "connection to server at \"db\" (10.0.0.2), port 5433 failed: Connection refused",
      "db 5433" },
    { "Error 111 connecting to cache:6380. Connection refused.", "cache 6380" },
    { "dial tcp 10.0.0.7:9000: connect: connection refused", "10.0.0.7 9000" },
    { "HTTPConnectionPool(host='api', port=81): Max retries exceeded", "api 81" },
    { "at 12:00:03 the connection was refused", "" },
};

EACH_ROW(peers) {
    int port;
    auto_free char *host = clue_peer((*row)[0], &port),
                   *named = host ? xformat("%s %d", host, port) : xstrdup("");
    assert_string_equal(named, (*row)[1]);
}

static const char *const unresolved_names[][2] = {
    { "[emerg] 1#1: host not found in upstream \"apii:8000\" in /conf/nginx.conf:9", "apii" },
    { "could not translate host name \"postgress\" to address", "postgress" },
    { "Error: getaddrinfo EAI_AGAIN my-cache", "my-cache" },
    { "dial tcp: lookup mail.shop.test on 127.0.0.11:53: no such host", "mail.shop.test" },
    { "Error -2 connecting to redis:6379. Name or service not known.", "redis" },
    { "api could not be resolved (3: Host not found)", "api" },
};

EACH_ROW(unresolved_names) {
    auto_free char *name = clue_unresolved_name((*row)[0]);
    assert_true(clue_is_in(CLUE_NO_SUCH_NAME, (*row)[0]));
    assert_string_equal(name, (*row)[1]);
}

static const char *const named_paths[][2] = {
    { "PermissionError: [Errno 13] Permission denied: '/data/uploads/a.png'",
      "/data/uploads/a.png" },
    { "open() \"/srv/index.html\" failed (13: Permission denied), request: \"GET /x HTTP/1.1\"",
      "/srv/index.html" },
    { "/bin/sh: can't create /data/pid: Permission denied", "/data/pid" },
    { "file_put_contents(/var/www/cache/x): Failed to open stream", "/var/www/cache/x" },
    { "Permission denied", "" },
};

EACH_ROW(named_paths) {
    auto_free char *path = clue_path((*row)[0]);
    assert_string_equal(path ? path : "", (*row)[1]);
}
