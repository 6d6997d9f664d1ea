#include "gateway/call/tool.h"

int tool_check_scope(const struct tool *tool, enum scope scope, struct error *err) {
    if (tool->scope <= scope)
        return 0;
    return error_set(err, ERR_FORBIDDEN,
                     "this is a read key, which runs no command and changes nothing. Ask the "
                     "operator for a write key");
}
