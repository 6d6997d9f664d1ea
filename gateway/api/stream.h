// The WebSocket protocol of docs/api.md, for both of its ends.
#pragma once

// The first byte of a binary message.
enum { STREAM_STDIN, STREAM_STDOUT, STREAM_STDERR };

// Whoever writes to a socket stops at this backlog, and goes on when it has drained.
enum { STREAM_FULL = 512 * 1024 };

// The command with which clients open a shell. It is recorded as "(shell)".
#define STREAM_SHELL "exec \"$(command -v bash || echo sh)\""
