#include "runner/core/handover.h"

#include <sys/socket.h>
#include <unistd.h>

union control {
    struct cmsghdr header;
    char room[CMSG_SPACE(HANDOVER_MAX * sizeof(int))];
};

static struct msghdr message_of(struct iovec *content, union control *control, size_t count) {
    return (struct msghdr){ .msg_iov = content,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = CMSG_SPACE(count * sizeof(int)) };
}

bool handover_send(int socket, const int *fds, size_t count, struct wire_view data) {
    union control control = { .room = "" };
    struct iovec content = { (void *)data.data, data.length };
    struct msghdr message = message_of(&content, &control, count);
    control.header.cmsg_len = CMSG_LEN(count * sizeof(int));
    control.header.cmsg_level = SOL_SOCKET;
    control.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&control.header), fds, count * sizeof(int));
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == (ssize_t)data.length;
}

long handover_receive(int socket, int *fds, size_t count, void *data, size_t room) {
    union control control = { .room = "" };
    struct iovec content = { data, room };
    struct msghdr message = message_of(&content, &control, HANDOVER_MAX);
    ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    if (got < 0 || control.header.cmsg_type != SCM_RIGHTS)
        return -1;
    int received[sizeof control / sizeof(int)];
    size_t bytes = control.header.cmsg_len - CMSG_LEN(0);
    memcpy(received, CMSG_DATA(&control.header), bytes);
    if (got && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) && bytes == count * sizeof(int)) {
        memcpy(fds, received, bytes);
        return got;
    }
    for (size_t i = 0; i < bytes / sizeof(int); i++)
        close(received[i]);
    return -1;
}
