// BLAKE2b with a digest of 32 bytes and no key, as in RFC 7693. The static runner has no library
// to ask for a hash.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { BLAKE2B_SIZE = 32, BLAKE2B_BLOCK = 128 };

struct blake2b {
    uint64_t chain[8], total;
    unsigned char block[BLAKE2B_BLOCK];
    size_t filled;
};

void blake2b_begin(struct blake2b *hash);
void blake2b_add(struct blake2b *hash, const void *data, size_t length);
void blake2b_end(struct blake2b *hash, unsigned char digest[BLAKE2B_SIZE]);

void blake2b_format(const unsigned char digest[BLAKE2B_SIZE], char hex[2 * BLAKE2B_SIZE + 1]);
