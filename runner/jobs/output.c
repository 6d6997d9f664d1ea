#include "runner/jobs/output.h"

#include <sys/mman.h>
#include <unistd.h>

// Most commands say little, and get a small block from the heap.
enum { SMALL = 2048, FULL = OUTPUT_HEAD + OUTPUT_RING, COMPACT_DIVISOR = 16 };

static struct budget budget = { SIZE_MAX / BUDGET_SHARES };

void output_set_share(size_t bytes) {
    budget.share = bytes;
}

static uint64_t lesser(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static bool is_small(const struct output *output) {
    return output->total < SMALL;
}

static size_t head_of(const struct output *output) {
    return OUTPUT_HEAD / (output->is_compact ? COMPACT_DIVISOR : 1);
}

size_t output_ring(const struct output *output) {
    return OUTPUT_RING / (output->is_compact || is_small(output) ? COMPACT_DIVISOR : 1);
}

static size_t size_of(const struct output *output) {
    return FULL / (output->is_compact ? COMPACT_DIVISOR : 1);
}

static size_t position(const struct output *output, uint64_t offset) {
    size_t head = head_of(output);
    return offset < head ? offset : head + (offset - head) % output_ring(output);
}

static const char *owner_of(const struct output *output) {
    return output->owner ? output->owner : "";
}

static void reserve(struct output *output, size_t bytes) {
    budget_charge(&budget, owner_of(output), &output->reserved, bytes);
}

// Pages cost nothing until they are written, and are left out of the fork that starts each job.
static void enlarge(struct output *output) {
    output->is_compact = !budget_has_room(&budget, owner_of(output), FULL);
    reserve(output, size_of(output));
    char *large =
        mmap(NULL, size_of(output), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (large == MAP_FAILED)
        abort();
    madvise(large, size_of(output), MADV_DONTFORK);
    memcpy(large, output->bytes, SMALL);
    free(output->bytes);
    output->bytes = large;
}

// Where the next bytes go, and how many fit there in one piece.
static char *next_place(struct output *output, size_t *room) {
    if (!output->bytes && !(output->bytes = malloc(SMALL)))
        abort();
    size_t at = position(output, output->total);
    *room = (is_small(output) ? SMALL : size_of(output)) - at;
    return output->bytes + at;
}

static void count(struct output *output, size_t length) {
    bool was_small = is_small(output);
    output->total += length;
    if (was_small && !is_small(output))
        enlarge(output);
}

static long read_across(struct output *output, int fd, size_t most) {
    char packet[OUTPUT_LEAST_READ];
    ssize_t got = read(fd, packet, lesser(most, sizeof packet));
    for (size_t at = 0, room; got > 0 && at < (size_t)got; at += room) {
        char *place = next_place(output, &room);
        room = lesser(room, (size_t)got - at);
        memcpy(place, packet + at, room);
        count(output, room);
    }
    return got;
}

long output_read(struct output *output, int fd, size_t most) {
    size_t room;
    char *place = next_place(output, &room);
    if (room < OUTPUT_LEAST_READ)
        return read_across(output, fd, most);
    ssize_t got = read(fd, place, lesser(most, room));
    count(output, got > 0 ? (size_t)got : 0);
    return got;
}

bool output_is_bulk(const struct output *output) {
    return output->total > size_of(output);
}

void output_skip(struct output *output, size_t length) {
    output->skipped_to = output->total += length;
}

// How many of the latest bytes the ring has, once it has wrapped.
static uint64_t latest(const struct output *output) {
    return lesser(output_ring(output), output->total - output->skipped_to);
}

size_t output_memory(const struct output *output) {
    return lesser(output->total, size_of(output));
}

void output_note_end(struct output *output) {
    reserve(output, output_memory(output));
}

static void put_range(const struct output *output, enum wire_tag tag, uint64_t from,
                      uint64_t length, struct wire_out *out) {
    size_t field = wire_open(out, tag);
    while (length) {
        size_t piece = lesser(length, size_of(output) - position(output, from));
        wire_append(out, output->bytes + position(output, from), piece);
        from += piece;
        length -= piece;
    }
    wire_close(out, field);
}

uint64_t output_report(const struct output *output, uint64_t offset, size_t most, bool with_tail,
                       struct wire_out *out) {
    uint64_t total = output->total;
    uint64_t ring_start = output_is_bulk(output) ? total - latest(output) : head_of(output);
    offset = lesser(offset, total);
    if (offset >= head_of(output) && offset < ring_start)
        offset = ring_start;
    uint64_t unbroken =
        (offset < head_of(output) && output_is_bulk(output) ? head_of(output) : total) - offset;
    bool has_tail = with_tail && lesser(unbroken, most) < total - offset;
    uint64_t head = lesser(unbroken, has_tail ? most / 2 : most);

    wire_put_number(out, TAG_SIZE, (int64_t)total);
    wire_put_number(out, TAG_OFFSET, (int64_t)offset);
    put_range(output, TAG_DATA, offset, head, out);
    if (has_tail) {
        uint64_t tail = lesser(most - head, latest(output));
        put_range(output, TAG_TAIL, total - tail, tail, out);
    }
    return offset + head;
}

void output_free(struct output *output) {
    if (is_small(output))
        free(output->bytes);
    else
        munmap(output->bytes, size_of(output));
    reserve(output, 0);
    *output = (struct output){ 0 };
}
