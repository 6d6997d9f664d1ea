#include "gateway/api/approval.h"

#include "base/text.h"

bool approval_is_to_come(json_object *result) {
    json_object *approval = json_get(result, "approval");
    return text_is(json_get_text(approval, "state"), "pending") ||
           json_get_bool(approval, "running");
}
