#include "base/signals.h"

#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"

const char *signal_name(int64_t number) {
    static const char *const names[] = {
        [SIGHUP] = "HUP",   [SIGINT] = "INT",   [SIGQUIT] = "QUIT", [SIGILL] = "ILL",
        [SIGTRAP] = "TRAP", [SIGABRT] = "ABRT", [SIGBUS] = "BUS",   [SIGFPE] = "FPE",
        [SIGKILL] = "KILL", [SIGUSR1] = "USR1", [SIGSEGV] = "SEGV", [SIGUSR2] = "USR2",
        [SIGPIPE] = "PIPE", [SIGALRM] = "ALRM", [SIGTERM] = "TERM", [SIGXCPU] = "XCPU",
        [SIGXFSZ] = "XFSZ", [SIGSYS] = "SYS",   [SIGCONT] = "CONT", [SIGSTOP] = "STOP",
        [SIGTSTP] = "TSTP", [SIGTTIN] = "TTIN", [SIGTTOU] = "TTOU", [SIGWINCH] = "WINCH",
    };
    return number > 0 && number < (int64_t)COUNT(names) ? names[number] : NULL;
}

int signal_parse(const char *typed) {
    auto_free char *tidy = text_upper(text_tidy(typed));
    const char *name = tidy + (*tidy == '-');
    name += text_starts(name, "SIG") ? strlen("SIG") : 0;
    for (int number = 1; number <= SIGRTMAX; number++) {
        auto_free char *real_time = xformat("RTMIN+%d", number - SIGRTMIN);
        if (text_is(name, signal_name(number)) || text_is(name, units_format_count(number).text) ||
            text_is(name, real_time))
            return number;
    }
    return 0;
}
