// Tries sidebox for real: a sandbox beside a throwaway app, and a command in it.
#pragma once

#include "cli/host/engine.h"

// Fetches the image if need be, and removes both containers whatever happens. After a success,
// `withheld` is why the app's volume was not shared, or NULL; it lasts.
int trial_run(const struct site *site, const char **withheld, struct error *err);
