// Turns a manifest from a sandbox's spool into what is stored. Pure, and safe on any bytes.
//
// A job can write to the spool. So the app and its mounts come from the blueprint, and a path
// counts only if that sandbox could have written it anyway.
#pragma once

#include "base/json.h"
#include "common/manifest.h"
#include "reconcile/plan/blueprint.h"

enum { COLLECTED_PIECE = WIRE_MAX_READ };

struct collected {
    struct manifest manifest; // with the app's own paths
    const char *why_not;      // it cannot be undone; or NULL
    bool is_interim, completes_undo;
    bool is_withdrawal; // of an interim one
    json_object *label; // { key, tool, command, path, reason, undoes }

    // { files, paths[], mounts[{ path, source, volume }], has_layer, has_writer, needs_operate,
    // access[] }. The last has an example of each new pairing of owner and mode.
    json_object *summary;

    // The parts of its data that are to be kept, in order.
    struct piece {
        int64_t position, length;
    } * pieces;
    size_t piece_count;
    int64_t size; // about what it all takes in the store
};

// Its copies are left out if they would take more than `room`.
void collected_read(struct collected *collected, struct wire_view bytes,
                    const struct blueprint *blueprint, int64_t room);
void collected_free(struct collected *collected);
