// Runs a job in a sandbox with this process attached to it, over the gateway's WebSocket.
#pragma once

#include "cli/client/client.h"

struct attachment {
    const char *route;
    json_object *arguments; // the first message
    int input;              // read until its end, for the command's stdin; or -1
    // Optional: takes the command's stdout, instead of ours. A failure ends the command.
    int (*output)(void *owner, const char *data, size_t length, struct error *err);
    void (*sent)(void *owner, size_t length); // optional: some input has gone
    void (*started)(void *owner);             // optional: the gateway has said so
    void *owner;
};

// Starts the first message from the flags that exec and shell share. Gives a reference.
json_object *attach_arguments(const struct config *config, const char *app, const char *command);

// Adds the part of them that cp has too: where to work, and why.
void attach_add_place(json_object *arguments, const struct config *config);
// Asks for a terminal like the user's.
void attach_ask_for_terminal(json_object *arguments);

// Returns the command's exit code, or one of ours (run.h). Ctrl-C kills the command.
int attach_run(const struct client *client, const struct attachment *attachment, struct error *err);
// The same for the result of a job that has ended. It sets the error if sidebox killed that.
int attach_exit_code(json_object *result, struct error *err);
