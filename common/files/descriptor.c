#include "common/files/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

void descriptor_close(int *fd) {
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

int descriptor_write(int fd, const char *data, size_t length) {
    for (size_t done = 0; done < length;) {
        ssize_t wrote = write(fd, data + done, length - done);
        if (wrote >= 0)
            done += (size_t)wrote;
        else if (errno != EAGAIN || poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1) < 0)
            return -1;
    }
    return 0;
}

size_t descriptor_read_text(const char *path, char *text, size_t size) {
    auto_fd fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    ssize_t got = fd < 0 ? 0 : read(fd, text, size - 1);
    text[got > 0 ? got : 0] = '\0';
    return got > 0 ? (size_t)got : 0;
}
