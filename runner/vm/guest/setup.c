#include "runner/vm/guest/setup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "common/files/descriptor.h"

// If the first process merely exited, the kernel's panic would bury the reason.
_Noreturn void setup_halt(const char *why) {
    fprintf(stderr, "sidebox: %s\n", why);
    tcdrain(STDERR_FILENO);
    reboot(RB_AUTOBOOT);
    _exit(1);
}

int setup_check(long result, const char *verb, const char *noun) {
    char why[512];
    if (result >= 0)
        return (int)result;
    snprintf(why, sizeof why, "cannot %s %s: %s", verb, noun, strerror(errno));
    setup_halt(why);
}

void setup_mount(const char *source, const char *target, const char *type, unsigned long flags,
                 const char *options) {
    mkdir(target, 0755);
    setup_check(mount(source, target, type, flags, options), "mount", target);
}

void setup_write(const char *path, struct wire_view content) {
    auto_fd fd =
        setup_check(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644), "open", path);
    setup_check(descriptor_write(fd, content.data, content.length), "write", path);
}

void setup_write_text(const char *path, const char *text) {
    setup_write(path, (struct wire_view){ text, strlen(text) });
}
