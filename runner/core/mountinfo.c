#include "runner/core/mountinfo.h"

#include <stdio.h>

enum { MAX_MOUNTS = 2000 };

// The kernel writes a space as \040.
static char *unescape(const char *start, const char *from) {
    struct wire_out text = { 0 };
    wire_append(&text, start, strlen(start));
    while (*from) {
        bool is_escape = *from == '\\' && strspn(from + 1, "01234567") >= 3;
        *wire_extend(&text, 1) =
            (char)(is_escape ? (from[1] - '0') << 6 | (from[2] - '0') << 3 | (from[3] - '0')
                             : *from);
        from += is_escape ? 4 : 1;
    }
    *wire_extend(&text, 1) = '\0';
    return text.data;
}

// A line reads "id parent device root point ...".
static void add_line(struct wire_out *lines, char *rest) {
    char *fields[5];
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        if (!(fields[i] = strsep(&rest, " ")))
            return;
    struct mount_line line = { strtol(fields[0], NULL, 10), strtol(fields[1], NULL, 10),
                               unescape(fields[2], fields[3]), unescape("", fields[4]) };
    wire_append(lines, &line, sizeof line);
}

void mountinfo_read(struct mountinfo *mounts, pid_t pid) {
    char path[64], *line = NULL;
    struct wire_out lines = { 0 };
    snprintf(path, sizeof path, "/proc/%d/mountinfo", pid);
    FILE *file = fopen(path, "re");
    for (size_t room = 0, count = 0; file && count < MAX_MOUNTS && getline(&line, &room, file) > 0;
         count++)
        add_line(&lines, line);
    free(line);
    if (file)
        fclose(file);
    *mounts = (struct mountinfo){ (void *)lines.data, lines.length / sizeof(struct mount_line) };
}

const struct mount_line *mountinfo_find(const struct mountinfo *mounts, long id) {
    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->lines[i].id == id)
            return &mounts->lines[i];
    return NULL;
}

void mountinfo_free(struct mountinfo *mounts) {
    for (size_t i = 0; i < mounts->count; i++) {
        free(mounts->lines[i].origin);
        free(mounts->lines[i].point);
    }
    free(mounts->lines);
    *mounts = (struct mountinfo){ 0 };
}
