// The folder in a sandbox where changes wait for a gateway. Each has a file of data, which holds
// its copies, and a manifest. While it is recorded that is a journal, which its writer keeps
// locked. A job that lasts also leaves an interim manifest, which says what it has done so far.
#pragma once

#include <stdint.h>

#include "common/manifest.h"

#define SPOOL_DATA ".data"
#define SPOOL_JOURNAL ".journal"
#define SPOOL_MANIFEST ".manifest"
#define SPOOL_INTERIM ".interim"
#define SPOOL_DRAFT ".new"

// Gives the folder, which stays open. Call it before the process changes its root.
int spool_folder(void);
int spool_open(const char *path); // makes another folder the spool
// For a process whose children close what they inherit.
void spool_close(void);

struct spool_name {
    char text[CHANGE_ID_LENGTH + sizeof SPOOL_MANIFEST];
} spool_name(const char *id, const char *ending);

// Copies an ID that may be one. `id` has room for CHANGE_ID_LENGTH characters and a NUL.
bool spool_read_id(char *id, struct wire_view text);

// Calls `visit` with the ID of each file that has this ending.
void spool_each(const char *ending, void (*visit)(const char *id, void *context), void *context);

// How many bytes of copies one more change may have, which leaves the disk its floor; or -1 if
// the spool is full.
int64_t spool_room(void);

void spool_drop(const char *id);
