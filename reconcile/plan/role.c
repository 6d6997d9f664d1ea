#include "reconcile/plan/role.h"

const struct role_traits roles[ROLE_COUNT] = {
    [ROLE_SANDBOX] = { "", "sandbox", "app is running", .joins_app = true,
                       .gets_mounted_volumes = true },
    [ROLE_RESCUE] = { "-rescue", "sandbox", "rescue asked for", .is_on_demand = true },
    [ROLE_DEBUGGER] = { "-debug", "debugger", "debugger asked for", .joins_app = true,
                        .joins_processes = true, .is_on_demand = true,
                        .gets_mounted_volumes = true },
    [ROLE_VISITOR] = { "-visit", "visitor", "a job lasts", .joins_app = true,
                       .joins_processes = true, .is_on_demand = true, .only_visits = true },
    [ROLE_SCOUT] = { "-scout", "scout", "a bind lies in a writable one", .is_on_demand = true,
                     .only_scouts = true },
};
