// The stages that read a compose project's files, and note what proving.h has made of them. They
// change no file. A chore (gateway/chores/chore.h) does the reading, in the call's `companion`.
//
// Whatever stands in the way becomes the memory's `reason`, and the container is changed all the
// same. Only a file that does not parse, and an undo's conflict, fail the call.
#pragma once

#include "gateway/call/call.h"

// Whether the files are being read; and whether compose has read them too.
bool files_are_open(struct call *call);
bool files_have_config(struct call *call);

void files_locate(struct call *call);
void files_open(struct call *call);
void files_read(struct call *call);  // for each of the scratch's `unread`
void files_close(struct call *call); // sets the memory's `files`

// These lend the project (gateway/compose/project.h), its folder, and the name of a member's
// service; or NULL.
json_object *files_project(const struct call *call);
const char *files_folder(const struct call *call);
const char *files_service_name(const struct call *call, json_object *member);
char *files_root(const struct call *call,
                 const char *path); // what is mounted for it; the caller frees it

// Lends a member's service as compose has it now, or NULL.
json_object *files_service(const struct call *call, json_object *member);
// Gives the wishes (gateway/compose/wishes.h) of all members, as far as the config lacks them.
json_object *files_list_wishes(const struct call *call);

// Sets the memory's `reason`, unless it has one.
void files_give_up(struct call *call, const char *format, ...) PRINTF(2, 3);
// Ends the stage. It fails the call if that is to save, and otherwise only stops the reading.
void files_refuse_unparsed(struct call *call, const char *path, const char *why);
// Writes the PATH and ROOT by which a chore knows a file.
void files_name(struct wire_out *fields, const char *path, const char *root);
