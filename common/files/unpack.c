#include "common/files/unpack.h"

#include <errno.h>
#include <stdio.h>
#include <sys/param.h>

void unpack_open(struct unpack *unpack, const struct unpack_request *request) {
    *unpack = (struct unpack){ *request, .target = PLACE_NONE, .stage = STAGE_NONE };
    unpack->stage.umask = request->umask;
}

static int find_target(struct unpack *unpack, bool is_folder, struct problem *problem) {
    struct place_request request = unpack->request.target;
    const char *name = unpack->request.name;
    bool names_folder = place_names_folder(request.path);
    request.makes_folders = is_folder || (request.makes_folders && !names_folder);
    if (place_resolve(&unpack->target, &request, problem) < 0)
        return -1;
    if (!place_is(&unpack->target, S_IFDIR))
        return names_folder && !is_folder
                   ? problem_set(problem, PROBLEM_INVALID, "%.250s is not a folder; make it first",
                                 request.path)
                   : 0;
    char inside[PATH_MAX];
    errno = ENAMETOOLONG;
    if (snprintf(inside, sizeof inside, "%s/%s", request.path, name) >= (int)sizeof inside)
        return problem_from_errno(problem, "write", request.path);
    request.path = inside;
    return place_resolve(&unpack->target, &request, problem);
}

static int begin(struct unpack *unpack, const struct wire_frame *frame, struct problem *problem) {
    struct wire_view kind = wire_get(frame->fields, TAG_KIND);
    unpack->has_begun = true;
    unpack->size = wire_count(frame->fields, TAG_SIZE, INT64_MAX);
    unpack->is_sunk = unpack->request.sink && wire_is(kind, "file");
    if (unpack->is_sunk)
        return 0;
    return find_target(unpack, wire_is(kind, "directory"), problem) < 0
               ? -1
               : stage_open(&unpack->stage, &unpack->target, problem);
}

static int sink_zeros(const struct unpack_request *request, int64_t left) {
    static char zeros[64 * 1024];
    for (; left > 0; left -= (int64_t)sizeof zeros)
        if (request->sink(request->owner, zeros, MIN((size_t)left, sizeof zeros)) < 0)
            return -1;
    return 0;
}

static int take_into_sink(struct unpack *unpack, const struct wire_frame *frame,
                          struct problem *problem) {
    const struct unpack_request *request = &unpack->request;
    struct wire_view fields = frame->fields;
    unpack->is_whole = frame->type == WIRE_END;
    if ((frame->type == WIRE_CONTENT &&
         request->sink(request->owner, fields.data, fields.length) < 0) ||
        (frame->type == WIRE_HOLE &&
         sink_zeros(request, wire_count(fields, TAG_SIZE, INT64_MAX)) < 0))
        return problem_from_errno(problem, "write", request->target.path);
    return 0;
}

static int take_frame(struct unpack *unpack, const struct wire_frame *frame,
                      struct problem *problem) {
    if (frame->type == WIRE_ERROR) {
        problem_read(problem, frame->fields);
        return -1;
    }
    if (unpack->is_whole || (!unpack->has_begun && frame->type != WIRE_ENTRY))
        return problem_set(problem, PROBLEM_INVALID, "a copy must be one file or one folder");
    if (!unpack->has_begun && begin(unpack, frame, problem) < 0)
        return -1;
    if (unpack->is_sunk)
        return take_into_sink(unpack, frame, problem);
    if (stage_take(&unpack->stage, frame, problem) < 0)
        return -1;
    unpack->is_whole = !unpack->stage.depth;
    return 0;
}

int unpack_feed(struct unpack *unpack, const char *data, size_t length, struct problem *problem) {
    struct wire_out *input = &unpack->input;
    if (!length)
        return 0;
    wire_append(input, data, length);
    size_t used = 0;
    struct wire_frame frame;
    long size;
    while ((size = wire_read_frame(input->data + used, input->length - used, BUNDLE_MAX_FRAME,
                                   &frame)) > 0) {
        if (take_frame(unpack, &frame, problem) < 0)
            return -1;
        used += (size_t)size;
    }
    input->length -= used;
    if (used)
        memmove(input->data, input->data + used, input->length);
    return size < 0 ? problem_set(problem, PROBLEM_TOO_LARGE, "a frame of the copy is over 256 KiB")
                    : 0;
}

int unpack_finish(struct unpack *unpack, struct problem *problem) {
    if (!unpack->is_whole)
        return problem_set(problem, PROBLEM_FAILED, "the copy came short, so nothing was changed");
    if (unpack->is_sunk)
        return 0;
    auto_place staged = PLACE_NONE;
    if (stage_finish(&unpack->stage, &staged, problem) < 0)
        return -1;
    if (place_refresh(&unpack->target) < 0)
        return problem_from_errno(problem, "write", unpack->target.path);
    return merge_tree(&staged, &unpack->target, &unpack->request.rules, problem);
}

void unpack_close(struct unpack *unpack) {
    stage_close(&unpack->stage);
    place_close(&unpack->target);
    wire_free(&unpack->input);
}
