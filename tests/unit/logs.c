#include "base/text.h"
#include "gateway/filter/trace.h"
#include "tests/unit/unit.h"

// A name, and lines that each begin with + if they go on with the entry before, or else with -.
static const char *const traces[][2] = {
    { "python, chained",
      "-INFO ok\n-Traceback (most recent call last):\n+  File \"a.py\", line 1\n+KeyError: 1\n+\n"
      "+During handling of the above exception, another exception occurred:\n+\n"
      "+Traceback (most recent call last):\n+  File \"a.py\", line 2\n+ValueError\n-next" },
    { "two of python's", "-Traceback (most recent call last):\n+  File \"a\"\n+KeyError: 1\n"
                         "-Traceback (most recent call last):\n+  File \"b\"\n+KeyError: 2" },
    { "java", "-12:00:00 ERROR Request failed\n+java.lang.IllegalStateException: closed\n+\tat "
              "a.B.c(B.java:1)\n"
              "+Caused by: java.io.IOException\n+\t... 3 more\n-12:00:01 INFO done" },
    { "go", "-starting\n-panic: nil map\n+\n+goroutine 1 [running]:\n+main.(*T).f(0x0, "
            "0x1)\n+\t/a/main.go:7 +0x1d\n"
            "+exit status 2\n-listening on port (8080)" },
    { "node", "-Error: connect ECONNREFUSED\n+    at f (a.js:1:2) {\n+  code: 'X'\n+}\n-up" },
    { "php", "-PHP Fatal error: Uncaught\n+Stack trace:\n+#0 /a.php(3): f()\n+#1 {main}\n+  thrown "
             "in /a\n-#tag" },
    { "postgres", "-[7] ERROR:  duplicate key\n+[7] DETAIL:  Key exists.\n+[7] STATEMENT:  "
                  "INSERT\n-[7] LOG:  statement:  x" },
    { "padded levels", "-  INFO one\n-  WARN two\n-\n-three" },
};

EACH_ROW(traces) {
    auto_free char *text = xstrdup((*row)[1]);
    struct trace trace = { 0 };
    const char *previous = NULL;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")); previous = line + 1)
        if (trace_goes_on(&trace, previous, line + 1, 0) != (*line == '+'))
            fail_msg("wrong for: %s", line);
}

TEST(a_line_that_comes_much_later_begins_an_entry) {
    struct trace trace = { 0 };
    trace_goes_on(&trace, NULL, "one", 0);
    assert_false(trace_goes_on(&trace, "one", "  two", INT64_C(2000000000)));
}
