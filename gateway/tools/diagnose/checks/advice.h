// What to do about a finding, as far as its app's state and the key's scope allow. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/findings.h"

// Sets `next`; and `fix`, if one call is likely to mend it.
void advice_describe(json_object *item, const struct finding *finding);
