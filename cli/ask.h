// A question for the person at the terminal.
#pragma once

#include <stdbool.h>

// Returns whether they said yes. With no terminal, nobody is asked.
bool ask_person(const char *question);
