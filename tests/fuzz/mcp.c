// An MCP message, in both eras, as far as its tool's arguments.
#include "gateway/http/mcp_message.h"
#include "gateway/tools/table.h"
#include "tests/fuzz/fuzz.h"

static void serve(const struct buf *body, const struct mcp_headers *headers) {
    struct mcp_message message;
    mcp_message_read(&message, body, headers,
                     &(struct key){ .scope = SCOPE_OPERATE, .needs_approval = true });
    if (message.kind == MCP_CALL) {
        auto_buf ignored = { 0 };
        struct error err;
        auto_json *arguments =
            arguments_read(message.tool->arguments, message.arguments, &ignored, &err);
        bool is_good =
            arguments && (!message.tool->check || message.tool->check(arguments, &err) == 0);
        auto_json *answer = mcp_call_answer(&message, arguments, is_good ? NULL : &err);
        fuzz_check_answer(answer);
    } else if (message.kind == MCP_ANSWER) {
        assert(message.answer);
        fuzz_check_answer(message.answer);
    }
    mcp_message_free(&message);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    auto_buf body = { 0 };
    buf_add(&body, data, size);
    serve(&body, &(struct mcp_headers){ 0 });
    serve(&body,
          &(struct mcp_headers){ "2026-07-28", "tools/call", "=?base64?c2FuZGJveF9qb2I=?=" });
    return 0;
}
