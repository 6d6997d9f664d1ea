#include "runner/chores/compose.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/files/place.h"
#include "common/wire/paths.h"

// Where images have the program, which is usually a plugin of the Docker client.
#define SEARCHED                                                          \
    "/usr/local/bin:/usr/bin:/bin:/usr/local/libexec/docker/cli-plugins:" \
    "/usr/libexec/docker/cli-plugins:/usr/local/lib/docker/cli-plugins:"  \
    "/usr/lib/docker/cli-plugins:/"

enum { MAX_ARGUMENTS = 128, MAX_OUTPUT = 2 << 20, MAX_ERRORS = 4096, NOT_FOUND = 127 };

static void link_entries(const char *folder, const char *mounted) {
    char real[2 * PATH_MAX], shadow[2 * PATH_MAX];
    DIR *entries = opendir(mounted);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        snprintf(real, sizeof real, "%s/%s", mounted, entry->d_name);
        snprintf(shadow, sizeof shadow, "%s/%s", folder, entry->d_name);
        (void)!symlink(real, shadow);
    }
    if (entries)
        closedir(entries);
}

// Makes each folder on the way a real one, and gives those that were links their entries.
static void make_way(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        char target[PATH_MAX] = "";
        bool was_link = readlink(path, target, sizeof target - 1) > 0 &&
                        strncmp(target, PATH_PROJECT, strlen(PATH_PROJECT)) == 0 &&
                        unlink(path) == 0;
        if (mkdir(path, 0755) == 0 && was_link)
            link_entries(path, target);
        *slash = '/';
    }
}

static int put_file(struct wire_view file, struct problem *problem) {
    char path[PATH_MAX];
    struct wire_view content = wire_get(file, TAG_DATA);
    if (place_read_request(&(struct place_request){ 0 }, path, file, problem) < 0)
        return -1;
    make_way(path);
    unlink(path);
    auto_fd fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    return fd < 0 || descriptor_write(fd, content.data, content.length) < 0
               ? problem_from_errno(problem, "write", path)
               : 0;
}

static int make_shadow(struct wire_view request, struct problem *problem) {
    char path[PATH_MAX + 1];
    struct place_request folder = { .verb = "read" };
    auto_place place = PLACE_NONE;
    if (place_read_request(&folder, path, request, problem) < 0 ||
        place_resolve(&place, &folder, problem) < 0)
        return -1;
    struct stat mounted;
    if (stat(PATH_PROJECT, &mounted) < 0 || mounted.st_ino != place.status.st_ino ||
        mounted.st_dev != place.status.st_dev)
        return problem_set(problem, PROBLEM_FORBIDDEN,
                           "the project's folder has been swapped for another");
    char *own = path + strnlen(path, strlen(PATH_SCOUTED));
    memcpy(strchr(own, '\0'), "/", 2);
    make_way(own);
    link_entries(own, PATH_PROJECT);
    wire_each (file, request, TAG_ITEM)
        if (put_file(file, problem) < 0)
            return -1;
    return chdir(own) < 0 ? problem_from_errno(problem, "enter", own) : 0;
}

// As the folder's owner, who cannot pass a folder of mode 0.
static int give_up_privileges(void) {
    enum { CAP_DAC_OVERRIDE = 1, CAP_DAC_READ_SEARCH = 2 };
    struct stat folder;
    return stat(PATH_PROJECT, &folder) < 0 || chmod(PATH_SCOUTED, 0) < 0 ||
                   prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE, 0, 0, 0) < 0 ||
                   prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH, 0, 0, 0) < 0 ||
                   setgid(folder.st_gid) < 0
               ? -1
               : setuid(folder.st_uid);
}

static void become_compose(struct wire_view request, int output, int errors) {
    char *arguments[MAX_ARGUMENTS + 1] = { "docker-compose" };
    size_t count = 1;
    wire_each (argument, request, TAG_ARGUMENT)
        if (count < MAX_ARGUMENTS)
            arguments[count++] = wire_copy(argument);
    clearenv();
    wire_each (variable, request, TAG_ENV)
        putenv(wire_copy(variable));
    setenv("PATH", SEARCHED, true);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ MAX_OUTPUT, MAX_OUTPUT });
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    if (!wire_number(request, TAG_SHARED) || give_up_privileges() == 0)
        execvp(arguments[0], arguments);
    _exit(NOT_FOUND);
}

// Of stderr the end is kept, since warnings come before the error.
static void put_captured(struct wire_out *reply, enum wire_tag tag, int fd, off_t most) {
    off_t size = lseek(fd, 0, SEEK_END), kept = size < most ? size : most;
    size_t opened = wire_open(reply, tag);
    if (kept > 0 && pread(fd, wire_extend(reply, (size_t)kept), (size_t)kept, size - kept) != kept)
        reply->length = opened;
    wire_close(reply, opened);
}

int compose_run(struct wire_view request, struct wire_out *reply, struct problem *problem) {
    if (make_shadow(request, problem) < 0)
        return -1;
    auto_fd output = memfd_create("stdout", MFD_CLOEXEC);
    auto_fd errors = memfd_create("stderr", MFD_CLOEXEC);
    pid_t child = output < 0 || errors < 0 ? -1 : fork();
    int status;
    if (!child)
        become_compose(request, output, errors);
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return problem_from_errno(problem, "run", "docker-compose");
    if (WIFEXITED(status) && WEXITSTATUS(status) == NOT_FOUND)
        return problem_set(problem, PROBLEM_NOT_FOUND,
                           "the image of --compose-image has no program docker-compose");
    wire_put_number(reply, TAG_EXIT_CODE, WIFEXITED(status) ? WEXITSTATUS(status) : 1);
    put_captured(reply, TAG_STDOUT, output, MAX_OUTPUT);
    put_captured(reply, TAG_STDERR, errors, MAX_ERRORS);
    return 0;
}
