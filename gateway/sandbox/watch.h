// Makes a sandbox's jobs end with its app, while their peers can still be told (runner/watch.h).
//
// When a job first lasts, a visitor gives the runner a pidfd for the app. Where that cannot be, the
// Engine's `kill` event for a stop is the next best notice, but a crash gives none.
#pragma once

#include "gateway/sandbox/session.h"

// Does nothing if the sandbox's run has had its attempt, or needs none.
void watch_begin(struct session *session);

// Does so in a moment, unless the slot is cancelled first. The owner holds the session meanwhile.
void watch_when_lasting(struct session *session, struct op **slot);

// Begins, and calls back with no error once the attempt is over, or has taken too long.
void watch_await(struct session *session, struct op **slot, op_done *done, void *owner);

// `time` is on the Engine's clock.
void watch_note_signal(struct sessions *sessions, const char *app_id, int signal, int64_t time);
