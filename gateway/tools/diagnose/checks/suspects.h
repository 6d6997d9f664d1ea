// The revision or change that came just before some trouble. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/findings.h"

// If there is one, sets the finding's `follows`, and tells of it in the evidence.
void suspects_add(struct finding *finding);
