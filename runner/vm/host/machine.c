#include "runner/vm/host/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/files/descriptor.h"
#include "common/wire/vm.h"
#include "runner/jobs/disks.h"
#include "runner/vm/host/options.h"
#include "runner/vm/host/qemu.h"
#include "runner/vm/relay.h"

enum { KEPT_CONSOLE = 4096, TICK_MS = 1000, PING_AFTER_TICKS = 2 };

static enum { BOOTING, RUNNING, ENDED } state;
static struct qemu qemu = { .console = -1 };
static struct wire_out console; // its end
static bool uses_kvm;
static char why_no_kvm[256];
static const char *failure; // why we have killed QEMU, or why it ended
static int exit_status;
// Silence is counted in ticks, so that the time for which a container was paused is left out.
static int silent_ticks;
static int64_t next_tick_ms;

static void write_report(void) {
    auto_wire report = { 0 };
    wire_put_number(&report, TAG_RUNNING, state == RUNNING);
    wire_put_text(&report, TAG_KIND, uses_kvm ? "kvm" : "tcg");
    wire_put_text(&report, TAG_CAUSE, *why_no_kvm ? why_no_kvm : NULL);
    wire_put_text(&report, TAG_TEXT, failure);
    wire_put(&report, TAG_DATA, console.data, failure ? console.length : 0);
    auto_fd fd = open(VM_PATH_REPORT ".new", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (descriptor_write(fd, report.data, report.length) == 0)
        rename(VM_PATH_REPORT ".new", VM_PATH_REPORT);
}

static bool read_console(void) {
    ssize_t got = read(qemu.console, wire_extend(&console, KEPT_CONSOLE), KEPT_CONSOLE);
    console.length -= KEPT_CONSOLE - (got > 0 ? (size_t)got : 0);
    wire_drop(&console, console.length > KEPT_CONSOLE ? console.length - KEPT_CONSOLE : 0);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        descriptor_close(&qemu.console);
    return got > 0;
}

static void on_console(void *unused) {
    read_console();
}

static void end(const char *why) {
    exit_status = !why ? 0 : state == BOOTING ? VM_EXIT_NO_BOOT : VM_EXIT_GUEST_FAILED;
    failure = why;
    state = ENDED;
    write_report();
}

static void boot(void) {
    descriptor_close(&qemu.console);
    console.length = 0;
    failure = NULL;
    silent_ticks = 0;
    write_report();
    if (qemu_start(&qemu, uses_kvm) < 0) {
        end("QEMU could not be started");
        return;
    }
    relay_open(qemu.port, RELAY_HOST);
    disks_guard_machine(qemu.pid);
}

void machine_open(char **options) {
    options_open(options);
    uses_kvm = options_number(VM_OPTION_KVM);
    boot();
}

static void explain_no_kvm(void) {
    struct stat device;
    if (stat(VM_PATH_KVM, &device) < 0 && !failure)
        snprintf(why_no_kvm, sizeof why_no_kvm, "the host has no " VM_PATH_KVM);
    else if (!failure && access(VM_PATH_KVM, R_OK | W_OK) < 0)
        snprintf(why_no_kvm, sizeof why_no_kvm,
                 "QEMU's user may not open " VM_PATH_KVM
                 "; if its group may, run sidebox with --kvm-group %u",
                 device.st_gid);
    else if (failure)
        snprintf(why_no_kvm, sizeof why_no_kvm, "under KVM the guest stayed silent for %d s",
                 VM_KVM_BOOT_SECONDS);
    else
        snprintf(why_no_kvm, sizeof why_no_kvm, "under KVM, QEMU ended: %.*s",
                 (int)MIN(console.length, (size_t)200), console.data);
}

static const char *explain_exit(int status) {
    if (WIFSIGNALED(status))
        return WTERMSIG(status) == SIGKILL
                   ? "QEMU was killed, most likely for lack of memory; raise sandbox.memory"
                   : "QEMU crashed";
    return status ? "QEMU failed" : "the guest panicked, rebooted or was shut down";
}

void machine_note_reaped(pid_t pid, int status) {
    if (pid != qemu.pid || state == ENDED)
        return;
    qemu.pid = 0;
    while (read_console())
        continue;
    if (state == BOOTING && uses_kvm) {
        explain_no_kvm();
        uses_kvm = false;
        boot();
    } else {
        end(failure ? failure : explain_exit(status));
    }
}

static const char *find_fault(void) {
    if (relay_is_broken())
        return "the guest broke the protocol of its serial port";
    if (disks_are_filled_by_machine())
        return "the guest was filling a disk of the host";
    if (state == RUNNING)
        return silent_ticks > VM_SILENCE_SECONDS ? "the guest hung" : NULL;
    return silent_ticks > (uses_kvm ? VM_KVM_BOOT_SECONDS : VM_BOOT_SECONDS)
               ? "the guest did not boot in time; raise sandbox.cpus, or try when the host is less "
                 "busy"
               : NULL;
}

static void keep_time(void) {
    if (relay_was_answered()) {
        silent_ticks = 0;
        if (state == BOOTING) {
            state = RUNNING;
            write_report();
        }
    }
    if (loop_now_ms() >= next_tick_ms) {
        next_tick_ms = loop_now_ms() + TICK_MS;
        if (++silent_ticks == PING_AFTER_TICKS && state == RUNNING)
            relay_ping();
    }
    loop_wake_at(next_tick_ms);
}

void machine_turn(void) {
    if (relay_heard_goodbye()) {
        end(NULL);
        loop_wake_at(0);
        return;
    }
    keep_time();
    if (!failure && qemu.pid > 0 && (failure = find_fault()))
        kill(qemu.pid, SIGKILL);
    loop_watch(&qemu.console, POLLIN, on_console, NULL);
}

bool machine_has_booted(void) {
    return state == RUNNING;
}

bool machine_has_ended(void) {
    return state == ENDED;
}

int machine_exit_status(void) {
    return exit_status;
}
