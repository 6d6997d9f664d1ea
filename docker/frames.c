#include "docker/frames.h"

#include <arpa/inet.h>
#include <string.h>

enum { HEADER = 8 };

void docker_frames_split(struct docker_frames *frames, struct buf *input, struct buf *out,
                         struct buf *errors) {
    while (frames->left ? input->length > 0 : input->length >= HEADER) {
        size_t used = HEADER;
        if (frames->left) {
            used = MIN(input->length, frames->left);
            buf_add(frames->is_stdout ? out : errors, input->data, used);
            frames->left -= (uint32_t)used;
        } else {
            memcpy(&frames->left, input->data + 4, 4);
            frames->left = ntohl(frames->left);
            frames->is_stdout = input->data[0] == 1;
        }
        buf_consume(input, used);
    }
}

void docker_logs_split(struct docker_frames *frames, struct buf *input, struct buf *out) {
    if (frames) {
        docker_frames_split(frames, input, out, out);
        return;
    }
    buf_add(out, input->data, input->length);
    buf_consume(input, input->length);
}
