// Runs compose on a project as it would be with some files changed, and changes none.
//
// The project's folder is mounted at PATH_PROJECT, and found again below PATH_SCOUTED without
// following a link, to be sure that it is the right one. Its *shadow* is at the folder's own path,
// and has a link for each entry, but a real file for each that the request brings.
#pragma once

#include "common/wire/problem.h"

// The request has the folder as PATH and ROOT, an ITEM of PATH and DATA for each file, and the
// ARGUMENTs and ENV. With SHARED, PATH_SCOUTED holds more than the project, and compose is kept
// out. The reply has EXIT_CODE, STDOUT and the start of STDERR.
int compose_run(struct wire_view request, struct wire_out *reply, struct problem *problem);
