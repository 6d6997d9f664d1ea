// Joins findings to what they follow from. Pure.
#pragma once

#include "gateway/tools/diagnose/checks/findings.h"

// Sets each one's `cause`. One that has none gets `follows`, if something was changed just before.
void causes_join(struct list *findings);
