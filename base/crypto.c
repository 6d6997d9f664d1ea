#include "base/crypto.h"

#include <gnutls/crypto.h>
#include <gnutls/gnutls.h>
#include <string.h>

#include "base/text.h"

// These calls fail only when memory or the system's randomness is gone.
static void insist(int result) {
    if (result < 0)
        abort();
}

static gnutls_datum_t datum(const void *data, size_t length) {
    return (gnutls_datum_t){ (unsigned char *)data, (unsigned)length };
}

static struct digest in_hex(const unsigned char raw[32]) {
    struct digest digest;
    size_t size = sizeof digest.hex;
    gnutls_datum_t input = datum(raw, 32);
    insist(gnutls_hex_encode(&input, digest.hex, &size));
    return digest;
}

struct digest crypto_sha256(const void *data, size_t length) {
    unsigned char raw[32];
    insist(gnutls_hash_fast(GNUTLS_DIG_SHA256, data, length, raw));
    return in_hex(raw);
}

struct digest crypto_hmac(const char *key, const void *data, size_t length) {
    unsigned char raw[32];
    insist(gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, strlen(key), data, length, raw));
    return in_hex(raw);
}

bool crypto_same_digest(const struct digest *a, const struct digest *b) {
    return gnutls_memcmp(a->hex, b->hex, sizeof a->hex) == 0;
}

void crypto_random(void *out, size_t length) {
    insist(gnutls_rnd(GNUTLS_RND_KEY, out, length));
}

void crypto_random_hex(char *out, size_t size) {
    unsigned char raw[32];
    crypto_random(raw, sizeof raw);
    memcpy(out, in_hex(raw).hex, size - 1);
    out[size - 1] = '\0';
}

void crypto_add_base64(struct buf *out, const void *data, size_t length) {
    if (!length)
        return;
    gnutls_datum_t input = datum(data, length), encoded;
    insist(gnutls_base64_encode2(&input, &encoded));
    buf_add(out, encoded.data, encoded.size);
    gnutls_free(encoded.data);
}

void crypto_add_sha1_base64(struct buf *out, const char *text) {
    unsigned char raw[20];
    insist(gnutls_hash_fast(GNUTLS_DIG_SHA1, text, strlen(text), raw));
    crypto_add_base64(out, raw, sizeof raw);
}

bool crypto_add_decoded(struct buf *out, const char *base64, size_t length) {
    auto_free char *plain = xalloc(length + 4);
    size_t used = 0;
    for (size_t i = 0; i < length; i++) {
        char c = base64[i];
        if (!c || !strchr(" \t\r\n", c))
            plain[used++] = (char)(c == '-' ? '+' : c == '_' ? '/' : c);
    }
    if (!used)
        return true;
    while (used % 4)
        plain[used++] = '=';
    gnutls_datum_t input = datum(plain, used), decoded;
    if (gnutls_base64_decode2(&input, &decoded) < 0)
        return false;
    buf_add(out, decoded.data, decoded.size);
    gnutls_free(decoded.data);
    return true;
}
