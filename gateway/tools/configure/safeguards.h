// The stages that protect a configure's data: a snapshot before it, which is put back if the old
// container then fails on what the new one left.
#pragma once

#include "gateway/procedures/stages.h"

int safeguards_check_arguments(json_object *arguments, struct error *err); // tidies `snapshot`
bool safeguards_want_snapshot(struct call *call); // by that argument, or else if the image changes

// Makes the members the subjects of a copy (gateway/tools/copies/sources.h).
void safeguards_add_subjects(struct call *call, bool with_project);
extern const struct sequence safeguards_choosing_sources;
bool safeguards_have_sources(struct call *call);
void safeguards_begin_snapshot(struct call *call);
bool safeguards_may_have_paused(struct call *call);
void safeguards_note_snapshot(struct call *call);

bool safeguards_may_restore(const struct call *call);
bool safeguards_must_restore(struct call *call);
extern const struct sequence safeguards_planning_restore;
