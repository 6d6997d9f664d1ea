// Looks into a job's thread while its system call is held: at its memory, and at the paths it
// names.
#pragma once

#include "common/files/place.h"

enum peek {
    PEEK_FOUND,
    PEEK_NOTHING, // the call will fail, or is about nothing that could be recorded
    PEEK_UNSEEN,  // the thread is closed to us, as after it changed its user with no exec
};

// Reads up to `size` bytes. What lies past the end of its memory stays as it was.
enum peek peek_memory(int thread, uint64_t address, void *bytes, size_t size);

struct peek_path {
    int thread;
    int folder;       // a descriptor of the thread's, or AT_FDCWD
    uint64_t address; // of the path; with none or an empty one, the descriptor itself is meant
    bool follows;     // a link at the path's end
    bool is_in_root;  // `folder` counts as the root, as openat2 can ask
};

// The place's path has no link in it, and is one under our own root.
enum peek peek_place(const struct peek_path *path, struct place *place);

// Opens one of the thread's open files with O_PATH, or gives -1.
int peek_open(int thread, int fd);

// A quick look at the path of one of the thread's open files. Returns false if that takes more.
bool peek_descriptor(int thread, int fd, char path[PATH_MAX]);

// Calls `visit` for each regular file that the process has open for writing.
void peek_written_files(int process, void (*visit)(const struct place *file, void *context),
                        void *context);
