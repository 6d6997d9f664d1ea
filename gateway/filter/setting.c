#include "gateway/filter/setting.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "gateway/filter/secret.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum { LONGEST_NUMBER = 13, LONGEST_WORD = 24 };

// Letters that nobody could say are no word.
static bool can_be_said(const char *letters, size_t length) {
    size_t run = 0, longest = 0;
    for (size_t i = 0; i < length; i++) {
        run = strchr("aeiouy", tolower((unsigned char)letters[i])) ? 0 : run + 1;
        longest = MAX(longest, run);
    }
    return length <= LONGEST_WORD && longest <= 6;
}

// Of digits, of capitals, or of small letters after at most one capital.
static size_t run_length(const char *at) {
    size_t capitals = strspn(at, UPPER), small = strspn(at + capitals, LOWER);
    return isdigit((unsigned char)*at) ? strspn(at, TEXT_DIGITS)
           : capitals > 1              ? capitals - (small > 1)
                                       : capitals + small;
}

// As in postgres, UseG1GC, 512m or s3. What is random falls into many short runs.
static bool is_plain_word(const char *word, size_t length) {
    size_t runs = 0, numbers = 0;
    for (size_t at = 0, run; at < length; at += run, runs++) {
        run = run_length(word + at);
        bool is_number = isdigit((unsigned char)word[at]);
        numbers += is_number;
        if (is_number ? run > (run == length ? LONGEST_NUMBER : 6) : !can_be_said(word + at, run))
            return false;
    }
    return length <= 5 ||
           (runs == 3 && isdigit((unsigned char)*word) && length <= 9 &&
            memchr(word, 'x', length)) ||
           (numbers <= 1 && (runs <= 3 ? length <= 2 * LONGEST_WORD : length >= 3 * runs + 2)) ||
           (length <= 8 && runs <= 4 && numbers == 1);
}

// Summer2024, hunter22 and p4ssword are words to every other test, and so are base64 and log4j.
static bool word_looks_chosen(const char *word, size_t length) {
    static const char terms[] =
        " base64 amd64 arm64 aarch64 utf8mb4 utf8mb3 log4j log4j2 slf4j neo4j win32 "
        "route53 ed25519 argon2id argon2i psycopg2 chacha20 poly1305 fail2ban libx264 libx265 "
        "yuv420p al32utf8 ";
    auto_free char *spaced = text_lower(xformat(" %.*s ", (int)length, word));
    size_t digits = 0, before = strspn(word, LOWER UPPER);
    for (size_t i = 0; i < length; i++)
        digits += isdigit((unsigned char)word[i]) != 0;
    bool is_inside =
        before && isalpha((unsigned char)word[before + strspn(word + before, TEXT_DIGITS)]);
    bool has_hump = false;
    for (size_t i = 1; i < before; i++)
        has_hump |= islower((unsigned char)word[i - 1]) && isupper((unsigned char)word[i]) &&
                    islower((unsigned char)word[i + 1]);
    return length >= 7 && before && digits && length - digits >= 4 &&
           (digits >= 2 || is_inside || has_hump ||
            (isupper((unsigned char)word[0]) && islower((unsigned char)word[1]))) &&
           !strstr(terms, spaced);
}

static bool has_odd_signs(const char *part) {
    return strlen(part) >= 8 && strpbrk(part + 1, "!#$^~*%") &&
           strpbrk(part + 1, TEXT_DIGITS UPPER) && !strchr("$^~*%", *part);
}

// Groups such as A1B2-C3D4-E5F6 are short enough to pass one by one.
static bool is_plain_part(const char *part) {
    size_t mixed = 0, numbers = 0;
    for (const char *at = part; *(at += strcspn(at, TEXT_ALNUM));) {
        size_t length = strspn(at, TEXT_ALNUM), digits = strspn(at, TEXT_DIGITS);
        if (!is_plain_word(at, length) || word_looks_chosen(at, length))
            return false;
        mixed += length >= 4 && digits < length && strcspn(at, TEXT_DIGITS) < length;
        numbers += digits == length && length >= 4;
        at += length;
    }
    return mixed < 3 && numbers < 4 && !has_odd_signs(part);
}

// A cloud's hosts have random labels.
static bool is_host(const char *part) {
    const char *dot = strrchr(part, '.');
    return dot && dot != strchr(part, '.') && text_is_made_of(part, LOWER TEXT_DIGITS ".-") &&
           text_is_made_of(dot + 1, LOWER) && strlen(dot + 1) <= 8;
}

size_t setting_plain_start(const char *field) {
    size_t length = strlen(field);
    const char *sign = strrchr(field, '@');
    if (sign && sign > field && !strpbrk(field, ":/") && !strchr(sign, '.') &&
        strpbrk(field, TEXT_DIGITS))
        return 0;
    // The options of a JVM.
    if (text_starts(field, "-X"))
        return length;
    for (size_t at = 0; at < length;) {
        auto_free char *part = xstrndup(field + at, strcspn(field + at, ":/@\\"));
        bool is_at_host =
            at && (field[at - 1] == '@' || (at >= 3 && text_starts(field + at - 3, "://")));
        // Some services put a number or a token where the host would be.
        bool is_numbered_login = is_at_host && strspn(part, TEXT_DIGITS) > 6;
        bool is_short_host = is_at_host && !strchr(field + at, '@') &&
                             strlen(part) < SETTING_SHORTEST_RANDOM &&
                             text_is_made_of(part, LOWER TEXT_DIGITS "-_");
        if (is_numbered_login || !(is_short_host || is_host(part) || is_plain_part(part)))
            return strstr(field, "://") || strchr("/@", *field) ? at : 0;
        at += strlen(part) + 1;
    }
    return length;
}

bool setting_is_public(const char *name, const char *value) {
    // An ID is seldom both long and of mixed case, as a token is.
    bool is_like_token = strlen(value) >= 24 && text_is_made_of(value, TEXT_ALNUM "_-") &&
                         strpbrk(value, LOWER) && strpbrk(value, UPPER) && !strcasestr(name, "pub");
    return secret_is_named_public(name) && !strstr(value, "://") && !is_like_token;
}

bool setting_looks_chosen(const char *value) {
    return !strpbrk(value, " /") && setting_plain_start(value) < strlen(value);
}

bool setting_is_random(const char *value) {
    size_t length = strlen(value);
    return length >= SETTING_SHORTEST_RANDOM && text_is_made_of(value, TEXT_ALNUM "+/=_-.:~$") &&
           secret_is_jumbled(value) && !strstr(value, "://") && !strstr(value, "sha256:") &&
           !text_starts(value, "./") && !(*value == '/' && !strpbrk(value, UPPER)) &&
           setting_plain_start(value) < length;
}
