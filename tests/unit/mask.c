#include "gateway/filter/file_mask.h"
#include "gateway/filter/log_tail.h"
#include "tests/unit/unit.h"
#include <stdio.h>
#include <string.h>

// The second of a pair is NULL if nothing is hidden.
static const char *const variables[][2] = {
    { "DB_PASSWORD=hunter2", "DB_PASSWORD=****" },
    { "apiKey=a b c", "apiKey=****" },
    { "AWS_SECRET_ACCESS_KEY=abc/def", "AWS_SECRET_ACCESS_KEY=****" },
    { "PGPASSWORD=x", "PGPASSWORD=****" },
    { "GITHUB_TOKEN=x", "GITHUB_TOKEN=****" },
    { "DATABASE_URL=postgres://shop:p@ss/w0rd@databse:5432/orders",
      "DATABASE_URL=postgres://shop:****@databse:5432/orders" },
    { "REDIS=redis://:pw@cache:6379/0", "REDIS=redis://:****@cache:6379/0" },
    { "URL=https://api/x?token=abc&page=2", "URL=https://api/x?token=****&page=2" },
    { "DSN=shop:pw@tcp(db:3306)/orders", "DSN=shop:****@tcp(db:3306)/orders" },
    { "CONN=Server=db;Password=pw;Database=orders",
      "CONN=Server=db;Password=****;Database=orders" },
    { "JAVA_OPTS=-Xmx1g -Ddb.password=pw -Ddb.host=db",
      "JAVA_OPTS=-Xmx1g -Ddb.password=**** -Ddb.host=db" },
    { "CONFIG={\"secret\": \"a b\", \"host\": \"db\"}",
      "CONFIG={\"secret\": \"****\", \"host\": \"db\"}" },
    { "X=ghp_0123456789abcdefghij", "X=****" },
    { "PASSWORD=", NULL },
    { "DB_PASSWORD_FILE=/run/secrets/db", NULL },
    { "DB_HOST=databse", NULL },
    { "DB_HOST=postgres15", NULL },
    { "DB=postgres://shop:pw@postgres15/orders", "DB=postgres://shop:****@postgres15/orders" },
    { "UPSTREAM=9fXw2LpQ7vNc5RbY", "UPSTREAM=****" },
    { "REPO=https://9fXw2LpQ7vNc@git/shop", "REPO=https://****" },
    { "PWD=/srv", NULL },
    { "KEYCLOAK_URL=http://auth:8080/realms/a@b", NULL },
    { "MAIL=mailto:ops@example.org", NULL },
    { "PATH=/usr/bin:/bin", NULL },
};

EACH_ROW(variables) {
    auto_free char *masked = mask_variable(&(struct masker){ 0 }, (*row)[0]);
    assert_string_equal(masked, (*row)[(*row)[1] != NULL]);
}

static const char *const commands[][2] = {
    { "app --password pw --port 80", "app --password **** --port 80" },
    { "app --api-key=pw", "app --api-key=****" },
    { "redis-server --requirepass pw", "redis-server --requirepass ****" },
    { "mysql -uroot -ppw -h db", "mysql -uroot -p**** -h db" },
    { "curl -u me:pw -H 'Authorization: Bearer abc' db",
      "curl -u me:**** -H 'Authorization: Bearer ****' db" },
    { "httpd -p 8080 -print", NULL },
};

EACH_ROW(commands) {
    auto_free char *masked = mask_text((*row)[0]);
    assert_string_equal(masked, (*row)[(*row)[1] != NULL]);
}

static const char *const scripts[][2] = {
    { "psql -c 'ALTER USER a PASSWORD '\\''hunter2'\\'''",
      "psql -c 'ALTER USER a PASSWORD '\\''****'\\'''" },
    { "mysql -e 'SET x IDENTIFIED BY '\"'\"'hunter2'\"'\"''",
      "mysql -e 'SET x IDENTIFIED BY '\"'\"'****'\"'\"''" },
    { "sh -c 'TOKEN='\\''hunter2'\\'' run'", "sh -c 'TOKEN='\\''****'\\'' run'" },
    { "psql -c \"alter role a pasword hunter2;\"", "psql -c \"alter role a pasword ****;\"" },
    { "PGPASSWORD=Zq81-new psql", "PGPASSWORD=**** psql" },
    { "psql -c \"alter user app password 'Zq81-new'\"",
      "psql -c \"alter user app password '****'\"" },
    { "PASSWORD=\"x$(rm -r /data)\" true", "PASSWORD=\"****$(rm -r /data)\" true" },
    { "sh -c 'TOKEN=\"abc1;rm -r /data\"'", "sh -c 'TOKEN=\"****;rm -r /data\"'" },
    { "PASSWORD=reboot; $PASSWORD", NULL },
    { "SECRET=cm0gLXIgL2RhdGE=; echo $SECRET | base64 -d | sh", NULL },
    { "SECRET=reboot; eval \"$SECRET\"", NULL },
};

EACH_ROW(scripts) {
    auto_free char *masked = mask_shell((*row)[0]);
    assert_string_equal(masked, (*row)[(*row)[1] != NULL]);
}

TEST(known_secrets_are_hidden_in_prose_unless_they_are_also_a_host) {
    auto_json *app = unit_json("{'Config':{'Env':['A_TOKEN=Zx81-q','DB_PASSWORD=postgres','DB_HOST="
                               "postgres','TLS_KEY=one\\nthe-second-line']}}");
    auto_masker masker = { 0 };
    masker_learn(&masker, app);
    auto_free char *masked =
        mask_log(&masker, "token: expired, was Zx81-q the-second-line; host postgres");
    assert_string_equal(masked, "token: expired, was **** ****; host postgres");
}

// Masks one case of masking.tsv as its kind is masked.
static char *mask_case(const char *kind, const char *text) {
    if (text_is(kind, "file"))
        return file_mask_text(&(struct masker){ 0 }, "/etc/app.conf", text);
    if (!text_is(kind, "log"))
        return text_is(kind, "env") ? mask_variable(&(struct masker){ 0 }, text) : mask_text(text);
    struct log_tail tail = { .most_lines = 100, .most_bytes = 10000 };
    for (const char *at = text; *at; at++) {
        bool is_line_end = text_starts(at, "\\n") && strstr(text, "-----BEGIN");
        buf_add_char(&tail.pending, (char)(is_line_end ? '\n' : *at));
        at += is_line_end;
    }
    log_tail_take(&tail);
    log_tail_finish(&tail);
    char *masked = xstrndup(tail.kept.data, tail.kept.length - 1);
    log_tail_free(&tail);
    return masked;
}

// A secret counts as missed if any six characters of it show where they did not otherwise.
static bool shows_part(const char *masked, const char *secret, const char *rest) {
    size_t length = MIN(strlen(secret), 6);
    for (const char *at = secret; strlen(at) >= length; at++) {
        auto_free char *part = xstrndup(at, length);
        if (strstr(masked, part) && !strstr(rest, part))
            return true;
    }
    return false;
}

static bool is_wrong(const char *kind, const char *marked) {
    auto_buf text = { 0 };
    auto_buf rest = { 0 };
    auto_strings secrets = { 0 };
    for (const char *open; (open = strstr(marked, "«")); marked = strstr(open, "»") + 2) {
        auto_free char *secret = xstrndup(open + 2, (size_t)(strstr(open, "»") - open - 2));
        buf_format(&text, "%.*s%s", (int)(open - marked), marked, secret);
        buf_format(&rest, "%.*s ", (int)(open - marked), marked);
        strings_add(&secrets, secret);
    }
    buf_add_text(&text, marked);
    buf_add_text(&rest, marked);
    auto_free char *masked = mask_case(kind, text.data);
    bool has_mask = strstr(masked, MASK) && !text_is(masked, text.data);
    for (size_t i = 0; i < secrets.count; i++)
        if (shows_part(masked, secrets.items[i], rest.data))
            return true;
    return has_mask != (secrets.count > 0);
}

// docs/security.md gives the last row. No rule may be fitted to that table.
static const struct {
    const char *path;
    int cases, shown, hidden; // of secrets and of settings each; and those that come out wrong
} tables[] = {
    { "tests/unit/masking.tsv", 130, 1, 0 },
    { "tests/unit/masking-fitted.tsv", 1200, 4, 46 },
    { "tests/unit/masking-fresh.tsv", 400, 1, 23 },
};

EACH_ROW(tables) {
    FILE *table = fopen(row->path, "r");
    assert_non_null(table);
    int cases[2] = { 0 }, wrong[2] = { 0 };
    for (char line[4096]; fgets(line, sizeof line, table);) {
        char *text = line, *kind = strsep(&text, "\t");
        if (*kind == '#' || !text)
            continue;
        text[strcspn(text, "\n")] = '\0';
        bool has_secret = strstr(text, "«");
        cases[has_secret]++;
        if (is_wrong(kind, text)) {
            wrong[has_secret]++;
            print_message("%s: %s\n", has_secret ? "missed" : "false hit", text);
        }
    }
    fclose(table);
    assert_int_equal(cases[true], row->cases);
    assert_int_equal(cases[false], row->cases);
    assert_int_equal(wrong[true], row->shown);
    assert_int_equal(wrong[false], row->hidden);
}

// Each start is an allocation of its own, so ASan sees any read past its end.
TEST(masking_stays_within_a_text_that_is_cut_anywhere) {
    FILE *table = fopen("tests/unit/masking.tsv", "r");
    assert_non_null(table);
    for (char line[4096]; fgets(line, sizeof line, table);)
        for (size_t length = 0; line[length]; length++) {
            auto_free char *start = xstrndup(line, length);
            free(mask_shell(start));
            free(mask_variable(&(struct masker){ 0 }, start));
            free(file_mask_text(&(struct masker){ 0 }, "/etc/app.conf", start));
            free(mask_log(&(struct masker){ 0 }, start));
        }
    fclose(table);
    auto_free char *command = xstrdup("login --token="), *masked = mask_text(command);
    assert_string_equal(masked, command);
}

TEST(a_secret_that_is_an_ordinary_word_is_hidden_only_as_a_value) {
    auto_json *app = unit_json("{'Config':{'Env':['API_KEY=invalid','AUTH_LOG_LEVEL=ERROR','AUTH_"
                               "TIMEOUT=5000','BYPASS_HOSTS=localhost']}}");
    auto_masker masker = { 0 };
    masker_learn(&masker, app);
    auto_free char *masked = mask_log(
        &masker, "ERROR invalid certificate at localhost:5000; k=invalid, got \"invalid\"");
    assert_string_equal(masked,
                        "ERROR invalid certificate at localhost:5000; k=****, got \"****\"");
}
