#include "runner/chores/chore.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "runner/chores/compose.h"
#include "runner/chores/mirror.h"
#include "runner/chores/project_files.h"
#include "runner/chores/put_back.h"

enum { PIECE = 1 << 16 };

static int sync_folder(struct wire_view request, struct problem *problem) {
    char *path = wire_text(request, TAG_PATH);
    auto_fd folder = tree_open_folder(AT_FDCWD, path);
    free(path);
    return folder < 0 || syncfs(folder) < 0
               ? tree_fail(&(struct walk){ .problem = problem }, "store")
               : 0;
}

static int serve(const struct wire_frame *request, struct wire_out *reply,
                 struct problem *problem) {
    switch (request->type) {
    case WIRE_HELLO:
        return 0;
    case WIRE_READ:
        return project_files_read(request->fields, reply, problem);
    case WIRE_REWRITE:
        return project_files_rewrite(request->fields, problem);
    case WIRE_COMPOSE:
        return compose_run(request->fields, reply, problem);
    case WIRE_MEASURE:
        return tree_measure(request->fields, reply, problem);
    case WIRE_MIRROR:
        return mirror_serve(request->fields, reply, problem);
    case WIRE_SYNC:
        return sync_folder(request->fields, problem);
    case WIRE_STAGE:
        return put_back_stage(request->fields, problem);
    case WIRE_SWAP:
        return put_back_swap(request->fields, problem);
    case WIRE_DISCARD:
        return put_back_discard(request->fields, problem);
    default:
        return problem_set(problem, PROBLEM_INVALID, "a chore does not know this request");
    }
}

static int answer(const struct wire_frame *request) {
    auto_wire fields = { 0 };
    auto_wire frame = { 0 };
    struct problem problem;
    if (serve(request, &fields, &problem) < 0)
        problem_write(&problem, &frame, request->number);
    else
        wire_put_frame(&frame, request->number, WIRE_REPLY, wire_written(&fields));
    return descriptor_write(STDOUT_FILENO, frame.data, frame.length);
}

int chore_run(void) {
    auto_wire input = { 0 };
    for (;;) {
        struct wire_frame request;
        long size = wire_read_frame(input.data, input.length, WIRE_MAX_REQUEST, &request);
        if (size < 0 || (size && answer(&request) < 0))
            return 1;
        wire_drop(&input, (size_t)size);
        if (size)
            continue;
        wire_reserve(&input, PIECE);
        ssize_t got = read(STDIN_FILENO, input.data + input.length, PIECE);
        if (got <= 0)
            return 0;
        input.length += (size_t)got;
    }
}
