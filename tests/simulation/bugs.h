#pragma once

// "trust-timestamps", "drop-events-during-a-pass", "kill-the-app", "ignore-a-pause", or NULL.
extern const char *planted_bug;
