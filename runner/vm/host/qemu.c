#include "runner/vm/host/qemu.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/vm.h"
#include "runner/core/loop.h"
#include "runner/vm/host/initramfs.h"
#include "runner/vm/host/options.h"
#include "runner/vm/layout.h"

#define PATH_DISK PATH_RUN "/disk"

enum { MAX_WORDS = 96, MAX_CPUS = 16, OWN_MEMORY_MB = 160 };

struct command {
    char *words[MAX_WORDS];
    size_t count;
};

// Adds the words between spaces. They are never freed, since the process is about to exec.
__attribute__((format(printf, 2, 3))) static void add(struct command *command, const char *format,
                                                      ...) {
    char *text;
    va_list values;
    va_start(values, format);
    if (vasprintf(&text, format, values) < 0)
        abort();
    va_end(values);
    while (text && command->count < MAX_WORDS - 1)
        command->words[command->count++] = strsep(&text, " ");
}

static _Noreturn void fail(const char *what) {
    perror(what);
    _exit(127);
}

// The variables are the guest's, and mean nothing to the programs here.
static _Noreturn void become(const struct command *command) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execve(command->words[0], command->words, (char *[]){ NULL });
    fail(command->words[0]);
}

// Sparse and nameless, so it takes the room that the guest uses, and only while the guest runs.
static int make_disk(void) {
    int disk = open(PATH_DISK, O_RDWR | O_CREAT | O_TRUNC, 0600), status = 0;
    if (disk < 0 || unlink(PATH_DISK) < 0 || ftruncate(disk, options_number(VM_OPTION_DISK)) < 0)
        fail("cannot make the guest's disk");
    struct command command = { 0 };
    add(&command, "/sbin/mke2fs -q -F -t ext4 -m 0 -O ^has_journal,^resize_inode /proc/self/fd/%d",
        disk);
    pid_t pid = fork();
    if (pid == 0)
        become(&command);
    if (pid < 0 || waitpid(pid, &status, 0) < 0)
        fail("cannot run mke2fs");
    if (status)
        _exit(127);
    return disk;
}

static void add_machine(struct command *command, bool uses_kvm) {
    int64_t memory = options_number(VM_OPTION_MEMORY) >> 20;
    int64_t cpus =
        MIN(MIN(options_number(VM_OPTION_CPUS), sysconf(_SC_NPROCESSORS_ONLN)), MAX_CPUS);
    add(command,
        "/usr/bin/qemu-system-x86_64 -M q35 -nodefaults -no-user-config -display none -no-reboot");
    add(command,
        "-sandbox on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    add(command, uses_kvm ? "-accel kvm -cpu host" : "-accel tcg,tb-size=64 -cpu max");
    // QEMU's own share must fit the container's limit too, and grows with its page tables.
    add(command, "-m %" PRId64 " -smp %" PRId64, memory - OWN_MEMORY_MB - memory / 128,
        MAX(cpus, 1));
    add(command, "-device virtio-balloon-pci,free-page-reporting=on");
}

#define KERNEL_OPTIONS                                                                            \
    "console=ttyS0 quiet panic=-1 reboot=t no_timer_check cryptomgr.notests ipv6.disable_ipv6=1 " \
    "rdinit=" PATH_RUNNER

static void add_kernel(struct command *command, bool uses_kvm) {
    int initramfs = memfd_create("initramfs", 0);
    if (initramfs < 0 || initramfs_write(initramfs) < 0)
        fail("cannot make the guest's initramfs");
    add(command, "-kernel /vm/vmlinux -initrd /proc/self/fd/%d -append", initramfs);
    // An emulator keeps its translations by address, and does not speculate. These two options
    // make commands several times faster, and weaken only the guest's inner defences.
    command->words[command->count++] = uses_kvm ? KERNEL_OPTIONS " -- " VM_GUEST_COMMAND
                                                : KERNEL_OPTIONS
                                           " norandmaps mitigations=off -- " VM_GUEST_COMMAND;
}

static void add_storage(struct command *command) {
    add(command, "-drive if=none,id=image,format=raw,readonly=on,file=/vm/root.sqfs");
    add(command,
        "-drive "
        "if=none,id=disk,format=raw,cache=unsafe,discard=unmap,werror=report,file=/proc/self/fd/%d",
        make_disk());
    add(command, "-device virtio-blk-pci,drive=image -device virtio-blk-pci,drive=disk");
    // Only root can give a file the owner that the guest asks for.
    add(command, "-fsdev local,id=shared,path=" VM_PATH_SHARED ",multidevs=remap,security_model=%s",
        geteuid() == 0 ? "passthrough" : "none");
    add(command, "-device virtio-9p-pci,fsdev=shared,mount_tag=" VM_SHARED_TAG);
}

static _Noreturn void become_qemu(int port, int console, bool uses_kvm) {
    dup2(console, STDOUT_FILENO);
    dup2(console, STDERR_FILENO);
    // When memory runs out, the host must be left to say so.
    auto_fd score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    (void)!write(score, "1000", 4);
    struct command command = { 0 };
    add_machine(&command, uses_kvm);
    add_kernel(&command, uses_kvm);
    add_storage(&command);
    add(&command, "-chardev socket,id=console,fd=%d -serial chardev:console", dup(console));
    add(&command, "-chardev socket,id=relay,fd=%d", dup(port));
    add(&command, "-device virtio-serial-pci,max_ports=2 -device virtserialport,chardev=relay");
    if (options_number(VM_OPTION_NETWORK))
        add(&command, "-device virtio-net-pci,netdev=app,romfile= -netdev "
                      "user,id=app,ipv6=off,net=" VM_NETWORK ",host=" VM_ADDRESS_HOST
                      ",dns=" VM_ADDRESS_DNS ",dhcpstart=" VM_ADDRESS_GUEST);
    become(&command);
}

int qemu_start(struct qemu *qemu, bool uses_kvm) {
    int port[2], console[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, port) < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, console) < 0)
        return -1;
    *qemu = (struct qemu){ fork(), port[0], console[0] };
    if (qemu->pid == 0)
        become_qemu(port[1], console[1], uses_kvm);
    descriptor_close(&port[1]);
    descriptor_close(&console[1]);
    return qemu->pid < 0 ? -1 : fcntl(qemu->console, F_SETFL, O_NONBLOCK);
}
