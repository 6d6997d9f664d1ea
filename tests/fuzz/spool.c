// A manifest from a sandbox's spool, through all that the gateway does with one.
#include "base/alloc.h"
#include "base/path.h"
#include "base/text.h"
#include "gateway/ledger/collected.h"
#include "gateway/tools/changes/access.h"
#include "tests/fuzz/fuzz.h"

static void check_in(const struct blueprint *blueprint, struct wire_view bytes) {
    struct collected collected;
    auto_wire stored = { 0 };
    auto_manifest loaded = { 0 };
    struct error err;
    collected_read(&collected, bytes, blueprint, 1 << 24);
    for (size_t i = 0; i < collected.piece_count; i++)
        assert(collected.pieces[i].length > 0 && collected.pieces[i].length <= COLLECTED_PIECE);
    manifest_write(&collected.manifest, &stored);
    if (manifest_read(&loaded, wire_written(&stored)) &&
        change_place_paths(&loaded, blueprint, &err) == 0) {
        for (size_t i = 0; i < loaded.count; i++) {
            const struct change_entry *entry = loaded.entries[i];
            // An undo can only write where the sandbox could, and has all that it claims to have.
            assert(blueprint->role == ROLE_DEBUGGER ||
                   path_within_any(entry->path, WORDS("/data", "/mnt/app/lib")));
            assert(collected.why_not || !entry_needs_copy(entry) || entry->before.offset >= 0);
        }
    }
    collected_free(&collected);
}

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    struct mount mounts[] = {
        { "/data", "/data", .source = "/a", .type = "bind" },
        { "/data/ro", "/data/ro", .source = "/b", .type = "bind", .read_only = true },
        { "/etc/c", "/data/c", .source = "/a/c", .type = "bind", .is_indirect = true },
        { "/lib", "/mnt/app/lib", .source = "/d", .name = "d", .type = "volume" },
        { "/run/secrets", .source = "/e", .type = "bind" },
    };
    struct blueprint blueprint = { .mounts = { mounts, COUNT(mounts) },
                                   .role = size % 4 ? ROLE_SANDBOX : ROLE_DEBUGGER };
    check_in(&blueprint, (struct wire_view){ data, size });
    return 0;
}
