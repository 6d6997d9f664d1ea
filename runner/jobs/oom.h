// Tells whether the kernel killed one of a job's processes for lack of memory. Exit codes cannot:
// a pipeline hides them. The cgroup (v1 or v2) counts such kills, though not whose they were.
#pragma once

#include <stdbool.h>
#include <stdint.h>

void oom_open(void);
int64_t oom_count(void);
int64_t oom_memory_limit(void); // INT64_MAX if there is none

// Call once, as a job ends. A kill is put down to the first job that ends after it, and to any
// other that was running then and `died_of_kill`.
bool oom_claim(int64_t count_at_start, bool died_of_kill);

// Reads the text of memory.events (v2) or memory.oom_control (v1).
int64_t oom_parse(const char *text);
