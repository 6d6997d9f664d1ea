#include "runner/tasks/listeners.h"

#include <arpa/inet.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "runner/app/app.h"

enum { MAX_LISTENERS = 200 };

// The columns of a line in /proc/net/tcp and its kin.
enum { LOCAL = 1, STATE = 3, INODE = 9, COLUMNS };

static const struct table {
    const char *path, *scheme, *listening;
    int family;
} tables[] = {
    { "/proc/net/tcp", "tcp", "0A", AF_INET },
    { "/proc/net/tcp6", "tcp", "0A", AF_INET6 },
    { "/proc/net/udp", "udp", "07", AF_INET },
    { "/proc/net/udp6", "udp", "07", AF_INET6 },
};

// A sandbox's /proc shows only its own processes, so a socket that none of them holds is the app's.
// A debugger does not tell the two apart.
static bool is_ours(const glob_t *descriptors, const char *inode) {
    char wanted[48];
    snprintf(wanted, sizeof wanted, "socket:[%s]", inode);
    for (size_t i = 0; i < descriptors->gl_pathc; i++) {
        char target[48] = "";
        if (readlink(descriptors->gl_pathv[i], target, sizeof target - 1) > 0 &&
            strcmp(target, wanted) == 0)
            return true;
    }
    return false;
}

// The kernel prints an address as 32-bit words in the machine's own byte order.
static void read_address(const char *hex, int family, char text[INET6_ADDRSTRLEN]) {
    uint32_t words[4] = { 0 };
    for (size_t i = 0; i < 4 && 8 * i < strcspn(hex, ":"); i++) {
        char word[9];
        snprintf(word, sizeof word, "%.8s", hex + 8 * i);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    inet_ntop(family, words, text, INET6_ADDRSTRLEN);
}

static bool put_listener(const struct table *table, char *line, const glob_t *descriptors,
                         struct wire_out *reply) {
    char *columns[COLUMNS], *rest = NULL, address[INET6_ADDRSTRLEN];
    for (int i = 0; i < COLUMNS; i++)
        if (!(columns[i] = strtok_r(i ? NULL : line, " ", &rest)))
            return false;
    const char *port = strchr(columns[LOCAL], ':');
    if (!port || strcmp(columns[STATE], table->listening) != 0)
        return false;
    read_address(columns[LOCAL], table->family, address);
    if (strcmp(address, "127.0.0.11") == 0)
        return false; // the Engine's own DNS server
    size_t item = wire_open(reply, TAG_ITEM);
    wire_put_text(reply, TAG_SCHEME, table->scheme);
    wire_put_text(reply, TAG_ADDRESS, address);
    wire_put_number(reply, TAG_PORT, strtol(port + 1, NULL, 16));
    wire_put_number(reply, TAG_OURS, is_ours(descriptors, columns[INODE]));
    wire_close(reply, item);
    return true;
}

int listeners_list(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    glob_t descriptors = { 0 };
    if (!app_pid())
        glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &descriptors);
    size_t count = 0;
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++) {
        FILE *file = fopen(tables[i].path, "re");
        for (char line[512]; file && count < MAX_LISTENERS && fgets(line, sizeof line, file);)
            count += put_listener(&tables[i], line, &descriptors, reply);
        if (file)
            fclose(file);
    }
    globfree(&descriptors);
    return 0;
}
