#include "reconcile/plan/role.h"

const struct role_traits roles[ROLE_COUNT] = {
    [ROLE_SANDBOX] = { "", "app is running", .joins_app = true, .gets_mounted_volumes = true },
    [ROLE_RESCUE] = { "-rescue", "rescue asked for", .is_on_demand = true },
};
