#include "gateway/filter/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "base/alloc.h"
#include "base/timestamp.h"

// In nanoseconds.
enum { MOST_SAVED = 100 * 1000 * 1000, EARNED_BY_A_BYTE = 2000 };
enum { STEPS_A_LOOK = 64, HEAP_KIB = 8192 };

struct regex {
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    int64_t allowance, looked_at;
    size_t steps; // of the match in hand
    bool has_given_up;
};

static int64_t cpu_time(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

// PCRE's own limit counts anew at each position of the text.
static int on_step(pcre2_callout_block *block, void *owner) {
    struct regex *regex = owner;
    if (++regex->steps % STEPS_A_LOOK)
        return 0;
    int64_t now = cpu_time();
    regex->allowance -= regex->steps > STEPS_A_LOOK ? now - regex->looked_at : 0;
    regex->looked_at = now;
    return regex->allowance < 0 ? PCRE2_ERROR_CALLOUT : 0;
}

struct regex *regex_new(const char *source, struct error *err) {
    int failure;
    size_t position;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED,
                                     PCRE2_CASELESS | PCRE2_MULTILINE | PCRE2_UTF |
                                         PCRE2_MATCH_INVALID_UTF | PCRE2_AUTO_CALLOUT,
                                     &failure, &position, NULL);
    if (!code) {
        PCRE2_UCHAR why[200];
        pcre2_get_error_message(failure, why, sizeof why);
        error_format(err, ERR_INVALID, "it is no regular expression: %s, at character %zu",
                     (char *)why, position);
        return NULL;
    }
    struct regex *regex = xalloc(sizeof *regex);
    *regex = (struct regex){ code, must(pcre2_match_context_create(NULL)),
                             must(pcre2_match_data_create(1, NULL)), MOST_SAVED };
    pcre2_set_callout(regex->limits, on_step, regex);
    pcre2_set_heap_limit(regex->limits, HEAP_KIB);
    return regex;
}

void regex_free(struct regex *regex) {
    if (!regex)
        return;
    pcre2_code_free(regex->code);
    pcre2_match_context_free(regex->limits);
    pcre2_match_data_free(regex->match);
    free(regex);
}

bool regex_is_in(struct regex *regex, const char *text) {
    size_t length = strlen(text);
    if (regex->has_given_up)
        return false;
    regex->allowance = MIN(regex->allowance + (int64_t)length * EARNED_BY_A_BYTE, MOST_SAVED);
    regex->steps = 0;
    int result =
        pcre2_match(regex->code, (PCRE2_SPTR)text, length, 0, 0, regex->match, regex->limits);
    regex->has_given_up = result < PCRE2_ERROR_NOMATCH;
    return result >= 0;
}

bool regex_has_given_up(const struct regex *regex) {
    return regex && regex->has_given_up;
}
