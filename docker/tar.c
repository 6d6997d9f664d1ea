#include "docker/tar.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/text.h"

enum { BLOCK = 512, MAX_EXTENSION = 64 * 1024 };

struct header {
    char name[100], mode[8], uid[8], gid[8], size[12], time[12], checksum[8], type, link[100];
    char magic[8], user[32], group[32], major[8], minor[8], prefix[155], unused[12];
};
_Static_assert(sizeof(struct header) == BLOCK, "a tar header is one block");

static const char zeroes[2 * BLOCK];

static uint64_t padding_of(uint64_t size) {
    return -size % BLOCK;
}

// Octal, or base 256 behind a high bit when that does not fit.
static void write_number(char *field, size_t width, uint64_t number) {
    bool octal = number >> 3 * (width - 1) == 0;
    for (size_t i = width - octal; i-- > 0; number >>= octal ? 3 : 8)
        field[i] = (char)(octal ? '0' + (number & 7) : number & 255);
    if (!octal)
        field[0] = (char)0x80;
}

static uint64_t read_number(const char *field, size_t width) {
    uint64_t number = 0;
    for (size_t i = 0; i < width; i++) {
        if (field[0] & 0x80)
            number = number << 8 | (i ? (unsigned char)field[i] : 0U);
        else if (field[i] >= '0' && field[i] <= '7')
            number = number << 3 | (unsigned)(field[i] - '0');
    }
    return number;
}

void tar_add_header(struct buf *tar, const struct tar_entry *entry) {
    struct header header = { .type = entry->type == TAR_DIRECTORY ? '5' : '0' };
    snprintf(header.name, sizeof header.name, "%s", entry->name);
    memcpy(header.magic, "ustar\00000", sizeof header.magic);
    write_number(header.mode, sizeof header.mode, entry->mode);
    write_number(header.uid, sizeof header.uid, entry->uid);
    write_number(header.gid, sizeof header.gid, entry->gid);
    write_number(header.size, sizeof header.size, entry->size);
    write_number(header.time, sizeof header.time, (uint64_t)time(NULL));
    memset(header.checksum, ' ', sizeof header.checksum);
    uint64_t sum = 0;
    for (size_t i = 0; i < BLOCK; i++)
        sum += ((const unsigned char *)&header)[i];
    write_number(header.checksum, sizeof header.checksum, sum);
    header.checksum[sizeof header.checksum - 1] = '\0';
    buf_add(tar, &header, BLOCK);
}

void tar_add_padding(struct buf *tar, const struct tar_entry *entry) {
    buf_add(tar, zeroes, padding_of(entry->size));
}

void tar_add(struct buf *tar, const struct tar_entry *entry, const void *content) {
    tar_add_header(tar, entry);
    buf_add(tar, content, entry->size);
    tar_add_padding(tar, entry);
}

void tar_finish(struct buf *tar) {
    buf_add(tar, zeroes, sizeof zeroes);
}

// PAX records, each "<length> <key>=<value>\n", carry what does not fit in the next header.
static void read_pax(struct tar_reader *reader, const char *data, size_t size) {
    auto_free char *records = xstrndup(data, size);
    for (char *at = records, *key; *at;) {
        size_t length = strtoul(at, &key, 10);
        if (length <= (size_t)(key - at) || length > strlen(at))
            return;
        at[length - 1] = '\0';
        if (text_starts(key, " path="))
            xreplace(&reader->next_name, xstrdup(key + strlen(" path=")));
        else if (text_starts(key, " size="))
            reader->next_size = strtoull(key + strlen(" size="), NULL, 10);
        at += length;
    }
}

static void read_entry(struct tar_reader *reader, const struct header *header) {
    bool has_prefix = header->prefix[0] && header->magic[5] == '\0';
    xreplace(&reader->name, reader->next_name
                                ? TAKE(reader->next_name)
                                : xformat("%.*s%s%.100s", has_prefix ? 155 : 0, header->prefix,
                                          has_prefix ? "/" : "", header->name));
    char type = header->type;
    reader->entry = (struct tar_entry){
        .name = reader->name,
        .type = type == '0' || type == '1' || !type ? TAR_FILE
                : type == '5'                       ? TAR_DIRECTORY
                : type == '2'                       ? TAR_LINK
                                                    : TAR_OTHER,
        .mode = (uint32_t)read_number(header->mode, sizeof header->mode) & 07777,
        .uid = (uint32_t)read_number(header->uid, sizeof header->uid),
        .gid = (uint32_t)read_number(header->gid, sizeof header->gid),
        .size =
            reader->next_size ? reader->next_size : read_number(header->size, sizeof header->size),
    };
    reader->next_size = 0;
    reader->left = reader->entry.size;
    reader->padding = padding_of(reader->entry.size);
}

static void skip(uint64_t *count, struct buf *input) {
    size_t length = (size_t)MIN(*count, input->length);
    buf_consume(input, length);
    *count -= length;
}

int tar_next(struct tar_reader *reader, struct buf *input) {
    for (;;) {
        skip(&reader->left, input);
        skip(&reader->padding, input);
        if (input->length < BLOCK)
            return 0;
        const struct header *header = (const struct header *)input->data;
        if (memcmp(header, zeroes, BLOCK) == 0) {
            reader->padding = BLOCK;
            continue;
        }
        if (memcmp(header->magic, "ustar", 5) != 0)
            return -1;
        if (header->type != 'x' && header->type != 'L') {
            read_entry(reader, header);
            buf_consume(input, BLOCK);
            return 1;
        }
        uint64_t size = read_number(header->size, sizeof header->size);
        if (size > MAX_EXTENSION)
            return -1;
        if (input->length < BLOCK + size)
            return 0;
        if (header->type == 'x')
            read_pax(reader, input->data + BLOCK, size);
        else
            xreplace(&reader->next_name, xstrndup(input->data + BLOCK, size));
        reader->padding = BLOCK + size + padding_of(size);
    }
}

void tar_read(struct tar_reader *reader, struct buf *input, struct buf *out) {
    buf_add(out, input->data, (size_t)MIN(reader->left, input->length));
    skip(&reader->left, input);
}

void tar_reader_free(struct tar_reader *reader) {
    free(reader->name);
    free(reader->next_name);
}
