// `runner chore`, the first process of a container that the gateway has made for one piece of work.
// It serves requests from its stdin one after another, and exits when that is closed.
#pragma once

int chore_run(void);
