#include "base/text.h"
#include "tests/unit/unit.h"

enum { MAX_TESTS = 1000 };

static struct CMUnitTest tests[MAX_TESTS];
static size_t count;

void unit_register(const char *table, const char *name, CMUnitTestFunction test,
                   const void *state) {
    if (count == MAX_TESTS)
        abort();
    name = name ? name : *(const char *const *)state;
    tests[count++] =
        (struct CMUnitTest){ .name = text_make_printable(xformat("%s: %s", table, name)),
                             .test_func = test,
                             .initial_state = (void *)state };
}

json_object *unit_json(const char *text) {
    auto_free char *copy = xstrdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_object *value = NULL;
    struct error err;
    if (json_parse(copy, strlen(copy), JSON_MAX_VALUES, &value, &err) < 0)
        fail_msg("%s: %s", err.text, text);
    return value;
}

void assert_contains(const char *text, const char *part) {
    if (!text || !strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text ? text : "(null)");
}

int main(void) {
    return _cmocka_run_group_tests("unit", tests, count, NULL, NULL) != 0;
}
