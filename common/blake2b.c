#include "common/blake2b.h"

#include <endian.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

static const uint64_t START[8] = { 0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                                   0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                                   0x1f83d9abfb41bd6b, 0x5be0cd19137e2179 };

static const unsigned char ORDER[10][16] = {
    { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
    { 14, 10, 4, 8, 9, 15, 13, 6, 1, 12, 0, 2, 11, 7, 5, 3 },
    { 11, 8, 12, 0, 5, 2, 15, 13, 10, 14, 3, 6, 7, 1, 9, 4 },
    { 7, 9, 3, 1, 13, 12, 11, 14, 2, 6, 5, 10, 4, 0, 15, 8 },
    { 9, 0, 5, 7, 2, 4, 10, 15, 14, 1, 11, 12, 6, 8, 3, 13 },
    { 2, 12, 6, 10, 0, 11, 8, 3, 4, 13, 7, 5, 15, 14, 1, 9 },
    { 12, 5, 1, 15, 14, 13, 4, 10, 0, 7, 6, 3, 9, 2, 8, 11 },
    { 13, 11, 7, 14, 12, 1, 3, 9, 5, 0, 15, 4, 8, 6, 2, 10 },
    { 6, 15, 14, 9, 11, 3, 0, 8, 12, 2, 13, 7, 1, 4, 10, 5 },
    { 10, 2, 8, 4, 7, 6, 1, 5, 15, 11, 9, 14, 3, 12, 13, 0 },
};

static inline uint64_t rotate(uint64_t word, int bits) {
    return word >> bits | word << (64 - bits);
}

static inline void mix(uint64_t *a, uint64_t *b, uint64_t *c, uint64_t *d, uint64_t x, uint64_t y) {
    *a += *b + x;
    *d = rotate(*d ^ *a, 32);
    *c += *d;
    *b = rotate(*b ^ *c, 24);
    *a += *b + y;
    *d = rotate(*d ^ *a, 16);
    *c += *d;
    *b = rotate(*b ^ *c, 63);
}

static void compress(struct blake2b *hash, bool is_last) {
    uint64_t v[16], words[16];
    memcpy(words, hash->block, sizeof words);
    for (int i = 0; i < 16; i++) {
        words[i] = le64toh(words[i]);
        v[i] = i < 8 ? hash->chain[i] : START[i - 8];
    }
    v[12] ^= hash->total;
    v[14] ^= is_last ? UINT64_MAX : 0;
    // Unrolled, the order is known as it is compiled, which doubles the speed.
#pragma GCC unroll 12
    for (int round = 0; round < 12; round++) {
        const unsigned char *at = ORDER[round % 10];
        mix(&v[0], &v[4], &v[8], &v[12], words[at[0]], words[at[1]]);
        mix(&v[1], &v[5], &v[9], &v[13], words[at[2]], words[at[3]]);
        mix(&v[2], &v[6], &v[10], &v[14], words[at[4]], words[at[5]]);
        mix(&v[3], &v[7], &v[11], &v[15], words[at[6]], words[at[7]]);
        mix(&v[0], &v[5], &v[10], &v[15], words[at[8]], words[at[9]]);
        mix(&v[1], &v[6], &v[11], &v[12], words[at[10]], words[at[11]]);
        mix(&v[2], &v[7], &v[8], &v[13], words[at[12]], words[at[13]]);
        mix(&v[3], &v[4], &v[9], &v[14], words[at[14]], words[at[15]]);
    }
    for (int i = 0; i < 8; i++)
        hash->chain[i] ^= v[i] ^ v[i + 8];
    hash->filled = 0;
}

void blake2b_begin(struct blake2b *hash) {
    *hash = (struct blake2b){ .total = 0 };
    memcpy(hash->chain, START, sizeof START);
    hash->chain[0] ^= 0x01010000 | BLAKE2B_SIZE;
}

// A full block waits, since the last one is compressed differently.
void blake2b_add(struct blake2b *hash, const void *data, size_t length) {
    for (size_t done = 0, piece; done < length; done += piece) {
        if (hash->filled == BLAKE2B_BLOCK)
            compress(hash, false);
        piece = MIN(length - done, BLAKE2B_BLOCK - hash->filled);
        memcpy(hash->block + hash->filled, (const char *)data + done, piece);
        hash->filled += piece;
        hash->total += piece;
    }
}

void blake2b_end(struct blake2b *hash, unsigned char digest[BLAKE2B_SIZE]) {
    memset(hash->block + hash->filled, 0, BLAKE2B_BLOCK - hash->filled);
    compress(hash, true);
    for (int i = 0; i < BLAKE2B_SIZE; i++)
        digest[i] = (unsigned char)(hash->chain[i / 8] >> (i % 8 * 8));
}

void blake2b_format(const unsigned char digest[BLAKE2B_SIZE], char hex[2 * BLAKE2B_SIZE + 1]) {
    for (int i = 0; i < BLAKE2B_SIZE; i++)
        snprintf(hex + 2 * i, 3, "%02x", digest[i]);
}
