// The stages that make the new containers, swap them for the old ones, and swap them back. Each is
// for one item of the array that it names, and is safe to repeat.
#pragma once

#include "gateway/call/call.h"

bool replace_has_pin(struct call *call);
void replace_pin_image(struct call *call);     // members
void replace_create_volume(struct call *call); // new_volumes
void replace_create(struct call *call);        // members
void replace_connect(struct call *call);       // connections, which that has added to the scratch
void replace_carry_files(struct call *call);   // members
void replace_bring_back_files(struct call *call); // members: those that an undone change has kept
void replace_deliver(struct call *call);          // deliveries, which those two have added

// For members.
void replace_hold_old(struct call *call);
void replace_stop_old(struct call *call);
void replace_park_old(struct call *call);
void replace_name_new(struct call *call);
void replace_start_new(struct call *call);
void replace_remove_old(struct call *call);
void replace_remove_sandbox(struct call *call); // of whichever container has gone

// The way back, for members but for the last.
void replace_remove_new(struct call *call);
void replace_name_old(struct call *call);
bool replace_has_moved_tag(struct call *call);
void replace_tag_old(
    struct call *call); // or the next `compose up` would take the image that failed
void replace_release_old(struct call *call);
void replace_start_old(struct call *call);
void replace_remove_volume(struct call *call); // new_volumes
