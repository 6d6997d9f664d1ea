#include "gateway/filter/log_search.h"

#include <string.h>

#include "base/timestamp.h"

enum { MOST_HELD = 1 << 20 };

struct entry {
    struct node node;
    struct strings stamps, lines;
    size_t size;
    bool is_masked;
};

static void drop(struct log_search *search, struct entry *entry) {
    list_remove(&entry->node);
    search->size -= entry->size;
    strings_free(&entry->stamps);
    strings_free(&entry->lines);
    free(entry);
}

static void mask(const struct log_search *search, struct entry *entry) {
    for (size_t i = 0; !entry->is_masked && i < entry->lines.count; i++)
        xreplace(&entry->lines.items[i], mask_log(search->masker, entry->lines.items[i]));
    entry->is_masked = true;
}

static bool has_text(const struct log_search *search, const struct entry *entry) {
    for (size_t i = 0; search->contains && i < entry->lines.count; i++)
        if (strcasestr(entry->lines.items[i], search->contains))
            return true;
    return !search->contains;
}

// Masking is slow, and makes no text but its own marks appear.
static bool matches(const struct log_search *search, struct entry *entry) {
    if (!has_text(search, entry))
        return false;
    mask(search, entry);
    auto_buf whole = { 0 };
    for (size_t i = 0; search->pattern && i < entry->lines.count; i++)
        buf_join(&whole, "\n", entry->lines.items[i]);
    return has_text(search, entry) &&
           (!search->pattern || regex_is_in(search->pattern, buf_text(&whole)));
}

static void give_all(struct log_search *search) {
    if (search->context && search->has_found && search->has_skipped)
        search->found(search, "", LOG_SEARCH_GAP);
    search->has_found = true;
    search->has_skipped = false;
    list_each (struct entry, entry, &search->entries) {
        mask(search, entry);
        for (size_t i = 0; i < entry->lines.count; i++)
            search->found(search, entry->stamps.items[i], entry->lines.items[i]);
        drop(search, entry);
    }
}

static struct entry *last_entry(const struct log_search *search) {
    return list_item(search->entries.last, offsetof(struct entry, node));
}

void log_search_finish(struct log_search *search) {
    if (!search->entries.count)
        return;
    bool is_match = matches(search, last_entry(search));
    if (is_match || search->owed) {
        search->owed = is_match ? search->context : search->owed - 1;
        give_all(search);
    }
    while (search->entries.count > search->context || search->size > MOST_HELD / 2) {
        drop(search, list_first(&search->entries, struct entry));
        search->has_skipped = true;
    }
}

void log_search_take(struct log_search *search, const char *stamp, const char *line) {
    struct entry *entry = last_entry(search);
    auto_free char *time_text = xstrndup(stamp, strcspn(stamp, " "));
    int64_t time = 0;
    timestamp_parse(time_text, &time);
    if (!trace_goes_on(&search->trace, entry ? entry->lines.items[entry->lines.count - 1] : NULL,
                       line, time) ||
        !entry || search->size > MOST_HELD) {
        log_search_finish(search);
        entry = xalloc(sizeof *entry);
        list_append(&search->entries, &entry->node);
    }
    strings_add(&entry->stamps, stamp);
    strings_add(&entry->lines, line);
    entry->size += strlen(line);
    search->size += strlen(line);
}

void log_search_free(struct log_search *search) {
    list_each (struct entry, entry, &search->entries)
        drop(search, entry);
    regex_free(TAKE(search->pattern));
}
