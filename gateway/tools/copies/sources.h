// Chooses what a snapshot, a restore or a clone works on. The call's memory gets:
//
//   subjects[]  the apps: { id, name, entry }
//   sources[]   their mounts, each once. One has what census.h gives a mount, and the `app` and
//   `lineage`
//               that it was first found in; `users[]` { id, path }; `root`, the host's folder that
//               a chore mounts for it; and once it is measured, its `kind` and `size`
//   writers[]   the apps that can write any of them: { id, name, entry, policy, was_running }
#pragma once

#include "gateway/tools/copies/census.h"

extern const struct argument argument_skip;

// What is wanted, as the memory's `purpose`. A clone also copies what its apps can only read.
#define SOURCES_FOR_SNAPSHOT "snapshotted"
#define SOURCES_FOR_RESTORE "restored"
#define SOURCES_FOR_CLONE "cloned"

// After census_list, and before sources_choosing. With a project, an app that is closed is left out
// and named in the result; otherwise it is refused.
void sources_begin(struct call *call, const char *purpose);
void sources_add_subject(struct call *call, const char *id, bool is_needed);
void sources_add_project(struct call *call, const char *project);
// Adds the call's `project`, or else its app.
void sources_add_named(struct call *call);

// In two parts, between which the sources may be narrowed or added to.
extern const struct sequence sources_listing, sources_finding_writers;
json_object *sources_add(struct call *call, json_object *subject, json_object *mount); // lends it

// Whether the argument `skip` names it, by its path, its volume or its source.
bool source_is_skipped(const struct call *call, json_object *source);
// Fails the stage with "the mount PATH of APP cannot be VERB, since WHY", and how to skip it.
void source_refuse(struct call *call, json_object *source, enum error_kind kind, const char *why);

// For a tool that takes a `project` and changes something: its points_to, check and
// explain_absence.
bool sources_point_to_project(json_object *arguments, const struct app_entry *entry);
int sources_check_target(json_object *arguments, struct error *err);
int sources_explain_absence(json_object *arguments, struct error *err);
// Gives the locks of such a call.
json_object *sources_list_locks(const struct call *call);
