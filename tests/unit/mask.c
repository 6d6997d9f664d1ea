#include "gateway/filter/mask.h"
#include "tests/unit/unit.h"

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

TEST(known_secrets_are_hidden_in_prose_unless_they_are_also_a_host) {
    auto_json *app = unit_json("{'Config':{'Env':['A_TOKEN=Zx81-q','DB_PASSWORD=postgres','DB_HOST="
                               "postgres','TLS_KEY=one\\nthe-second-line']}}");
    auto_masker masker = { 0 };
    masker_learn(&masker, app);
    auto_free char *masked =
        mask_log(&masker, "token: expired, was Zx81-q the-second-line; host postgres");
    assert_string_equal(masked, "token: expired, was **** ****; host postgres");
}
