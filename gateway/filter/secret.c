// A name is read as English, where the last noun says what the thing is: DB_PASSWORD is a password,
// and PASSWORD_MIN_LENGTH a length. Where that leaves doubt, the value decides.
#include "gateway/filter/secret.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

// Each list is of words between spaces.
// These mean a secret even at the end of a longer word, as in PGPASSWORD.
static const char sure_words[] =
    " password passwords passwd passphrase pass pwd secret secrets credential credentials "
    "creds passcode passkey mnemonic authtok bindpw rootpw "
    "passwort kennwort senha contrasena clave motdepasse mdp wachtwoord parola haslo heslo ";
// These have harmless meanings too.
static const char doubtful_words[] =
    " token tokens key keys apikey accesskey secretkey privatekey authkey masterkey authtoken "
    "apitoken "
    "pw psk auth authorization salt pepper cookie sig signature pat jwt claim pin otp totp hmac "
    "nonce seed phrase "
    "license licence serial code codes community cred ";
// After a secret's word, these only say which secret it is, or in what form.
static const char qualifiers[] = " base b64 base64 hex hash hashed value plain prod dev old new ";
static const char setting_words[] =
    " file files path dir url uri urls host hosts port name names user users username email id ids "
    "arn "
    "enabled enable disabled required method methods type types mode ttl timeout lifetime expiry "
    "expire expires expiration age "
    "interval endpoint level length size bits count limit header prefix algorithm alg policy "
    "provider backend domain issuer audience "
    "scope scopes realm region mechanism mechanisms strategy format version alias location source "
    "store encryption command class algo iterations rounds cost at stdin complexity attribute "
    "subject sender hasher validity maps ";
// Before "key" or "token", these make it no secret.
static const char public_words[] =
    " public pub publishable site gpg sort partition routing cache "
    "primary foreign hot max min num project object topology unique ";
// What has such a name is no secret, however random it looks.
static const char label_words[] =
    " id ids uuid guid arn sha md commit revision rev digest checksum sum fingerprint integrity "
    "version release tag ref image host hostname addr server bucket name ";
static const char switches[] = " true false yes no on off none null nil enabled disabled ";
static const char mechanisms[] = " basic bearer digest login plain cram-md5 ldap oauth oauth2 oidc "
                                 "saml jwt token password md5 trust "
                                 "external internal forms required optional auto any ";

static bool is_listed(const char *list, const char *word) {
    auto_free char *spaced = text_lower(xformat(" %.40s ", word));
    return !strchr(word, ' ') && strstr(list, spaced);
}

static bool is_sure_word(const char *word) {
    if (text_is_one_of(word, WORDS("bypass", "compass", "oldpwd")))
        return false;
    for (size_t i = 0; word[i]; i++)
        if (is_listed(sure_words, word + i))
            return true;
    return false;
}

static bool is_doubtful_word(const char *word) {
    return is_listed(doubtful_words, word) || text_ends(word, "token") || text_ends(word, "auth") ||
           (text_ends(word, "key") && !text_is_one_of(word, WORDS("monkey", "hotkey", "turkey"))) ||
           text_ends(word, "pw");
}

// Splits at punctuation and where the case changes, and leaves out the number in PASSWORD2.
static void split_name(struct strings *words, const char *name) {
    auto_buf spaced = { 0 };
    for (const unsigned char *at = (const unsigned char *)name; *at && spaced.length < 200; at++) {
        if (spaced.length && isupper(*at) && islower(at[-1]))
            buf_add_char(&spaced, ' ');
        buf_add_char(&spaced, (char)(isalpha(*at) ? tolower(*at) : ' '));
    }
    strings_split(words, buf_text(&spaced));
}

bool secret_may_be_named(const char *name) {
    static const char *const parts[] = {
        "pass",   "pw",    "secret", "token",  "key",   "psk",       "auth",     "salt",  "pepper",
        "cookie", "sig",   "pat",    "jwt",    "claim", "cred",      "mnemonic", "pin",   "otp",
        "hmac",   "nonce", "seed",   "phrase", "licen", "community", "wort",     "woord", "senha",
        "sena",   "clave", "mdp",    "parola", "slo",   NULL
    };
    return text_holds_one_of(name, parts);
}

bool secret_is_named_public(const char *name) {
    auto_strings words = { 0 };
    split_name(&words, name);
    for (size_t i = 0; i < words.count; i++)
        if (is_listed(" public pub publishable gpg ", words.items[i]))
            return true;
    return words.count && is_listed(label_words, words.items[words.count - 1]);
}

bool secret_may_hold_login(const char *name) {
    auto_strings words = { 0 };
    split_name(&words, name);
    return words.count && is_listed(" user users account accounts login logins admin admins ",
                                    words.items[words.count - 1]);
}

bool secret_is_wordlike(const char *value) {
    size_t length = strlen(value);
    return (length <= 12 &&
            (text_is_made_of(value, UPPER) ||
             (isalpha((unsigned char)*value) && text_is_made_of(value + 1, LOWER)))) ||
           (length <= 6 && text_is_made_of(value, TEXT_DIGITS));
}

bool secret_is_jumbled(const char *value) {
    size_t changes = 0;
    for (const unsigned char *at = (const unsigned char *)value; *at && at[1]; at++)
        changes += (isdigit(*at) && isalpha(at[1])) || (isalpha(*at) && isdigit(at[1])) ||
                   (islower(*at) && isupper(at[1]));
    return strlen(value) >= 8 && changes >= 3 && !strchr(value, ' ');
}

// Base64 can begin with a slash too.
static bool is_path(const char *value) {
    const char *path = value + (*value == '.' || *value == '~');
    return *path == '/' && text_is_made_of(path, TEXT_ALNUM "/._-:") && strpbrk(path + 1, "/.") &&
           (strchr(path, '.') || !strpbrk(path, UPPER));
}

// Such as 30, 1.5h or 512MB.
static bool is_quantity(const char *value) {
    size_t digits = strspn(value, TEXT_DIGITS ".");
    return digits && digits <= 7 && strlen(value + digits) <= 3;
}

// As in $NAME, {{ name }}, %env(NAME)%, env('NAME') or os.environ["NAME"].
static bool is_reference(const char *value) {
    size_t name = strspn(value, LOWER UPPER "._:");
    return (*value == '$' &&
            (text_is_made_of(value + 1, UPPER "_") || text_is_made_of(value + 1, LOWER "_"))) ||
           text_starts(value, "{{") || text_starts(value, "%env(") || text_starts(value, "<%") ||
           text_is_one_of(value, WORDS("!secret", "!vault", "!env")) ||
           text_starts(value, "!secret ") || text_starts(value, "process.env.") ||
           (name >= 3 && value[name] && strchr("([", value[name]) &&
            strchr("\"'", value[name + 1]));
}

// It only says where the secret is, or whether there is one.
static bool stands_in(const char *value) {
    return !*value || is_reference(value) || is_listed(switches, value) || is_path(value) ||
           text_starts(value, "${") || text_is_made_of(value, "?") ||
           (*value == '$' && is_quantity(value + 1)) || text_starts(value, "file:/") ||
           text_is_made_of(value, "*") || text_starts(value, "****{") ||
           strcasestr(value, "redacted") || strcasestr(value, "filtered") || text_is(value, "0") ||
           text_is(value, "1");
}

static bool is_address(const char *value) {
    return text_starts(value, "http://") || text_starts(value, "https://");
}

static bool is_secret_of_kind(const char *before, const char *noun, const char *value) {
    if (is_sure_word(noun))
        return !text_is(before, "no") &&
               !(text_is(noun, "pass") &&
                 (strstr(value, "://") || text_ends(before, "cgi") || text_is(before, "proxy")));
    if (text_is(noun, "pin"))
        return strlen(value) >= 4;
    // The bare word is more often that of a map or a table.
    if (text_is(noun, "key") && !*before)
        return strpbrk(value, TEXT_DIGITS) || secret_is_jumbled(value);
    // Most codes and serials are those of countries and ports, and most seeds are small.
    if (text_is_one_of(noun,
                       WORDS("code", "codes", "serial", "seed", "license", "licence", "community")))
        return strlen(value) >= 6 && !is_address(value) &&
               (strpbrk(value, TEXT_DIGITS " -") || strlen(value) > 10);
    if ((text_ends(noun, "s") && is_quantity(value)) || is_listed(public_words, before) ||
        is_address(value) || text_starts(value, "ssh-"))
        return false;
    return !text_is_one_of(noun, WORDS("auth", "authorization", "jwt", "cookie", "claim",
                                       "signature", "sig")) ||
           !(is_listed(mechanisms, value) || secret_is_wordlike(value));
}

bool secret_is(const char *name, const char *value) {
    if (stands_in(value) || text_is(name, "PWD") ||
        (strchr("^~", *value) && text_is_made_of(value + 1, TEXT_DIGITS ".")))
        return false;
    auto_strings words = { 0 };
    split_name(&words, name);
    size_t count = words.count;
    while (count > 1 &&
           (is_listed(qualifiers, words.items[count - 1]) || !words.items[count - 1][1]))
        count--;
    const char *noun = count ? words.items[count - 1] : "";
    if (is_sure_word(noun) || is_doubtful_word(noun))
        return is_secret_of_kind(count > 1 ? words.items[count - 2] : "", noun, value);
    if (count > 1 && text_is(noun, "id") &&
        text_is_one_of(words.items[count - 2], WORDS("token", "secret", "session")))
        return true;
    if (is_listed(setting_words, noun) || is_quantity(value) || is_address(value))
        return false;
    for (size_t i = 0; i < count; i++)
        if (is_sure_word(words.items[i]) ||
            (is_doubtful_word(words.items[i]) && secret_is_jumbled(value) &&
             !(i && is_listed(public_words, words.items[i - 1]))))
            return true;
    return false;
}
