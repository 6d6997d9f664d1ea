// Resolves a dependency's name from the app's network. If the address is that of an app which the
// key reaches, it connects to it too. It never connects to anything else.
#pragma once

#include "gateway/call/call.h"

// Adds to the dependency (checks/dependencies.h), and gives no error. The owner holds the call's
// session and both objects meanwhile.
void dependency_probe_start(const struct call *call, struct op **slot, json_object *dependency,
                            json_object *neighbours, op_done *done, void *owner);
