// Hashes, randomness and base64, all by GnuTLS.
#pragma once

#include <stdbool.h>

#include "base/buf.h"

struct digest {
    char hex[65];
};

struct digest crypto_sha256(const void *data, size_t length);

struct digest crypto_hmac(const char *key, const void *data, size_t length); // with SHA-256

// Takes the same time wherever the two differ.
bool crypto_same_digest(const struct digest *a, const struct digest *b);

void crypto_random(void *out, size_t length);

// Writes `size` - 1 random hex digits (at most 64) and a NUL.
void crypto_random_hex(char *out, size_t size);

void crypto_add_base64(struct buf *out, const void *data, size_t length);
void crypto_add_sha1_base64(struct buf *out, const char *text);

// Accepts line breaks, the URL alphabet and missing padding. Adds nothing when it returns false.
bool crypto_add_decoded(struct buf *out, const char *base64, size_t length);
