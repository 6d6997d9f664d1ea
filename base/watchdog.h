// Reports turns of the loop that take too long, which show that something blocks it.
#pragma once

void watchdog_start(void);
