#include "cli/terminal.h"

#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

static struct termios original;
static bool is_raw;

void terminal_make_raw(void) {
    if (is_raw || tcgetattr(STDIN_FILENO, &original) < 0)
        return;
    struct termios raw = original;
    cfmakeraw(&raw);
    is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
}

void terminal_restore(void) {
    if (is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &original);
    is_raw = false;
}

void terminal_describe(json_object *size) {
    struct winsize window = { 0 };
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) < 0)
        ioctl(STDIN_FILENO, TIOCGWINSZ, &window);
    json_set_int(size, "rows", window.ws_row ? window.ws_row : 24);
    json_set_int(size, "columns", window.ws_col ? window.ws_col : 80);
}
