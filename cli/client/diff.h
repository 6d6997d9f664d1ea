// Prints a unified diff, in colour on a terminal.
#pragma once

void diff_print(const char *diff);
