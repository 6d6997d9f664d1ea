// Where a gateway and `sidebox key` keep their files when no setting says.
#pragma once

#include "cli/config.h"

// Fills in the state folder, and the keys file and the audit log in it. The folder is made if it is
// missing, for its owner alone.
int state_settle(struct gateway_options *options, struct error *err);
