#include "gateway/api/jsonrpc.h"

json_object *jsonrpc_message(json_object *id) {
    json_object *message = json_new_object();
    json_set_text(message, "jsonrpc", "2.0");
    json_set_shared(message, "id", id);
    return message;
}

json_object *jsonrpc_error(json_object *id, int code, const char *text) {
    json_object *answer = jsonrpc_message(id), *error = json_set_object(answer, "error");
    json_set_int(error, "code", code);
    json_set_text(error, "message", text);
    return answer;
}
