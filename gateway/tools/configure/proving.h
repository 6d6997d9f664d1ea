// The stages that work out how the files which files.h has read must change, and have real compose
// prove that, in the same chore. They change no file.
#pragma once

#include "gateway/call/call.h"

void proving_ask_compose(struct call *call); // sets the scratch's `config`
void proving_restore(struct call *call); // for an undo: begins from the files as they were before
void proving_rewrite(struct call *call);
