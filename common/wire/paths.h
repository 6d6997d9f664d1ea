// Where things are in a sandbox. reconcile/payload.c puts them there before each start.
#pragma once

#define PATH_HOME "/.sidebox"
#define PATH_RUNNER PATH_HOME "/runner"
#define PATH_RUN PATH_HOME "/run" // only the runner's user may enter it
#define PATH_SOCKET PATH_RUN "/socket"
#define PATH_SPOOL PATH_RUN "/spool"
// Not empty when the app had a network address as the sandbox was being started.
#define PATH_EXPECTS_ADDRESS PATH_HOME "/expects-address"
// The number of the app's first process in a debugger, and 0 anywhere else.
#define PATH_APP_PID PATH_HOME "/app-pid"
// In a rescue container: a file of the app's container, which the Engine deletes with it.
#define PATH_APP_MARK PATH_HOME "-app"
// In a scout or a chore: the host's paths are below this.
#define PATH_SCOUTED PATH_HOME "-host"
// In a chore that runs compose: the project's folder.
#define PATH_PROJECT PATH_HOME "-project"
// In a chore that copies: the mounts that it copies are below the first, and their copies the
// second.
#define PATH_SOURCES PATH_HOME "-sources"
#define PATH_COPIES PATH_HOME "-copies"
#define PATH_WORKING_DIRECTORY "/sandbox"
